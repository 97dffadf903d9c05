"""Finds the key for a turn id that a program gave.

An id that holds a UUID names one turn in every session. A program may still use it for different
prompts in different sessions, and each later use then gets a key within its own session.
"""

from apsw import Connection

from chatledger.model.observation import Session
from chatledger.rules.identity import identity
from chatledger.rules.privacy import secrets
from chatledger.store.db import sql
from chatledger.store.write import texts, turn_index

_IS_KNOWN = """SELECT 1 FROM observations WHERE turn_key = ?1
               UNION ALL SELECT 1 FROM turn_tombstones WHERE turn_key = ?1 LIMIT 1"""


def of(db: Connection, session_key: str, turn_id: str) -> str:
    usual = identity.turn_key(session_key, turn_id)
    scoped = identity.scoped_turn_key(session_key, turn_id)
    return scoped if scoped != usual and sql.value(db, _IS_KNOWN, scoped) else usual


def for_prompt(db: Connection, session: Session, turn_id: str, prompt: str) -> str:
    """The key under which to store this prompt, so that it replaces no other session's."""
    key, scoped = of(db, session.key, turn_id), identity.scoped_turn_key(session.key, turn_id)
    holders = turn_index.headers(db, key) if key != scoped else []
    if not holders or any(header.session_id == session.session_id for header in holders):
        return key
    held = texts.get(db, holders[0].prompt_id) or ""
    return key if secrets.mask(held) == secrets.mask(prompt) else scoped
