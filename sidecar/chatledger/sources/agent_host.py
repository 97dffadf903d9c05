"""The titles that VS Code's agent host keeps for Copilot's chats, in a `session.db` for each."""

from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

from chatledger.model.observation import Chat, Note
from chatledger.rules import identity
from chatledger.sources import decoding
from chatledger.sources.events import copilot
from chatledger.sources.fields import objects, text
from chatledger.sources.reading import Reading

FOLDER, FILE = "agentSessionData", "session.db"


def is_one(path: Path) -> bool:
    return (path.name, path.parent.parent.name) == (FILE, FOLDER)


def read(path: Path, reading: Reading) -> None:
    """Gives a chat with a title and no turns for the session, and for each of its forks."""
    wal = Path(f"{path}-wal")
    files = [path, wal] if wal.exists() else [path]
    saved_at = max(file.stat().st_mtime_ns for file in files) // 10**6
    # Where there is no WAL, even a read-only connection would create one.
    uri = f"{path.absolute().as_uri()}?{'mode=ro' if wal in files else 'immutable=1'}"
    try:
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(uri, flags=flags)) as db:
            db.set_busy_timeout(200)
            rows: Any = db.execute(
                """SELECT key, value FROM session_metadata WHERE key = 'peerChats'
                   OR key LIKE 'custom%Title%' OR key LIKE '%ProviderData'"""
            )
            metadata = dict(rows)
    except (apsw.Error, UnicodeDecodeError):
        reading.report("the agent host's database cannot be read")
        return
    own = metadata.get("agentHost.chatProviderData") or metadata.get("defaultChatProviderData")
    titles = {_session_id(own) or path.parent.name: text(metadata, "customTitle")}
    for fork in objects(decoding.embedded_text(metadata.get("peerChats"))):
        title = text(metadata, f"customChatTitle:{fork.get('uri')}")
        titles[_session_id(fork.get("providerData")) or ""] = title
    reading.chats += (
        Chat(
            session=identity.session(copilot.SOURCE, session_id),
            observations=[],
            title=Note(kind="title", value=title, at=saved_at, saved_at=saved_at),
        )
        for session_id, title in titles.items()
        if session_id and title
    )


def _session_id(provider_data: Any) -> str | None:
    return text(decoding.embedded_text(provider_data), "sdkSessionId")
