"""Lists and loads the sessions in OpenCode's database.

Version 1 has the tables `session`, `message` and `part`. Version 2 has `session_v2`, `session_message`
and `session_part`, and copies version 1's sessions into them with their ids. Its previews paired
`session` with `session_message`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from chatledger.model.errors import InvalidInputError
from chatledger.sources import sqlite
from chatledger.sources.agents import chat_database
from chatledger.sources.agents.chat_database import Entry, Values
from chatledger.sources.agents.opencode import turns, version_1
from chatledger.sources.json.fields import Object, as_workspace, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile
from chatledger.sources.sqlite import Database

TABLES: sqlite.Tables = dict.fromkeys(
    ("session", "message", "part", "session_v2", "session_message", "session_part"), ()
)
_FIELDS = (
    *("id", "parent_id", "directory", "title", "version", "revert"),
    *("time_created", "time_updated"),
)


def is_known(tables: Collection[str]) -> bool:
    pairs = ("session message part", "session session_message", "session_v2 session_message")
    return any(set(pair.split()).issubset(tables) for pair in pairs)


def _sessions(db: Database) -> dict[str, Object]:
    """A session that both versions have is taken from the one that changed it last."""
    if not is_known(db.columns):
        raise InvalidInputError(sqlite.UNKNOWN_FORM)
    found: dict[str, Object] = {}
    for table in ("session", "session_v2"):
        if table not in db.columns:
            continue
        names = ["id", *(name for name in _FIELDS[1:] if name in db.columns[table])]
        columns = ", ".join(
            name if name.startswith("time") else f"CAST({name} AS BLOB)" for name in names
        )
        for row in db.rows(f"SELECT {columns} FROM {table}"):
            values = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in row)
            session = dict(zip(names, values, strict=True), table=table)
            before = found.get(session["id"])
            if not before or _updated_at(session) > _updated_at(before):
                found[session["id"]] = session
    return {name: session for name, session in found.items() if name}


def _updated_at(session: Object) -> int:
    return number(session, "time_updated") or 0


def _changes(db: Database, family: list[Object], *tables: str) -> list[Any]:
    """What shows a new, changed or deleted row. None of it reads a row's text."""
    query = """SELECT max({0}), total({0}), count(*), total(octet_length(data))
               FROM {1} WHERE session_id = ?"""
    return [
        db.rows(query.format(time, table), session["id"])[0]
        for table in db.columns
        if table in tables
        for time in ["time_updated" if "time_updated" in db.columns[table] else "time_created"]
        for session in family
    ]


def _listing(db: Database, file: OpenFile) -> Iterator[Entry]:
    sessions = db.read(_sessions)
    parents = {name: text(session, "parent_id") for name, session in sessions.items()}
    for name, members in chat_database.families(parents).items():
        family, folder = [sessions[each] for each in members], text(sessions[name], "directory")
        folder = as_workspace(folder) if folder else None
        if not file.wanted(folder, None):
            continue
        facts = _changes_or_none(db, family, "message", "session_message")
        times = [*map(_updated_at, family), *(number(row[0]) or 0 for row in facts)]
        if file.wanted(folder, max(times)):
            facts += _changes_or_none(db, family, "part", "session_part")
            yield chat_database.entry(name, (family, facts), family)


def _changes_or_none(db: Database, family: list[Object], *tables: str) -> list[Any]:
    """Damage must cost only its own chat, whose reading then names it."""
    try:
        return db.read(_changes, family, *tables)
    except InvalidInputError:
        return []


def _parts(db: Database, values: Values, table: str, session_id: str) -> dict[str, list[Object]]:
    parts, order = defaultdict(list), "id" if table == "part" else "ordinal"
    query = f"""SELECT message_id, {order}, CAST(data AS BLOB) FROM {table}
                WHERE session_id = ? ORDER BY {order}"""
    for message_id, name, data in db.rows(query, session_id) if table in db.columns else ():
        if part := values.decode(data):
            parts[message_id].append({"id": name} | part)
    return parts


def _messages(db: Database, values: Values, session: Object) -> list[Object]:
    name = session["id"]
    if session["table"] == "session" and "message" in db.columns:
        query = """SELECT id, time_created, CAST(data AS BLOB) FROM message
                   WHERE session_id = ? ORDER BY time_created, id"""
        if rows := db.rows(query, name):
            parts = _parts(db, values, "part", name)
            return [
                version_1.upgraded(
                    {"time": {"created": at}} | values.decode(data) | {"id": id_}, parts[id_]
                )
                for id_, at, data in rows
            ]
    if "session_message" not in db.columns:
        return []
    order = "seq" if "seq" in db.columns["session_message"] else "time_created, id"
    query = f"""SELECT id, type, CAST(data AS BLOB) FROM session_message
                WHERE session_id = ? ORDER BY {order}"""
    parts = _parts(db, values, "session_part", name)
    return [
        message | {"id": id_, "type": kind, "content": parts[id_] + objects(message, "content")}
        for id_, kind, data in db.rows(query, name)
        if (message := values.decode(data))
    ]


def _original(db: Database, asked_at: int) -> tuple[str, str] | None:
    """The session and id of the prompt that a fork copied. A copy has a new id, but the same time."""
    found = set()
    for sessions, messages in (("session", "message"), ("session_v2", "session_message")):
        if {sessions, messages} <= db.columns.keys():
            kind = "json_extract(data, '$.role')" if messages == "message" else "type"
            query = f"""SELECT s.id, m.id FROM {sessions} s CROSS JOIN {messages} m
                        WHERE m.session_id = s.id AND m.time_created = ?1 AND s.time_created <= ?1
                          AND iif(json_valid(data), {kind}, '') IN ('user', 'shell')"""
            found.update(db.rows(query, asked_at))
    return found.pop() if len(found) == 1 else None


def _chat(db: Database, file: OpenFile, chat: Entry, values: Values, reading: Reading) -> Log:
    family = {
        row["id"]: turns.Session(
            id=row["id"],
            folder=text(row, "directory"),
            title=text(row, "title"),
            version=text(row, "version"),
            created_at=number(row, "time_created"),
            updated_at=_updated_at(row),
            revert=values.decode((text(row, "revert") or "").encode()),
            messages=_messages(db, values, row),
        )
        for row in chat.details
    }
    log = turns.log_of(file, reading, family.pop(chat.id), family)
    for turn in log.turns:
        is_copy = (turn.asked_at or 0) < (log.began_at or 0)
        if is_copy and turn.asked_at and (original := _original(db, turn.asked_at)):
            # An export of the fork knows the turn only by the copy's id.
            turn.former_ids += [(None, turn.id)] if turn.id else []
            turn.copied_from, turn.id = original
            turn.id_scope = turn.copied_from
    return log


read = chat_database.Reader(TABLES, _listing, _chat)
