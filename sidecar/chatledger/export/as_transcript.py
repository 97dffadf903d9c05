"""A branch as a short Markdown file, from which a model can carry the chat on."""

from collections import Counter
from collections.abc import Iterator

from chatledger.export import as_vscode, escape
from chatledger.model.content import ToolCall, main_steps
from chatledger.model.conversation import Summary, Turn
from chatledger.rules.replay import forks

_PREFACE = (
    "This is the record of an earlier chat, given as context. It lists tool calls without their "
    "output, and files may have changed since."
)
_LONGEST_ARGUMENTS = 300


def write(conversation: Summary, turns: list[Turn]) -> Iterator[str]:
    if conversation.source == forks.SOURCE:
        turns = [each for turn in turns for each in as_vscode.exchanges(turn, Counter())]
    yield f"# {escape.inline(conversation.title)}\n\n{_PREFACE}\n"
    for turn in turns:
        yield "".join(f"\n{block}\n" for block in _turn(turn))


def _turn(turn: Turn) -> Iterator[str]:
    if turn.follows_gap:
        yield "*A turn is missing here.*"
    yield "## User"
    yield escape.markdown(turn.prompt if turn.edited_prompt is None else turn.edited_prompt)
    for attachment in turn.attachments:
        yield f"*Attached: {escape.inline(attachment.file or attachment.name)}*"
    yield "## Assistant"
    for step in main_steps(turn):
        if isinstance(step, ToolCall):
            yield _tool_call(step)
        elif step.kind == "edit":
            yield f"*Edited {escape.inline(step.file or 'a file')}*"
        elif step.kind == "text" and step.text:
            yield escape.markdown(step.text)
    if turn.state != "done":
        yield f"*This turn {'failed' if turn.state == 'failed' else 'was not finished'}.*"


def _tool_call(call: ToolCall) -> str:
    subject = ", ".join(call.files) or (call.arguments or "")[:_LONGEST_ARGUMENTS]
    outcome = "denied" if call.denied else "failed" if call.result and call.result.is_error else ""
    said = f"Called {call.name} {subject}".strip() + (f" ({outcome})" if outcome else "")
    return f"*{escape.inline(said)}*"
