"""Claude Code's logs. Tool results, subagents' prompts and shell output are `user` records too."""

import re

from chatledger.model.content import Attachment
from chatledger.sources.event_log import Log, Reader, TurnBuilder
from chatledger.sources.json.fields import Object, at, iso_time, objects, text
from chatledger.sources.source import Home, Source, holding

_UNUSED = frozenset(
    """
    agent-name attachment file-history-snapshot last-prompt permission-mode pr-link progress
    queue-operation summary system tag
    """.split()  # noqa: SIM905
)
_OUTPUT = ("<local-command", "<bash-stdout", "<bash-stderr", "<task-notification")
_INJECTED = ("ide_selection", "ide_opened_file", "ide_diagnostics", "system-reminder")


def _feed(log: Log, event: Object) -> bool:
    kind = text(event, "type")
    log.session_id = log.session_id or text(event, "sessionId")
    log.folder = log.folder or text(event, "cwd")
    content = at(event, "message", "content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
    aside = any(event.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary"))
    match kind:
        case "user":
            _user(log, event, blocks, aside)
        case "assistant":
            _assistant(log.turn, event, blocks, aside)
        case "custom-title" | "ai-title":
            log.title = text(event, "customTitle") or text(event, "aiTitle") or log.title
        case _ if kind not in _UNUSED:
            return False
    if uuid := text(event, "uuid"):
        log.notes[uuid] = log.turns[-1] if log.turns else None
    return True


def _user(log: Log, event: Object, blocks: list[Object], aside: bool) -> None:
    results = [block for block in blocks if block.get("type") == "tool_result"]
    for block in results:
        said = text(block, "content") or "\n".join(
            text(part, "text") or "" for part in objects(block, "content")
        )
        log.turn.result(text(block, "tool_use_id"), said, block.get("is_error") is True)
    if results or aside:
        return
    prompt, attachments = _split(
        "\n".join(text(block, "text") or "" for block in blocks if "text" in block)
    )
    attachments += (
        Attachment(
            name="image",
            kind="image",
            mime_type=text(block, "source", "media_type"),
            content=text(block, "source", "data"),
        )
        for block in blocks
        if block.get("type") == "image"
    )
    if prompt.startswith("[Request interrupted"):
        log.turn.state = "cancelled"
    elif (prompt or attachments) and not prompt.startswith(_OUTPUT):
        # A fork may give its copies new ids. A copy is the same turn, so it takes its original's.
        own_id, original_id = text(event, "uuid"), text(event, "forkedFrom", "messageUuid")
        turn = log.begin(original_id or own_id, _as_typed(prompt), iso_time(event.get("timestamp")))
        turn.copied_from = text(event, "forkedFrom", "sessionId")
        turn.former_ids += filter(None, [own_id])
        turn.attachments = attachments
        turn.state = "done" if prompt.startswith("<") else "running"
        # After a rewind, the prompt follows an earlier record than the last.
        follows = text(event, "parentUuid")
        if follows in log.notes:
            turn.parent = log.notes[follows]


def _split(message: str) -> tuple[str, list[Attachment]]:
    """What was typed, and what the editor put around it."""
    attachments = []
    for tag in _INJECTED:
        before, opening, rest = message.partition(f"<{tag}>")
        inside, closing, after = rest.rpartition(f"</{tag}>")
        if opening and closing:
            attachments.append(Attachment(name=tag, kind="text", content=inside))
            message = (before + after).strip()
    return message, attachments


def _as_typed(prompt: str) -> str:
    def tagged(tag: str) -> str | None:
        found = prompt.startswith("<") and re.search(rf"<{tag}>", prompt)
        return prompt[found.end() :].partition(f"</{tag}>")[0] if found else None

    if command := tagged("command-name"):
        return f"{command} {tagged('command-args') or ''}".strip()
    return f"! {shell}" if (shell := tagged("bash-input")) else prompt


def _assistant(turn: TurnBuilder, event: Object, blocks: list[Object], aside: bool) -> None:
    for block in blocks:
        if block.get("type") in ("tool_use", "server_tool_use"):
            turn.call(text(block, "id"), text(block, "name"), block.get("input"))
        elif aside:
            continue
        elif event.get("isApiErrorMessage"):
            turn.state, turn.error = "failed", text(block, "text")
        else:
            turn.say(text(block, "thinking"), thinking=True)
            turn.say(text(block, "text"))
            turn.state = "done" if text(block, "text") else "running"
            turn.options["model"] = text(event, "message", "model")


SOURCE = Source(
    id="claude-code",
    name="Claude Code",
    signature=holding(
        rb'"(?:parentUuid|leafUuid|isSnapshotUpdate)"\s*:|"type"\s*:\s*"queue-operation"'
    ),
    read=Reader(_feed),
    version=2,
    home=Home("CLAUDE_CONFIG_DIR", ".claude", {"projects": "*/*.jsonl"}),
)
