"""A turn's content as rows: its details, its prompt, and a shared list of parts."""

import hashlib
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from apsw import Connection
from msgspec.structs import replace

from chatledger.model import record
from chatledger.model.content import (
    Attachment,
    Content,
    Response,
    Round,
    Section,
    ToolCall,
    TurnState,
    Withheld,
    steps,
)
from chatledger.model.observation import Chat, Observation, Sighting
from chatledger.rules.identity import matching, ranking
from chatledger.rules.removal import purged_text
from chatledger.store.db import sql
from chatledger.store.write import fact_rows, texts

AnyPart = Section | Attachment | Response | ToolCall | Round
_PART_FIELDS = {
    Section: "sections",
    Attachment: "attachments",
    ToolCall: "tool_calls",
    Response: "responses",
    Round: "rounds",
}


class Part(msgspec.Struct, frozen=True, gc=False):
    hash: bytes
    """Of this part and all before it."""
    kind: str
    details: str
    text: str | None
    second_text: str | None
    is_history: bool


class Packed(NamedTuple):
    """Content that is ready to be written. Packing needs no database, so it holds no lock."""

    digest: bytes
    details: str
    parts: list[Part]
    size: int
    shown_calls: int
    prompt: str
    state: TurnState


class PackedTurn(Sighting, kw_only=True, frozen=True):
    """An observation that is ready to be written."""

    packed: Packed
    asked_at: int | None
    earliest: int | None
    is_loose: bool
    screened_to: int = 0
    """The id of the last text tombstone that the turn has been checked against."""
    holds_purged_text: bool = False
    is_merged: bool = False
    """It is another ledger's fact, which is kept even if only its revision or its trust is new."""

    @property
    def has_aliases(self) -> bool:
        """Whether the ledger may know this turn under another key."""
        return bool(self.echoes) or self.witness == "agent-log"


class PackedChat(NamedTuple):
    about: Chat
    """The chat without its observations."""
    turns: list[PackedTurn]


def pack_turn(seen: Observation, packed: Packed) -> PackedTurn:
    return PackedTurn(
        **{name: getattr(seen, name) for name in Sighting.__struct_fields__},
        packed=packed,
        asked_at=seen.content.asked_at,
        earliest=seen.earliest,
        is_loose=matching.is_loose(seen),
    )


def _json(value: msgspec.Struct) -> str:
    return msgspec.json.encode(value).decode()


def _split(part: AnyPart) -> tuple[str, AnyPart, str | None, str | None]:
    match part:
        case Section():
            rest = replace(part, original_text=None, edited_text=None)
            return "section", rest, part.original_text, part.edited_text
        case Attachment():
            return "attachment", replace(part, content=None), part.content, None
        case Response():
            return "response", replace(part, text=None), part.text, None
        case Round():
            return "round", replace(part, text=""), part.text, None
        case ToolCall(result=result):
            call = replace(part, arguments=None, result=result and replace(result, text=None))
            return "tool call", call, part.arguments, result.text if result else None


def _join(
    kind: str, details: str, text: str | None, second: str | None, lost: Withheld | None
) -> AnyPart:
    part: AnyPart
    match kind:
        case "section":
            part = replace(record.stored(details, Section), original_text=text, edited_text=second)
        case "attachment":
            part = replace(record.stored(details, Attachment), content=text)
        case "response":
            part = replace(record.stored(details, Response), text=text)
        case "round":
            return replace(record.stored(details, Round), text=text or "")
        case _:
            call = record.stored(details, ToolCall)
            part = replace(
                call, arguments=text, result=call.result and replace(call.result, text=second)
            )
    return replace(part, withheld=lost) if lost else part


def pack(content: Content, start: Sequence[Part] = ()) -> Packed:
    """`start` is parts that are packed already, and that come before those of `content`."""
    parts, chain = list(start), start[-1].hash if start else b""
    everything: list[AnyPart] = [
        *content.sections,
        *content.attachments,
        *steps(content),
        *content.rounds,
    ]
    for part in everything:
        kind, rest, text, second = _split(part)
        details = _json(rest)
        chain = _hash(chain, kind, details, text, second)
        is_history = isinstance(part, Section) and part.kind == "history"
        parts.append(Part(chain, kind, details, text, second, is_history))
    details = _json(replace(content, prompt="", **dict.fromkeys(_PART_FIELDS.values(), ())))
    digest = _hash(chain, details, content.prompt)
    shown_calls = sum(not (c.hidden or c.by_user or c.parent_call_id) for c in content.tool_calls)
    return Packed(
        digest, details, parts, ranking.size(content), shown_calls, content.prompt, content.state
    )


def strings(details: str) -> Iterator[str]:
    """The user's texts in a row's details."""
    return purged_text.strings(msgspec.json.decode(details))


def all_text(packed: Packed) -> Iterator[str | None]:
    yield from (packed.prompt, *strings(packed.details))
    for part in packed.parts:
        yield from (part.text, part.second_text, *strings(part.details))


def _hash(*values: Any) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(values)).digest()[:16]


