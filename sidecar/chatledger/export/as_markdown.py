"""The Markdown export, for people to read. The JSON export is the one that `import` reads back."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from chatledger.export import escape
from chatledger.export.stream import Exported
from chatledger.model.content import Attachment, Response, Section, ToolCall, Withheld, steps
from chatledger.model.conversation import Summary, Turn

_REASONS = {
    "file-content": "file content is stored only with attachments on",
    "tool-output": "storing tool output was off",
    "deleted": "it repeats a turn that was deleted",
    "not-stored": "it was not stored",
    "damaged": "it was lost when the ledger was damaged",
}


def write(conversations: Iterable[Exported]) -> Iterator[str]:
    for index, (summary, _, _, turns) in enumerate(conversations):
        yield ("\n---\n\n" if index else "") + _heading(summary) + "\n"
        for turn in turns:
            yield "".join(f"\n{block}\n" for block in _turn(turn) if block)


def _time(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    # On Windows, fromtimestamp ends with the year 3000.
    return (datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)).strftime(
        "%Y-%m-%d %H:%M:%S UTC"
    )


def _facts(facts: dict[str, object]) -> str:
    return "\n".join(
        f"- {name}: {escape.inline(str(value))}" for name, value in facts.items() if value
    )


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


def _turn(turn: Turn) -> Iterator[str]:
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
    yield _facts(
        {
            "Asked": _time(turn.asked_at),
            "Seen by": ", ".join(turn.witnesses),
            "Model": turn.model,
            "Request options": ", ".join(
                f"{k} = {json.dumps(v)}" for k, v in turn.request_options.items()
            ),
            "Replay parent session": turn.replay_parent_session_id,
            "Replay parent turn": turn.replay_parent_turn_id,
            "Replay payload hash": turn.replay_payload_hash,
            "Replay payload version": turn.replay_payload_version,
            "Last logged hash": turn.last_logged_hash,
            "Last logged at": _time(turn.last_logged_at),
            "Parity": turn.parity if turn.replay_payload_hash or turn.last_logged_hash else None,
        }
    )
    yield "### Prompt"
    yield escape.markdown(turn.prompt)
    if turn.edited_prompt is not None:
        yield "**Edited before sending to:**"
        yield escape.markdown(turn.edited_prompt)
    for attachment in turn.attachments:
        yield from _attachment(attachment)
    yield "### Answer"
    for step in steps(turn):
        blocks = _tool_call(step) if isinstance(step, ToolCall) else _response(step)
        yield from [_quoted(blocks)] if step.parent_call_id else blocks
    if turn.error:
        yield from _labelled("Error", turn.error)
    if turn.sections:
        yield "### Prompt sections"
    for number, section in enumerate(turn.sections, 1):
        yield from _section(number, section)


def _quoted(blocks: Iterable[str]) -> str:
    """A sub-agent's step is set off as a quotation."""
    lines = "\n\n".join(["*Sub-agent*", *blocks]).split("\n")
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _labelled(
    label: str, text: str | None, withheld: Withheld | None = None, language: str = ""
) -> Iterator[str]:
    shown = bool(text and text.strip())
    note = ""
    if withheld:
        size = "" if withheld.size is None or shown else f" ({withheld.size:,} characters)"
        note = (
            f" *{'Partly withheld' if shown else 'Withheld'}{size}: {_REASONS[withheld.reason]}.*"
        )
    yield f"**{escape.inline(label)}**{note}"
    if text and shown:
        yield escape.fenced(text, language)


def _attachment(attachment: Attachment) -> Iterator[str]:
    lines = (
        f", lines {attachment.start_line} to {attachment.end_line}" if attachment.start_line else ""
    )
    label = f"Attached {attachment.kind}: {attachment.name}{lines}"
    if attachment.kind == "image" and attachment.content:
        return _labelled(f"{label} (in the JSON export)", None)
    return _labelled(label, attachment.content, attachment.withheld)


def _response(response: Response) -> Iterator[str]:
    if response.kind == "text" and not response.withheld:
        # An indented answer would otherwise continue a list that the one before it left open.
        text = escape.markdown(response.text or "")
        return iter(["**Continued**", text] if text.startswith((" ", "\t")) else [text])
    label = (
        f"Edit to {response.file or 'a file'}" if response.kind == "edit" else response.kind.title()
    )
    return _labelled(label, response.text, response.withheld)


def _tool_call(call: ToolCall) -> Iterator[str]:
    files = f" on {', '.join(call.files)}" if call.files else ""
    label = f"Tool call: {call.name}{files}{' (denied)' if call.denied else ''}"
    yield from _labelled(label, call.arguments, call.withheld, "json")
    if result := call.result:
        yield from _labelled(
            "Tool error" if result.is_error else "Tool result", result.text, result.withheld
        )


def _section(number: int, section: Section) -> Iterator[str]:
    details = [
        section.label,
        None if section.token_count is None else f"{section.token_count} tokens",
        "dropped before sending" if section.deleted else None,
    ]
    label = ", ".join(filter(None, [f"Section {number}: {section.kind}", *details]))
    yield from _labelled(label, section.original_text, section.withheld)
    if section.edited_text is not None:
        yield from _labelled("Edited to", section.edited_text)
