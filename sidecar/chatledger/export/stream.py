"""What a writer is given."""

from collections.abc import Iterable
from typing import NamedTuple

from chatledger.model.conversation import Summary, Turn


class Exported(NamedTuple):
    summary: Summary
    named: bool
    turns: Iterable[Turn]
