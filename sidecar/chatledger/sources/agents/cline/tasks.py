"""A task: the folder in which Roo Code, and Cline before its sessions, keep one chat.

Its two files give the same chat, whichever is named. Neither has ids, so a turn is known by its
time and prompt, which a copy of the task shares.
"""

import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from chatledger.model.errors import InvalidInputError
from chatledger.rules.identity import identity
from chatledger.sources.agents.cline import calls, files, messages, ui_messages
from chatledger.sources.agents.cline.calls import Call
from chatledger.sources.agents.cline.messages import Exchange
from chatledger.sources.agents.cline.prompts import Prompt
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, items, number, objects, text
from chatledger.sources.logs import chats
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile

CLINE, ROO = "cline", "roo-code"
_DEEPEST_SUBTASK = 20


class Task(NamedTuple):
    folder: Path
    shown: list[Object]
    history: list[Any]

    @classmethod
    def at(cls, folder: Path) -> "Task":
        shown, history = (files.load(folder / name) for name in (files.SHOWN, files.HISTORY))
        return cls(folder, objects(shown), items(history))


def turn_id(*parts: str | int | None, prompt: str = "") -> str:
    """An id that holds in any session, so that a copy of a turn is the same turn."""
    masked = identity.unnamed_turn_key(identity.key(*parts), None, prompt)
    return str(uuid.uuid5(uuid.NAMESPACE_OID, masked))


def read(file: OpenFile, reading: Reading) -> None:
    task = _opened(file, reading)
    if file.is_companion and file.path.name == files.HISTORY and task.shown:
        return  # Its damage has been reported, and the other file gives the chat.
    item = files.load(task.folder / files.ROO_ITEM)
    if (root := _root(task.folder)) != task.folder:
        if at(item, "status") == "completed":
            return  # Its parent has been written since, and is read with it.
        task = Task.at(root)
    path = file.path if root == file.path.absolute().parent else root / files.SHOWN
    source = replace(file.source, id=_program(task))
    log = Log(source, path, files.task_id(root), files.task_workspace(path))
    reading.unknown["entry"] += fill(log, task)
    if log.turns:
        reading.chats.append(chats.of(finished(log)))
    elif (task.shown or task.history) and not (reading.growing or reading.problems):
        reading.report("the task holds no prompt in a form that chatledger knows")


def _opened(file: OpenFile, reading: Reading) -> Task:
    own, folder = decoding.whole(file.stream), file.path.absolute().parent
    if not isinstance(own, list):
        raise InvalidInputError("a task's file must hold a list of messages")
    is_shown = any(map(ui_messages.kind_of, own))
    if damaged := sum(not (_is_entry if is_shown else _is_message)(each) for each in own):
        reading.report(
            f"{damaged} of the task's {len(own)} messages are damaged or of an unknown form"
        )
    other = None
    if file.path.name in (files.SHOWN, files.HISTORY):
        beside = folder / (files.HISTORY if file.path.name == files.SHOWN else files.SHOWN)
        other = files.load(beside)
        if other is None and reading.growing and beside.exists():
            raise InvalidInputError(f"{beside.name} beside it is cut off or damaged")
    shown, history = (own, other) if is_shown or file.path.name == files.SHOWN else (other, own)
    return Task(
        folder, [each for each in objects(shown) if ui_messages.kind_of(each)], items(history)
    )


def _is_entry(entry: Any) -> bool:
    has_text = isinstance(at(entry, "text"), str | None)
    return bool(ui_messages.kind_of(entry) and number(entry, "ts") is not None and has_text)


def _is_message(message: Any) -> bool:
    """Roo Code also keeps the model's encrypted reasoning in the list."""
    return messages.is_sound(message) or text(message, "type") == "reasoning"


def _program(task: Task) -> str:
    """The folder may have been moved, so the content is asked too."""
    place = str(task.folder).lower()
    if (task.folder / files.ROO_ITEM).exists() or "rooveterinaryinc." in place:
        return ROO
    if "saoudrizwan." in place or (
        task.folder.name.isdigit() and files.is_task_id(task.folder.name)
    ):
        return CLINE
    if task.shown:
        keys = {key for entry in task.shown[:3] for key in entry}
        is_cline = (
            keys & {"conversationHistoryIndex", "modelInfo"} or at(task.shown[0], "say") == "task"
        )
        return CLINE if is_cline else ROO
    has_times = any(number(message, "ts") for message in task.history[:1])
    return ROO if has_times and not any(at(m, "modelInfo") for m in task.history) else CLINE


def _subtasks(folder: Path) -> list[Path]:
    ids = items(files.load(folder / files.ROO_ITEM), "childIds")
    found = dict.fromkeys(folder.with_name(name) for name in ids if _is_name(text(name)))
    return [child for child in found if _named_parent(child) == folder]


