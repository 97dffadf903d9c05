"""What every reader gives back."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from chatledger.model.errors import LedgerError, StoreError, bug
from chatledger.model.observation import Chat
from chatledger.model.reports import Problem
from chatledger.sources.json import decoding

PIECE_BYTES = 4 << 20
"""How much of a long file a reader takes in before it hands over what it has."""
_MAX_PROBLEMS = 20


class ReceiverFailed(BaseException):
    """Carries the error of a reading's receiver, which is no problem of the file, past the reader."""


@dataclass
class Reading:
    file: str
    growing: bool = False
    """Its writer may be at work, so a last line that is cut off is left for the next reading."""
    chats: list[Chat] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)
    """How many records of a kind that we do not know were passed over."""
    is_chat: bool = False
    """The file held a chat, and not merely a title."""
    not_a_chat: str | None = None
    """The key of the file's session, if that is a program's own helper and no chat."""
    is_export: bool = False
    is_undated: bool = False
    """The file's source gives turns no times."""
    withheld_turns: int = 0
    """How many exported turns lost file content to the import's options."""
    resumed: bool = False
    """Only the end of the file was read."""
    resume: Any = None
    """Tells the same reader where to go on. A string holds no chat text, and only that is stored."""
    receiver: Callable[["Reading"], None] | None = None
    """It stores a long file's turns before all of them have been read."""

    def hand_over(self) -> None:
        """Lets go of the chats so far, if there is a receiver. A later chat may go on with one."""
        if self.receiver and self.chats:
            try:
                self.receiver(self)
            except Exception as error:
                raise ReceiverFailed from error
            self.chats = []

    def report(self, message: str, line: int | None = None) -> None:
        if len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(Problem(file=self.file, line=line, message=message))
        elif len(self.problems) == _MAX_PROBLEMS:
            self.problems.append(Problem(file=self.file, message="further problems are not listed"))

    @contextmanager
    def contained(self) -> Iterator[None]:
        """A bug that one file sets off is that file's problem, and stops no other from being read."""
        try:
            yield
        except StoreError:
            raise
        except MemoryError:
            self.report(f"the file {decoding.NO_MEMORY}")
        except Exception as error:
            self.report(str(error if isinstance(error, LedgerError) else bug(error)))
