"""Reads a database role's conversations back from the mirror."""

from collections.abc import Iterator

from psycopg import IsolationLevel

from chatledger.mirror.link import Link, in_time, transaction
from chatledger.model import progress
from chatledger.model.mirror import Mirrored
from chatledger.model.observation import Gap

_MINE = "WHERE owner = current_user"
_TURNS = f"""SELECT record::text FROM chatledger.turns {_MINE} AND conversation_id = %s
             ORDER BY asked_at, number"""
_DELETED = f"""SELECT turn_id, parent_id, asked_at, cut FROM chatledger.deletions {_MINE}
               AND conversation_id = %s"""


def conversations(link: Link) -> Iterator[Mirrored]:
    """Reads from one snapshot, so a batch that is pushed meanwhile is never seen in part."""
    link.isolation_level, link.read_only = IsolationLevel.REPEATABLE_READ, True
    with transaction(link):
        with in_time(link):
            query = f"SELECT id, title, workspace, pinned FROM chatledger.conversations {_MINE} ORDER BY id"
            listed = link.execute(query).fetchall()
        for done, (key, title, workspace, pinned) in enumerate(listed):
            progress.report(done, len(listed))
            with in_time(link):
                turns = link.execute(_TURNS, [key]).fetchall()
                deleted = link.execute(_DELETED, [key]).fetchall()
            gaps = [
                Gap(id=t, parent_id=parent, asked_at=at, cut=cut) for t, parent, at, cut in deleted
            ]
            yield Mirrored(key, title, workspace, pinned, [record for (record,) in turns], gaps)
