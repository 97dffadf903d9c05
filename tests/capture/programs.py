"""Writes a chat as each agent does, in the place where it would be on this machine."""

import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from tests.chats import START, guid, lines, write
from tests.sources.agents import cline_chats, continue_sessions, databases, gemini_logs


def gemini(name, folder, turns):
    project = Path.home() / ".gemini" / "tmp" / folder.name
    write(project / ".project_root", str(folder).encode())
    records = [gemini_logs.header((turns[0][1] - START) / 1000, guid(name), kind="main")]
    for prompt, at in turns:
        seconds = (at - START) / 1000
        records += [gemini_logs.user(prompt, seconds), gemini_logs.answer(f"On {prompt}", seconds)]
    return write(project / "chats" / f"session-{name}.jsonl", lines(*records))


def continue_dev(name, folder, turns):
    history = [item for prompt, _ in turns for item in continue_sessions.exchange(prompt)]
    saved = continue_sessions.session(*history, name=name, workspaceDirectory=folder.as_uri())
    return write(Path.home() / ".continue" / "sessions" / f"{guid(name)}.json", saved)


def cline_session(name, folder, turns):
    messages = []
    for prompt, at in turns:
        messages += [cline_chats.typed(prompt, at, ts=at), cline_chats.said(at, ts=at + 1)]
    key = f"{turns[0][1]}_abcde"
    home = Path.home() / ".cline" / "data" / "sessions" / key
    write(home / f"{key}.json", {"version": 1, "session_id": key, "cwd": str(folder)})
    return write(home / f"{key}.messages.json", cline_chats.document(key, messages))


def _task(extension, key, folder, turns, **options):
    """Its entries are a second apart, so each turn's are moved to the turn's time."""
    (first, _), *later = turns
    task = cline_chats.Task(first, folder=str(folder), **options).finish()
    for prompt, _ in later:
        task.reply(prompt).finish()
    times = iter(at for _, at in turns)
    moves = {0: 0}
    for index, entry in enumerate(task.shown):
        if index == 0 or entry.get("say") == "user_feedback":
            moves[entry["ts"]] = next(times)
    entries = sorted([*task.shown, *task.history], key=lambda entry: entry.get("ts", 0))
    at = 0
    for entry in (each for each in entries if "ts" in each):
        at = entry["ts"] = moves.get(entry["ts"], at + 1)
    return task.save(user_folder("Code") / "globalStorage" / extension / "tasks" / key)


def cline_task(name, folder, turns):
    return _task("saoudrizwan.claude-dev", str(turns[0][1]), folder, turns, cline=True)


def roo_code(name, folder, turns):
    return _task("rooveterinaryinc.roo-cline", guid(name), folder, turns, native=True)


def opencode(name, folder, turns):
    rows = databases.session(name, turns[0][1], str(folder))
    rows[0]["time_updated"] = turns[-1][1]
    for prompt, at in turns:
        rows += databases.message(name, at, "user", prompt)
        rows += databases.message(name, at + 1, "assistant", "Answer")
    return databases.save(Path.home() / ".local" / "share" / "opencode" / "opencode.db", rows)


def cursor_database(name, folder, turns):
    bubbles = []
    for prompt, at in turns:
        bubbles += [databases.asked(prompt, createdAt=at), {"text": "Answer", "createdAt": at + 1}]
    times = {"at": turns[0][1], "lastUpdatedAt": turns[-1][1]}
    rows = databases.composer(guid(name), *bubbles, folder=str(folder), **times)
    return databases.save(user_folder("Cursor") / "globalStorage" / "state.vscdb", rows)


def cursor_transcript(name, folder, turns, with_minute=False):
    project = Path.home() / ".cursor" / "projects" / folder.name
    write(project / ".workspace-trusted", {"workspacePath": str(folder)})
    events = []
    for prompt, at in turns:
        minute = f"{datetime.fromtimestamp(at / 1000, UTC):%A, %b %d, %Y, %I:%M %p} (UTC)"
        before = f"<timestamp>{minute}</timestamp>\n" if with_minute else ""
        events += [databases.query(prompt, before), databases.said("assistant", f"On {prompt}")]
    return write(project / "agent-transcripts" / guid(name) / f"{guid(name)}.jsonl", lines(*events))


def user_folder(editor):
    settings = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}
    return Path.home() / settings.get(sys.platform, ".config") / editor / "User"


WRITERS = {
    "gemini": ("gemini-cli", gemini),
    "continue": ("continue", continue_dev),
    "cline session": ("cline", cline_session),
    "cline task": ("cline", cline_task),
    "roo code": ("roo-code", roo_code),
    "opencode": ("opencode", opencode),
    "cursor database": ("cursor", cursor_database),
    "cursor transcript": ("cursor", cursor_transcript),
    "cursor transcript with minutes": ("cursor", partial(cursor_transcript, with_minute=True)),
}
"""For each layout, its source, and a function of a chat's name, folder, and prompts with their times."""
