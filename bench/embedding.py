"""all-MiniLM-L6-v2 on ONNX Runtime, which needs no PyTorch. It is downloaded on first use."""

from functools import cache
from typing import Any

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from llama_index.core.embeddings import BaseEmbedding
from tokenizers import Tokenizer, Truncation

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 256


def _file(name: str) -> str:
    cached = try_to_load_from_cache(_REPOSITORY, name)
    return cached if isinstance(cached, str) else hf_hub_download(_REPOSITORY, name)


@cache
def load() -> tuple[Any, Any]:
    onnxruntime.disable_telemetry_events()
    tokenizer = Tokenizer.from_file(_file("tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
    return tokenizer.compile(), onnxruntime.InferenceSession(_file("onnx/model.onnx"))


class MiniLM(BaseEmbedding):
    def _get_text_embedding(self, text: str) -> list[float]:
        tokenizer, model = load()
        ids = numpy.array([tokenizer.encode(text).ids], numpy.int64)
        ones = numpy.ones_like(ids)
        (states,) = model.run(
            None, {"input_ids": ids, "attention_mask": ones, "token_type_ids": ones * 0}
        )
        return list(map(float, states[0].mean(axis=0)))

    def _get_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)
