"""Applies a batch on the server.

Every statement names its owner, since row-level security does not bind a superuser.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import astuple

from chatledger.ledger.mirror import workspace_key
from chatledger.mirror.link import Link
from chatledger.model.mirror import ConversationRow, Cursor, MirrorBatch, RemovedScope, TurnRow
from chatledger.rules.removal import purged_text

Absent = Callable[[list[str]], list[str]]
"""Filters turn keys down to those that the ledger does not hold."""

_TYPES = "text text int4 bool int8 text text text bytea int8[] text[]".split()  # noqa: SIM905
_ASKED_AT = "(extract(epoch FROM asked_at) * 1000)::int8"
_INCOMING = """CREATE TEMP TABLE IF NOT EXISTS incoming (
                 id text COLLATE "C", conversation_id text, number int4, superseded bool, asked_at int8,
                 model text, prompt text, answer text, record json, rank int8[], aliases text[]
               ) ON COMMIT DROP"""
_ADD_TURNS = """
INSERT INTO chatledger.turns AS t
SELECT current_user, id, conversation_id, number, superseded, to_timestamp(asked_at / 1000.0), model,
       prompt, answer, record, rank, %s
FROM incoming i
WHERE (SELECT 1 FROM chatledger.deletions WHERE owner = current_user AND turn_id = i.id) IS NULL
ON CONFLICT (owner, id) DO UPDATE
SET conversation_id = excluded.conversation_id, number = excluded.number, asked_at = excluded.asked_at,
    superseded = excluded.superseded, model = excluded.model, prompt = excluded.prompt,
    answer = excluded.answer, record = excluded.record, rank = excluded.rank, ledger_id = excluded.ledger_id
WHERE excluded.rank >= t.rank"""
_ADD_CONVERSATIONS = """
INSERT INTO chatledger.conversations AS c (id, source, session_id, title, workspace, pinned)
SELECT * FROM json_to_recordset(%s)
  AS given (id text, source text, session_id text, title text, workspace text, pinned bool)
ON CONFLICT (owner, id) DO UPDATE
SET title = coalesce(excluded.title, c.title), workspace = coalesce(excluded.workspace, c.workspace),
    pinned = excluded.pinned"""
_ADD_GAPS = """
INSERT INTO chatledger.deletions AS d (conversation_id, turn_id, parent_id, asked_at, cut, deleted_at)
SELECT *, timestamptz 'epoch' FROM unnest(%s::text[], %s::text[], %s::text[], %s::int8[], %s::bool[])
ON CONFLICT (owner, turn_id) DO UPDATE
SET conversation_id = excluded.conversation_id, cut = excluded.cut, parent_id = excluded.parent_id,
    asked_at = excluded.asked_at
WHERE (d.conversation_id, d.cut) IS DISTINCT FROM (excluded.conversation_id, excluded.cut)"""
"""A gap gives a deleted turn its place. The time of the deletion comes with `_ADD_DELETIONS`."""
_ADD_DELETIONS = """
INSERT INTO chatledger.deletions AS d (turn_id, cut, deleted_at)
SELECT id, false, to_timestamp(at / 1000.0) FROM unnest(%s::text[], %s::int8[]) AS given (id, at)
ON CONFLICT (owner, turn_id) DO UPDATE SET deleted_at = greatest(d.deleted_at, excluded.deleted_at)"""
_UNDO_DELETIONS = """
DELETE FROM chatledger.deletions USING unnest(%s::text[], %s::int8[]) AS restored (id, at)
WHERE owner = current_user AND turn_id = id AND deleted_at <= to_timestamp(at / 1000.0)"""
"""A restore undoes only the deletions before it, however often and late its turn is pushed."""
_BURY = """
WITH gone AS (DELETE FROM chatledger.turns WHERE owner = current_user AND {} RETURNING *),
buried AS (
  INSERT INTO chatledger.deletions (turn_id, conversation_id, parent_id, asked_at, cut, deleted_at)
  SELECT id, conversation_id, substring(record::text FROM '"parentKey":(?:null|"([0-9a-f]+)")'),
         extract(epoch FROM asked_at) * 1000, false, to_timestamp(%s / 1000.0)
  FROM gone ON CONFLICT DO NOTHING)
