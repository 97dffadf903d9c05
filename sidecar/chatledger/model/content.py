"""What one turn holds: the prompt, its sections, and all that answered it."""

from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import asdict

from chatledger.model.record import Count, Name, Record, Time

SectionKind = Literal[
    "system", "user", "assistant", "context", "history", "tool", "prediction", "metadata", "other"
]
Amount = Annotated[float, Meta(ge=0)]
Role = Literal["system", "user", "assistant", "tool"]
TurnState = Literal["running", "done", "cancelled", "failed"]
Action = Literal["read", "search", "edit", "run", "delegate", "plan", "web", "other"]


class Withheld(Record, kw_only=True, frozen=True):
    """Says that content is missing, in whole or in part, and why."""

    reason: Literal["file-content", "tool-output", "deleted", "not-stored", "damaged", "history"]
    size: Count | None = None
    """In characters."""
    secrets: tuple[str, ...] = ()
    """The kinds of secret that masking found in the text, such as `password`. Never a value."""


class Section(Record, kw_only=True, frozen=True):
    """One message of the assembled prompt. Its position is its place in the list."""

    kind: SectionKind
    label: str | None = None
    role: Role | None = None
    """Who speaks, where the kind does not say."""
    original_text: str | None = None
    edited_text: str | None = None
    deleted: bool = False
    """The user dropped this section before sending."""
    token_count: Count | None = None
    holds: Literal["text", "file", "rendered", "instructions"] = "text"
    """Picks the privacy rule: plain text, file content, or a prompt with files or instructions in it."""
    earlier_turns: bool = False
    """The section stands for the turns before this one, whose text it does not repeat."""
    withheld: Withheld | None = None


class ToolResult(Record, kw_only=True, frozen=True):
    text: str | None = None
    is_error: bool = False
    withheld: Withheld | None = None


class FileChange(Record, kw_only=True, frozen=True):
    """What an edit did to one file."""

    file: str
    kind: Literal["created", "changed", "deleted"] = "changed"
    added: Count | None = None
    """Lines. Null if the source does not tell."""
    removed: Count | None = None
    diff: str | None = None
    """The changed lines in the unified format. It is file content."""
    fingerprints: str | None = None
    """A short hash of each added line, with spaces between them."""


class ToolCall(Record, kw_only=True, frozen=True):
    name: str
    id: str | None = None
    position: Count | None = None
    """Its place among the turn's responses and tool calls. By default, calls come first."""
    action: Action | None = None
    """What an agent's built-in tool does, which picks its privacy rule. Null for any other tool."""
    subject: str | None = None
    """What it acted on, beside its files: a command, pattern, task, query or URL."""
    label: str | None = None
    """What the chat view said of the call."""
    arguments: str | None = None
    """JSON text, as the model wrote it."""
    files: tuple[str, ...] = ()
    start_line: Count | None = None
    """The first line that it read, from 1."""
    end_line: Count | None = None
    changes: tuple[FileChange, ...] = ()
    exit_code: int | None = None
    hidden: bool = False
    """The model made the call but the chat view does not show it, so counts leave it out."""
    by_user: bool = False
    """The user ran it, as with a `!` command, so counts leave it out."""
    denied: bool = False
    result: ToolResult | None = None
    withheld: Withheld | None = None
    """Set when the arguments were cut down to a reference."""
    parent_call_id: str | None = None
    """Set on a sub-agent's call: the id of the call that started the sub-agent."""


class Response(Record, kw_only=True, frozen=True):
    """A stretch of the answer between two tool calls: text, thinking, or an edit to a file."""

    kind: Literal["text", "thinking", "edit"] = "text"
    position: Count | None = None
    text: str | None = None
    file: str | None = None
    """The file that an edit changed."""
    fingerprints: str | None = None
    """Those of an edit's lines, as in a file change."""
    withheld: Withheld | None = None
    model: str | None = None
    """The model that wrote it, where the source says so for each answer."""
    parent_call_id: str | None = None
    """Set on a sub-agent's words: the id of the call that started the sub-agent."""


class Attachment(Record, kw_only=True, frozen=True):
    name: str
    kind: Literal["file", "selection", "image", "text"] = "file"
    file: str | None = None
    start_line: Count | None = None
    end_line: Count | None = None
    mime_type: str | None = None
    content: str | None = None
    """Text, or base64 for an image."""
    withheld: Withheld | None = None


class Round(Record, kw_only=True, frozen=True):
    """What one model call returned, exactly. Later prompts are rebuilt from it."""

    text: str
    tool_call_ids: tuple[str, ...] = ()


class Usage(Record, kw_only=True, frozen=True):
    """What one model used for a turn, sub-agents included. Null means that the source does not say."""

    model: str | None = None
    input_tokens: Count | None = None
    """Without those read from or written to the cache."""
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    hour_cache_write_tokens: Count | None = None
    """Those of the cache writes that are kept for an hour, and cost more."""
    output_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    """They are among the output tokens."""
    credits: Amount | None = None
    premium_requests: Amount | None = None
    cost_usd: Amount | None = None
    """The cost in US dollars, where the source logs one."""
    partial: bool = False
    """The figures cover only a part of the turn, such as its last model call."""


class Git(Record, kw_only=True, frozen=True):
    """Where in a repository's history a turn was asked, as far as its source logged it."""

    branch: str | None = None
    commit: str | None = None
    repository: str | None = None


class Content(Record, kw_only=True, frozen=True):
    """The fields that a turn has wherever it goes: in a request, the store or an export."""

    prompt: str
    edited_prompt: str | None = None
    """The text that was sent, where the user changed the prompt before sending it."""
    state: TurnState = "done"
    error: str | None = None
    asked_at: Time | None = None
    completed_at: Time | None = None
    model: str | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    usage: tuple[Usage, ...] = ()
    duration_ms: Count | None = None
    git: Git | None = None
    request_options: dict[str, Any] = {}
    sections: tuple[Section, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    responses: tuple[Response, ...] = ()
    rounds: tuple[Round, ...] = ()
    replay_parent_session_id: Name | None = None
    replay_parent_turn_id: Name | None = None
    replay_payload_hash: Name | None = None
    replay_payload_version: Count | None = None
    last_logged_hash: Name | None = None
    last_logged_at: Time | None = None


class Requested(Record, kw_only=True, frozen=True):
    """A tool call inside a message."""

    id: str
    name: str
    arguments: str


class Message(Record, kw_only=True, frozen=True):
    """One message as a model receives it."""

    role: Role
    content: str
    tool_calls: tuple[Requested, ...] = ()
    tool_call_id: str | None = None


def steps(content: Content) -> list[Response | ToolCall]:
    """The responses and tool calls in the order in which they happened."""
    both: list[Response | ToolCall] = [*content.tool_calls, *content.responses]
    return sorted(both, key=lambda step: len(both) if step.position is None else step.position)


def main_steps(content: Content) -> list[Response | ToolCall]:
    """The steps of the agent that the user spoke to, without those of its sub-agents."""
    return [step for step in steps(content) if step.parent_call_id is None]


def failed(call: ToolCall) -> bool:
    return bool(call.exit_code or (call.result and call.result.is_error))


def fields_of(content: Content) -> dict[str, Any]:
    """The content alone, as keyword arguments for a record that extends it."""
    fields = asdict(content)
    for name in content.__struct_fields__[len(Content.__struct_fields__) :]:
        del fields[name]
    return fields
