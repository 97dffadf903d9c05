"""Makes turns of a session's history.

It takes single fields by name, and never a model's settings or a logged prompt. Settings can hold
keys, and a logged prompt repeats the whole chat with its files.
"""

from typing import Any

from chatledger.model.content import ToolCall, Usage
from chatledger.sources.agents.continue_dev import calls, prompts
from chatledger.sources.json.fields import Object, at, items, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder

_SUMMARY = "Summary of earlier turns"


def feed(log: Log, item: Object) -> bool:
    """Takes one item of the history, and returns False if its role or its content is of an unknown kind."""
    message = item.get("message")
    role, said = text(message, "role"), prompts.words(at(message, "content"))
    summary = text(item, "conversationSummary")
    if role == "user":
        _begin(log, text(message, "id"), prompts.of(item))
    elif role == "assistant" and summary == said and not log.turns:
        log.notes["starts after"] = summary  # The CLI replaces the history with a summary.
    elif role in ("assistant", "thinking"):
        _answer(log, item, said, is_thinking=role == "thinking")
    elif role == "tool":
        call = log.turn.call_with(text(message, "toolCallId"))
        if call and not (call.result and call.result.text):
            log.turn.result(call.id, said, bool(call.result and call.result.is_error))
    elif role != "system":
        return False
    if summary:
        log.notes["summary"] = summary
    log.turn.events += 1
    return isinstance(at(message, "content"), str | list | None)


def _begin(log: Log, turn_id: str | None, prompt: prompts.Prompt) -> TurnBuilder:
    turn = log.begin(turn_id, prompt.typed, None)
    turn.attachments += prompt.attachments
    turn.add_context(_SUMMARY, log.notes.pop("summary", None))
    turn.add_context("Sent with the prompt", prompt.sent)
    return turn


def _answer(log: Log, item: Object, said: str, is_thinking: bool) -> None:
    states = calls.states(item)
    # The CLI saves the user's own `!` command as a call of the model, with an id of this form.
    by_user = bool(states) and (text(states[0], "toolCallId") or "").startswith("shell-")
    if by_user:
        command = text(states[0], "parsedArgs", "command") or ""
        _begin(log, states[0]["toolCallId"], prompts.Prompt(f"! {command}", []))
    elif not log.turns and (said or states):  # Its prompt was compacted away, or deleted.
        _begin(log, None, prompts.Prompt("", []))
    turn = log.turn
    turn.say(text(item, "reasoning", "text"), True)
    turn.say(said, is_thinking)
    for state in states:
        calls.add(turn, state, by_user)
    last = turn.steps[-1] if turn.steps else None
    if by_user or (said.strip() and not (states or is_thinking)):
        turn.state = "done"
    elif isinstance(last, ToolCall) and last.denied:
        turn.state = "cancelled"
    used = at(item, "message", "usage")
    if model := text(used, "model") or _logged_model(item):
        turn.options["model"] = model[:200]
    if isinstance(used, dict):
        turn.use(object(), usage(used, turn.options.get("model")))
    turn.events += sum(bool(state.get("output")) for state in states)


def _logged_model(item: Object) -> str | None:
    logs = [log for each in items(item, "promptLogs") for log in objects(each) or [each]]
    named = (text(log, "completionOptions", "model") or text(log, "modelTitle") for log in logs)
    return next(filter(None, named), None)


def usage(used: Any, model: str | None) -> Usage:
    """The CLI saves the provider's own figures, where cached tokens may or may not be in the input.

    Only Anthropic's leave them out, and only Anthropic's have a figure for writes to the cache.
    """

    def figure(of: Any, *keys: str) -> int | None:
        return next((n for key in keys if (n := number(of, key)) is not None), None)

    details = at(used, "prompt_tokens_details") or at(used, "promptTokensDetails")
    of_output = at(used, "completion_tokens_details") or at(used, "completionTokensDetails")
    given = figure(used, "prompt_tokens", "promptTokens")
    read = figure(details, "cached_tokens", "cache_read_tokens", "cachedTokens")
    written = figure(details, "cache_write_tokens", "cacheWriteTokens")
    is_apart = written or number(details, "cache_read_tokens") or (read or 0) > (given or 0)
    return Usage(
        model=model,
        input_tokens=given if is_apart or given is None else given - (read or 0),
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=figure(used, "completion_tokens", "completionTokens"),
        reasoning_tokens=figure(of_output, "reasoning_tokens", "reasoningTokens"),
    )
