"""`python -m tests.formats.make` saves a sample of today's format. A released one is never changed."""

import tempfile
from pathlib import Path

from chatledger.ledger import LedgerService
from chatledger.model.consent import Privacy
from chatledger.model.content import Attachment, Message, Section, ToolCall, ToolResult
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from chatledger.rules.programs import memory
from chatledger.store.schema import VERSION
from tests.chats import exported, turn


def fill(ledger):
    ledger.import_files([Path(__file__).parents[2] / "examples" / "chats"])
    whole = {
        "response": "Привет, 寬度",
        "request_options": {"temperature": 0.5},
        "sections": (Section(kind="user", original_text="Typed", edited_text="Sent"),),
        "attachments": (Attachment(name="a.py", content="print(1)"),),
        "tool_calls": (ToolCall(name="clock", arguments="{}", result=ToolResult(text="noon")),),
    }
    ledger.append(turn("whole", **whole), Privacy(store_attachments=True), "trusted", "/project")
    ledger.log_payload("s", "whole", [Message(role="user", content="Sent")])
    for name in ("deleted", "purged", "replaced"):
        ledger.append(turn(name))
    ledger.append(turn("edit", replaces_turn_id="replaced"))
    ledger.delete("s", "deleted")
    ledger.purge(Purge(text="purged"))
    ledger.pin("s")
    ledger.rename("s", "Sample")
    ledger.drafts.add("essay", {"draftNumber": 1, "content": "A start."})
    said = '{"role": "user", "blocks": [{"block_type": "text", "text": "Hi"}]}'
    ledger.memory.change(
        "trip", lambda held: held.append(memory.MemoryMessage(said, role="user", text="Hi"))
    )
    ledger.upkeep.set_limits(LimitChange(max_turns=99))
    ledger.upkeep.run()


if __name__ == "__main__":
    folder = Path(__file__).with_name(str(VERSION))
    folder.mkdir()
    with (
        tempfile.TemporaryDirectory() as scratch,
        LedgerService(Path(scratch, "ledger.db")) as ledger,
    ):
        fill(ledger)
        ledger.backup(folder / "ledger.db")
        (folder / "export.json").write_text(exported(ledger), "utf-8")
