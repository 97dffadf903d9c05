"""Every source that chatledger reads. docs/develop/adding-a-source.md says how to add one."""

from pathlib import Path

from chatledger.sources import documents, sqlite
from chatledger.sources.agents import claude_code, codex, copilot, copilot_titles
from chatledger.sources.agents.cline import source as cline
from chatledger.sources.agents.continue_dev import reader as continue_dev
from chatledger.sources.agents.cursor import database as cursor_database
from chatledger.sources.agents.cursor import transcript as cursor_transcript
from chatledger.sources.agents.gemini import reader as gemini
from chatledger.sources.agents.opencode import source as opencode
from chatledger.sources.copilot_chat import debug_log, transcript
from chatledger.sources.source import Home, Source
from chatledger.sources.vscode import oplog

SOURCES = [
    copilot_titles.SOURCE,
    gemini.SOURCE,
    continue_dev.SOURCE,
    cline.SESSIONS,
    cline.TASKS,
    cline.ROO_CODE,
    opencode.SOURCE,
    cursor_database.SOURCE,
    cursor_transcript.SOURCE,
    documents.SOURCE,
    oplog.SOURCE,
    transcript.SOURCE,
    copilot.SOURCE,
    claude_code.SOURCE,
    codex.SOURCE,
    debug_log.SOURCE,
]
"""A file belongs to the first source whose signature it has."""


def detect(head: bytes, path: Path) -> Source | None:
    if head.startswith(sqlite.MAGIC):  # Its pages may hold any other format's text.
        return next((s for s in SOURCES if _reads_databases(s) and s.signature(head, path)), None)
    found = next((source for source in SOURCES if source.signature(head, path)), None)
    return found or (documents.SOURCE if documents.is_likely(head) else None)


def _reads_databases(source: Source) -> bool:
    return any(suffix.endswith("db") for suffix in source.suffixes)


def agents() -> list[tuple[Source, Home]]:
    """Each home of the sources that keep their chats in a place of their own."""
    return [(source, home) for source in SOURCES for home in source.homes]


def agent_names() -> dict[str, str]:
    """By their ids, in the order of their names."""
    return {s.id: s.name for s in sorted(SOURCES, key=lambda source: source.name) if s.homes}


def versions() -> dict[str, int]:
    return {s.id: s.version for s in sorted(SOURCES, key=lambda source: source.version)}
