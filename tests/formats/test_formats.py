"""What any release stored opens, whole."""

import json
from pathlib import Path

import pytest

from chatledger import DraftStore
from chatledger.ledger import LedgerService, recovery
from chatledger.llamaindex import ChatStore
from chatledger.model.consent import Privacy
from chatledger.model.search import Search
from chatledger.store.schema import VERSION
from tests.chats import exported, turn, write

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/ledger.db"))


def within(old, new):
    """A later format may add fields."""
    if isinstance(old, dict):
        return all(name in new and within(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def test_todays_format_has_its_sample():
    assert str(VERSION) in [sample.name for sample in SAMPLES]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
@pytest.mark.parametrize("kind", ["ledger", "export"])
def test_a_sample_opens_whole(db, sample, kind):
    if kind == "ledger":
        write(db, (sample / "ledger.db").read_bytes())
    with LedgerService(db) as ledger:
        if kind == "export":
            assert not ledger.import_files(
                [sample / "export.json"], Privacy(store_attachments=True)
            ).problems
        expected = json.loads((sample / "export.json").read_bytes())["conversations"]
        assert within(expected, json.loads(exported(ledger))["conversations"])
        assert ledger.search(Search(query="ривет 寬度"))[0].title == "Sample"
        assert DraftStore(db).get_draft("essay", 1) == {"draftNumber": 1, "content": "A start."}
        assert [message.content for message in ChatStore(db).get_messages("trip")] == ["Hi"]
        if kind == "ledger":
            assert ledger.upkeep.health().limits.max_turns == 99
            assert ledger.append(turn("deleted")).outcome == "deleted"
            assert ledger.append(turn("other", "purged", asked_at=1)).outcome == "deleted"
        assert ledger.append(turn("new")).turns == 3
    assert recovery.verify(db).findings == []
