"""Turns the requests of a VS Code chat session into observations."""

import re
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from chatledger.model.observation import Chat, Note, Observation, Session, Witness
from chatledger.rules.identity import identity, ranking
from chatledger.rules.replay import forks
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, objects, text
from chatledger.sources.result import Reading
from chatledger.sources.versions import READER_VERSIONS
from chatledger.sources.vscode import request as requests

SOURCE, VERSION = "vscode", READER_VERSIONS["vscode"]

_REQUEST_START = re.compile(r'\{\s*"requestId"\s*:')
_FORK_TITLE = re.compile(r"[^:\uff1a]{1,30}[:\uff1a](.*)", re.DOTALL)
"""The editor titles a fork "Forked: " and its first line, in the user's language."""
_OBJECT_START = re.compile(r"\A\{")


@dataclass(eq=False)
class ChainedRequest:
    """A request, with the one that stood before it when it was added."""

    request: Object | None
    """None stands for a request on a damaged line."""
    previous: "ChainedRequest | None" = None
    cut: bool = False
    key: str | None = None


def chain(values: Iterable[Any], previous: ChainedRequest | None = None) -> list[ChainedRequest]:
    entries = []
    for value in values:
        previous = ChainedRequest(value if isinstance(value, dict) else None, previous)
        entries.append(previous)
    return entries


def salvage(damaged: str, key: str = "requests") -> Object:
    """The session id, title and whole requests in a document or line that does not parse."""
    found, around = decoding.elements(damaged, key, _REQUEST_START)
    named = (
        re.search(rf'"{name}"\s*:\s*"(?:[^"\\]|\\.){{1,2000}}"', around)
        for name in ("sessionId", "customTitle")
    )
    fields: Iterable[Object] = (
        next(decoding.embedded(f"{{{pair[0]}}}", _OBJECT_START), {}) for pair in named if pair
    )
    whole = [request if request and "message" in request else None for request in found]
    return {"requests": whole if any(whole) else [], **ChainMap(*fields)}


def title_of(document: Any) -> str | None:
    """A chat from Continue in Chat keeps its original's title, until the user gives it another."""
    title = text(document, "customTitle") or text(document, "computedTitle")
    first = next(iter(objects(document, "requests")), {})
    if original := requests.from_original(first, "title"):
        opening = requests.prompt_of(first).partition("\n")[0]
        made_up = _FORK_TITLE.fullmatch(title or "")
        if not title or (made_up and made_up[1].strip()[:50] == opening.strip()[:50]):
            return original
    return title


def name(session_id: str | None, entries: list[ChainedRequest]) -> Session:
    if session_id:
        return identity.session(SOURCE, session_id)
    first = next((entry.request for entry in entries if entry.request), {})
    prompt, asked_at = requests.prompt_of(first), requests.asked_at(first)
    if asked_at is None:  # Many chats open with the same words.
        prompt += "".join(text(part, "value") or "" for part in objects(first, "response"))
    return identity.unnamed_session(SOURCE, text(first, "requestId"), prompt, asked_at)


def observe(
    session: Session,
    entries: list[ChainedRequest],
    reading: Reading,
    witness: Witness = "chat-file",
) -> list[Observation]:
    """Also sets each entry's `key`. Every entry must be listed after its `previous`."""
    observations = []
    for entry in entries:
        request = entry.request
        if request is None or request.keys().isdisjoint(("requestId", "message", "response")):
            continue
        parent = (entry.previous.key or identity.UNKNOWN_PARENT) if entry.previous else None
        content = forks.linked(requests.content_of(request, parent is not None, reading.unknown))
        request_id = text(request, "requestId") or None
        entry.key = (
            identity.turn_key(session.key, request_id)
            if request_id
            else identity.unnamed_turn_key(session.key, parent, requests.prompt_of(request))
        )
        response_id = text(request, "result", "metadata", "responseId")
        origin = identity.origin_key(response_id, requests.prompt_of(request))
        seen = Observation(
            session=session,
            turn_key=entry.key,
            turn_id=request_id,
            parent_key=parent,
            witness=witness,
            content=content,
            cut=entry.cut,
            revision=ranking.log_revision(VERSION, 0),
            origin_key=origin,
            echoes=_echoes(session, request, origin),
        )
        if requests.runs_in_harness(request):
            echo = identity.harness_echo(content.prompt)
            seen = replace(seen, witness="snapshot", echoes=(echo,))
        observations.append(seen)
    return observations


def _echoes(session: Session, request: Object, origin: str | None) -> tuple[str, ...]:
    """Gives a turn an echo for each of its session ids: in a fork, Copilot also uses the parent's."""
    if requests.is_copy(request):
        return ()
    names = filter(None, {session.session_id, requests.reported_session(request)})
    prompt = requests.prompt_of(request)
    echoes = [identity.echo_key(identity.session(SOURCE, name).key, prompt) for name in names]
    if echoes:
        echoes += identity.wording(prompt)
    return tuple(sorted([*echoes, origin] if origin else echoes))


def last_asked(observations: Iterable[Observation]) -> int:
    return max((seen.content.asked_at or 0 for seen in observations), default=0)


def note_if(kind: Literal["title", "workspace", "pin"], value: str | None, at: int) -> Note | None:
    return Note(kind=kind, value=value, at=at) if value else None


def read_document(document: Any, reading: Reading) -> None:
    """Reads a `.json` session file, or a file from the editor's Export Chat command."""
    values = at(document, "requests")
    if not isinstance(values, list):
        reading.report("not a chat file: it has no list of requests")
        return
    entries = chain(values)
    session = name(text(document, "sessionId"), entries)
    observations = observe(session, entries, reading)
    if len(observations) < len(values) and not reading.problems:
        reading.report(f"{len(values) - len(observations)} of its requests have an unknown form")
    title = note_if("title", title_of(document), last_asked(observations))
    first_key = entries[0].key if entries else None
    chat = Chat(session=session, observations=observations, first_turn_key=first_key, title=title)
    reading.chats.append(chat)