SELECT DISTINCT conversation_id FROM gone"""
_CLEAN_UP = (
    """DELETE FROM chatledger.conversations c WHERE owner = current_user AND id = ANY(%s) AND (
         SELECT 1 FROM chatledger.turns WHERE owner = current_user AND conversation_id = c.id LIMIT 1
       ) IS NULL""",
    # Editors make a title from the first prompt, so the title is deleted with that turn.
    """UPDATE chatledger.conversations c SET title = NULL
       WHERE owner = current_user AND id = ANY(%s) AND title IS NOT NULL AND EXISTS (
         SELECT FROM chatledger.deletions
         WHERE owner = current_user AND conversation_id = c.id AND parent_id IS NULL)""",
)


def cursor_of(link: Link, ledger_id: str) -> Cursor:
    query = "SELECT cursor FROM chatledger.ledgers WHERE owner = current_user AND id = %s"
    found = link.execute(query, [ledger_id]).fetchone()
    return Cursor(*found[0]) if found else Cursor()


def apply(link: Link, batch: MirrorBatch, ledger_id: str, absent: Absent) -> None:
    touched = {row.id for row in batch.conversations}
    if batch.deleted:
        touched |= _delete(link, batch.deleted)
    for scope in batch.scopes:
        touched |= _delete_scope(link, scope, ledger_id)
    if batch.purged_texts:
        purged = {purged_text.Fingerprint._make(rest): at for at, *rest in batch.purged_texts}
        touched |= _purge_texts(link, purged, absent)
    if batch.turns:
        _add_turns(link, batch.turns, ledger_id)
    if batch.conversations:
        touched |= _add_conversations(link, batch.conversations)
    for statement in _CLEAN_UP:
        link.execute(statement, [list(touched)])
    link.execute(
        """INSERT INTO chatledger.ledgers (id, cursor) VALUES (%s, %s::int8[])
           ON CONFLICT (owner, id) DO UPDATE SET cursor = excluded.cursor, pushed_at = now()""",
        [ledger_id, list(batch.cursor)],
    )


def erase(link: Link) -> int:
    """Deletes all of this role's rows. Returns how many turns there were."""
    tables = ("turns", "conversations", "deletions", "ledgers")
    statement = "DELETE FROM chatledger.{} WHERE owner = current_user"
    return [link.execute(statement.format(table).encode()).rowcount for table in tables][0]  # noqa: RUF015


