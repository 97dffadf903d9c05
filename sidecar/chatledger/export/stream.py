"""One conversation, as it is handed to the JSON or Markdown writer."""

from collections.abc import Iterable
from typing import NamedTuple

from chatledger.model.conversation import Summary, Turn
from chatledger.model.observation import Gap


class Exported(NamedTuple):
    summary: Summary
    named: bool
    gaps: list[Gap]
    turns: Iterable[Turn]
