import json
import random
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from chatledger.ledger import LedgerService, Telemetry, recovery
from chatledger.model.errors import CorruptError
from chatledger.model.record import now
from chatledger.model.upkeep import LimitChange
from chatledger.store.db.connection import PAGE_SIZE as PAGE
from tests.chats import lines, prompts, request, session, snapshot, turn, write
from tests.editor.waiting import until

pytestmark = pytest.mark.slow

TABLE_LEAF = 13


def text(name, seed):
    """Every stretch of it names its turn, which shows the pages that it lies on."""
    rng = random.Random(seed)
    return "".join(
        f"<{name}>{rng.randbytes(6).hex()}" for _ in range(rng.choice([3, 40, 150, 600]))
    )


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """The bytes of a ledger with 1,000 turns, and their texts."""
    folder = tmp_path_factory.mktemp("sound")
    texts = {f"t{n}": (text(f"t{n}", f"p{n}"), text(f"t{n}", f"a{n}")) for n in range(1000)}
    requests = [request(name, n, *texts[name]) for n, name in enumerate(texts)]
    with LedgerService(folder / "ledger.db") as ledger:
        for n in range(0, 1000, 25):
            ledger.import_files(
                [write(folder / "chat.json", session(*requests[n : n + 25], id=f"s{n}"))]
            )
    return (folder / "ledger.db").read_bytes(), texts


def salvaged(db, data, texts):
    """The names of the turns that came back whole. None may come back altered."""
    write(db, bytes(data))
    report = recovery.reset(db, Telemetry())
    assert Path(report.set_aside).read_bytes() == data
    assert recovery.verify(db).findings == []
    prompts_, answers = ({pair[n]: name for name, pair in texts.items()} for n in (0, 1))
    whole = set()
    with LedgerService(db) as ledger:
        found = [t for c in ledger.conversations() for t in ledger.conversation(c.id).turns]
    for t in found:
        said = [r.text for r in t.responses if r.text is not None]
        assert t.prompt in prompts_ or t.prompt == ""
        assert all(answer in answers for answer in said)
        if t.prompt and said:
            assert answers[said[0]] == prompts_[t.prompt]
            whole.add(prompts_[t.prompt])
    assert (report.turns, report.turns - report.partial_turns) == (len(found), len(whole))
    assert report.turns + report.lost_turns == len(texts)
    return whole


def row_marks(path):
    """Bytes that stand in a turn's rows beside its texts, with the turn's name."""
    query = """SELECT substr(t.text, 2, instr(t.text, '>') - 2), o.digest, p.hash FROM observations o
               JOIN texts t ON t.id = o.prompt_id JOIN parts p ON p.id = o.last_part_id"""
    with closing(sqlite3.connect(path)) as db:
        return {mark: name for name, *marks in db.execute(query) for mark in marks}


def test_one_damaged_page_in_a_hundred(sound, tmp_path, record_property):
    marks, texts = row_marks(write(tmp_path / "sound.db", sound[0])), sound[1]
    texts_spared = came_back = 0
    for seed in range(5):
        data, rng, in_text, in_rows = bytearray(sound[0]), random.Random(seed), set(), set()
        for page in rng.sample(range(len(data) // PAGE), len(data) // PAGE // 100):
            span = slice(page * PAGE, (page + 1) * PAGE)
            in_text.update(name.decode() for name in re.findall(rb"<(t\d+)>", data[span]))
            if data[span.start] == TABLE_LEAF:
                in_rows.update(name for mark, name in marks.items() if mark in data[span])
            data[span] = rng.randbytes(PAGE) if seed % 2 else bytes(PAGE)
        whole = salvaged(tmp_path / str(seed) / "ledger.db", data, texts)
        wholly_elsewhere = texts.keys() - in_text - in_rows
        assert len(whole & wholly_elsewhere) >= 0.99 * len(wholly_elsewhere) > 700
        texts_spared += len(texts.keys() - in_text)
        came_back += len(whole - in_text)
    # The harder count: turns that lost only their small rows are held against us too.
    record_property("salvaged", came_back / texts_spared)
    assert came_back >= 0.95 * texts_spared


@pytest.mark.parametrize("length", [16, 100, PAGE])
def test_a_destroyed_header_loses_nothing(db, sound, length):
    data = random.Random(length).randbytes(length) + sound[0][length:]
    write(db, data)
    with pytest.raises(CorruptError, match="chatledger reset"):
        LedgerService(db)
    assert db.read_bytes() == data
    assert salvaged(db, data, sound[1]) == sound[1].keys()


def test_a_flipped_letter_is_found_and_never_shown(db, sound):
    data, texts = sound
    data = data.replace(texts["t7"][1][:14].encode(), b"<t7>altered!!!", 1)
    write(db, data)
    assert recovery.verify(db).findings[0].startswith("Rows of texts that fail their checksum: 1,")
    with LedgerService(db) as ledger, pytest.raises(CorruptError):
        [ledger.conversation(c.id) for c in ledger.conversations()]
    assert texts.keys() - salvaged(db, data, texts) == {"t7"}


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("UPDATE conversation_index SET turns = 7", "conversation_index that do not follow"),
        ("DELETE FROM turn_index", "turn_index that do not follow"),
        ("DELETE FROM session_index", "session_index that do not follow"),
        ("DROP TRIGGER texts_no_delete", "trigger that keeps texts append-only"),
        ("DROP TRIGGER texts_no_delete; DELETE FROM texts", "prompt_id is missing"),
    ],
)
def test_verify_finds_what_another_client_changed_and_reset_mends_it(cli, db, statement, finding):
    with LedgerService(db) as ledger:
        ledger.append(turn("t"))
    assert "sound" in cli("verify").stdout
    with closing(sqlite3.connect(db)) as client:
        client.executescript(statement)
    assert finding in cli("verify", status=1).stdout
    before = db.read_bytes()
    assert "pass --yes" in cli("reset", status=1).stderr
    assert db.read_bytes() == before
    cli("reset", "--yes")
    assert recovery.verify(db).findings == []


