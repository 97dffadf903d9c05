"""Looks up a log's turns in the ledger, the way an import would, but without writing."""

from collections.abc import Mapping
from typing import Literal

from apsw import Connection

from chatledger.model.answers.audit import MissingReason
from chatledger.model.consent import Privacy
from chatledger.model.content import Content
from chatledger.model.observation import Chat, Observation
from chatledger.rules.identity import identity, matching
from chatledger.rules.privacy import policy
from chatledger.store.db import sql
from chatledger.store.removal import tombstones
from chatledger.store.write import aliases, parts, turn_index

State = MissingReason | Literal["stored", "absent"]
_REMOVED: dict[str, MissingReason] = {"delete": "deleted", "purge": "purged", "prune": "pruned"}
_NOTHING = parts.pack(Content(prompt=""))


def logs_read(db: Connection) -> list[str]:
    return sql.column(db, "SELECT DISTINCT path FROM source_files ORDER BY path")


def stored_conversation(db: Connection, session_key: str) -> str | None:
    query = "SELECT id FROM conversations WHERE id = ?"
    return sql.text(db, query, turn_index.conversation_of(db, session_key))


def echo_of(seen: Observation) -> matching.Echo:
    witness = seen.witness if matching.is_loose(seen) else None
    wordings = frozenset(filter(identity.is_wording, seen.echoes))
    return matching.Echo(seen.content.asked_at or 0, seen.turn_key, witness, wordings)


def key_of(db: Connection, seen: Observation, in_logs: Mapping[str, set[matching.Echo]]) -> str:
    """The turn's key in the ledger. A loose witness may also match a turn of the other logs."""
    key = aliases.resolve(db, seen.turn_key)
    if key == seen.turn_key and matching.is_loose(seen):
        for echo in (echo for echo in seen.echoes if not identity.is_wording(echo)):
            matched = matching.match([*aliases.sightings(db, echo), *in_logs.get(echo, ())])
            if key in matched:
                return aliases.resolve(db, matched[key])
    return key


def states(db: Connection, chat: Chat, turns: Mapping[str, Observation]) -> dict[str, State]:
    """Whether each of these turns of the chat is stored, was removed, or is simply absent."""
    packed = [parts.pack_turn(seen, _NOTHING) for seen in chat.observations]
    cover = tombstones.Cover(db, parts.PackedChat(chat, packed))
    return {key: _state(db, cover, key, seen) for key, seen in turns.items()}


def _state(db: Connection, cover: tombstones.Cover, key: str, seen: Observation) -> State:
    if stored := turn_index.headers(db, key):
        is_behind = stored[0].state == "running" != seen.content.state
        return "unfinished" if is_behind and seen.witness == stored[0].witness else "stored"
    query = f"""SELECT reason FROM turn_tombstones
                WHERE reason != 'gap' AND (turn_key {sql.IN_LIST} OR origin_key = ?)
                ORDER BY id DESC LIMIT 1"""
    keys = sql.listed([*aliases.members(db, key), *seen.echoes])
    reason = sql.text(db, query, keys, seen.origin_key)
    if reason := reason or cover.scope_reason(parts.pack_turn(seen, _NOTHING)):
        return _REMOVED[reason]
    if sql.value(db, "SELECT 1 FROM text_tombstones LIMIT 1"):
        texts = parts.all_text(parts.pack(policy.apply(seen.content, Privacy())))
        if tombstones.has_text(db, seen.earliest, texts):
            return "purged"
    return "absent"
