"""Brings the other ledger's conversations in through the usual privacy rules and write path."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial

from msgspec.structs import replace

from chatledger.ledger.merge.options import Options
from chatledger.ledger.upkeep import indexing
from chatledger.ledger.write import intake
from chatledger.model.observation import Chat, Note, Observation, Session
from chatledger.model.record import now
from chatledger.model.reports import Outcome
from chatledger.rules import consent
from chatledger.rules.privacy import policy
from chatledger.rules.programs import verbatim
from chatledger.rules.removal import retention
from chatledger.rules.search.terms import Terms
from chatledger.sources.vscode import workspace as vscode_workspace
from chatledger.store.db.database import Connection, Database
from chatledger.store.merge import facts, tombstone_rows
from chatledger.store.removal import limits
from chatledger.store.write import append
from chatledger.store.write.parts import PackedChat
from chatledger.store.write.turn_index import Header

_BATCH_ROWS, _BATCH_CHARACTERS = 300, 4 << 20


class Chats:
    """Holds one batch of content in memory at a time. Short conversations share a transaction."""

    def __init__(self, database: Database, other: Connection, options: Options) -> None:
        self._database, self._other, self._options = database, other, options
        self._tombstones = database.read(tombstone_rows.last_ids)
        self._too_old = retention.too_old_before(database.read(limits.current), now()) or 0
        self._is_excluded = cache(self._excludes)
        self._chats: list[PackedChat] = []
        self._notes: list[Callable[[Connection], None]] = []
        self._terms: dict[bytes, Terms] = {}
        self._rows = self._characters = 0
        self._turn_of: dict[str, str] = {}
        """For each key under which a turn was seen, the turn's own key."""
        self._outcomes: dict[str, Outcome] = {}
        self._withheld: set[str | None] = set()
        self._old: set[str] = set()
        self.sessions: set[str] = set()

    @property
    def outcomes(self) -> Counter[Outcome]:
        return Counter(self._outcomes.values())

    @property
    def withheld(self) -> int:
        return len(self._withheld - {None})

    @property
    def expired(self) -> int:
        return sum(self._outcomes.get(key) == "new" for key in self._old)

    def run(self, total: int, progress: Callable[[int, int], None]) -> None:
        for key in facts.conversations(self._other):
            group = facts.group(self._other, key)
            if not any(map(self._is_excluded, group.workspaces)):
                self._merge(group, partial(progress, len(self._outcomes), max(1, total)))
        self._flush()

    def _excludes(self, workspace: str) -> bool:
        is_file = self._options.excluded and workspace.endswith(".code-workspace")
        chat = Chat(
            session=Session(key="", source="", session_id=None),
            observations=[],
            folder=workspace,
            roots=vscode_workspace.roots(workspace) if is_file else (),
        )
        return consent.excludes(self._options.excluded, chat)

    def _merge(self, group: facts.Group, carry_on: Callable[[], None]) -> None:
        carry_on()
        own = facts.own_turns(self._other, group.key, group.seen)
        self._turn_of |= own
        self._outcomes |= dict.fromkeys(own.values(), "duplicate")
        self._old.update(h.turn_key for h in group.seen if h.time < self._too_old)
        self.sessions.update(header.session_key for header in group.seen)
        known = self._database.read(facts.known, group)
        keeps_folder = self._database.read(facts.keeps_its_folder, group)
        shown = self._database.read(facts.shown, list(own)) if self._options.dry_run else None
        accounts = facts.without_earlier_steps(group.seen)
        for header in [h for h in accounts if facts.identity_of(h) not in known]:
            carry_on()
            seen = facts.observation(self._other, header)
            if (turn := own.get(header.turn_key)) not in self._withheld and self._loses_files(seen):
                self._withheld.add(turn)
            if shown is None:
                self._add(header, seen, known)
            else:
                self._count(
                    header.turn_key, self._foresee(header, seen, shown.get(header.turn_key))
                )
        if shown is None:
            self._add_notes(group, keeps_folder)

    def _count(self, key: str, outcome: Outcome) -> None:
        if turn := self._turn_of.get(key):
            self._outcomes[turn] = append.stronger(outcome, self._outcomes[turn])

    def _loses_files(self, seen: Observation) -> bool:
        privacy = verbatim.privacy_for(seen.session.source, self._options.privacy)
        if privacy.store_attachments:
            return False
        without = replace(privacy, mask_secrets=False)  # Masking is slow, and the same for both.
        whole = replace(without, store_attachments=True)
        return policy.apply(seen.content, without) != policy.apply(seen.content, whole)

    def _foresee(self, header: Header, seen: Observation, best: Header | None) -> Outcome:
        if best is None:
            return "new"
        if header.merit() <= best.merit():
            return "duplicate"
        chat = Chat(session=seen.session, observations=[seen])
        packed = intake.pack(chat, self._options.privacy).turns[0].packed
        is_better = header._replace(size=packed.size).merit() > best.merit()
        return "updated" if is_better and packed.digest != best.digest else "duplicate"

    def _add(self, header: Header, seen: Observation, known: set[tuple[object, ...]]) -> None:
        # A turn with no time of its own is dated by when it was stored.
        stored_at = header.stored_at if header.asked_at is None else None
        chat = Chat(session=seen.session, observations=[seen], stored_at=stored_at)
        about, (turn,) = intake.pack(chat, self._options.privacy, terms_by_digest=self._terms)
        # The privacy rules may have made it equal to one that an earlier merge stored.
        if (copy := facts.identity_of(header._replace(digest=turn.packed.digest))) not in known:
            known.add(copy)
            if not (self._chats and self._chats[-1].about == about):
                self._chats.append(PackedChat(about, []))
            self._chats[-1].turns.append(replace(turn, is_merged=True))
        self._grow(header.size)

    def _add_notes(self, group: facts.Group, keeps_folder: bool) -> None:
        def private(note: Note) -> Note:
            is_title = note.kind in ("title", "name")
            return policy.masked(note, self._options.privacy) if is_title else note

        notes = [(s, private(n)) for s, n in group.notes if not (keeps_folder and n.kind == "move")]
        keys = list({header.turn_key for header in group.seen})
        logged = facts.logged_payloads(self._other, keys)
        self._notes.append(partial(facts.add_notes, turn_keys=keys, noted=notes, logged=logged))
        self._grow(0)

    def _grow(self, characters: int) -> None:
        self._rows, self._characters = self._rows + 1, self._characters + characters
        if self._rows >= _BATCH_ROWS or self._characters >= _BATCH_CHARACTERS:
            self._flush()

    def _flush(self) -> None:
        def work(db: Connection) -> Sequence[dict[str, Outcome]]:
            # The tombstones have been applied already, unless a removal was made here since.
            is_judged = tombstone_rows.last_ids(db) == self._tombstones
            stored = [
                append.chat(db, c, c.about.stored_at or now(), is_judged) for c in self._chats
            ]
            for add in self._notes:
                add(db)
            return stored

        if self._rows:
            for outcomes in self._database.write(work):
                for key, outcome in outcomes.items():
                    self._count(key, outcome)
            indexing.add_imported(self._database, self._terms)
        self._chats, self._notes, self._terms = [], [], {}
        self._rows = self._characters = 0
