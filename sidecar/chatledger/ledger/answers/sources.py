"""Compares the ledger with the logs that still exist. It writes nothing, and quotes no turn."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from chatledger.ledger.write import consent as consent_record
from chatledger.model import progress
from chatledger.model.answers.audit import AuditScope, MissingReason, MissingTurn, SourcesAudit
from chatledger.model.observation import Chat, Observation
from chatledger.rules import consent
from chatledger.rules.answers.missing import Coverage
from chatledger.rules.identity import matching
from chatledger.rules.search import words
from chatledger.sources import discovery, read_file, registry
from chatledger.sources.result import Reading
from chatledger.store.answers import missing
from chatledger.store.db.database import Connection, Database


class Comparison:
    def __init__(self, database: Database, scope: AuditScope, excluded: Sequence[str]) -> None:
        self._database, self._scope, self._excluded = database, scope, excluded
        self._editors, self._postdated = database.read(consent_record.recorded)
        self._agents = {source.id for source, _ in registry.agents()}
        self._echoes: dict[str, set[matching.Echo]] = defaultdict(set)
        self._turns: dict[str, MissingTurn | None] = {}
        """Each turn that the logs hold, with None for one that is stored."""

    def run(
        self,
        paths: Sequence[Path],
        editors: Sequence[str],
    ) -> SourcesAudit:
        found = read_file.find(paths, self._database.path) if paths else self._usual_logs(editors)
        files = {os.path.realpath(each.path): each for each in found}.values()
        logs, unreadable = 0, list[MissingTurn]()
        loose: list[tuple[Chat, str]] = []
        for done, each in enumerate(files):
            progress.report(done, len(files))
            reading = read_file.read(each) or Reading("")
            chats = [chat for chat in reading.chats if chat.observations and self._wants(chat)]
            logs += bool(chats)
            if chats or not reading.chats:
                unreadable += (
                    MissingTurn(reason="unreadable", file=p.file, line=p.line, problem=p.message)
                    for p in reading.problems
                )
            for chat in chats:
                self._note_echoes(chat)
                if any(map(matching.is_loose, chat.observations)):
                    loose.append((chat, reading.file))
                else:
                    self._database.read(self._compare, chat, reading.file)
        # A loose witness knows no ids, so it is matched once the turns of all other logs are known.
        for chat, file in loose:
            self._database.read(self._compare, chat, file)
        rows = [*filter(None, self._turns.values()), *unreadable]
        rows.sort(key=lambda row: row.file)
        return SourcesAudit(logs=logs, turns=len(self._turns), missing=rows)

    def _usual_logs(self, editors: Sequence[str]) -> list[read_file.Found]:
        places = discovery.discover(editors=[*editors, *(e.folder for e in self._editors)])
        read = filter(os.path.lexists, self._database.read(missing.logs_read))
        return read_file.find(map(Path, [*(place.path for place in places), *read]))

    def _wants(self, chat: Chat) -> bool:
        workspace = chat.workspace.value if chat.workspace else ""
        pairs = ((self._scope.workspace, workspace), (self._scope.source, chat.session.source))
        return all(words.fold(wanted or "") in words.fold(given) for wanted, given in pairs)

    def _is_in_time(self, seen: Observation) -> bool:
        at, after, before = seen.content.asked_at, self._scope.after, self._scope.before
        return at is None or ((after or 0) <= at and (before is None or at < before))

    def _note_echoes(self, chat: Chat) -> None:
        for seen in chat.observations:
            for echo in seen.echoes:
                self._echoes[echo].add(missing.echo_of(seen))

    def _compare(self, db: Connection, chat: Chat, file: str) -> None:
        in_time = filter(self._is_in_time, chat.observations)
        turns = {missing.key_of(db, seen, self._echoes): seen for seen in in_time}
        conversation = missing.stored_conversation(db, chat.session.key)
        coverage = Coverage(self._editors, chat, os.path.abspath(file), self._is_agent(chat))  # noqa: PTH100

        def why_absent(seen: Observation) -> MissingReason:
            if consent.excludes(self._excluded, chat):
                return "excluded"
            uncaptured = coverage.why_not_captured(seen, self._postdated)
            return uncaptured or ("not-imported-yet" if conversation else "never-imported")

        for key, state in missing.states(db, chat, turns).items():
            seen, earlier = turns[key], self._turns.setdefault(key, None)
            is_copy = matching.is_loose(seen) or seen.content.replay_parent_session_id
            if state != "stored" and not (earlier and is_copy):
                self._turns[key] = MissingTurn(
                    reason=why_absent(seen) if state == "absent" else state,
                    file=file,
                    source=chat.session.source,
                    session_id=chat.session.session_id,
                    conversation_id=conversation,
                    turn_id=key,
                    source_turn_id=seen.turn_id,
                    asked_at=seen.content.asked_at,
                )

    def _is_agent(self, chat: Chat) -> bool:
        """Whether the chat is from an agent's own log, and not from an export of it."""
        return chat.session.source in self._agents and chat.file is not None
