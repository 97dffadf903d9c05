"""Declares OpenCode, and reads the JSON that its `export` command prints."""

import codecs
import os
import re
from pathlib import Path

from chatledger.sources import sqlite
from chatledger.sources.agents.opencode import database, turns, version_1
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import at, number, objects, text
from chatledger.sources.logs import chats
from chatledger.sources.result import Reading
from chatledger.sources.source import Home, OpenFile, Source

_BANNER = re.compile(rb"Exporting session: \w+")
"""It goes to standard error, which people often save together with the output."""
_EXPORT = re.compile(rb'\s*\{\s*(?:"messages"\s*:\s*\[\s*\{\s*)?"info"\s*:\s*\{')
_SESSION = re.compile(rb'"(?:projectID|sessionID)"\s*:\s*"|"id"\s*:\s*"ses_')


def _json_in(data: bytes) -> bytes:
    data = data.removeprefix(codecs.BOM_UTF8)
    banner = _BANNER.match(data)
    return data[banner.end() :] if banner else data


def _signature(head: bytes, path: Path) -> bool:
    if _EXPORT.match(_json_in(head)):
        return bool(_SESSION.search(head))
    # A database that is damaged, or of an unknown version, can be told only by its name.
    is_named = path.name.startswith("opencode") and path.suffix == ".db"
    if is_named and (head.startswith(sqlite.MAGIC) or path.name == "opencode.db"):
        return bool(head)
    return database.is_known(sqlite.tables_in(head, path, database.TABLES))


def _read(file: OpenFile, reading: Reading) -> None:
    if not _EXPORT.match(_json_in(file.stream.read(1 << 16))):
        database.read(file, reading)
    elif file.stream.seek(0, os.SEEK_END) > decoding.MAX_RECORD_BYTES:
        reading.report(f"the file {decoding.TOO_LARGE}")
    else:
        file.stream.seek(0)
        try:
            _read_export(decoding.decode(_json_in(file.stream.read())), file, reading)
        except decoding.BadJSONError as error:
            reading.report(str(error), error.line)


def _read_export(export: object, file: OpenFile, reading: Reading) -> None:
    info, messages = at(export, "info"), objects(export, "messages")
    session = turns.Session(
        id=text(info, "id") or "",
        folder=text(info, "directory") or text(info, "location", "directory"),
        title=text(info, "title"),
        version=text(info, "version"),
        created_at=number(info, "time", "created"),
        updated_at=number(info, "time", "updated"),
        revert=at(info, "revert"),
        messages=[
            version_1.upgraded(each["info"], objects(each, "parts")) if "info" in each else each
            for each in messages
        ],
    )
    log = turns.log_of(file, reading, session, {})
    if log.turns:
        reading.chats.append(chats.of(log))
    elif reading.unknown.total() or not isinstance(at(export, "messages"), list):
        reading.report("the export has a form that chatledger does not know")


SOURCE = Source(
    id="opencode",
    name="OpenCode",
    signature=_signature,
    read=_read,
    homes=(
        Home(
            "~/.local/share/opencode/opencode*.db",
            moved_by=("$XDG_DATA_HOME/opencode/opencode*.db",),
        ),
        Home("~/.local/share/opencode/opencode*.db", moved_by=("$OPENCODE_DB",)),
    ),
    folder_of=None,
    suffixes=(".db", ".json"),
)
