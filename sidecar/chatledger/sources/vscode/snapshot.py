"""Reads a snapshot: an export of the chat in focus, taken before the editor has saved it."""

from collections.abc import Callable

from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, number, objects, text
from chatledger.sources.result import Reading
from chatledger.sources.vscode import request as requests
from chatledger.sources.vscode import session as sessions


def read(
    exported: str, is_session: Callable[[str], bool], begun_by: Callable[[int], str | None]
) -> tuple[Chat, bool]:
    """The chat, and whether it is known to be one of Copilot's in this workspace.

    An export names no session. Copilot's metadata does, but in a fork it names the parent, and
    older versions put another id there. So `is_session` has to confirm it. A first turn that is
    still running has no metadata, so `begun_by` finds its session from the time it was asked.
    """
    document = decoding.decode(exported.encode())
    if not isinstance(at(document, "requests"), list):
        raise InvalidInputError("The snapshot has no list of requests")
    values = objects(document, "requests")
    for request in values:
        if requests.state_of(request) == "cancelled" and not request.get("result"):
            request["modelState"] = {"value": 0}  # An export calls a running turn cancelled.
            request.pop("isCanceled", None)
    reported = next(filter(None, map(requests.reported_session, reversed(values))), None)
    if reported is None and len(values) == 1 and _runs_in_copilot(values[0]):
        reported = begun_by(number(values[0], "timestamp") or 0)
    confirmed = reported is not None and is_session(reported)
    named = confirmed and not any(map(requests.is_copy, values))
    entries = sessions.chain(values)
    session = sessions.name(reported if named else text(document, "sessionId"), entries)
    observations = sessions.observe(session, entries, Reading(""), "snapshot")
    if values and not observations:
        raise InvalidInputError("The snapshot's requests have an unknown form")
    return Chat(session=session, observations=observations), confirmed


def _runs_in_copilot(request: Object) -> bool:
    agent = text(request, "agent", "id") or ""
    return requests.state_of(request) == "running" and agent.startswith("github.copilot.")
