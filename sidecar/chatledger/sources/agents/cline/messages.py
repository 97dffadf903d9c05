"""The messages that were sent to the model, which all layouts keep in Anthropic's form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from chatledger.model.content import Usage
from chatledger.sources.agents.cline import calls, prompts, xml_calls
from chatledger.sources.agents.cline.calls import Call
from chatledger.sources.agents.cline.prompts import Prompt
from chatledger.sources.json.fields import Object, at, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder

RESULT_HEADER = re.compile(r"\[(\w+)(?s:.*?)\] Result:\s*")
METRICS = "inputTokens outputTokens cacheReadTokens cacheWriteTokens"
_INTERRUPTION = re.compile(r"\[Response interrupted by [^\[\]]*\]\s*$")
_MODEL = re.compile(r"^<model>([^<\n]{1,200})</model>", re.MULTILINE)
_PLACEHOLDERS = ("Failure: I did not provide a response.", "ERROR: EMPTY CONTENT")


@dataclass
class Exchange:
    """One reply of the model, with what the user typed since the reply before it."""

    asked: list[tuple[Prompt, int | None]] = field(default_factory=list)
    """Each prompt and its time."""
    reply: Object | None = None
    index: int = -1
    """The reply's place in the history."""
    steps: list[Call | tuple[str, str]] = field(default_factory=list)
    model: str | None = None
    summary: str | None = None
    """What replaced the earlier messages, if they were condensed before this reply."""


def blocks(message: Any) -> list[Object]:
    content = text(message, "content")
    return [{"type": "text", "text": content}] if content else objects(message, "content")


def is_sound(message: Any) -> bool:
    content = at(message, "content")
    is_list = isinstance(content, list) and all(
        text(block, "type") and isinstance(at(block, "text"), str | None) for block in content
    )
    return bool(text(message, "role")) and (is_list or isinstance(content, str))


def steps(reply: Object, has_xml: bool) -> Iterator[Call | tuple[str, str]]:
    """A reply's calls, and its words as ("text", words) or ("thinking", words)."""
    for block in blocks(reply):
        kind, words = text(block, "type"), text(block, "text") or ""
        if kind == "tool_use":
            yield Call(text(block, "id"), text(block, "name") or "unknown", block.get("input"))
        elif kind in ("thinking", "reasoning"):
            yield "thinking", text(block, "thinking") or words
        elif kind == "text" and words not in _PLACEHOLDERS:
            words = _INTERRUPTION.sub("", words)
            for name, value in xml_calls.split(words, calls.NAMES) if has_xml else [(kind, words)]:
                yield (name, value.strip()) if isinstance(value, str) else Call(None, name, value)


def model_in(environment: str) -> str | None:
    """Roo Code names the model only in the details that it adds to a request."""
    found = _MODEL.search(environment.rpartition("<environment_details>")[2])
    return found[1] if found else None


def exchanges(history: list[Any]) -> list[Exchange]:
    """Reads a task's history. The last exchange has no reply, and holds what is not yet answered."""
    found, waiting = [Exchange()], list[Call]()
    for index, message in enumerate(history):
        current, role = found[-1], text(message, "role")
        if at(message, "isSummary"):
            current.summary = calls.words(message.get("content"))
        elif at(message, "isTruncationMarker"):
            continue
        elif role == "user":
            _take_user_message(current, message, waiting)
        elif role == "assistant":
            current.reply, current.index = message, index
            current.steps = list(steps(message, has_xml=True))
            current.model = text(message, "modelInfo", "modelId") or current.model
            waiting = [step for step in current.steps if isinstance(step, Call)]
            found.append(Exchange(model=current.model))
    return found


