"""Builds a chat's turns from Cursor's "bubbles": a prompt, a stretch of the answer, or a tool call."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from chatledger.model.content import Attachment, FileChange, Usage
from chatledger.rules.identity import identity
from chatledger.sources.agents.cursor import calls, prompts
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, iso_time, number, objects, path_of, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.steps import changes

_USER, _ASSISTANT = (1, "user"), (2, "ai")
_ABOVE_TRANSCRIPTS = 10**6
"""It is added to a turn's revision, since the database tells more than a transcript."""
_LONGEST_CHAT_SECONDS = 10**8
_SIGNS = {"added": "+", "removed": "-", "deleted": "-"}


class Builder:
    def __init__(
        self,
        log: Log,
        reading: Reading,
        subagent: Callable[[str], Iterable[Object]],
        stored_file: Callable[[str | None], str | None],
    ) -> None:
        self._log, self._reading = log, reading
        self._subagent, self._stored_file = subagent, stored_file
        self._shared_id: str | None = None

    def add_all(self, composer: Object, bubbles: Iterable[Object]) -> None:
        log, began_at = self._log, number(composer, "createdAt")
        log.options["model"] = _model(composer.get("modelConfig"))
        for bubble in bubbles:
            if bubble.get("type") in _USER:
                self._prompt(bubble, log.turn.asked_at or began_at)
            elif bubble.get("type") in _ASSISTANT:
                self._answer(log.turn, bubble, None)
            else:
                self._reading.unknown["bubble"] += 1
        status, last = composer.get("status"), log.turn
        if (
            last.state == "running"
            and status != "generating"
            and not composer.get("generatingBubbleIds")
        ):
            last.state = "cancelled" if status == "aborted" or not last.steps else "done"
        for turn in log.turns:
            # A retry replaces a turn's answer in place, so the later account must win.
            age = max(turn.asked_at or 0, turn.active_at or 0) - (began_at or turn.asked_at or 0)
            seconds = min(max(age // 1000, 0), _LONGEST_CHAT_SECONDS)
            turn.events = _ABOVE_TRANSCRIPTS + 2 * seconds + (turn.state != "running")

    def _prompt(self, bubble: Object, earlier: int | None) -> None:
        """Older versions give a prompt no time. It then gets its answer's, or the last known one."""
        log, prompt = self._log, calls.first(bubble, "text rawText") or ""
        if "<user_query>" in prompt and prompt.startswith("<"):
            prompt = prompts.split(prompt).typed or ""
        self._shared_id = prompts.shared_id(self._shared_id, prompt)
        if bubble.get("isSimulatedMsg"):  # Cursor's own notice, as when a background task ends.
            log.turn.add_context("Added by Cursor", prompt)
            log.turn.former_ids.append((None, self._shared_id))
            return
        # An edited prompt can keep its bubble's id, and must not overwrite the turn that it replaces.
        name = calls.first(bubble, "bubbleId id") or self._shared_id
        name = f"{name[:200]}.{identity.key(identity.essence(prompt))[:4]}"
        turn = log.begin(name, prompt, _time(bubble) or earlier)
        log.notes["is undated"] = not _time(bubble)
        turn.former_ids.append((None, self._shared_id))
        turn.options["model"] = _model(bubble.get("modelInfo")) or turn.options["model"]
        turn.attachments += _attachments(bubble.get("context") or bubble)
        _count(turn, bubble)

    def _answer(self, turn: TurnBuilder, bubble: Object, parent: str | None) -> None:
        thoughts = [bubble.get("thinking"), *objects(bubble, "allThinkingBlocks")]
        for thought in thoughts:
            turn.say(text(thought) or text(thought, "text"), True, parent_call_id=parent)
        turn.say(calls.first(bubble, "text rawText"), parent_call_id=parent)
        if text(bubble, "toolFormerData", "name"):
            self._call(turn, bubble["toolFormerData"], parent)
        if parent is None:
            model = _model(bubble.get("modelInfo")) or text(bubble, "modelType")
            turn.options["model"] = model or turn.options.get("model")
            if _time(bubble) and self._log.notes.pop("is undated", False):
                turn.asked_at = _time(bubble)
            ended_at = number(bubble, "timingInfo", "clientEndTime") or _time(bubble)
            turn.active_at = max(turn.active_at or 0, ended_at or 0)
            error = bubble.get("errorDetails")
            turn.error = text(error, "error", "details", "title") or text(error, "message")
            turn.state = "failed" if turn.error else "running"
        _count(turn, bubble)

    def _call(self, turn: TurnBuilder, data: Object, parent: str | None) -> None:
        """`rawArgs` are the model's arguments, and `params` the editor's own form of them."""
        name, call_id = data["name"], (text(data, "toolCallId") or "").partition("\n")[0]
        if not call_id or turn.call_with(call_id):
            call_id = f"{call_id or 'call'}.{len(turn.steps)}"
        params, result, more = (_json(data.get(k)) for k in ("params", "result", "additionalData"))
        arguments = _json(data.get("rawArgs")) or params or text(data, "rawArgs")
        turn.call(call_id, name, arguments, calls.tool(name), parent_call_id=parent)
        is_denied = data.get("userDecision") == "rejected" or at(result, "rejected") is True
        is_error = "error" in (data.get("status"), at(more, "status")) or bool(data.get("error"))
        action = call.action if (call := turn.call_with(call_id)) else None
        if is_error or data.get("status") != "loading":
            said = calls.first(result, "output contents") or calls.first(data, "result error")
            if action == "delegate" and result:  # It can hold the results of the sub-agent's tools.
                said = None
            turn.result(call_id, said, is_error)
        fields: Object = {"denied": is_denied}
        if action == "run" and isinstance(result, dict) and not is_denied:
            # The result leaves out an exit code of 0.
            code = result.get(
                "exitCodeV2", result.get("exitCode", 0 if "output" in result else None)
            )
            fields["exit_code"] = code if type(code) is int and abs(code) < 2**32 else None
        elif call and action == "edit" and len(call.changes) < 2:
            file = call.changes[0].file if call.changes else calls.file_of(params)
            kind = call.changes[0].kind if call.changes else "changed"
            fields["changes"] = tuple(self._applied(file, kind, result, more)) or call.changes
        turn.amend(call_id, **fields)
        child = text(more, "subagentComposerId") or text(result, "agentId")
        if child and action == "delegate":
            self._add_work(child, turn, call_id)

    def add_subagent(self, name: str, composer: Object) -> None:
        """Adds a sub-agent that no call names. It may name its call itself."""
        call_id = (text(composer, "subagentInfo", "toolCallId") or "").partition("\n")[0]
        if turn := next((each for each in self._log.turns if each.call_with(call_id)), None):
            self._add_work(name, turn, call_id)

    def _add_work(self, subagent: str, turn: TurnBuilder, call_id: str) -> None:
        for bubble in self._subagent(subagent):
            if bubble.get("type") in _ASSISTANT:
                self._answer(turn, bubble, call_id)

    def _applied(
        self, file: str | None, kind: changes.Kind, result: Any, more: Any
    ) -> list[FileChange]:
        """The lines that an edit really changed, in whichever of three forms Cursor kept them."""
        chunks = (text(chunk, "diffString") or "" for chunk in objects(result, "diff", "chunks"))
        # A chunk has a space between a line's sign and its text.
        lines = [line[:1] + line[2:] for chunk in chunks for line in ["@ @", *chunk.split("\n")]]
        lines += (
            _SIGNS.get(text(line, "type") or "", " ") + (text(line, "content") or "")
            for line in objects(more, "precomputedDiff", "lines")
            if not objects(result, "diff", "chunks")
        )
        if lines:
            return changes.from_diff(file, lines, kind)
        before_id, after = text(result, "beforeContentId"), text(result, "afterContentId")
        before, after = self._stored_file(before_id), self._stored_file(after)
        if after is None or (before_id and before is None):
            return []
        return changes.replaced(file, [(before, after)]) if before else changes.written(file, after)


def _json(value: Any) -> Any:
    return decoding.embedded_text(value) if isinstance(value, str) else value


def _model(settings: Any) -> str | None:
    name = text(settings, "modelName")
    return None if name == "default" else name


def _time(bubble: Object) -> int | None:
    numbers = (("createdAt",), ("timestamp",), ("timingInfo", "clientRpcSendTime"))
    times = (number(bubble, *path) for path in numbers)
    return iso_time(bubble.get("createdAt")) or next(filter(None, times), None)


def _count(turn: TurnBuilder, bubble: Object) -> None:
    """Most bubbles have zeros. Cursor does not say how much of the input was cached."""
    given, output = (number(bubble, "tokenCount", key) for key in ("inputTokens", "outputTokens"))
    if given or output:
        model = _model(bubble.get("modelInfo")) or turn.options.get("model")
        turn.use(object(), Usage(model=model, input_tokens=given, output_tokens=output))


def _attachments(context: Any) -> Iterator[Attachment]:
    for each in objects(context, "fileSelections"):
        if file := path_of(each.get("uri")):
            yield Attachment(name=file.rpartition("/")[2], file=file)
    for each in objects(context, "selections") + objects(context, "terminalSelections"):
        file = path_of(each.get("uri"))
        yield Attachment(
            name=(file or "selection").rpartition("/")[2],
            kind="selection",
            file=file,
            start_line=number(each, "range", "selectionStartLineNumber"),
            end_line=number(each, "range", "positionLineNumber"),
            content=calls.first(each, "rawText text"),
        )
    for each in objects(context, "selectedImages"):
        yield Attachment(name="image", kind="image", file=text(each, "path"))