def _without_nul(value: Any) -> Any:
    """PostgreSQL's text cannot hold a NUL. A turn's record keeps it, as a JSON escape."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _add_turns(link: Link, rows: list[TurnRow], ledger_id: str) -> None:
    """Inserts through a temporary table, since COPY cannot write under row-level security."""
    link.execute(_INCOMING)
    with link.cursor().copy("COPY incoming FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(_TYPES)
        for row in rows:
            copy.write_row((*row[:5], *map(_without_nul, row[5:8]), *row[8:-1]))
    if restored := {row.id: row.restored_at for row in rows if row.restored_at is not None}:
        link.execute(_UNDO_DELETIONS, [list(restored), list(restored.values())])
    if aliases := [alias for row in rows for alias in row.aliases]:
        statement = "DELETE FROM chatledger.turns WHERE owner = current_user AND id = ANY(%s)"
        link.execute(statement, [aliases])
    link.execute(_ADD_TURNS, [ledger_id])


def _add_conversations(link: Link, rows: list[ConversationRow]) -> set[str]:
    """Adds or updates conversations. Returns the keys of others that were merged into them."""
    fields = (row._replace(superseded=[], gaps=[])._asdict() for row in rows)
    given = [{name: _without_nul(value) for name, value in each.items()} for each in fields]
    link.execute(_ADD_CONVERSATIONS, [msgspec.json.encode(given).decode()])
    if gaps := [(row.id, *astuple(gap)) for row in rows for gap in row.gaps]:
        link.execute(_ADD_GAPS, list(map(list, zip(*gaps, strict=True))))
    joined = [(row.id, key) for row in rows for key in row.sessions if key != row.id]
    for table in ("turns", "deletions") if joined else ():
        statement = f"""UPDATE chatledger.{table} SET conversation_id = %s
                        WHERE owner = current_user AND conversation_id = %s"""
        link.cursor().executemany(statement.encode(), joined)
    if superseded := [key for row in rows for key in row.superseded]:
        statement = """UPDATE chatledger.turns SET superseded = true
                       WHERE owner = current_user AND id = ANY(%s) AND NOT superseded"""
        link.execute(statement, [superseded])
    return {key for _, key in joined}


def _bury(link: Link, at: int, condition: str, *values: object) -> set[str]:
    """Replaces the turns that meet a condition with tombstones. Returns their conversations."""
    return {key for (key,) in link.execute(_BURY.format(condition).encode(), (*values, at))}


def _delete(link: Link, times: dict[str, int]) -> set[str]:
    """Deletes turns. One that was never pushed gets a tombstone with its key and nothing else."""
    touched = _bury(link, min(times.values()), "id = ANY(%s)", list(times))
    link.execute(_ADD_DELETIONS, [list(times), list(times.values())])
    return touched


def _delete_scope(link: Link, scope: RemovedScope, ledger_id: str) -> set[str]:
    """Deletes a scope's turns. A purge of everything or a workspace spares other ledgers' turns."""
    earlier, at = "asked_at < to_timestamp(%s / 1000.0)", scope.removed_at
    if scope.scope == "session":
        return _bury(link, at, f"{earlier} AND conversation_id = %s", scope.asked_before, scope.key)
    if scope.scope == "all":
        return _bury(link, at, f"{earlier} AND ledger_id = %s", scope.asked_before, ledger_id)
    query = "SELECT id, workspace FROM chatledger.conversations WHERE owner = current_user"
    keys = [key for key, workspace in link.execute(query) if workspace_key(workspace) == scope.key]
    condition = f"{earlier} AND ledger_id = %s AND conversation_id = ANY(%s)"
    return _bury(link, at, condition, scope.asked_before, ledger_id, keys)


def _purge_texts(
    link: Link, purged: dict[purged_text.Fingerprint, int], absent: Absent
) -> set[str]:
    """Deletes purged text from the server's titles, and from turns that only the server still has.

    Only the text's fingerprint is known, so the rows are read back and checked here. As in the ledger,
    a purge spares what was asked after it.
    """

    def holds(text: str | None, asked_at: int) -> bool:
        later = (each for each, at in purged.items() if at > asked_at)
        return any(purged_text.occurs_in(each, text) for each in later) if text else False

    query = f"""SELECT id, title, workspace, coalesce(
                  (SELECT min({_ASKED_AT}) FROM chatledger.turns
                   WHERE owner = current_user AND conversation_id = c.id), 0)
                FROM chatledger.conversations c WHERE owner = current_user"""
    for key, title, workspace, began in link.execute(query.encode()).fetchall():
        if holds(title, began) or holds(workspace, began):
            link.execute(
                """UPDATE chatledger.conversations SET title = %s, workspace = %s
                   WHERE owner = current_user AND id = %s""",
                [*(None if holds(text, began) else text for text in (title, workspace)), key],
            )
    on_server = link.execute("SELECT id FROM chatledger.turns WHERE owner = current_user")
    keys = absent([key for (key,) in on_server])
    query = f"""SELECT id, record::text, {_ASKED_AT} FROM chatledger.turns
                WHERE owner = current_user AND id = ANY(%s)"""
    rows = link.cursor().stream(query.encode(), [keys])
    found = [key for key, record, asked_at in rows if holds(_texts(record), asked_at)]
    return _bury(link, max(purged.values()), "id = ANY(%s)", found)


def _texts(record: str) -> str:
    """The user's text in a turn's record, without our own field names and fixed values."""
    accounts = msgspec.json.decode(record).get("accounts", ())
    return "\0".join(text for each in accounts for text in purged_text.strings(each.get("content")))
