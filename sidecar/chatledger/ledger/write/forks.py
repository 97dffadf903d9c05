"""Makes forks, and stores what a model answered to them. It calls no model itself."""

import re
import uuid
from collections.abc import Sequence

from msgspec.structs import replace

from chatledger.ledger.write import intake
from chatledger.model.consent import Origin
from chatledger.model.content import Content, Message, Response, fields_of
from chatledger.model.conversation import Turn
from chatledger.model.errors import InvalidInputError
from chatledger.model.fork import Answer, Draft, Edit, Fork
from chatledger.model.observation import NewTurn
from chatledger.model.record import now
from chatledger.rules.identity import identity
from chatledger.rules.replay import forks, payload
from chatledger.store.db.database import Connection, Database
from chatledger.store.read import branches, queries, turns
from chatledger.store.write import turn_index


def _version_sent(db: Connection, shown: Turn, messages: list[Message]) -> Content:
    """The version of a fork that gives these messages. It may have been edited since they were sent."""
    if not messages or payload.rebuild(shown.sections) == messages:
        return shown
    versions = (turns.content(db, header.id) for header in turn_index.headers(db, shown.id))
    return next((each for each in versions if payload.rebuild(each.sections) == messages), shown)


class Forking:
    def __init__(self, database: Database) -> None:
        self._database = database

    def draft(self, name: str, turn: str) -> Draft:
        return Draft(sections=forks.draft(self._database.read(branches.up_to, name, turn)))

    def fork(self, name: str, turn: str, edits: Sequence[Edit], origin: Origin) -> Fork:
        """Stores an edited prompt. Editing a fork that was not sent yet updates that fork instead."""
        about = self._database.read(queries.summary, name)
        line = self._database.read(branches.up_to, about.id, turn)
        parent, sections = line[-1], forks.edited(forks.draft(line), edits)
        if any(each.trust == "untrusted" for each in line):
            origin = replace(origin, trust="untrusted")  # Keeps the copied text off the mirror.
        prompt, edited_prompt = forks.prompts(sections, parent)
        new = NewTurn(
            session_id=str(uuid.uuid4()),
            turn_id=str(uuid.uuid4()),
            title=re.sub("^(Fork of )*", "Fork of ", about.title),
            prompt=prompt,
            edited_prompt=edited_prompt,
            state="running",
            sections=tuple(sections),
            replay_parent_session_id=about.session_id or about.id,
            replay_parent_turn_id=parent.turn_id or parent.id,
            replay_payload_version=(parent.replay_payload_version or 0) + 1,
        )
        if about.source == forks.SOURCE and forks.is_unsent(parent):
            new = replace(
                new,
                session_id=new.replay_parent_session_id,
                turn_id=new.replay_parent_turn_id,
                title=None,
                replay_parent_session_id=parent.replay_parent_session_id,
                replay_parent_turn_id=parent.replay_parent_turn_id,
            )
        return self._store(new, origin)

    def answer(self, answer: Answer, origin: Origin) -> Fork:
        """Stores a model's answer. A second answer becomes a retry, and the first stays stored."""
        about = self._database.read(queries.summary, answer.id)
        shown = self._database.read(branches.up_to, about.id, answer.turn_id)[-1]
        if about.source != forks.SOURCE or not (about.session_id and shown.turn_id):
            raise InvalidInputError("Only a fork can be given an answer")
        sent = self._database.read(_version_sent, shown, answer.messages)
        new = replace(
            NewTurn(**fields_of(sent), session_id=about.session_id, turn_id=shown.turn_id),
            responses=(Response(text=answer.response),) if answer.response else (),
            model=answer.model,
            request_options={"model": answer.model},
            state=answer.state,
            error=answer.error,
            completed_at=None if answer.state == "running" else now(),
            last_logged_hash=None,
            last_logged_at=None,
        )
        ends_the_call = shown.state == "running" and answer.state != "running"
        if sent is not shown or not (forks.is_unsent(shown) or ends_the_call):
            retry_id = str(uuid.uuid4())
            new = replace(new, turn_id=retry_id, replaces_turn_id=shown.turn_id, asked_at=None)
        stored = self._store(new, origin)
        if answer.messages:
            logged = (
                stored.conversation_id,
                stored.turn_id,
                answer.messages,
                now(),
                origin.privacy,
            )
            self._database.write(intake.logged_payload, *logged)
        return stored

    def _store(self, new: NewTurn, origin: Origin) -> Fork:
        write = intake.prepare_append(new, replace(origin, source=forks.SOURCE))
        intake.raise_if_deleted(self._database.write(write))
        key = identity.session(forks.SOURCE, new.session_id).key
        stored = self._database.read(branches.up_to, key, new.turn_id)[-1]
        messages = payload.rebuild(stored.sections) or []
        return Fork(conversation_id=key, turn_id=stored.id, messages=messages)
