"""Tells a file's format from its first bytes."""

import re
from typing import Literal

from chatledger.sources import event_log
from chatledger.sources.agents import claude_code, codex, copilot
from chatledger.sources.copilot_chat import debug_log, transcript

HEAD_BYTES = 1 << 16
READER_VERSIONS = {
    form.source: form.version for form in (claude_code.FORMAT, codex.FORMAT, copilot.FORMAT)
}

_OPERATION = re.compile(
    rb'^[ \t\r\x00]*+\{\s*"(?:kind"\s*:\s*[0-3][.0]*\s*,\s*"[kvi]"\s*:|v"\s*:\s*\{|k"\s*:\s*\[)',
    re.MULTILINE,
)
_DOCUMENT = re.compile(
    rb'"(?:responder|requester)Username"\s*:|"format"\s*:\s*"chatledger"|"supersededTurns"\s*:'
    rb'|"requests"\s*:\s*\[\s*\{\s*"(?:requestId|message|agent)"|"(?:totalLogEntries|logCount)"\s*:'
)
# A quote inside a JSON string is escaped, so no chat's text can look like one of these.
_EVENT_LOGS = [
    (re.compile(pattern), form)
    for pattern, form in (
        (
            rb'"(?:parentUuid|leafUuid|isSnapshotUpdate)"\s*:|"type"\s*:\s*"queue-operation"',
            claude_code.FORMAT,
        ),
        (rb'"type"\s*:\s*"(?:session_meta|response_item)"', codex.FORMAT),
        (rb'"type"\s*:\s*"(?:session\.start|user\.message)"', copilot.FORMAT),
        (rb'"spanId"\s*:\s*"session-start-|"type"\s*:\s*"llm_request"', debug_log.FORMAT),
    )
]
_TRANSCRIPT = re.compile(rb'"vscodeVersion"\s*:')
_FOLDER = re.compile(rb'"cwd"\s*:\s*("(?:[^"\\\n]|\\.){1,4096}")')


def detect(
    head: bytes, name: str, folder: str
) -> event_log.Format | Literal["operations", "document"] | None:
    is_document = _DOCUMENT.search(head[:2000]) and not name.lower().endswith(".jsonl")
    if _OPERATION.search(head[:2000] if is_document else head):
        return "operations"
    if is_document:
        return "document"
    for pattern, form in _EVENT_LOGS:
        if pattern.search(head):
            in_editor = folder == "transcripts" or _TRANSCRIPT.search(head.partition(b"\n")[0])
            if (
                form is debug_log.FORMAT
                and name != "main.jsonl"
                and b'"session_start"' not in head[:500]
            ):
                return None  # A subagent's or a side job's log.
            return transcript.FORMAT if form is copilot.FORMAT and in_editor else form
    return "document" if _DOCUMENT.search(head) else None


def working_folder(head: bytes) -> bytes | None:
    """The JSON string that says where an agent worked."""
    found = _FOLDER.search(head)
    return found[1] if found else None
