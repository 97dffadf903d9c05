"""Made-up agents that keep all folders' chats in a document or a database, or write no times."""

from chatledger.model.content import Content, Response
from chatledger.model.observation import Chat, Note, Observation
from chatledger.rules.identity import identity
from chatledger.sources import sqlite
from chatledger.sources.json import decoding
from chatledger.sources.source import Home, Source, holding, json_key


def chat(name, folder, at, prompt):
    session = identity.session("toy", name)
    seen = Observation(
        session=session,
        turn_key=identity.turn_key(session.key, "1"),
        turn_id="1",
        parent_key=None,
        witness="agent-log",
        content=Content(prompt=prompt, asked_at=at),
    )
    workspace = Note(kind="workspace", value=folder, at=at)
    return Chat(session=session, observations=[seen], workspace=workspace)


def read_document(file, reading):
    reading.chats += (chat(*row) for row in decoding.decode(file.stream.read())["toyChats"])


def read_database(file, reading):
    changed = sqlite.rows(
        file.path, "chats", "SELECT * FROM chats WHERE at > ?", int(file.resume or 0)
    )
    reading.chats += (chat(*row) for row in changed if file.wanted(row[1], row[2]))
    reading.resume = str(max((row[2] for row in changed), default=file.resume or 0))


DOCUMENT = Source(
    id="toy",
    name="Toy",
    signature=holding(rb'"toyChats"\s*:'),
    read=read_document,
    homes=(Home("~/.toy/chats/toy.json", moved_by=("$TOY_HOME/chats/toy.json",)),),
    folder_of=None,
)
DATABASE = Source(
    id="toy",
    name="Toy",
    signature=lambda head, path: head.startswith(b"SQLite") and path.name == "toy.db",
    read=read_database,
    homes=(Home("~/.toy/chats/toy.db", moved_by=("$TOY_HOME/chats/toy.db",)),),
    folder_of=None,
    suffixes=("toy.db",),
)


def read_undated(file, reading):
    try:
        name, folder, turns = decoding.decode(file.stream.read())["toyTurns"]
    except decoding.BadJSONError as error:
        reading.report(str(error))
        return
    session, seen, parent = identity.session("undated-toy", name), [], None
    for prompt, answer in turns:
        key = identity.unnamed_turn_key(session.key, parent, prompt)
        content = Content(prompt=prompt, responses=(Response(text=answer),))
        place = {"session": session, "turn_key": key, "turn_id": None, "parent_key": parent}
        seen.append(Observation(**place, witness="agent-log", content=content))
        parent = key
    workspace = Note(kind="workspace", value=folder, at=0) if folder else None
    reading.chats.append(Chat(session=session, observations=seen, workspace=workspace))


UNDATED = Source(
    id="undated-toy",
    name="Undated Toy",
    signature=holding(rb'"toyTurns"\s*:'),
    read=read_undated,
    homes=(Home("~/.undated-toy", ("*.json",)),),
    folder_of=json_key("folder"),
    is_undated=True,
)
