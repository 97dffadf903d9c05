"""The graph of a `PropertyGraphIndex`, held in memory and written through to an app's own file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from llama_index.core.graph_stores import types
from llama_index.core.graph_stores.simple_labelled import SimplePropertyGraphStore
from pydantic import BaseModel

from chatledger.llamaindex.kv_store import KVStore

_NODES, _RELATIONS = "property_graph/nodes", "property_graph/relations"


class PropertyGraphStore(SimplePropertyGraphStore):
    def __init__(self, store: KVStore) -> None:
        self._store = store

    @cached_property
    def graph(self) -> types.LabelledPropertyGraph:  # type: ignore[override]
        """It loads on first use, since most apps that open their storage have no such graph."""
        graph = types.LabelledPropertyGraph()
        for node in self._store.get_all(_NODES).values():
            kind = types.EntityNode if "name" in node else types.ChunkNode
            graph.add_node(kind.model_validate(node))
        for relation in self._store.get_all(_RELATIONS).values():
            graph.add_relation(types.Relation.model_validate(relation))
        return graph

    def upsert_nodes(self, nodes: Sequence[types.LabelledNode]) -> None:
        with self._saving():
            for node in nodes:  # A copy counts as a change, even if the caller changed it in place.
                self.graph.add_node(node.model_copy())

    def upsert_relations(self, relations: list[types.Relation]) -> None:
        with self._saving():
            super().upsert_relations(relations)

    def delete(self, *filters: Any, **named_filters: Any) -> None:
        with self._saving():
            super().delete(*filters, **named_filters)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        nodes, relations = dict(self.graph.nodes), dict(self.graph.relations)
        yield
        self._save(_NODES, nodes, self.graph.nodes)
        self._save(_RELATIONS, relations, self.graph.relations)

    def _save(
        self, collection: str, old: Mapping[str, BaseModel], new: Mapping[str, BaseModel]
    ) -> None:
        changed = (key for key in new if new[key] is not old.get(key))
        self._store.put_all(
            [(key, new[key].model_dump(mode="json")) for key in changed], collection
        )
        for key in old.keys() - new.keys():
            self._store.delete(key, collection)
