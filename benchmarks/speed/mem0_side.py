"""mem0, run by the Python that has it. A line `[method, text, user]` gets `[milliseconds, texts]`."""

import json
import os
import sys
import time

os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": sys.argv[1], "ORT_DISABLE_TELEMETRY": "1"}

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from mem0 import Memory
from tokenizers import Tokenizer


class Embedder:
    """The weights and settings of xm's default."""

    def __init__(self, model: str, revision: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = hf_hub_download(model, "onnx/model_quantized.onnx", revision=revision)
        self._session = onnxruntime.InferenceSession(graph, options)
        self._tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json", revision=revision))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        each = self._tokenizer.encode(text)
        inputs = {
            "input_ids": each.ids,
            "attention_mask": each.attention_mask,
            "token_type_ids": each.type_ids,
        }
        tokens = self._session.run(None, {name: np.array([ids]) for name, ids in inputs.items()})[0][0]
        return tokens.mean(axis=0).tolist()

    def embed_batch(self, texts: list[str], memory_action: str | None = None) -> list[list[float]]:
        return list(map(self.embed, texts))


def as_messages(texts: str | list[str]) -> str | list[dict[str, str]]:
    return texts if isinstance(texts, str) else [{"role": "user", "content": text} for text in texts]


def main() -> None:
    folder, model, revision = sys.argv[1:]
    # mem0 insists on a provider for each. With `infer=False` and the embedder replaced, neither is called.
    unused = {
        "provider": "openai",
        "config": {"api_key": "unused", "openai_base_url": "http://unused.invalid"},
    }
    store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 384}
    memory = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": {"provider": "qdrant", "config": store}}
    )
    memory.embedding_model = Embedder(model, revision)
    methods = {
        "add": lambda text, user: memory.add(as_messages(text), user_id=user, infer=False),
        "search": lambda text, user: memory.search(text, filters={"user_id": user}, top_k=10),
    }
    for line in sys.stdin:
        method, text, user = json.loads(line)
        start = time.perf_counter()
        results = methods[method](text, user)["results"]
        print(
            json.dumps([(time.perf_counter() - start) * 1e3, [each["memory"] for each in results]]),
            flush=True,
        )


if __name__ == "__main__":
    main()
