"""Follows a chat's history as its log changes it, and makes turns of it.

The log tracks what the model is sent. So it also drops messages that were only summarised, and
repeats the rest under new ids. Neither may change the turns. Only a rewind supersedes one.
"""

from dataclasses import dataclass, field

from chatledger.sources.agents.gemini import calls, messages, prompts
from chatledger.sources.agents.gemini.messages import Answer
from chatledger.sources.json.fields import Object, iso_time, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder

_QUICKER_THAN_TYPING_MS = 5_000


@dataclass
class History:
    log: Log
    current: dict[str, TurnBuilder | None] = field(default_factory=dict)
    """The ids of the messages in the history, in order, each with the turn that it keeps standing."""
    known: dict[str, TurnBuilder | None] = field(default_factory=dict)
    """The same for every message so far."""
    prompt_ids: set[str | None] = field(default_factory=set)
    """The ids of prompts, and of their copies."""
    answers: dict[str, Answer] = field(default_factory=dict)
    asked: dict[int, TurnBuilder] = field(default_factory=dict)
    """The latest turn for the hash of each prompt."""
    undecided: list[Object] = field(default_factory=list)
    """The latest prompts. Only the message after them tells a typed one from a copy or a summary."""
    waited: int = 0
    """How many records have been read while a prompt was undecided. They count as its events."""
    context: list[tuple[str, str]] = field(default_factory=list)
    """Injected text that waits for the next prompt."""
    is_copying: bool = False
    last_at: int = 0

    def add(self, message: Object) -> bool:
        """Returns False if the message, or its content, is of an unknown type."""
        kind, message_id = text(message, "type"), text(message, "id")
        if kind == "user" and message_id:  # The last record with an id holds.
            self.undecided = [each for each in self.undecided if each.get("id") != message_id]
        if kind == "user" and message_id in self.known:
            self._restore(message_id or "")
        elif kind == "user":
            self._user(message)
        elif kind in ("gemini", "model"):
            self._model(message)
        elif kind in ("info", "error", "warning"):
            self._notice(message)
        else:
            return False
        self.last_at = max(self.last_at, iso_time(message.get("timestamp")) or 0)
        return prompts.is_readable(message.get("content"))

    def rewind(self, message_id: str) -> None:
        self.settle()
        if message_id not in self.current:
            return
        ids = list(self.current)
        dropped = ids[ids.index(message_id) :]
        taken_back = [
            turn for each in dropped if each in self.prompt_ids if (turn := self.current[each])
        ]
        # A summary keeps the turn before it standing. If that turn goes, it keeps the earlier ones.
        for each, turn in self.current.items():
            if turn in taken_back:
                self.current[each] = taken_back[0].parent
        self.remove(dropped)

    def remove(self, ids: list[str]) -> None:
        """The last turns are superseded if nothing is left of them, not even a summary."""
        gone = {self.current.get(each) for each in ids} - {None}
        stays = [each for each in self.undecided if text(each, "id") not in ids]
        is_rewritten = self.is_copying or all(self._original(each) in gone for each in stays)
        self.settle(are_copies=is_rewritten and stays == self.undecided)
        for each in ids:
            self.current.pop(each, None)
        left = set(self.current.values())
        for turn in reversed(self.log.turns):
            if turn in left:
                break
            if not turn.cut:
                turn.change().cut = True
                turn.state = "cancelled" if turn.state == "running" else turn.state
        self.is_copying = False

    def replace(self, history: list[Object]) -> None:
        """Takes a whole new history. Messages that are known keep the fuller text that they had."""
        self.settle()
        kept = {text(message, "id") for message in history}
        gone = [each for each in self.current if each not in kept]
        new = []
        for message in history:
            if (message_id := text(message, "id") or "") in self.known:
                self._restore(message_id)
            else:
                new.append(message)
        # Copies and summaries keep their turns standing. Any other message follows the removal.
        is_rewritten = any(messages.is_replayed(each) or _is_summary(each) for each in new)
        if not is_rewritten:
            self.remove(gone)
        for message in new:
            self.add(message)
        if is_rewritten:
            self.remove(gone)

    def settle(self, are_copies: bool = False) -> None:
        waiting, self.undecided = self.undecided, []
        for message in waiting:
            original = self._original(message)
            self.prompt_ids.add(text(message, "id"))
            if are_copies and (original or (self.is_copying and self.log.turns)):
                self._note(message, original)
                self.is_copying = True
            else:
                self._begin(message)
        self.waited = 0

    def pause(self, is_growing: bool) -> None:
        """Ends a reading. A prompt that may well be a copy waits for the rest of a growing log."""
        suspects = (self._original(m) or "<state_snapshot>" in _words(m) for m in self.undecided)
        if not (is_growing and any(suspects)):
            self.settle()

    def _note(self, message: Object, turn: TurnBuilder | None) -> None:
        if message_id := text(message, "id"):
            self.known[message_id] = self.current[message_id] = turn

    def _restore(self, message_id: str) -> None:
        turn = self.current[message_id] = self.known[message_id]
        if turn and turn.cut and turn.id == message_id:
            turn.change().cut = False

    def _original(self, message: Object) -> TurnBuilder | None:
        """A copy may have been merged with the user's messages before it."""
        texts = prompts.texts(message.get("content")) or [""]
        return self.asked.get(hash("".join(texts))) or self.asked.get(hash(texts[-1]))

    def _user(self, message: Object) -> None:
        message = prompts.without_leading_context(message)
        content, words = message.get("content"), _words(message)
        label = prompts.injected_as(words) or self._is_nudge(message, words)
        is_result = any("functionResponse" in part for part in prompts.parts(content))
        if label == prompts.SUMMARY:
            self._summary(message)
        elif (label or is_result) and not prompts.steering(content):
            if is_result and not self.is_copying:
                self.settle()
            self._note(message, None)
            if label in ("Editor context", "Hook context") and not self.is_copying:
                self.settle()
                self.context.append((label, words))
        else:
            self.undecided.append(message)

    def _is_nudge(self, message: Object, words: str) -> str | None:
        """Gemini CLI says this to a model that has stopped early, and a user may type the same."""
        waited = (iso_time(message.get("timestamp")) or 0) - self.last_at
        is_automatic = message.get("displayContent") or 0 <= waited < _QUICKER_THAN_TYPING_MS
        return "Notice" if words == "Please continue." and self.log.turns and is_automatic else None

    def _summary(self, message: Object) -> None:
        self.settle()
        standing = (turn for turn in reversed(self.log.turns) if not turn.cut)
        self._note(message, next(standing, None))
        self.context.append((prompts.SUMMARY, _words(message)))
        self.is_copying = True

    def _begin(self, message: Object) -> None:
        log, words = self.log, _words(message)
        steered, ran = prompts.steering(message.get("content")), prompts.shell_command(words)
        typed, attachments, added = prompts.split(message)
        if steered or ran:
            typed, attachments, added = f"! {ran[0]}" if ran else steered or "", [], None
        # A damaged prompt still starts a turn, or its answer would go to the turn before.
        if not (typed or attachments) and prompts.is_readable(message.get("content")):
            return self._note(message, None)
        asked_at = iso_time(message.get("timestamp"))
        turn = log.begin(text(message, "id"), typed, asked_at, bool(steered))
        self._note(message, turn)
        self.asked[hash(words)], self.is_copying = turn, False
        turn.attachments += attachments
        turn.events += self.waited
        if ran:
            shell = calls.TOOLS["run_shell_command"]
            turn.call("shell", "run_shell_command", {"command": ran[0]}, shell, by_user=True)
            turn.result("shell", ran[1])
            turn.state = "done"
            return None
        for label, injected in (*self.context, ("Sent with the prompt", added)):
            turn.add_context(label, injected)
        self.context = []
        return None

    def _model(self, message: Object) -> None:
        log, message_id = self.log, text(message, "id") or ""
        if not (answer := self.answers.get(message_id)):
            is_replayed = messages.is_replayed(message)
            if is_replayed and self.undecided and _words(message) == messages.AFTER_A_SUMMARY:
                self._summary(self.undecided.pop())
            self.settle(are_copies=is_replayed)
            if is_replayed and self.is_copying:
                return self._note(message, None)
            answer, self.is_copying = Answer(log.turn), False
            if message_id:
                self.answers[message_id] = answer
        turn = answer.turn if answer.turn is log.turn else answer.turn.change()
        self._note(message, turn)
        state = turn.state
        answer.update(log, log.session_id or "", message)
        if model := text(message, "model"):
            turn.options["model"] = model
        if turn is not log.turn or turn.cut or (state == "cancelled" and not message.get("tokens")):
            turn.state = state
        elif message.get("toolCalls"):
            turn.state = "running"
        elif answer.position is not None:
            turn.state, turn.error = "done", None
        turn.active_at = max(turn.active_at or 0, iso_time(message.get("timestamp")) or 0)
        return None

    def _notice(self, message: Object) -> None:
        """Notices are what the screen showed. Two of them say how a turn ended."""
        self.settle()
        self._note(message, None)
        turn, words = self.log.turn, _words(message)
        if words.startswith("[API Error") and turn.state != "done":
            turn.state, turn.error = "failed", words
        elif words.startswith("Request cancelled") and turn.state == "running":
            turn.state = "cancelled"


def _words(message: Object) -> str:
    return "".join(prompts.texts(message.get("content")))


def _is_summary(message: Object) -> bool:
    return prompts.injected_as(_words(message)) == prompts.SUMMARY
