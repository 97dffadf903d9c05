"""Tells what an agent did in one line for each step, as plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from chatledger.model.content import Content, FileChange, ToolCall, Usage, failed

_LONGEST_SUBJECT = 160
_NAMED_FILES = 5
_LEADING_CD = re.compile(r"""cd (["']?)([^"'&]+)\1 && """)
"""Agents often begin a command with a `cd` into the workspace, which says nothing."""
_VERBS = {"created": "Created", "changed": "Edited", "deleted": "Deleted"}


def relative(path: str, workspace: str | None) -> str:
    """A path in the workspace, or in one of its worktrees, without the folder that they share."""
    if not workspace:
        return path
    inside = rf"{re.escape(workspace)}(?:(?:\.worktrees|/\.claude/worktrees)/[^/]+)?(?:/|$)"
    found = re.match(inside, path.replace("\\", "/"), re.IGNORECASE)
    return (path[found.end() :] or ".") if found else path


def lines(call: ToolCall, workspace: str | None) -> list[str]:
    """An edit has a line for each of its files, and any other step has one."""
    outcome = f", exit {call.exit_code}" if call.exit_code else ", failed" if failed(call) else ""
    outcome = ", denied" if call.denied else outcome
    if call.changes:
        return [_change(each, workspace, counted=not outcome) + outcome for each in call.changes]
    return [_what(call, workspace) + outcome]


def reads(calls: Sequence[ToolCall], workspace: str | None) -> str:
    """One line for a run of reads."""
    return f"Read {_some(relative(file, workspace) for call in calls for file in call.files)}"


def is_plain_read(call: ToolCall) -> bool:
    has_text = call.result is not None and bool(call.result.text)
    return (
        call.action == "read" and bool(call.files) and not (has_text or failed(call) or call.denied)
    )


def _what(call: ToolCall, workspace: str | None) -> str:
    files, subject = _some(relative(file, workspace) for file in call.files), _short(call.subject)
    match call.action:
        case "read" if files:
            span = f":{call.start_line}-{call.end_line or ''}" if call.start_line else ""
            return f"Read {files}{span}"
        case "search" if subject:
            return f"Searched for {subject}" + (f" in {files}" if files not in ("", ".") else "")
        case "search" if files:
            return f"Listed {files}"
        case "edit" if files:
            return f"Edited {files}"
        case "run" if subject:
            cd = _LEADING_CD.match(subject)
            stays = cd and relative(cd[2], workspace) == "."
            return f"Ran {_short((call.subject or '').partition('&&')[2]) if stays else subject}"
        case "delegate" if subject:
            return f"Delegated: {subject}"
        case "plan" if subject:
            return f"Planned: {subject}"
        case "web" if subject:
            return f"{'Fetched' if '://' in subject else 'Searched the web for'} {subject}"
    about = subject or files or _short(call.label)
    return f"Used {call.name}" + (f": {about}" if about else "")


def _change(change: FileChange, workspace: str | None, counted: bool = True) -> str:
    added = f" +{change.added:,}" if change.added and counted else ""
    removed = f" −{change.removed:,}" if change.removed and counted else ""
    return f"{_VERBS[change.kind]} {relative(change.file, workspace)}{added}{removed}"


def _short(subject: str | None) -> str:
    text = " ".join((subject or "").split())
    return text if len(text) <= _LONGEST_SUBJECT else f"{text[: _LONGEST_SUBJECT - 1]}…"


def _some(files: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(files))
    more = len(distinct) - _NAMED_FILES
    return ", ".join(distinct[:_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")


def changed_files(turn: Content, workspace: str | None) -> Iterator[str]:
    """Each file that the turn changed, with the sum of its edits."""
    totals: dict[str, list[int]] = {}
    for call in turn.tool_calls:
        if call.action == "edit" and not (failed(call) or call.denied):
            for change in call.changes or [FileChange(file=file) for file in call.files]:
                total = totals.setdefault(relative(change.file, workspace), [0, 0])
                total[:] = total[0] + (change.added or 0), total[1] + (change.removed or 0)
    for response in turn.responses:
        if response.file:
            totals.setdefault(relative(response.file, workspace), [0, 0])
    for file, (added, removed) in totals.items():
        yield file + f" +{added:,}" * bool(added) + f" −{removed:,}" * bool(removed)


def usage(used: Usage) -> str:
    figures = {
        "in": used.input_tokens,
        "read from cache": used.cache_read_tokens or None,
        "written to cache": used.cache_write_tokens or None,
        "out": used.output_tokens,
        "credits": used.credits or None,
        "premium requests": used.premium_requests or None,
    }
    said = ", ".join(f"{round(n, 2):,} {name}" for name, n in figures.items() if n is not None)
    return said + " (for a part of the turn)" * used.partial


def duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"
