"""Lists and loads the chats in Cursor's `state.vscdb`, where a chat is called a composer.

`composerData:ID` lists a chat's bubbles in order, and each is at `bubbleId:ID:BUBBLE`. Bubbles that
it no longer lists are leftovers. The oldest chats are whole values in a workspace's own database.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from chatledger.model.errors import InvalidInputError, LedgerError
from chatledger.sources import sqlite
from chatledger.sources.agents import chat_database
from chatledger.sources.agents.chat_database import Entry, Values
from chatledger.sources.agents.cursor import bubbles, calls
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, as_workspace, at, number, objects, path_of, text
from chatledger.sources.logs.log import Log
from chatledger.sources.result import Reading
from chatledger.sources.source import Home, OpenFile, Source
from chatledger.sources.sqlite import Database

_FILE = "state.vscdb"
_COMPOSERS, _HEADERS = "composer.composerData", "composer.composerHeaders"
_PANEL = "workbench.panel.aichat.view.aichat.chatdata"
_STORED_FILE = "composer.content."
TABLES: sqlite.Tables = {
    "cursorDiskKV": ("composerData:*", "bubbleId:*", f"{_STORED_FILE}*"),
    "ItemTable": (_COMPOSERS, _HEADERS, _PANEL),
    "composerHeaders": (),
}
_LISTS = ("fullConversationHeadersOnly", "conversation")


class _Head(NamedTuple):
    """What the listing needs to know of a composer."""

    parent: str | None = None
    folder: str | None = None
    changed_at: int | None = None


_heads: dict[Path, dict[object, _Head]] = {}
"""The last database's heads, by their rows, so that an unchanged composer is not decoded again."""


def _value(db: Database, key: str, table: str = "cursorDiskKV") -> bytes | None:
    query = f"SELECT CAST(value AS BLOB) FROM {table} WHERE key = ?"
    found = db.rows(query, key) if table in db.columns else []
    return found[0][0] if found else None


def _under(db: Database, prefix: str, columns: str) -> list[Any]:
    """Selects the keys that start with `prefix` and a colon, by the index."""
    query = f"SELECT {columns} FROM cursorDiskKV WHERE key > ? AND key < ?"
    return db.rows(query, f"{prefix}:", f"{prefix};") if "cursorDiskKV" in db.columns else []


def _folder(composer: Any, user: Path) -> str | None:
    named = at(composer, "workspaceIdentifier")
    folder = path_of(at(named, "uri")) or text(named, "uri", "fsPath")
    folder = folder or path_of(at(named, "configPath")) or path_of(at(composer, "workspaceUri"))
    if not folder and (name := text(named, "id")) and name.isalnum():
        folder = _workspace_beside(user / "workspaceStorage" / name / _FILE)
    return as_workspace(folder) if folder else None


def _workspace_beside(path: Path) -> str | None:
    named = decoding.file_beside(path, "workspace.json")
    return path_of(calls.first(named, "folder workspace"))


def _head(db: Database, name: str, user: Path) -> _Head:
    """Newer versions repeat a part of a composer in a table, and some keep its workspace only there."""
    values = Values()
    composer, header = values.decode(_value(db, f"composerData:{name}")), {}
    if {"composerId", "workspaceId", "value"} <= db.columns.get("composerHeaders", set()):
        query = "SELECT workspaceId, CAST(value AS BLOB) FROM composerHeaders WHERE composerId = ?"
        for workspace, value in db.rows(query, name):
            header = {"workspaceIdentifier": {"id": workspace}} | values.decode(value)
    parents = (text(each, "subagentInfo", "parentComposerId") for each in (composer, header))
    times = (number(each, "lastUpdatedAt") or 0 for each in (composer, header))
    return _Head(
        parent=next(filter(None, parents), None),
        folder=_folder(composer, user) or _folder(header, user),
        changed_at=None if composer.get("status") == "generating" else max(times) or None,
    )


def _items(db: Database, key: str, list_name: str, values: Values) -> list[Object]:
    return objects(values.decode(_value(db, key, "ItemTable")), list_name)


@lru_cache(maxsize=4096)
def _listed_in(path: Path, stamp: object) -> list[str | None]:
    """The composers that a workspace's own database lists."""
    with suppress(OSError, LedgerError), Database(path, TABLES) as db:
        listed = db.read(_items, _COMPOSERS, "allComposers", Values())
        return [text(each, "composerId") for each in listed]
    return []


def _indexed_folders(db: Database, user: Path) -> dict[str | None, str | None]:
    """The workspaces of composers that do not name their own."""
    found: dict[str | None, str | None] = {}
    for path in sorted(user.glob(f"workspaceStorage/*/{_FILE}")):
        with suppress(OSError):
            stamp = [each.stat().st_mtime_ns for each in path.parent.glob(f"{_FILE}*")]
            if names := _listed_in(path, tuple(stamp)):
                found |= dict.fromkeys(names, _workspace_beside(path))
    for header in db.read(_items, _HEADERS, "allComposers", Values()):
        if folder := _folder(header, user):
            found[text(header, "composerId")] = folder
    return found


