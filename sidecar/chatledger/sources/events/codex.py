"""Codex's rollout logs. Each message is there twice, and injected context looks like the user's."""

from chatledger.model.content import Attachment
from chatledger.sources.events.log import Format, Log
from chatledger.sources.fields import Object, at, iso_time, objects, text

_INJECTED = ("<", "# AGENTS.md", "Warning: ")
_REQUEST_MARK = "## My request for Codex:\n"


def _feed(log: Log, event: Object) -> bool:
    payload, turn = event.get("payload"), log.turn
    match text(event, "type"), text(payload, "type") or "":
        case "session_meta", _:
            log.session_id = log.session_id or text(payload, "id")
            log.folder = log.folder or text(payload, "cwd")
        case "turn_context", _:
            log.options |= {"model": text(payload, "model"), "effort": text(payload, "effort")}
            if not turn.steps:
                turn.options = dict(log.options)
        case "event_msg", "user_message":
            _prompt(log, event, text(payload, "message") or "", "event")
        case "event_msg", "thread_name_updated":
            log.title = text(payload, "thread_name")
        case "event_msg", "turn_aborted":
            turn.state = "cancelled"
        case "event_msg", "error":
            turn.state, turn.error = "failed", text(payload, "message")
        case "response_item", "message":
            said = "\n".join(
                filter(None, (text(part, "text") for part in objects(payload, "content")))
            )
            if text(payload, "role") == "assistant":
                turn.say(said)
                turn.state = "done"
            elif text(payload, "role") == "user" and said and not said.startswith(_INJECTED):
                _prompt(log, event, said, "item")
        case "response_item", "reasoning":
            turn.say(
                "\n\n".join(text(part, "text") or "" for part in objects(payload, "summary")),
                thinking=True,
            )
        case "response_item", kind if kind.endswith("_call"):
            # A patch or a search comes as plain input, where a function has JSON arguments.
            given = (
                {"input": at(payload, "input")} if at(payload, "input") else at(payload, "action")
            )
            name = text(payload, "name") or kind.removesuffix("_call")
            turn.call(text(payload, "call_id"), name, text(payload, "arguments") or given)
        case "response_item", kind if kind.endswith("_call_output"):
            parts = (text(part, "text") or "" for part in objects(payload, "output"))
            turn.result(text(payload, "call_id"), text(payload, "output") or "\n".join(parts))
        case (("event_msg" | "response_item" | "compacted"), _):
            pass
        case _:
            return False
    return True


def _prompt(log: Log, event: Object, message: str, copy: str) -> None:
    """Either copy of a prompt may come first, or be missing."""
    if log.notes.pop("awaits", None) == copy and not log.turn.steps:
        return
    # From an editor, the open file and the selection stand before the request.
    from_editor = message.lstrip().startswith("# ") and _REQUEST_MARK in message
    context, _, prompt = message.rpartition(_REQUEST_MARK) if from_editor else ("", "", message)
    turn = log.begin(text(event, "timestamp"), prompt, iso_time(event.get("timestamp")))
    if context:
        turn.attachments.append(Attachment(name="Editor context", kind="text", content=context))
    log.notes["awaits"] = "event" if copy == "item" else "item"


FORMAT = Format("codex", "agent-log", _feed)
