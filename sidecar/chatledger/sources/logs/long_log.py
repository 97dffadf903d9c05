"""Hands over a long log's turns as they settle, so that memory does not grow with the file.

A turn that changes later, as by a sub-agent's file, is held until the end. Those for which there is
no room wait for a further reading.
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from chatledger.rules.identity import ranking
from chatledger.sources.logs import chats
from chatledger.sources.logs.log import OPEN_TURNS, Log
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile

if TYPE_CHECKING:
    from chatledger.sources.logs.reader import Reader

_MOST_HELD_CHARACTERS, _STEP_CHARACTERS = 12_000_000, 500
"""How much content one reading holds until its end, and what a step counts beside its text."""


def read(reader: "Reader", file: OpenFile, reading: Reading) -> None:
    late, given = _late_turns(reader, file, reading), set[int]()
    while True:
        log, room, seen = Log(file.source, file.path), _MOST_HELD_CHARACTERS, 0
        for _ in reader.pieces(file, Reading(reading.file), log):
            settled = dict(enumerate(log.turns[seen:-OPEN_TURNS], seen))
            seen += len(settled)
            for turn in settled.values():
                chats.give_key(chats.session_of(log), turn)
            if ready := [t for n, t in settled.items() if not (n in late or n in given)]:
                reading.chats.append(replace(chats.of(log, ready, reader.witness), title=None))
                reading.hand_over()
            for n, turn in settled.items():
                if n in late and n not in given and room > 0:
                    room -= ranking.size(turn.content()) + _STEP_CHARACTERS * len(turn.steps)
                else:
                    turn.set_aside(keep_usage=bool(late))
        given |= {n for n, turn in enumerate(log.turns) if not (turn.closed and n in late)}
        reader.give(log, reading)
        if len(given) >= len(log.turns):
            return
        reading.hand_over()


def _late_turns(reader: "Reader", file: OpenFile, reading: Reading) -> set[int]:
    """Reads a log without keeping its content, to find the turns that change after they settle."""
    log = Log(file.source, file.path)
    for _ in reader.pieces(file, reading, log):
        for turn in log.turns[:-OPEN_TURNS]:
            if not turn.closed:
                turn.reported = turn.events
                turn.set_aside()
    return {n for n, turn in enumerate(log.turns) if turn.closed and turn.reported != turn.events}
