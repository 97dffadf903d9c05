"""The Markdown export, for people to read. The JSON export is the one that `import` reads back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby

from chatledger.export import escape, story
from chatledger.export.stream import Exported
from chatledger.model.content import Attachment, Response, Section, ToolCall, Withheld, steps
from chatledger.model.conversation import Summary, Turn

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


def write(conversations: Iterable[Exported], details: bool = False) -> Iterator[str]:
    """With `details`, each turn also has its witnesses, request options and prompt sections."""
    for index, (summary, _, _, turns) in enumerate(conversations):
        yield ("\n---\n\n" if index else "") + _heading(summary) + "\n"
        page = _Page(summary.workspace, details)
        for turn in turns:
            yield "".join(f"\n{block}\n" for block in page.turn(turn) if block)
        if page.withheld:
            yield f"\n*Withheld: {' '.join(_REASONS[reason] for reason in sorted(page.withheld))}*\n"


def _time(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)  # Windows ends at 3000.
    return moment.strftime("%Y-%m-%d %H:%M:%S UTC")


def _facts(facts: dict[str, object]) -> str:
    return _items(f"{name}: {value}" for name, value in facts.items() if value)


def _items(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape.inline(line)}" for line in lines)


def _heading(summary: Summary) -> str:
    superseded = f", and {summary.superseded_turns} superseded" if summary.superseded_turns else ""
    facts: dict[str, object] = {
        "Conversation": summary.id,
        "Source": summary.source,
        "Session": summary.session_id,
        "Workspace": summary.workspace,
        "Turns": f"{summary.turns}{superseded}",
    }
    return f"# {escape.inline(summary.title)}\n\n{_facts(facts)}"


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

    def turn(self, turn: Turn) -> Iterator[str]:
        marks = [
            {"edit": "edited", "retry": "retried", None: ""}[turn.change],
            "partial" if turn.partial else "",
            "shared with its original" if turn.shared else "",
            "superseded" if turn.superseded else "",
            "" if turn.state == "done" else "unfinished" if turn.state == "running" else turn.state,
        ]
        noted = ", ".join(filter(None, marks))
        yield f"## Turn {turn.number}" + (f" ({noted})" if noted else "")
        if turn.follows_gap:
            yield "*The turn before this one was deleted or never stored.*"
        yield _facts(self._summary(turn) | (_details(turn) if self._details else {}))
        yield "### Prompt"
        yield escape.markdown(turn.prompt)
        if turn.edited_prompt == "":
            yield "**Dropped before sending.**"
        elif turn.edited_prompt is not None:
            yield "**Edited before sending to:**"
            yield escape.markdown(turn.edited_prompt)
        for attachment in turn.attachments:
            yield from self._attachment(attachment)
        yield "### Answer"
        self._nested = defaultdict(list)
        for step in steps(turn):
            self._nested[step.parent_call_id].append(step)
        yield from self._steps(self._nested.pop(None, []), depth=0)
        while self._nested:  # The call that started this sub-agent is not in the log.
            yield _quoted(self._steps(self._nested.pop(next(iter(self._nested))), depth=1))
        if turn.error:
            yield from self._labelled("Error", turn.error)
        if turn.sections and self._details:
            yield "### Prompt sections"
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

    def _steps(self, some: list[_Step], depth: int) -> Iterator[str]:
        """Steps that are one line each form one list, and a run of reads is one item of it."""
        listed: list[str] = []
        for is_read, run in groupby(
            some, lambda s: isinstance(s, ToolCall) and story.is_plain_read(s)
        ):
            together = list(run)
            folded = (
                [s for s in together if isinstance(s, ToolCall)] if is_read and together[1:] else []
            )
            listed += [story.reads(folded, self._workspace)] if folded else []
            for step in together:
                if isinstance(step, ToolCall):
                    listed += [] if folded else story.lines(step, self._workspace)
                    blocks = list(self._below(step, depth))
                else:
                    blocks = list(self._response(step))
                if blocks:
                    yield from [_items(listed), *blocks]
                    listed = []
        yield _items(listed)

    def _below(self, call: ToolCall, depth: int) -> Iterator[str]:
        """What is stored of a call beyond its line: a diff, its payloads, and its sub-agent's steps."""
        result = call.result
        self.withheld.update(w.reason for w in (call.withheld, result and result.withheld) if w)
        if call.arguments and (self._details or (call.action is None and not call.withheld)):
            yield from self._labelled("Arguments", call.arguments, language="json")
        for change in call.changes:
            yield from [escape.fenced(change.diff, "diff")] if change.diff else []
        if call.id in self._nested and depth < _DEEPEST_SUB_AGENT:
            yield _quoted(self._steps(self._nested.pop(call.id), depth + 1))
        # A planning tool only confirms, unless it asks the user.
        is_telling = (
            call.action != "plan" or self._details or "ask" in call.name.lower().replace("task", "")
        )
        if result and result.text and result.text.strip() and is_telling:
            yield from self._labelled(
                "Tool error" if result.is_error else "Tool result", result.text
            )

    def _labelled(
        self, label: str, text: str | None, withheld: Withheld | None = None, language: str = ""
    ) -> Iterator[str]:
        if withheld:
            self.withheld.add(withheld.reason)
        yield f"**{escape.inline(label)}**"
        if text and text.strip():
            yield escape.fenced(text, language)

    def _attachment(self, attachment: Attachment) -> Iterator[str]:
        start, end = attachment.start_line, attachment.end_line
        label = (
            f"Attached {attachment.kind}: {attachment.name}"
            + f", lines {start} to {end}" * bool(start)
        )
        if attachment.kind == "image" and attachment.content:
            return self._labelled(f"{label} (in the JSON export)", None)
        return self._labelled(label, attachment.content, attachment.withheld)

    def _response(self, response: Response) -> Iterator[str]:
        if response.kind == "text" and not response.withheld:
            # An indented answer would otherwise continue a list that the block before it left open.
            text = escape.markdown(response.text or "")
            return iter(["**Continued**", text] if text.startswith((" ", "\t")) else [text])
        file = story.relative(response.file or "a file", self._workspace)
        label = f"Edit to {file}" if response.kind == "edit" else response.kind.title()
        return self._labelled(label, response.text, response.withheld)

    def _section(self, number: int, section: Section) -> Iterator[str]:
        details = [
            section.label,
            None if section.token_count is None else f"{section.token_count} tokens",
            "dropped before sending" if section.deleted else None,
            "withheld in whole or in part" if section.withheld else None,
        ]
        label = ", ".join(filter(None, [f"Section {number}: {section.kind}", *details]))
        yield from self._labelled(label, section.original_text, section.withheld)
        if section.edited_text is not None:
            yield from self._labelled("Edited to", section.edited_text)


def _quoted(blocks: Iterable[str]) -> str:
    """A sub-agent's steps are set off as a quotation."""
    lines = "\n\n".join(filter(None, blocks)).split("\n")
    return "\n".join(f"> {line}".rstrip() for line in lines)
