"""What a conversation shows to a reader, as blocks that Markdown, HTML and a terminal each draw."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from chatledger.export import story
from chatledger.export.stream import Exported
from chatledger.model.content import (
    Attachment,
    Response,
    Section,
    ToolCall,
    Withheld,
    failed,
    steps,
)
from chatledger.model.conversation import Turn

_REASONS = {
    "file-content": "File content and the output of commands are not stored, since "
    "`chatledger.storeAttachments` (`--attachments`) was off.",
    "tool-output": "Tools' arguments and results are not stored, since "
    "`chatledger.storeToolOutput` was off (`--no-tool-output`).",
    "deleted": "Text that repeats a deleted turn is withheld.",
    "not-stored": "Some text was never stored.",
    "history": "What an agent read of other chats is not stored again.",
    "damaged": "Some text was lost when the ledger was damaged.",
}
_DEEPEST_SUB_AGENT = 5

_Step = Response | ToolCall


@dataclass
class Heading:
    level: int
    text: str


@dataclass
class Note:
    markdown: str
    """Our own words, never a chat's."""


@dataclass
class Facts:
    values: dict[str, object]

    def known(self) -> list[tuple[str, str]]:
        return [(name, str(value)) for name, value in self.values.items() if value]


@dataclass
class Prompt:
    text: str


@dataclass
class Answer:
    markdown: str


@dataclass
class Steps:
    lines: list[tuple[str, bool]]
    """Each line, and whether its step failed or was denied."""


@dataclass
class Labelled:
    label: str
    text: str | None = None
    language: str = ""
    of_step: bool = False
    """It belongs to the step above it."""


@dataclass
class Diff:
    file: str
    text: str


@dataclass
class SubAgent:
    blocks: "list[Block]"


Block = Heading | Note | Facts | Prompt | Answer | Steps | Labelled | Diff | SubAgent


def blocks(conversation: Exported, details: bool = False) -> Iterator[Block]:
    """With `details`, each turn also has its witnesses, request options and prompt sections."""
    summary = conversation.summary
    superseded = f", and {summary.superseded_turns} superseded" if summary.superseded_turns else ""
    yield Heading(1, summary.title)
    yield Facts(
        {
            "Conversation": summary.id,
            "Source": summary.source,
            "Session": summary.session_id,
            "Workspace": summary.workspace,
            "Turns": f"{summary.turns}{superseded}",
            "Excerpt": conversation.excerpt,
        }
    )
    page = _Page(summary.workspace, details)
    for turn in conversation.turns:
        yield from page.turn(turn)
    if page.withheld:
        yield Note(f"Withheld: {' '.join(_REASONS[reason] for reason in sorted(page.withheld))}")


def _time(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)  # Windows ends at 3000.
    return moment.strftime("%Y-%m-%d %H:%M:%S UTC")


def _details(turn: Turn) -> dict[str, object]:
    options = (f"{name} = {json.dumps(value)}" for name, value in turn.request_options.items())
    return {
        "Seen by": ", ".join(turn.witnesses),
        "Request options": ", ".join(options),
        "Commit": turn.git and turn.git.commit,
        "Repository": turn.git and turn.git.repository,
        "Replay parent session": turn.replay_parent_session_id,
        "Replay parent turn": turn.replay_parent_turn_id,
        "Replay payload hash": turn.replay_payload_hash,
        "Replay payload version": turn.replay_payload_version,
        "Last logged hash": turn.last_logged_hash,
        "Last logged at": _time(turn.last_logged_at),
        "Parity": turn.parity if turn.replay_payload_hash or turn.last_logged_hash else None,
    }


