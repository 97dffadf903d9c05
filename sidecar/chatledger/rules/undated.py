"""Dates the turns of a file that gives no exact times, by when each was first seen in it.

A turn is known again by its prompt and not by its key, since a key may change when an earlier
message is deleted. A turn that leaves the file keeps its mark, so it is not new if it comes back.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import islice, takewhile

from msgspec.structs import replace

from chatledger.model.consent import TurnMark
from chatledger.model.observation import Chat, Observation
from chatledger.rules.identity import identity
from chatledger.rules.privacy import secrets

_MINUTE_MS = 60_000
_ANY_AGE = 1


def _hashes(seen: Observation) -> tuple[str, str]:
    prompt = secrets.mask_original(seen.content.prompt)
    answer = "".join(response.text or "" for response in seen.content.responses)
    return identity.key(prompt)[:4], answer and identity.key(prompt, answer)[:4]


def date(
    chats: Sequence[Chat],
    known: Sequence[TurnMark],
    absent_at: int | None,
    written_at: int,
    elsewhere: Mapping[tuple[str, str], TurnMark],
) -> tuple[list[Chat], list[TurnMark]]:
    """Gives one file's chats with times, and all its marks.

    A turn with no mark arrived after `absent_at`, if that is known. A new file that begins with the
    turns of another, as a fork does, takes their times from `elsewhere`.
    """
    turns = [seen for chat in chats for seen in chat.observations]
    hashes = list(map(_hashes, turns))
    marks = list(known) or [elsewhere[h] for h in takewhile(elsewhere.__contains__, hashes)]
    places = _matched(hashes, marks)
    dated = []
    for index, (seen, own) in enumerate(zip(turns, hashes, strict=True)):
        if index in places:
            mark = marks[places[index]] = marks[places[index]]._replace(answer=own[1])
        else:
            marks.append(mark := TurnMark(*own, *_span(seen, absent_at, written_at, not known)))
        content = replace(seen.content, asked_at=mark.latest)
        dated.append(replace(seen, asked_after=mark.earliest, content=content))
    each = iter(dated)
    return [_with(chat, list(islice(each, len(chat.observations)))) for chat in chats], marks


def _span(
    seen: Observation, absent_at: int | None, written_at: int, is_new_file: bool
) -> tuple[int | None, int | None]:
    """The earliest and the latest that a turn with no mark can have been asked."""
    stated, began = seen.content.asked_at, seen.asked_after
    if identity.marks_a_copy(seen.origin_key, seen.turn_key):
        return _ANY_AGE, written_at
    if stated and not began:  # The file tells the minute.
        latest = max(stated, min(stated + _MINUTE_MS - 1, written_at))
        return absent_at if absent_at and stated < absent_at <= latest else stated, latest
    if began and began != _ANY_AGE and is_new_file:  # An old chat's file may have been moved here.
        return min(began, written_at), written_at
    earliest = absent_at or began
    return (earliest, written_at) if earliest else (None, None)


def _matched(hashes: Sequence[tuple[str, str]], marks: Sequence[TurnMark]) -> dict[int, int]:
    """The index of each turn's mark: one with its prompt and answer, or else one with its prompt."""
    places: dict[int, int] = {}
    for length in (2, 1):
        free: dict[object, deque[int]] = defaultdict(deque)
        for place in sorted(set(range(len(marks))) - set(places.values())):
            free[marks[place][:length]].append(place)
        for index, own in enumerate(hashes):
            if index not in places and (waiting := free[own[:length]]):
                places[index] = waiting.popleft()
    return places


def _with(chat: Chat, observations: list[Observation]) -> Chat:
    """A title is made from the first prompt, and so is as old as that."""
    began = observations[0].content.asked_at if observations else None
    title = replace(chat.title, at=began) if chat.title and began else chat.title
    return replace(chat, observations=observations, title=title)