def put(
    db: Connection, session_key: str, packed: Packed, beginnings: list[str]
) -> tuple[int, int | None]:
    """Stores the prompt, and the parts that the session lacks. Returns its id, and the last part's."""
    shared, last_id = _shared_start(db, session_key, packed.parts)
    new = packed.parts[shared:]
    held = [text for part in new for text in (part.text, part.second_text) if text is not None]
    ids: dict[Any, int] = texts.put(db, [packed.prompt, *held], beginnings)
    own = _own_texts(packed) if new and new[0].kind == "section" else ()  # They come first.
    rows, in_sections = [], set[str | None]()
    for row_id, part in enumerate(new, fact_rows.next_id(db, "parts") if new else 0):
        text_id, second_id, borrowed_id = ids.get(part.text), ids.get(part.second_text), None
        if part.kind == "section":
            is_repeat = part.text in own or (part.is_history and part.text in in_sections)
            if is_repeat or _belongs_to_a_turn(db, session_key, text_id, part.is_history):
                text_id, borrowed_id = None, text_id
            in_sections.update((part.text if text_id else None, part.second_text))
        place = (row_id, part.hash, session_key, last_id)
        rows.append((*place, part.kind, part.details, text_id, second_id, borrowed_id))
        last_id = row_id
    fact_rows.add_all(db, "parts", rows)
    return ids[packed.prompt], last_id


def _shared_start(db: Connection, session_key: str, parts: list[Part]) -> tuple[int, int | None]:
    """How many of the first parts the session has already, and the id of the last of those."""

    def stored(part: Part) -> int | None:
        query = "SELECT id FROM parts WHERE session_key = ? AND hash = ?"
        found: int | None = sql.value(db, query, session_key, part.hash)
        return found

    if not (parts and stored(parts[0])):
        return 0, None
    shared = bisect(parts, False, 1, key=lambda part: stored(part) is None)
    return shared, stored(parts[shared - 1])


def _own_texts(packed: Packed) -> set[str]:
    others = (part for part in packed.parts if part.kind != "section")
    return {
        packed.prompt,
        *(text for part in others for text in (part.text, part.second_text) if text),
    }


def _belongs_to_a_turn(
    db: Connection, session_key: str, text_id: int | None, is_history: bool
) -> bool:
    """Every turn holds its own system prompt. Only history borrows from other sections."""
    return bool(
        sql.value(
            db,
            """SELECT EXISTS (SELECT 1 FROM observations WHERE prompt_id = ?1 AND +session_key = ?2)
                   OR EXISTS (SELECT 1 FROM parts WHERE (text_id = ?1 OR second_text_id = ?1)
                              AND +session_key = ?2 AND (kind != 'section' OR ?3))""",
            text_id,
            session_key,
            is_history,
        )
    )


def unpack(db: Connection, details: str, prompt_id: int, last_part_id: int | None) -> Content:
    parts: list[AnyPart] = []
    while last_part_id is not None:
        row = fact_rows.get(db, "parts", last_part_id)
        if row is None:
            parts.append(Section(kind="other", withheld=Withheld(reason="damaged")))
            break
        _, _, _, last_part_id, kind, part_details, text_id, second_id, borrowed_id = row
        text, second = texts.get(db, text_id or borrowed_id), texts.get(db, second_id)
        lost = None
        if (text_id and text is None) or (second_id and second is None):
            lost = Withheld(reason="damaged")
        elif borrowed_id and text is None:
            lost = Withheld(reason="deleted")
        parts.append(_join(kind, part_details, text, second, lost))
    return _content(details, texts.get(db, prompt_id) or "", parts[::-1])


def content_of(packed: Packed) -> Content:
    parts = [_join(p.kind, p.details, p.text, p.second_text, None) for p in packed.parts]
    return _content(packed.details, packed.prompt, parts)


def _content(details: str, prompt: str, parts: list[AnyPart]) -> Content:
    lists = {
        name: tuple(p for p in parts if type(p) is kind) for kind, name in _PART_FIELDS.items()
    }
    return replace(record.stored(details, Content), prompt=prompt, **lists)


def borrowing(db: Connection, observation_id: int) -> list[int]:
    """The positions of the sections that borrow their text from a turn."""
    query = """WITH RECURSIVE chain (id) AS (
                 SELECT last_part_id FROM observations WHERE id = ?
                 UNION ALL SELECT previous_id FROM chain JOIN parts USING (id))
               SELECT borrowed_text_id FROM chain JOIN parts USING (id) WHERE kind = 'section' ORDER BY id"""
    return [position for position, text in enumerate(sql.column(db, query, observation_id)) if text]


def release(db: Connection, part_id: int | None) -> None:
    """Removes a list from its end, as far as nothing shares it."""
    while part_id is not None:
        part_id, *text_ids = sql.row(
            db,
            """DELETE FROM parts WHERE id = ?1
                 AND NOT EXISTS (SELECT 1 FROM observations o
                                 WHERE o.session_key = parts.session_key AND last_part_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM parts WHERE previous_id = ?1)
               RETURNING previous_id, text_id, second_text_id""",
            part_id,
        ) or [None]
        for text_id in text_ids:
            texts.release(db, text_id)
