"""The process that runs local models: a sentence embedder, and a cross-encoder."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

from xm.node.models.serving import Answer, serve

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx", "model.safetensors")
_TOKENIZER, _SHAPE = "tokenizer.json", "config.json"
_MAX_TOKENS = 256
_MESSAGE_LENGTH = 200
_MOST_THREADS = 8
_NICENESS = 10

# The revision and the file of the models that xm chooses, so that old and new vectors have the same weights.
PINNED = {
    "Xenova/all-MiniLM-L6-v2": ("751bff37182d3f1213fa05d7196b954e230abad9", "onnx/model_quantized.onnx"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "model.safetensors",
    ),
}

Model = Callable[[dict[str, list[int]]], Any]

_loading = threading.Lock()
# Each model with its tokenizer.
_loaded: dict[str, tuple[Model, Any]] = {}


class NotDownloaded(Exception):
    pass


def files_of(name: str, *, download: bool) -> list[str]:
    """The weights and the tokenizer, from a folder or a Hugging Face repository, and any `config.json`."""
    is_folder = name.startswith(("/", "~"))
    revision, pinned = PINNED.get(name, (None, None))

    def find(file: str) -> str | None:
        if is_folder:
            return str(path) if (path := Path(name).expanduser() / file).exists() else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        if not download:
            cached = try_to_load_from_cache(name, file, revision=revision)
            return cached if isinstance(cached, str) else None
        try:
            return hf_hub_download(name, file, revision=revision)
        except RemoteEntryNotFoundError:
            return None

    weights = next(filter(None, map(find, [pinned] if pinned else _WEIGHTS)), "")
    found = [weights, find(_TOKENIZER), *([find(_SHAPE)] if weights.endswith(".safetensors") else [])]
    if not all(found):
        problem = f"{name} needs a {_TOKENIZER}, with an ONNX model or with model.safetensors and {_SHAPE}"
        raise FileNotFoundError(problem) if download or is_folder else NotDownloaded
    return list(map(str, found))


def _onnx(graph: str) -> Model:
    import numpy as np
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Texts side by side keep the cores busier than the parts of one text do.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda inputs: session.run(None, {name: np.array([inputs[name]]) for name in names})[0][0]


def _model(name: str) -> tuple[Model, Any]:
    weights, tokenizer_file, *shape = files_of(name, download=False)
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    if not shape:
        return _onnx(weights), tokenizer
    from xm.node.models.bert import Bert

    return Bert(weights, *shape), tokenizer


def _run(name: str, *texts: str) -> Any:
    """One text a run: what a quantised model gives depends on what else is in the batch."""
    if name not in _loaded:
        with _loading:
            _loaded[name] = _loaded.get(name) or _model(name)
    model, tokenizer = _loaded[name]
    encoded = tokenizer.encode(*texts)
    return model(
        {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
        }
    )


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))


def _embed(model: str, input: list[str]) -> dict[str, Any]:
    def vector_of(text: str) -> list[int]:
        # The mean of its tokens, unless the graph has pooled them. Whole numbers travel quickest.
        vector = output.mean(axis=0) if (output := _run(model, text)).ndim == 2 else output
        return list((vector * 127 / (abs(vector).max() or 1)).round().astype(int).tolist())

    return {"vectors": list((_threads().map if len(input) > 1 else map)(vector_of, input))}


def _rerank(model: str, query: str, documents: list[str]) -> dict[str, Any]:
    if len(files_of(model, download=False)) > 2:
        raise ValueError("a reranker must be an ONNX model")
    return {"scores": [float(_run(model, query, text).flat[-1]) for text in documents]}


def _find(model: str, *, download: bool = False) -> dict[str, Any]:
    files_of(model, download=download)
    return {}


_CALLS: dict[str, Any] = {
    "embed": _embed,
    "rerank": _rerank,
    "find": _find,
    "download": partial(_find, download=True),
}


def _load() -> Answer:
    os.environ |= {
        # ONNX Runtime starts its uploader on import, before its API could switch it off.
        "ORT_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "TOKENIZERS_PARALLELISM": "false",
        "OPENBLAS_NUM_THREADS": "1",
    }
    if "--low-priority" in sys.argv:
        os.nice(_NICENESS)

    async def answer(call: str, arguments: dict[str, Any]) -> dict[str, Any]:
        del arguments["timeout"]
        try:
            # A lone question is spared the two changes of thread, once the model is loaded.
            if call == "embed" and len(arguments["input"]) == 1 and arguments["model"] in _loaded:
                return _embed(**arguments)
            return dict(await asyncio.to_thread(_CALLS[call], **arguments))
        except NotDownloaded:
            return {"failure": "missing", "message": "the model is not downloaded"}
        except Exception as error:
            # The libraries' messages may hold signed addresses.
            detail = (
                str(error)
                if type(error) is FileNotFoundError or call != "download"
                else "it could not be downloaded"
            )
            return {
                "failure": "refused",
                "message": f"{' '.join(detail.split())[:_MESSAGE_LENGTH]} ({type(error).__name__})",
            }

    return answer


if __name__ == "__main__":
    serve(_load)