def _whole_chats(db: Database, values: Values) -> dict[str, Object]:
    """The chats that the oldest versions kept in a workspace's database, as composers."""
    composers = _items(db, _COMPOSERS, "allComposers", values) + [
        {
            "composerId": tab.get("tabId"),
            "name": tab.get("chatTitle"),
            "createdAt": tab.get("lastSendTime"),
            "conversation": tab.get("bubbles"),
        }
        for tab in _items(db, _PANEL, "tabs", values)
    ]
    whole = (each for each in composers if objects(each, "conversation"))
    return {name: each for each in whole if (name := text(each, "composerId"))}


def _or_none(db: Database, work: Any, *arguments: Any) -> Any:
    """Damage must cost only its own chat, whose reading then names it."""
    with suppress(InvalidInputError):
        return db.read(work, *arguments)
    return None


def _listing(db: Database, file: OpenFile) -> Iterator[Entry]:
    user, known = file.path.absolute().parent.parent, _heads.get(file.path, {})
    # Cursor replaces a row to change it, which gives it a new rowid.
    listed = db.read(_under, "composerData", "substr(key, 14), rowid, octet_length(value)")
    if not db.columns:
        raise InvalidInputError(sqlite.UNKNOWN_FORM)
    rows = {row[0]: row for row in listed if isinstance(row[0], str)}
    heads = {n: known.get(rows[n]) or _or_none(db, _head, n, user) or _Head() for n in rows}
    if heads:
        _heads.clear()
        _heads[file.path] = {rows[name]: head for name, head in heads.items()}
    indexed = {} if all(h.folder for h in heads.values()) else _indexed_folders(db, user)
    for name, members in chat_database.families({n: h.parent for n, h in heads.items()}).items():
        folder = heads[name].folder or indexed.get(name)
        if file.wanted(folder, heads[name].changed_at):
            totals = "count(*), total(rowid), total(octet_length(value))"
            facts = [(rows[n], _or_none(db, _under, f"bubbleId:{n}", totals)) for n in members]
            yield chat_database.entry(name, (facts, heads[name], folder), (folder, None, members))
    folder = _workspace_beside(file.path)
    for name, composer in db.read(_whole_chats, Values()).items():
        if name not in heads and file.wanted(folder, None):
            yield chat_database.entry(name, composer, (folder, composer, []))


def _bubbles(db: Database, name: str, composer: Object, values: Values) -> Iterator[Object]:
    headers = [text(each, "bubbleId") for each in objects(composer, _LISTS[0])]
    if _LISTS[0] not in composer and not objects(composer, "conversation"):
        # Without the list, the order of writing is the best guess.
        rows = sorted(_under(db, f"bubbleId:{name}", "rowid, CAST(key AS TEXT)"))
        headers = [key.removeprefix(f"bubbleId:{name}:") for _, key in rows]
    if not headers:
        yield from objects(composer, "conversation")
    for bubble_id in dict.fromkeys(filter(None, headers)):
        if bubble := values.decode(_value(db, f"bubbleId:{name}:{bubble_id}")):
            yield bubble | {"bubbleId": bubble_id}


def _chat(db: Database, file: OpenFile, chat: Entry, values: Values, reading: Reading) -> Log:
    folder, composer, family = chat.details
    composer = composer or values.decode(_value(db, f"composerData:{chat.id}"))
    log = Log(file.source, file.path, chat.id, folder, text(composer, "name"))
    taken = {chat.id}

    def subagent(name: str) -> Iterator[Object]:
        if name not in taken:
            taken.add(name)
            yield from _bubbles(db, name, values.decode(_value(db, f"composerData:{name}")), values)

    def stored_file(key: str | None) -> str | None:
        data = _value(db, key) if key and key.startswith(_STORED_FILE) else None
        return None if data is None else data.decode(errors="replace")

    builder = bubbles.Builder(log, reading, subagent, stored_file)
    builder.add_all(composer, _bubbles(db, chat.id, composer, values))
    for name in family:
        if name not in taken:
            builder.add_subagent(name, values.decode(_value(db, f"composerData:{name}")))
    has_list = any(isinstance(composer.get(key), list) for key in _LISTS)
    if not log.turns and (reading.unknown.total() or (composer and not has_list)):
        raise InvalidInputError("it has a form that chatledger does not know")
    return log


def _signature(head: bytes, path: Path) -> bool:
    """Any editor's state is taken, since the oldest Cursor's differs only in its keys."""
    if head.startswith(sqlite.MAGIC) and b"TABLE cursorDiskKV" in head[:4096]:
        return True
    is_named = path.name == _FILE and "Cursor" in path.absolute().parts
    return bool(head and is_named) or bool(sqlite.tables_in(head, path, TABLES))


SOURCE = Source(
    id="cursor",
    name="Cursor",
    signature=_signature,
    read=chat_database.Reader(TABLES, _listing, _chat),
    homes=(Home(f"User/globalStorage/{_FILE}", editor="Cursor*"),),
    folder_of=None,
    suffixes=(".vscdb",),
)
