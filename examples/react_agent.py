"""A ReActAgent whose index and memory outlive the process.

    python examples/react_agent.py "When does the ferry leave?"

Its two models are stand-ins, so that it runs with no download. Put your own in `Settings`.
"""

import asyncio
import json
import sys
from typing import Any

from llama_index.core import Document, MockEmbedding, Settings, VectorStoreIndex
from llama_index.core.agent.workflow import ReActAgent
from llama_index.core.llms import CompletionResponse, CompletionResponseGen, CustomLLM, LLMMetadata
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.tools import RetrieverTool

from chatledger.llamaindex import aingest, memory, storage_context

APP_FILE = "app.db"
NOTES = [Document(id_="ferry", text="The ferry leaves at nine.")]


class ScriptedModel(CustomLLM):
    """Looks the question up, and then answers with what it found."""

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata()

    def complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        last = prompt.rpartition("\nuser: ")[2].removesuffix("assistant: ").strip()
        if last.startswith("Observation:"):
            return CompletionResponse(text=f"Thought: I know.\nAnswer: {last.splitlines()[-1]}")
        query = json.dumps({"input": last})
        return CompletionResponse(
            text=f"Thought: I will look.\nAction: notes\nAction Input: {query}"
        )

    def stream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponseGen:
        yield self.complete(prompt)


async def main(question: str) -> None:
    Settings.llm = ScriptedModel()
    Settings.embed_model = MockEmbedding(embed_dim=8)

    new = await aingest(APP_FILE, NOTES, [SentenceSplitter(), Settings.embed_model])
    index = VectorStoreIndex.from_vector_store(storage_context(APP_FILE).vector_store)
    notes = RetrieverTool.from_defaults(index.as_retriever(), name="notes", description="My notes")
    remembered = memory("travel")
    print(f"Ingested {len(new)} nodes. Remembered {len(await remembered.aget_all())} messages.")
    print(await ReActAgent(tools=[notes], streaming=False).run(question, memory=remembered))


asyncio.run(main(" ".join(sys.argv[1:]) or "When does the ferry leave?"))
