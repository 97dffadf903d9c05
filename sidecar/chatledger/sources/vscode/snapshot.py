"""An export of the chat in focus, taken before the editor has saved it."""

from collections.abc import Callable

from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat
from chatledger.sources import decoding
from chatledger.sources.fields import at, objects, text
from chatledger.sources.reading import Reading
from chatledger.sources.vscode import request as requests
from chatledger.sources.vscode import session as sessions


def read(exported: str, is_session: Callable[[str], bool]) -> tuple[Chat, bool]:
    """The chat, and whether it is known to be one of Copilot's in this workspace.

    An export names no session. Copilot's metadata does, but in a fork it names the parent, and
    older versions put another id there. So `is_session` has to confirm it.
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
    confirmed = reported is not None and is_session(reported)
    named = confirmed and not any(map(requests.is_copy, values))
    entries = sessions.chain(values)
    session = sessions.name(reported if named else text(document, "sessionId"), entries)
    observations = sessions.observe(session, entries, Reading(""), "snapshot")
    if values and not observations:
        raise InvalidInputError("The snapshot's requests have an unknown form")
    return Chat(session=session, observations=observations), confirmed