def test_reset_keeps_tombstones_limits_pins_and_what_was_only_in_the_wal(db, cli, sidecar):
    for name in ("kept", "deleted"):
        sidecar.append(name, name, session=name)
    sidecar.call("delete", id="deleted")
    sidecar.call("setLimits", maxTurns=77)
    sidecar.call("pin", id="kept")
    sidecar.append("last", "last", session="kept")
    sidecar.kill()
    write(db, b"\xff" * PAGE, "r+b")
    assert "Saved 2 turns in 1 conversation" in cli("reset", "--yes").stdout
    with LedgerService(db) as ledger:
        assert (prompts(ledger), ledger.conversations()[0].pinned) == (["kept", "last"], True)
        assert ledger.append(turn("deleted", session_id="deleted")).outcome == "deleted"
        assert ledger.upkeep.set_limits(LimitChange()).limits.max_turns == 77


def test_other_windows_follow_a_reset_and_catch_up(db, start_sidecar, tmp_path):
    first = start_sidecar(enabled=True)
    first.append("before", "before")
    first.stop()
    write(db, b"\xff" * 100, "r+b")
    folder = tmp_path / "chatSessions"
    resetter, follower = start_sidecar(enabled=True), start_sidecar(chatFolder=str(folder))
    assert (follower.call("status")["state"], follower.call("status")["fault"]["code"]) == (
        "unavailable",
        "corrupt",
    )
    assert follower.append("refused") == {"persisted": False, "reason": "unavailable"}
    write(folder / "chat.jsonl", lines(snapshot(request("during the fault", now()))))

    assert resetter.error("reset", approved=False)["code"] == "not-permitted"
    assert resetter.call("verify")["findings"]
    assert resetter.call("reset", approved=True)["turns"] == 1
    until(
        lambda: follower.call("status").get("totals", {}).get("turns") == 2,
        "the other window to catch up",
    )
    assert follower.append("after")["turns"] == resetter.call("status", sessionId="s")["turns"] == 2
    assert [e["name"] for e in resetter.call("status")["events"]][:2] == ["fault", "reset"]


@pytest.mark.parametrize("command", [("reset", "--yes"), ("backup", "{}/backup.db", "--force")])
def test_turns_acknowledged_during_a_reset_or_backup_are_kept(
    db, sound, cli, start_sidecar, tmp_path, command
):
    write(db, sound[0])
    sidecar, acknowledged = start_sidecar(enabled=True), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cli, *(word.format(tmp_path) for word in command))
        for n in range(20_000):
            if sidecar.append(f"t{n}", f"t{n}")["persisted"]:
                acknowledged.append(f"t{n}")
            if running.done():
                break
        running.result()
    stored = [t["prompt"] for t in json.loads(cli("show", "s", "--json").stdout)["turns"]]
    assert stored == acknowledged
    assert recovery.verify(db).findings == []
    if command[0] == "backup":
        assert recovery.verify(tmp_path / "backup.db").findings == []
        with LedgerService(tmp_path / "backup.db") as copy:
            assert prompts(copy, "s") == acknowledged[: copy.find("s").turns]