def _take_user_message(exchange: Exchange, message: Object, waiting: list[Call]) -> None:
    """Such a message mixes tools' results, what the user typed, and what the program added."""
    prompt: Prompt | None = None
    parts = iter(blocks(message))
    for block in parts:
        kind, words, typed = text(block, "type"), text(block, "text") or "", None
        if kind == "tool_result":
            words = calls.words(block.get("content"))
        header = RESULT_HEADER.match(words)
        if header or kind == "tool_result":
            words = words[header.end() :] if header else words
            if not words and kind == "text":  # The header can be a block of its own.
                words = text(next(parts, None), "text") or ""
            call = _answered(waiting, text(block, "tool_use_id"), header[1] if header else None)
            if call:
                call.result, call.is_error = words, block.get("is_error") is True
            name = call.name if call else header and header[1]
            typed = prompts.of_task(words, name not in (*calls.ANSWERS, *calls.QUESTIONS))
        elif kind == "image" and prompt:
            prompt.attachments.append(prompts.image(block))
        elif not (typed := prompts.of_task(words, any(map(_has_output, waiting)))):
            if words.startswith("<environment_details>"):
                exchange.model = model_in(words) or exchange.model
            if prompt:
                prompt.add(words)
        if typed:
            prompt = typed
            exchange.asked.append((prompt, number(message, "ts")))


def _has_output(call: Call) -> bool:
    return call.name not in (*calls.ANSWERS, *calls.QUESTIONS)


def _answered(waiting: list[Call], call_id: str | None, name: str | None) -> Call | None:
    """Takes a result's call from those that wait for one. A result in text has no id."""
    fitting = [call for call in waiting if call_id and call.id == call_id]
    fitting = fitting or [call for call in waiting if call.name == name]
    if not (fitting or call_id or name in calls.NAMES):  # A few headers do not name their tool.
        fitting = waiting
    if call := next(iter(fitting), None):
        waiting[:] = (each for each in waiting if each is not call)
    return call


def add_steps(
    turn: TurnBuilder, found: list[Call | tuple[str, str]], parent: str | None
) -> list[str]:
    """Returns the ids of the calls."""
    ids = []
    for step in found:
        if isinstance(step, Call):
            ids.append(calls.add(turn, step, parent))
        else:
            turn.say(step[1], step[0] == "thinking", parent_call_id=parent)
    return list(filter(None, ids))


def begin(log: Log, turn_id: str | None, prompt: Prompt, asked_at: int | None) -> TurnBuilder:
    turn = log.begin(turn_id, prompt.text, asked_at)
    add_injected(turn, prompt)
    return turn


def add_injected(turn: TurnBuilder, prompt: Prompt) -> None:
    """A task's two files can both list an image or a file. The later account replaces the earlier."""
    files = {each.file for each in prompt.attachments}
    turn.attachments = [a for a in turn.attachments if a.file not in files] + prompt.attachments
    for words in prompt.context:
        is_environment = words.startswith("<environment_details>")
        turn.add_context("Environment" if is_environment else "Added to the prompt", words)
    if prompt.mode:
        turn.options["mode"] = prompt.mode


def usage(model: str | None, figures: Any, keys: str, includes_cache: bool) -> Usage:
    """`keys` names the input, output, cache read and cache write tokens. A cost of 0 is unknown."""
    given, output, read, written = (number(figures, key) for key in keys.split())
    cached, cost = (read or 0) + (written or 0), at(figures, "cost")
    return Usage(
        model=model,
        input_tokens=given - cached if includes_cache and given and given >= cached else given,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cost_usd=float(cost) if cost and number(cost) is not None else None,
    )


def mark_active(turn: TurnBuilder, time: int | None) -> None:
    """A turn that was left for an hour, and then resumed, has no duration worth giving."""
    if time and turn.active_at != 0:
        was_left = time - (turn.active_at or turn.asked_at or time) > 3_600_000
        turn.active_at = 0 if was_left else time


def mark_seen(turn: TurnBuilder, time: int | None) -> None:
    """Orders the readings of a turn by its latest entry, since a restore leaves it fewer entries."""
    elapsed = min(((time or 0) - turn.asked_at) // 10, 9 * 10**8) if turn.asked_at else 0
    turn.events = max(turn.events, elapsed)
