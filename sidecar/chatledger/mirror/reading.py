"""Reads a role's conversations back."""

from collections.abc import Callable, Iterator

from psycopg import IsolationLevel

from chatledger.mirror.link import Link, in_time
from chatledger.model.mirror import Mirrored
from chatledger.model.observation import Gap

_MINE = "WHERE owner = current_user"


def conversations(link: Link, progress: Callable[[int, int], None]) -> Iterator[Mirrored]:
    """From one snapshot, so a batch that arrives meanwhile is there whole or not at all."""
    link.isolation_level, link.read_only = IsolationLevel.REPEATABLE_READ, True
    with link.transaction():
        with in_time(link):
            query = f"SELECT id, title, workspace, pinned FROM chatledger.conversations {_MINE} ORDER BY id"
            listed = link.execute(query).fetchall()
        for done, (key, title, workspace, pinned) in enumerate(listed):
            progress(done, len(listed))
            with in_time(link):
                turns = link.execute(
                    f"""SELECT record::text FROM chatledger.turns {_MINE} AND conversation_id = %s
                        ORDER BY asked_at, number""",
                    [key],
                ).fetchall()
                deleted = link.execute(
                    f"""SELECT turn_id, parent_id, asked_at, cut FROM chatledger.deletions {_MINE}
                        AND conversation_id = %s""",
                    [key],
                ).fetchall()
            gaps = [
                Gap(id=turn, parent_id=parent, asked_at=at, cut=cut)
                for turn, parent, at, cut in deleted
            ]
            yield Mirrored(key, title, workspace, pinned, [record for (record,) in turns], gaps)
