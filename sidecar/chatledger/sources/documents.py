"""Chats that are one JSON document: VS Code's sessions and exports, chat replays, and our export."""

import codecs
import os
import re
from pathlib import Path

from chatledger.sources import ledger_export
from chatledger.sources.copilot_chat import chat_replay
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import at
from chatledger.sources.result import Reading
from chatledger.sources.source import MEMBERS, OpenFile, Source
from chatledger.sources.vscode import oplog, session

is_likely = re.compile(
    rb'"(?:responder|requester)Username"\s*:|"format"\s*:\s*"chatledger"|"supersededTurns"\s*:'
    rb'|"requests"\s*:\s*\[\s*\{(?:\s*"(?:requestId|message|agent)"|%s"codeCitations")'
    rb'|"(?:totalLogEntries|logCount)"\s*:' % MEMBERS
).search


def _signature(head: bytes, path: Path) -> bool:
    """The first line of an operation log holds a whole session, and so has the same keys."""
    is_log = path.suffix.lower() == ".jsonl" or oplog.SOURCE.signature(head[:2000], path)
    return bool(is_likely(head[:2000]) and not is_log)


def _read(file: OpenFile, reading: Reading) -> None:
    if file.stream.seek(0, os.SEEK_END) > decoding.MAX_RECORD_BYTES:
        reading.report(f"the file {decoding.TOO_LARGE}")
        return
    file.stream.seek(0)
    data = file.stream.read().removeprefix(codecs.BOM_UTF8).rstrip(b"\x00")
    try:
        document = decoding.decode(data)
    except decoding.BadJSONError as error:
        reading.report(str(error), error.line)
        damaged = data.decode("utf-8", "replace")
        document = ledger_export.salvage(damaged) or session.salvage(damaged)
    if at(document, "format") == "chatledger":
        ledger_export.read_document(document, reading)
    elif chat_replay.is_one(document):
        chat_replay.read_document(document, reading)
    else:
        session.read_document(document, reading)


SOURCE = Source(
    id=session.SOURCE, name="VS Code", signature=_signature, read=_read, version=session.VERSION
)