def _is_name(name: str | None) -> bool:
    return bool(name and len(name) < 200 and name.replace("-", "").replace("_", "").isalnum())


def _named_parent(folder: Path) -> Path | None:
    name = text(files.load(folder / files.ROO_ITEM), "parentTaskId")
    return folder.with_name(name) if name and _is_name(name) else None


def _root(folder: Path) -> Path:
    """The task that the user began. A subtask whose parent is gone is a chat of its own."""
    current = folder
    for _ in range(_DEEPEST_SUBTASK):
        parent = _named_parent(current)
        siblings = items(parent and files.load(parent / files.ROO_ITEM), "childIds")
        if not (parent and current.name in siblings and (parent / files.SHOWN).is_file()):
            return current
        current = parent
    return folder


def fill(log: Log, task: Task) -> int:
    """Adds the task's turns to the log. Returns how many entries were of an unknown kind."""
    if task.shown:
        return _play(log, task, log.turn, None, 0)
    fill_from_history(log, task.history)
    return 0


def _play(log: Log, task: Task, owner: TurnBuilder, parent: str | None, depth: int) -> int:
    history = messages.exchanges(task.history)
    history_ids = dict(_history_ids(history))
    first = task.shown[0]
    seed = turn_id(number(first, "ts"), prompt=text(first, "text") or "")
    children = map(Task.at, _subtasks(task.folder) if depth < _DEEPEST_SUBTASK else ())
    waiting = sorted((child for child in children if child.shown), key=_began_at)

    def begin(prompt: Prompt, time: int | None) -> TurnBuilder:
        own = turn_id(seed, time or len(log.turns), prompt=prompt.text)
        return messages.begin(log, own, prompt, time)

    def match(turn: TurnBuilder, prompt: Prompt) -> None:
        messages.add_injected(turn, prompt)
        turn.former_ids.append((None, history_ids[id(prompt)]))

    def delegate(turn: TurnBuilder, call_id: str | None, before: int | None) -> None:
        while waiting and (before is None or _began_at(waiting[0]) < before):
            child = waiting.pop(0)
            # A restored checkpoint can have removed the call that started the subtask.
            lost = Call(None, "new_task", {"message": text(child.shown[0], "text")})
            call_id = call_id or calls.add(turn, lost, parent)
            timeline.unknown += _play(log, child, turn, call_id, depth + 1)
            call_id = None
        if not parent:
            timeline.turn = log.turn  # The user may have written to the subtask.

    timeline = ui_messages.Timeline(log.source.id == ROO, begin, match, delegate, owner, parent)
    timeline.play(task.shown, history)
    return timeline.unknown


def _began_at(task: Task) -> int:
    return number(task.shown[0], "ts") or 0


def _history_ids(history: list[Exchange]) -> Iterator[tuple[int, str]]:
    """The id of each prompt's turn where only the history is known, by the prompt's `id()`.

    It rests on no time, which Cline's migration does not keep. The details of the environment that
    went with the first prompt tell two tasks apart that begin with the same words.
    """
    asked = [each for exchange in history for each in exchange.asked]
    seed, seen = None, Counter[str]()
    for prompt, time in asked:
        if seed is None:
            details = next((c for c in prompt.context if c.startswith("<environment")), None)
            seed = turn_id(details or time, prompt=prompt.text)
        seen[prompt.text] += 1
        yield id(prompt), turn_id(seed, seen[prompt.text], prompt=prompt.text)


def fill_from_history(log: Log, messages_sent: list[Any], has_times: bool = True) -> None:
    """Without the file that the user saw, the prompts are picked out of the model's messages."""
    history = messages.exchanges(messages_sent)
    ids = dict(_history_ids(history))
    for exchange in history:
        for prompt, time in exchange.asked:
            messages.begin(log, ids[id(prompt)], prompt, time if has_times else None)
        turn, metrics = log.turn, at(exchange.reply, "metrics")
        turn.add_context("Summary of earlier turns", exchange.summary)
        turn.options["model"] = exchange.model
        messages.add_steps(turn, exchange.steps, None)
        messages.mark_active(turn, number(exchange.reply, "ts"))
        if isinstance(tokens := at(metrics, "tokens"), dict):
            figures = tokens | {"cost": at(metrics, "cost")}
            turn.use(
                object(),
                messages.usage(exchange.model, figures, "prompt completion cached -", False),
            )
        elif metrics:  # A migration puts the whole task's figures on its last reply.
            turn.use(object(), messages.usage(exchange.model, metrics, messages.METRICS, True))


def finished(log: Log) -> Log:
    """Of two readings that end at the same time, the one that is further along ranks higher."""
    for turn in log.turns:
        turn.events += turn.state != "running"
    return log
