"""Two made-up agents that keep all folders' chats in one file: a JSON document, and a database."""

from chatledger.model.content import Content
from chatledger.model.observation import Chat, Note, Observation
from chatledger.rules.identity import identity
from chatledger.sources import sqlite
from chatledger.sources.json import decoding
from chatledger.sources.source import Home, Source, holding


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
    reading.chats += (chat(*row) for row in sqlite.rows(file.path, "chats", "SELECT * FROM chats"))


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
