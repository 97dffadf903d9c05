"""One conversation, as it is handed to a writer."""

from collections.abc import Iterable
from typing import NamedTuple

from chatledger.model.conversation import Summary, Turn, TurnRange
from chatledger.model.observation import Gap


class Exported(NamedTuple):
    summary: Summary
    named: bool
    gaps: list[Gap]
    turns: Iterable[Turn]
    excerpt: TurnRange | None = None
    """Set if `turns` holds only those of this range."""
