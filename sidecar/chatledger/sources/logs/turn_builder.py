"""A turn to which the events of a log are still adding."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import astuple, replace

from chatledger.model import record
from chatledger.model.content import (
    Attachment,
    Content,
    Message,
    Response,
    Section,
    ToolCall,
    ToolResult,
    TurnState,
    Usage,
)
from chatledger.sources.json import decoding
from chatledger.sources.steps import tools

_FIGURES = Usage.__struct_fields__[1:]


class RereadError(Exception):
    """An event changes a turn whose content is no longer in memory."""


@dataclass(eq=False, slots=True)
class TurnBuilder:
    id: str | None
    prompt: str
    asked_at: int | None
    parent: "TurnBuilder | None"
    options: dict[str, Any]
    state: TurnState = "running"
    error: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    """Any other field of `Content`, by its name."""
    steps: list[Response | ToolCall] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    sent: list[Message] = field(default_factory=list)
    active_at: int | None = None
    """The time of the agent's last step. It gives the duration where the log states none."""
    copied_from: str | None = None
    """In a fork, the id of the session that this turn was copied from."""
    id_scope: str | None = None
    """The session in which `id` is unique, if that is not the turn's own."""
    former_ids: list[tuple[str | None, str]] = field(default_factory=list)
    """Where an older reader stored this turn, or a part of it as a turn: the id of the session,
    if that was another one, and the id of the turn."""
    follows_unknown: bool = False
    cut: bool = False
    dropped: bool = False
    key: str | None = None
    events: int = 0
    """How many events have changed it. A later reading of a turn has seen more of them."""
    redo_lead: int = 0
    """See `Sighting.redo_lead`."""
    reported: int = -1
    """The value of `events` when it was last given out as an observation."""
    closed: bool = False
    _is_sealed: bool = False
    _calls: dict[str, int] = field(default_factory=dict)
    _model_calls: dict[object, Usage] = field(default_factory=dict)
    _totals: dict[str | None, list[list[float]]] = field(default_factory=dict)
    """For each model and figure, its sum and how many model calls have given one."""

    def change(self) -> "TurnBuilder":
        """Must be called to change any turn but the current one, so that it is given out again."""
        if self._is_sealed:
            raise RereadError
        self.events += 1
        return self

    def close(self) -> None:
        """Frees its content, and a change then raises. Its key is kept, for the turns that follow it."""
        self.set_aside()
        self._is_sealed = True

    def set_aside(self, keep_usage: bool = False) -> None:
        """Frees its content, but lets it be changed. The first prompt stays, since it can be the title."""
        self.closed, self._calls = True, {}
        self.prompt = "" if self.parent else self.prompt
        for each in (self.steps, self.sections, self.attachments, self.sent, self.former_ids):
            each.clear()
        if not keep_usage:
            self._model_calls, self._totals = {}, {}

    def say(self, text: str | None, thinking: bool = False, **more: Any) -> None:
        if text and not (self.closed or text.isspace()):
            kind: Any = "thinking" if thinking else "text"
            self.steps.append(Response(kind=kind, text=text, position=len(self.steps), **more))

    def add_context(self, label: str, text: str | None) -> None:
        """Adds text that a program put into the prompt, which counts as file content."""
        section = Section(kind="context", label=label[:100], original_text=text, holds="file")
        if text and section not in self.sections:
            self.sections.append(section)

    def call(
        self,
        call_id: str | None,
        name: str | None,
        arguments: Any,
        tool: tools.Tool | None = None,
        **more: Any,
    ) -> None:
        """`arguments` is JSON text or a decoded value. `tool` is given for a built-in tool."""
        if call_id in self._calls or self.closed:
            return
        if call_id:
            self._calls[call_id] = len(self.steps)
        is_text = isinstance(arguments, str | None)
        call = ToolCall(
            id=call_id,
            name=name or "unknown",
            arguments=arguments if is_text else record.spaced_json(arguments),
            position=len(self.steps),
            **more,
        )
        decoded = (
            (decoding.embedded_text(arguments) or arguments) if is_text and tool else arguments
        )
        self.steps.append(tools.described(call, tool, decoded))
        if call.parent_call_id is None:
            self.state = "running"

    def call_with(self, call_id: str | None) -> ToolCall | None:
        step = self.steps[self._calls[call_id]] if call_id in self._calls else None
        return step if isinstance(step, ToolCall) else None

    def amend(self, call_id: str | None, **fields: Any) -> None:
        if call_id in self._calls:
            self.steps[self._calls[call_id]] = replace(self.steps[self._calls[call_id]], **fields)

    def result(self, call_id: str | None, text: str | None, is_error: bool = False) -> None:
        self.amend(call_id, result=ToolResult(text=text, is_error=is_error))

    def use(self, model_call: object, usage: Usage) -> None:
        """Adds the usage of one model call. A log may repeat a call, and the fullest account counts."""
        earlier = self._model_calls.get(model_call)
        if earlier is not None:
            if earlier == usage or (earlier.output_tokens or 0) > (usage.output_tokens or 0):
                return
            self._count(earlier, -1)
        self._model_calls[model_call] = usage
        self._count(usage, 1)

    def _count(self, usage: Usage, sign: int) -> None:
        model, *figures = astuple(usage)
        totals = self._totals.get(model) or self._totals.setdefault(
            model, [[0, 0] for _ in figures]
        )
        for total, value in zip(totals, figures):  # noqa: B905
            if value is not None:
                total[0] += sign * value
                total[1] += sign

    def content(self) -> Content:
        fields: dict[str, Any] = {"model": self.options.get("model")}
        if self.state != "running" and self.asked_at and (self.active_at or 0) >= self.asked_at:
            fields["duration_ms"] = (self.active_at or 0) - self.asked_at
        return Content(
            prompt=self.prompt,
            state=self.state,
            error=self.error,
            asked_at=self.asked_at,
            usage=self.usage(),
            request_options={name: v for name, v in self.options.items() if v is not None},
            sections=tuple(self.sections),
            attachments=tuple(self.attachments),
            tool_calls=tuple([step for step in self.steps if type(step) is ToolCall]),
            responses=tuple([step for step in self.steps if type(step) is Response]),
            **fields | self.fields,
        )

    def usage(self) -> tuple[Usage, ...]:
        return tuple(filter(None, map(self._usage_of, self._totals)))

    def _usage_of(self, model: str | None) -> Usage | None:
        totals = zip(_FIGURES, self._totals[model], strict=True)
        given: dict[str, Any] = {name: round(total, 9) for name, (total, calls) in totals if calls}
        return Usage(model=model, **given | {"partial": bool(given["partial"])}) if given else None
