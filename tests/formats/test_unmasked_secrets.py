"""Format 4's release wrote `4/secrets/ledger.db`, and masked none of the values that start `Leaked`.

They are in three turns and a name. The file of the chat `gone` no longer exists, `local` is pinned,
and `off` was imported with masking off. The ledger also holds a draft, and names files by relative paths.
"""

import shutil
from pathlib import Path

import pytest

from chatledger import DraftStore
from chatledger.ledger import LedgerService, Telemetry, recovery
from chatledger.model.consent import Privacy
from chatledger.model.content import fields_of
from chatledger.model.reports import Purge
from chatledger.model.search import Search
from tests.chats import all_bytes, guid, prompts, turn, turns, write
from tests.editor.waiting import until

SAMPLE = Path(__file__).parent / "4" / "secrets"
OFFER = "purge --secrets"


@pytest.fixture(autouse=True)
def sample(db, tmp_path, monkeypatch):
    write(db, (SAMPLE / "ledger.db").read_bytes())
    shutil.copytree(SAMPLE / "logs", tmp_path / "logs")
    monkeypatch.chdir(tmp_path)


def test_status_offers_the_purge_which_counts_first_and_prints_no_value(cli, db):
    said = [cli("status").stdout, cli("purge", "--secrets", status=1).stderr]
    assert OFFER in said[0]
    assert "turn and title. Purge 3 turns from 3 conversations?" in said[1]
    assert b"Leaked" in all_bytes(db)
    said += [cli("purge", "--secrets", "--yes").stdout, cli("status").stdout]
    assert ("Removed 3 turns" in said[2], OFFER in said[3]) == (True, False)
    assert ("Leaked" in "".join(said), b"Leaked" in all_bytes(db)) == (False, False)
    assert "No secret was found" in cli("purge", "--secrets", "--yes").stdout


@pytest.mark.parametrize("reread", [True, False])
def test_turns_come_back_masked_and_all_else_stays(db, reread):
    with LedgerService(db, reread=reread) as ledger:
        ledger.append(turn("DB_PASSWORD=Today4uV9"), Privacy(mask_secrets=False))
        assert ledger.purge(Purge(secrets=True)).turns == 3
        assert ledger.import_files([Path("logs")]).new_turns == 0
        assert {name: prompts(ledger, guid(name)) for name in ("agent", "local", "gone")} == {
            "agent": ["first", "Run PGPASSWORD=[masked password] psql", "last"],
            "local": ["Why does DB_PASSWORD=[masked password] fail?"],
            "gone": ["kept", "lost", "password = form.password"],
        }
        local, agent = ledger.find(guid("local")), ledger.find(guid("agent"))
        assert (local.pinned, local.title) == (True, "Login")
        assert agent.title == "With PGPASSWORD=[masked password]"
        assert "Chosen5wT1" in prompts(ledger, guid("off"))[0]
        assert prompts(ledger, "s") == ["DB_PASSWORD=Today4uV9"]
    assert DraftStore(db).get_draft("essay", 1)["content"] == "DB_PASSWORD=Verbatim6vU0"
    assert (b"Leaked" in all_bytes(db), recovery.verify(db).findings) == (False, [])


def test_a_copy_shows_what_todays_rules_store(ledger, tmp_path):
    ledger.purge(Purge(secrets=True))
    with LedgerService(tmp_path / "fresh" / "ledger.db") as fresh:
        fresh.import_files([Path("logs")])
        for name in ("agent", "local"):
            ours, theirs = (
                list(map(fields_of, turns(each, guid(name)))) for each in (ledger, fresh)
            )
            assert ours == theirs
    assert turns(ledger, guid("gone"))[1].responses[0].text.startswith("export API_KEY=[masked ")
    assert (len(ledger.search(Search(query="psql"))), ledger.search(Search(query="Leaked"))) == (
        1,
        [],
    )


def test_the_offer_outlasts_a_reset(db, cli):
    cli("list")
    recovery.reset(db, Telemetry())
    assert OFFER in cli("status").stdout


@pytest.mark.slow
def test_a_sidecar_searches_in_the_background(sidecar):
    def codes():
        return [notice["code"] for notice in sidecar.call("status")["health"]["notices"]]

    until(lambda: codes() == ["unmasked-secrets"], "the search for secrets")
    assert (sidecar.call("purge", secrets=True)["turns"], codes()) == (3, [])