class _Page:
    """One conversation. It collects why anything was withheld, for the one note at its end."""

    def __init__(self, workspace: str | None, details: bool) -> None:
        self._workspace, self._details = workspace, details
        self._nested: dict[str | None, list[_Step]] = {}
        self.withheld: set[str] = set()

    def turn(self, turn: Turn) -> Iterator[Block]:
        marks = [
            {"edit": "edited", "retry": "retried", None: ""}[turn.change],
            "partial" if turn.partial else "",
            "shared with its original" if turn.shared else "",
            "superseded" if turn.superseded else "",
            "" if turn.state == "done" else "unfinished" if turn.state == "running" else turn.state,
        ]
        noted = ", ".join(filter(None, marks))
        yield Heading(2, f"Turn {turn.number}" + (f" ({noted})" if noted else ""))
        if turn.follows_gap:
            yield Note("The turn before this one was deleted or never stored.")
        yield Facts(self._summary(turn) | (_details(turn) if self._details else {}))
        yield Heading(3, "Prompt")
        yield Prompt(turn.prompt)
        if turn.edited_prompt == "":
            yield Labelled("Dropped before sending.")
        elif turn.edited_prompt is not None:
            yield Labelled("Edited before sending to:")
            yield Prompt(turn.edited_prompt)
        for attachment in turn.attachments:
            yield self._attachment(attachment)
        yield Heading(3, "Answer")
        self._nested = defaultdict(list)
        for step in steps(turn):
            self._nested[step.parent_call_id].append(step)
        yield from self._steps(self._nested.pop(None, []), depth=0)
        while self._nested:  # The call that started this sub-agent is not in the log.
            yield SubAgent([*self._steps(self._nested.pop(next(iter(self._nested))), depth=1)])
        if turn.error:
            yield self._labelled("Error", turn.error)
        if turn.sections and self._details:
            yield Heading(3, "Prompt sections")
            for number, section in enumerate(turn.sections, 1):
                yield from self._section(number, section)

    def _summary(self, turn: Turn) -> dict[str, object]:
        facts: dict[str, object] = {
            "Asked": _time(turn.asked_at),
            "Model": turn.model,
            "Branch": turn.git and turn.git.branch,
            "Took": turn.duration_ms and story.duration(turn.duration_ms),
        }
        for used in turn.usage:
            is_only = len(turn.usage) == 1 or not used.model
            facts["Tokens" if is_only else f"Tokens of {used.model}"] = story.usage(used)
        return facts | {"Changed": ", ".join(story.changed_files(turn, self._workspace))}

    def _steps(self, some: list[_Step], depth: int) -> Iterator[Block]:
        """Steps that are one line each form one list, and a run of reads is one item of it."""
        listed: list[tuple[str, bool]] = []
        for is_read, run in groupby(
            some, lambda s: isinstance(s, ToolCall) and story.is_plain_read(s)
        ):
            together = list(run)
            folded = (
                [s for s in together if isinstance(s, ToolCall)] if is_read and together[1:] else []
            )
            listed += [(story.reads(folded, self._workspace), False)] if folded else []
            for step in together:
                if isinstance(step, ToolCall):
                    lines = [] if folded else story.lines(step, self._workspace)
                    listed += [(line, failed(step) or step.denied) for line in lines]
                    below = list(self._below(step, depth))
                else:
                    below = [self._response(step)]
                if below:
                    yield from [Steps(listed), *below] if listed else below
                    listed = []
        if listed:
            yield Steps(listed)

    def _below(self, call: ToolCall, depth: int) -> Iterator[Block]:
        """What is stored of a call beyond its line: a diff, its payloads, and its sub-agent's steps."""
        result = call.result
        self.withheld.update(w.reason for w in (call.withheld, result and result.withheld) if w)
        if call.arguments and (self._details or (call.action is None and not call.withheld)):
            yield Labelled("Arguments", call.arguments, "json", of_step=True)
        for change in call.changes:
            if change.diff:
                yield Diff(story.relative(change.file, self._workspace), change.diff)
        if call.id in self._nested and depth < _DEEPEST_SUB_AGENT:
            yield SubAgent([*self._steps(self._nested.pop(call.id), depth + 1)])
        # A planning tool only confirms, unless it asks the user.
        is_telling = (
            call.action != "plan" or self._details or "ask" in call.name.lower().replace("task", "")
        )
        if result and result.text and result.text.strip() and is_telling:
            label = "Tool error" if result.is_error else "Tool result"
            yield Labelled(label, result.text, of_step=True)

    def _labelled(self, label: str, text: str | None, withheld: Withheld | None = None) -> Labelled:
        if withheld:
            self.withheld.add(withheld.reason)
        return Labelled(label, text if text and text.strip() else None)

    def _attachment(self, attachment: Attachment) -> Labelled:
        start, end = attachment.start_line, attachment.end_line
        label = (
            f"Attached {attachment.kind}: {attachment.name}"
            + f", lines {start} to {end}" * bool(start)
        )
        if attachment.kind == "image" and attachment.content:
            return self._labelled(f"{label} (in the JSON export)", None)
        return self._labelled(label, attachment.content, attachment.withheld)

    def _response(self, response: Response) -> Block:
        if response.kind == "text" and not response.withheld:
            return Answer(response.text or "")
        file = story.relative(response.file or "a file", self._workspace)
        label = f"Edit to {file}" if response.kind == "edit" else response.kind.title()
        return self._labelled(label, response.text, response.withheld)

    def _section(self, number: int, section: Section) -> Iterator[Block]:
        details = [
            section.label,
            None if section.token_count is None else f"{section.token_count} tokens",
            "dropped before sending" if section.deleted else None,
            "withheld in whole or in part" if section.withheld else None,
        ]
        label = ", ".join(filter(None, [f"Section {number}: {section.kind}", *details]))
        yield self._labelled(label, section.original_text, section.withheld)
        if section.edited_text is not None:
            yield self._labelled("Edited to", section.edited_text)
