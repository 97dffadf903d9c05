"""An app's own SQLite file of key-value items, vectors and triplets. It is not part of the ledger."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import apsw
import sqlite_vec
from apsw import Connection

from chatledger.model.errors import (
    CorruptError,
    ForeignDatabaseError,
    InvalidInputError,
    NewerFormatError,
)
from chatledger.store.db import connection, errors, opening, sql
from chatledger.store.db.side_files import create_private

T = TypeVar("T")
_APPLICATION_ID, _VERSION = int.from_bytes(b"CLKV"), 1


class Vector(NamedTuple):
    node_id: str
    document_id: str | None
    embedding: Sequence[float]
    node: str


class AppFile:
    """Safe to share between threads. Any number of processes may open the same file."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(apsw.Error), closing(opening.peek(create_private(path))) as unopened:
                self._is_new(unopened)
            self._db = db = connection.connect(path)
            db.enable_load_extension(True)
            db.load_extension(sqlite_vec.loadable_path())
            db.enable_load_extension(False)
            connection.retried(self._prepare)

    def _is_new(self, db: Connection) -> bool:
        with db:
            owner, version = db.pragma("application_id"), db.pragma("user_version")
            used = db.pragma("schema_version")
        if owner != _APPLICATION_ID and (owner or version or used):
            raise ForeignDatabaseError(
                f"{self._path} is another kind of database, and was left as it is. "
                "Give the app a file of its own, apart from the ledger."
            )
        if version > _VERSION:
            raise NewerFormatError(f"{self._path} has a newer format. Update chatledger.")
        return not version

    def _prepare(self) -> None:
        db = self._db
        is_new = self._is_new(db)
        db.pragma("journal_mode", "delete" if opening.on_network_drive(self._path) else "wal")
        db.pragma("synchronous", "full")
        db.pragma("fullfsync", "on")
        if is_new:
            with connection.transaction(db, "IMMEDIATE"):
                if self._is_new(db):  # Another process may have been first.
                    db.execute(Path(__file__).with_name("app_db.sql").read_text("utf-8"))
                    db.pragma("application_id", _APPLICATION_ID)
                    db.pragma("user_version", _VERSION)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with errors.explained(self._path):
                yield
        except CorruptError:
            message = f"{self._path} is damaged. Move it away, and ingest again."
            raise CorruptError(message) from None
        except UnicodeEncodeError:
            raise InvalidInputError("A key or name holds a lone surrogate") from None

    def _run(self, kind: str, work: Callable[[Connection], T]) -> T:
        with self._lock, self._explained():
            return connection.transact(self._db, kind, work)

    def _read(self, query: str, *values: object) -> list[Any]:
        return self._run("DEFERRED", lambda db: sql.rows(db, query, *values))

    def _write(self, statement: str, *rows: tuple[Any, ...]) -> bool:
        """Runs a statement for each row, in one transaction. Returns whether anything changed."""

        def work(db: Connection) -> bool:
            before = db.total_changes()
            db.executemany(statement, rows)
            return db.total_changes() > before

        return bool(rows) and self._run("IMMEDIATE", work)

    def close(self) -> None:
        self._db.close()

    def put_items(self, collection: str, items: list[tuple[str, str]]) -> None:
        statement = """INSERT INTO items (collection, key, value) VALUES (?, ?, ?)
                       ON CONFLICT DO UPDATE SET value = excluded.value"""
        self._write(statement, *((collection, *item) for item in items))

    def item(self, collection: str, key: str) -> str | None:
        query = "SELECT value FROM items WHERE collection = ? AND key = ?"
        found = self._read(query, collection, key)
        return str(found[0][0]) if found else None

    def items(self, collection: str) -> list[tuple[str, str]]:
        query = "SELECT key, value FROM items WHERE collection = ? ORDER BY id"
        return self._read(query, collection)

    def delete_item(self, collection: str, key: str) -> bool:
        return self._write("DELETE FROM items WHERE collection = ? AND key = ?", (collection, key))

    def _packed(self, collection: str, embeddings: list[Sequence[float]]) -> list[bytes]:
        packed: list[bytes] = [sqlite_vec.serialize_float32(each) for each in embeddings]
        query = "SELECT length(embedding) FROM vectors WHERE collection = ? LIMIT 1"
        sizes = {*map(len, packed), *(size for (size,) in self._read(query, collection))}
        if len(sizes) > 1 or 0 in sizes:
            lengths = " and ".join(str(size // 4) for size in sorted(sizes))
            message = f"Embeddings of {lengths} numbers: use one model per collection"
            raise InvalidInputError(message)
        return packed

    def put_vectors(self, collection: str, vectors: list[Vector]) -> None:
        packed = self._packed(collection, [vector.embedding for vector in vectors])
        rows = (v._replace(embedding=p) for v, p in zip(vectors, packed, strict=True))
        statement = "REPLACE INTO vectors VALUES (NULL, ?, ?, ?, ?, ?)"
        self._write(statement, *((collection, *row) for row in rows))

    def nodes(self, collection: str, node_ids: list[str] | None) -> list[tuple[str, str]]:
        query = """SELECT node_id, node FROM vectors WHERE collection = ?1
                   AND (?2 IS NULL OR node_id IN (SELECT value FROM json_each(?2))) ORDER BY id"""
        return self._read(query, collection, None if node_ids is None else sql.listed(node_ids))

    def nearest(
        self, collection: str, embedding: Sequence[float], count: int, keep: Callable[[str], bool]
    ) -> list[tuple[float, str]]:
        """The most similar nodes that `keep` accepts, by cosine similarity. It compares every vector."""
        (wanted,) = self._packed(collection, [embedding])
        query = """SELECT coalesce(1 - vec_distance_cosine(embedding, ?), 0), id FROM vectors
                   WHERE collection = ? ORDER BY 1 DESC, id"""

        def work(db: Connection) -> list[tuple[float, str]]:
            found: list[tuple[float, str]] = []
            for similarity, row in sql.rows(db, query, wanted, collection):
                if len(found) >= count:
                    break
                if keep(node := sql.value(db, "SELECT node FROM vectors WHERE id = ?", row)):
                    found.append((similarity, node))
            return found

        return self._run("DEFERRED", work)

    def delete_vectors(self, collection: str, node_ids: list[str]) -> None:
        statement = "DELETE FROM vectors WHERE collection = ? AND node_id = ?"
        self._write(statement, *((collection, node_id) for node_id in node_ids))

    def delete_document(self, collection: str, document_id: str) -> None:
        statement = "DELETE FROM vectors WHERE collection = ? AND document_id = ?"
        self._write(statement, (collection, document_id))

    def put_triplet(self, *triplet: str) -> None:
        self._write("INSERT OR IGNORE INTO triplets VALUES (NULL, ?, ?, ?)", triplet)

    def delete_triplet(self, *triplet: str) -> None:
        self._write("DELETE FROM triplets WHERE (subject, relation, object) = (?, ?, ?)", triplet)

    def relations(self, subject: str) -> list[list[str]]:
        query = "SELECT relation, object FROM triplets WHERE subject = ? ORDER BY id"
        return list(map(list, self._read(query, subject)))

    def subjects(self) -> list[str]:
        query = "SELECT subject FROM triplets GROUP BY subject ORDER BY min(id)"
        return [subject for (subject,) in self._read(query)]
