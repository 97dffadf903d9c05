"""Does the part of an import that needs no ledger: reading, the privacy rules, and the search terms."""

import gc
import pickle
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from chatledger.ledger.write import intake
from chatledger.model.consent import Privacy
from chatledger.model.observation import Chat
from chatledger.rules import consent
from chatledger.rules.privacy import policy
from chatledger.rules.programs import verbatim
from chatledger.rules.search import terms
from chatledger.sources import read_file
from chatledger.sources.result import Reading
from chatledger.store.write import parts

_LONG_FILE = 32 << 20
"""A longer file is stored in pieces, which takes more time and less memory."""


class Job(NamedTuple):
    found: read_file.Found
    size: int


class Rules(NamedTuple):
    privacy: Privacy
    excluded: Sequence[str] = ()


class PackedFile(NamedTuple):
    reading: Reading
    """What is left of the reading once its chats are packed: its counts and problems."""
    chats: list[parts.PackedChat]
    terms: dict[bytes, terms.Terms]
    """By each turn's digest."""


class Result(NamedTuple):
    files: list[PackedFile]
    """One for each job of a batch, in order. A file that holds no chat has an empty one."""
    is_piece: bool = False
    """It is some turns of a long file, which is alone in its batch, and more results follow."""


def pack(reading: Reading, rules: Rules) -> PackedFile:
    file, chats, reading.chats = PackedFile(reading, [], {}), reading.chats, []
    for chat in chats:
        if not consent.excludes(rules.excluded, chat):
            with reading.contained():
                file.chats.append(intake.pack(chat, rules.privacy, terms_by_digest=file.terms))
                if reading.is_export and not rules.privacy.store_attachments:
                    reading.withheld_turns += _withheld_turns(chat, rules.privacy)
    reading.is_chat &= bool(file.chats)
    return file


def _withheld_turns(chat: Chat, privacy: Privacy) -> int:
    """The owner of an export chose to store what it holds, and should hear what is left out."""
    privacy = verbatim.privacy_for(chat.session.source, privacy)
    whole = replace(privacy, store_attachments=True)
    contents = (seen.content for seen in chat.observations)
    return sum(policy.apply(each, privacy) != policy.apply(each, whole) for each in contents)


def read(batch: Sequence[Job], rules: Rules, give: Callable[[Result], object]) -> None:
    def give_piece(reading: Reading) -> None:
        piece = copy(reading)
        piece.receiver = None
        give(Result([pack(piece, rules)], is_piece=True))

    receiver = give_piece if len(batch) == 1 and batch[0].size > _LONG_FILE else None
    readings = (read_file.read(job.found, receiver=receiver) or Reading("") for job in batch)
    give(Result([pack(reading, rules) for reading in readings]))


def serve() -> None:
    """A worker process: it reads each batch that comes on its input, until that is closed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()

    def send(result: Result) -> None:
        pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    with suppress(EOFError, OSError):
        while True:
            batch, rules = pickle.load(sys.stdin.buffer)
            read(batch, rules, send)
