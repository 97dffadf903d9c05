"""A LlamaIndex graph store in an app's own SQLite file."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from llama_index.core.graph_stores import types
from llama_index.core.graph_stores.simple import SimpleGraphStoreData

from chatledger.api.handle import AnyPath, shared
from chatledger.llamaindex.app_db import AppFile

Paths = list[list[str]]


class _Graph(Mapping[str, Paths]):
    """The graph as a lazy mapping, so that LlamaIndex's traversal reads one subject at a time."""

    def __init__(self, file: AppFile) -> None:
        self._file = file

    def __getitem__(self, subject: str) -> Paths:
        return self._file.relations(subject)

    def __iter__(self) -> Iterator[str]:
        return iter(self._file.subjects())

    def __len__(self) -> int:
        return len(self._file.subjects())


class GraphStore(types.GraphStore):
    """The triplets of a `KnowledgeGraphIndex`, in the app's own file."""

    def __init__(self, path: AnyPath) -> None:
        self._handle = shared(AppFile, path)

    @property
    def client(self) -> None:
        return None

    def get(self, subj: str) -> Paths:
        with self._handle as file:
            return file.relations(subj)

    def get_rel_map(
        self, subjs: list[str] | None = None, depth: int = 2, limit: int = 30
    ) -> dict[str, Paths]:
        with self._handle as file:
            graph = cast(dict[str, Paths], _Graph(file))
            return SimpleGraphStoreData(graph).get_rel_map(subjs, depth, limit)

    def upsert_triplet(self, subj: str, rel: str, obj: str) -> None:
        with self._handle as file:
            file.put_triplet(subj, rel, obj)

    def delete(self, subj: str, rel: str, obj: str) -> None:
        with self._handle as file:
            file.delete_triplet(subj, rel, obj)

    def persist(self, persist_path: str, fs: Any = None) -> None:
        """Every write is already durable."""

    def get_schema(self, refresh: bool = False) -> str:
        raise NotImplementedError("Like SimpleGraphStore, this store has no schema")

    def query(self, query: str, param_map: dict[str, Any] | None = None) -> Any:
        raise NotImplementedError("Like SimpleGraphStore, this store has no query language")
