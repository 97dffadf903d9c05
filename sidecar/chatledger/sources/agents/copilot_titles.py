"""The titles that VS Code's agent host keeps for Copilot's chats, in a `session.db` for each."""

from pathlib import Path
from typing import Any

from chatledger.model.errors import LedgerError
from chatledger.model.observation import Chat, Note
from chatledger.rules.identity import identity
from chatledger.sources import sqlite
from chatledger.sources.agents import copilot
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import objects, text
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile, Source

FOLDER, FILE = "agentSessionData", "session.db"


def is_one(path: Path) -> bool:
    return (path.name, path.parent.parent.name) == (FILE, FOLDER)


def _read(opened: OpenFile, reading: Reading) -> None:
    """Gives a chat with a title and no turns for the session, and for each of its forks."""
    path = opened.path
    files = (file for file in (path, Path(f"{path}-wal")) if file.exists())
    saved_at = max(file.stat().st_mtime_ns for file in files) // 10**6
    query = """SELECT key, value FROM session_metadata
               WHERE key = 'peerChats' OR key LIKE 'custom%Title%' OR key LIKE '%ProviderData'"""
    try:
        metadata = dict(sqlite.rows(path, "session_metadata", query))
    except LedgerError as error:
        reading.report(str(error))
        return
    own = metadata.get("agentHost.chatProviderData") or metadata.get("defaultChatProviderData")
    titles = {_session_id(own) or path.parent.name: text(metadata, "customTitle")}
    for fork in objects(decoding.embedded_text(metadata.get("peerChats"))):
        title = text(metadata, f"customChatTitle:{fork.get('uri')}")
        titles[_session_id(fork.get("providerData")) or ""] = title
    reading.chats += (
        Chat(
            session=identity.session(copilot.SOURCE.id, session_id),
            observations=[],
            title=Note(kind="title", value=title, at=saved_at, saved_at=saved_at),
        )
        for session_id, title in titles.items()
        if session_id and title
    )


def _session_id(provider_data: Any) -> str | None:
    return text(decoding.embedded_text(provider_data), "sdkSessionId")


SOURCE = Source(
    id=copilot.SOURCE.id,
    name=copilot.SOURCE.name,
    signature=lambda _, path: is_one(path),
    read=_read,
    suffixes=(FILE,),
)
