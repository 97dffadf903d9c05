"""Prepares an agent's turn for storing again and again, at the cost of only its new steps."""

from itertools import compress, count
from operator import is_not

from msgspec.structs import replace

from chatledger.model.consent import Privacy
from chatledger.model.content import Content, Response, ToolCall, steps
from chatledger.model.observation import Observation
from chatledger.rules.privacy import policy as privacy_rules
from chatledger.store.write import parts

_Steps = list[Response | ToolCall]


class GrowingTurn:
    """Remembers the turn that it last prepared. The result is the same as without it.

    A reader gives a step that has not changed as the very same object, and so it is recognised.
    """

    def __init__(self) -> None:
        self._start: object = None
        """What comes before the steps. If that changes, all is prepared anew."""
        self._read: _Steps = []
        self._private: _Steps = []
        self._last: tuple[Content, parts.Packed] | None = None

    def pack(self, seen: Observation, privacy: Privacy) -> parts.PackedTurn:
        content, read = seen.content, steps(seen.content)
        start = (seen.turn_key, privacy, content.sections, content.attachments)
        if self._last and start == self._start:
            changed = compress(count(), map(is_not, read, self._read))
            kept = next(changed, min(len(read), len(self._read)))
            private = privacy_rules.apply(_with_only(content, read[kept:]), privacy)
            packed = self._continued(*self._last, private, self._private[kept:])
        else:
            kept, private = 0, privacy_rules.apply(content, privacy)
            packed = parts.pack(private)
        self._private[kept:] = steps(private)
        self._start, self._read, self._last = start, read, (_with_only(private, []), packed)
        return parts.pack_turn(seen, packed)

    @staticmethod
    def _continued(
        before: Content, packed: parts.Packed, new: Content, dropped: _Steps
    ) -> parts.Packed:
        """The last packing, with the dropped steps at its end replaced by the new ones."""
        old = parts.pack(_with_only(before, dropped))
        more = parts.pack(new, start=packed.parts[: len(packed.parts) - len(dropped)])
        return more._replace(
            size=packed.size - old.size + more.size,
            shown_calls=packed.shown_calls - old.shown_calls + more.shown_calls,
        )


def _with_only(content: Content, some: _Steps) -> Content:
    return replace(
        content,
        sections=(),
        attachments=(),
        tool_calls=tuple(step for step in some if isinstance(step, ToolCall)),
        responses=tuple(step for step in some if isinstance(step, Response)),
    )
