"""Reads a log with one event on each line, and reads on where it has grown."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from chatledger.model.observation import Note, Witness
from chatledger.rules.identity import identity
from chatledger.sources import result
from chatledger.sources.json import jsonlines
from chatledger.sources.json.fields import Object, iso_time
from chatledger.sources.logs import chats, long_log
from chatledger.sources.logs.log import OPEN_TURNS, Log
from chatledger.sources.logs.turn_builder import RereadError
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile


@dataclass(frozen=True)
class Reader:
    """A source's `read`, for a log with one event on each line."""

    feed: Callable[[Log, Object], bool]
    """Takes one event, and returns False if its kind is unknown."""
    witness: Witness = "agent-log"
    finish: Callable[[Log, Reading], None] = lambda *_: None
    """Ends each reading. It may take in other files, such as those of sub-agents."""
    title: Callable[[Log], Note | None] = lambda _: None
    """For a program that keeps the title in another file."""

    def __call__(self, file: OpenFile, reading: Reading) -> None:
        """Where the last reading can be carried on, only the turns that have changed are given."""
        log = file.resume
        if isinstance(log, Log) and log.session_id:
            offset = log.offsets.get(log.path, 0)
            with suppress(RereadError):
                if log.fingerprint == jsonlines.fingerprint(file.stream, offset):
                    self._read(file, reading, log)
                    reading.resumed = True
                    return
            reading.problems.clear()
            reading.unknown.clear()
        if reading.receiver and not reading.growing:
            long_log.read(self, file, reading)
        else:
            self._read(file, reading, Log(file.source, file.path))

    def _read(self, file: OpenFile, reading: Reading, log: Log) -> None:
        for _ in self.pieces(file, reading, log):
            pass
        self.give(log, reading)
        if reading.growing:
            for turn in log.turns[:-OPEN_TURNS]:
                if not (turn.closed or turn is log.working_on):
                    turn.close()
            log.fingerprint = jsonlines.fingerprint(file.stream, log.offsets[log.path])
            reading.resume = log

    def pieces(self, file: OpenFile, reading: Reading, log: Log) -> Iterator[None]:
        """Feeds the log its new events, and pauses after each piece of the file."""
        pause_at = file.stream.seek(log.offsets.setdefault(log.path, 0)) + result.PIECE_BYTES
        for line in jsonlines.read(file.stream, log.line):
            if line.torn and reading.growing:
                break
            if line.damage:
                cause = "the last line is cut off" if line.torn else line.damage
                reading.report(cause, line.number)
            for event in jsonlines.records(line):
                if log.began_at is None and isinstance(event, dict):
                    log.began_at = iso_time(event.get("timestamp"))
                if not (isinstance(event, dict) and self.feed(log, event)):
                    reading.unknown["line"] += 1
                log.turn.events += 1
            log.offsets[log.path], log.line = line.end, line.next_number
            if line.end >= pause_at and log.session_id and not (log.is_helper or log.working_on):
                pause_at = line.end + result.PIECE_BYTES
                yield
        self.finish(log, reading)

    def give(self, log: Log, reading: Reading) -> None:
        for each in filter(lambda each: each.turns, (log, *log.guests.values())):
            chat = chats.of(each, witness=self.witness)
            reading.chats.append(replace(chat, title=self.title(each) or chat.title))
        if log.is_helper and log.session_id:
            reading.not_a_chat = identity.session(log.source.id, log.session_id).key
        if reading.unknown.total() and not (reading.chats or reading.problems):
            reading.report(
                "it yields no turn, and has events of a kind that chatledger does not know"
            )
