"""Adds the model's messages to a turn, with the work of the sub-agents that they start."""

from dataclasses import dataclass

from msgspec.structs import replace

from chatledger.model.content import Usage
from chatledger.sources.agents.gemini import calls, files, prompts
from chatledger.sources.json.fields import Object, iso_time, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder

AFTER_A_SUMMARY = "Got it. Thanks for the additional context!"

_PLACEHOLDER = "[The previous response was interrupted"
_DEEPEST = 5


@dataclass
class Answer:
    """One message of the model. The log repeats the whole message each time that it changes."""

    turn: TurnBuilder
    parent_call: str | None = None
    depth: int = 0
    thoughts: int = 0
    """How many of its thoughts the turn has."""
    position: int | None = None
    """The place of its text among the turn's steps."""

    def update(self, log: Log, session_id: str, message: Object) -> None:
        turn, message_id = self.turn, text(message, "id") or f"at {len(self.turn.steps)}"
        parts = prompts.parts(message.get("content"))
        thoughts = [_thought(each) for each in objects(message, "thoughts")]
        thoughts = thoughts or [text(part, "text") or "" for part in parts if part.get("thought")]
        for thought in thoughts[self.thoughts :]:
            turn.say(thought, True, parent_call_id=self.parent_call)
            self.thoughts += 1
        self._say("".join(prompts.texts(parts)))
        if isinstance(tokens := message.get("tokens"), dict):
            turn.use((session_id, message_id), _usage(tokens, text(message, "model")))
        for index, call in enumerate(objects(message, "toolCalls")):
            self._call(log, session_id, call, text(call, "id") or f"{message_id}.{index}")

    def _say(self, said: str) -> None:
        steps = self.turn.steps
        if not said.strip() or said.startswith(_PLACEHOLDER):
            return
        if self.position is None:
            self.position = len(steps)
            self.turn.say(said, parent_call_id=self.parent_call)
        elif not self.turn.closed:
            steps[self.position] = replace(steps[self.position], text=said)

    def _call(self, log: Log, session_id: str, call: Object, call_id: str) -> None:
        if self.parent_call and text(call, "name") == "complete_task":
            if text(call, "status") == "success":
                self._say(calls.final_answer(call) or "")
            return
        if self.parent_call:  # Agents that run side by side can give their calls the same id.
            call_id = f"{self.parent_call}/{call_id}"
        has_ended = calls.add(self.turn, call, call_id, self.parent_call)
        made, taken = self.turn.call_with(call_id), log.notes.setdefault("sub-agents", set())
        if not (has_ended and made and made.action == "delegate") or call_id in taken:
            return
        # Older versions do not say which sub-agent a call started, so its time has to tell.
        agent_id, ended_at = text(call, "agentId"), iso_time(call.get("timestamp")) or 0
        for saved in files.subagents(log.path, session_id, agent_id):
            fits = agent_id or (self.turn.asked_at or 0) <= saved.began_at <= ended_at
            if fits and saved.path not in taken and self.depth < _DEEPEST:
                taken.update((call_id, saved.path))
                self._subagent(log, saved, call_id)
                break

    def _subagent(self, log: Log, saved: files.Saved, call_id: str) -> None:
        session_id = text(saved.records[0], "sessionId") or call_id
        latest = {
            text(each, "id") or index: each
            for index, each in enumerate(saved.records)
            if text(each, "type") == "gemini" and not is_replayed(each)
        }
        for message in latest.values():
            Answer(self.turn, call_id, self.depth + 1).update(log, session_id, message)
        self.turn.events += len(latest)


def is_replayed(message: Object) -> bool:
    """Whether the program wrote this into the history, as a copy or a filler, with no model call."""
    is_live = any(message.get(key) for key in ("model", "tokens", "toolCalls", "thoughts"))
    content = message.get("content")
    return (isinstance(content, list) or content == AFTER_A_SUMMARY) and not is_live


def _thought(thought: Object) -> str:
    subject, description = text(thought, "subject"), text(thought, "description") or ""
    return f"**{subject}**\n{description}" if subject else description


def _usage(tokens: Object, model: str | None) -> Usage:
    """Gemini counts cached tokens among the input, and thoughts apart from the output."""
    given, cached, output, thoughts, of_tools = (
        number(tokens, key) for key in ("input", "cached", "output", "thoughts", "tool")
    )
    return Usage(
        model=model,
        input_tokens=None if given is None else max(0, given - (cached or 0)) + (of_tools or 0),
        cache_read_tokens=cached,
        output_tokens=None if output is None else output + (thoughts or 0),
        reasoning_tokens=thoughts,
    )
