"""Reads a conversation one branch at a time."""

from apsw import Connection

from chatledger.model.conversation import Conversation, Page, Turn, TurnRange
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.read.turns import Turns


def through(db: Connection, conversation_key: str, turn_key: str | None) -> list[str]:
    """The keys of the branch through a turn, down to its latest descendant. None means the current one."""
    query = "SELECT superseded FROM turn_places WHERE key = ? AND +conversation_key = ?"
    if not sql.value(db, query, turn_key, conversation_key):
        return _keys(db, conversation_key, "NOT superseded") or _keys(db, conversation_key, "1")
    # Removed turns are needed too, since they link their children to their parents.
    parents = {gap.id: gap.parent_id for gap in queries.gaps(db, conversation_key)}
    query = "SELECT key, parent_key FROM turn_places WHERE conversation_key = ? ORDER BY sequence"
    stored = dict(sql.rows(db, query, conversation_key))
    parents |= stored

    def line(key: str | None) -> dict[str, None]:
        found: dict[str, None] = {}
        while key and key not in found:
            found[key] = None
            key = parents.get(key)
        return found

    # A turn's descendants come straight after it, and the latest of them last.
    keys = list(stored)
    below = {turn_key}
    for key in keys[keys.index(turn_key) + 1 :]:
        if stored[key] not in below and below.isdisjoint(line(key)):
            break
        below.add(key)
        turn_key = key
    return [key for key in reversed(line(turn_key)) if key in stored]


def _keys(db: Connection, conversation_key: str, condition: str, limit: int = -1) -> list[str]:
    query = f"""SELECT group_concat(key) FROM (
                  SELECT key FROM turn_places WHERE conversation_key = ? AND {condition}
                  ORDER BY sequence LIMIT {limit:d})"""
    joined = sql.text(db, query, conversation_key)  # One row is far quicker than a row per turn.
    return joined.split(",") if joined else []


def up_to(db: Connection, name: str, turn: str | None) -> list[Turn]:
    """A turn and its ancestors, oldest first. With no turn, the whole current branch."""
    key = queries.resolve(db, name)
    last = queries.resolve_turn(db, key, turn) if turn else None
    keys, reader = through(db, key, last), Turns(db, key)
    return list(map(reader.turn, keys[: keys.index(last) + 1] if last else keys))


def conversation(
    db: Connection,
    name: str,
    start: int = 0,
    limit: int | None = None,
    only: TurnRange | None = None,
) -> Conversation:
    """Every branch, in the order of the tree. `start` is the `next` of the page before."""
    about = queries.summary(db, name)
    wanted = f"sequence >= {start:d}"
    if only:
        wanted += f" AND number BETWEEN {only.first:d} AND {only.last or 2**53:d}"
    keys = _keys(db, about.id, wanted, -1 if limit is None else limit + 1)
    query = "SELECT sequence FROM turn_places WHERE key = ? AND +conversation_key = ?"
    has_more = limit is not None and len(keys) > limit
    more = sql.value(db, query, keys.pop(), about.id) if has_more else None
    return Conversation(summary=about, turns=list(map(Turns(db, about.id).turn, keys)), next=more)


def page(
    db: Connection, name: str, turn: str | None, every_branch: bool, number: int | None, size: int
) -> Page:
    """Reads one page of turns. With no `number`, it is the page that holds `turn`."""
    about = queries.summary(db, name)
    wanted = queries.resolve_turn(db, about.id, turn) if turn else None
    keys = _keys(db, about.id, "1") if every_branch else through(db, about.id, wanted)
    pages = -(-len(keys) // size)
    if number is None:
        number = keys.index(wanted) // size if wanted else 0
    number = min(number, pages - 1)
    keys = keys[number * size :][:size]
    return Page(
        summary=about,
        turns=list(map(Turns(db, about.id).turn, keys)),
        page=number,
        pages=pages,
        turn_id=wanted,
        versions=_versions(db, about.id, keys) if about.superseded_turns else [],
    )


def _versions(db: Connection, conversation_key: str, keys: list[str]) -> list[list[str]]:
    """For each of these turns that was edited or retried, the keys of all its versions."""
    query = f"""SELECT group_concat(key ORDER BY sequence) FROM turn_places
                WHERE conversation_key = ? AND coalesce(parent_key, '') IN (
                  SELECT coalesce(parent_key, '') FROM turn_places WHERE key {sql.IN_LIST})
                GROUP BY parent_key HAVING count(*) > 1 ORDER BY min(sequence)"""
    return [each.split(",") for each in sql.column(db, query, conversation_key, sql.listed(keys))]
