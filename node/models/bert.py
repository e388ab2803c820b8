"""A BERT encoder in NumPy, for embedders that are published without an ONNX graph.

PyTorch would add gigabytes to every install for these few matrix products.
"""

import json
import math
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    def __init__(self, weights: str, config: str) -> None:
        self._config = json.loads(Path(config).read_text("utf-8"))
        self._file = cast(Any, safe_open(weights, "numpy"))
        names = self._file.keys()
        if (self._config.get("model_type"), self._config.get("hidden_act")) != ("bert", "gelu") or (
            _WORDS not in names
        ):
            raise ValueError("without an ONNX graph, only a plain BERT encoder can be run")
        # The table of words is most of a multilingual model. It stays on disk.
        self._weights = {n: self._file.get_tensor(n).astype(np.float32) for n in names if n != _WORDS}

    def __call__(self, inputs: dict[str, list[int]]) -> Floats:
        """A vector for each token."""
        words = self._file.get_slice(_WORDS)
        states = np.concatenate([words[token : token + 1] for token in inputs["input_ids"]], dtype=np.float32)
        states += self._weights["embeddings.position_embeddings.weight"][: len(states)]
        states += self._weights["embeddings.token_type_embeddings.weight"][inputs["token_type_ids"]]
        states = self._normalised("embeddings", states)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            states = self._added(f"{layer}.attention.output", states, self._attention(layer, states))
            wide = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._added(f"{layer}.output", states, wide)
        return states

    def _attention(self, layer: str, states: Floats) -> Floats:
        by_head = (len(states), self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(f"{layer}.attention.self.{name}", states).reshape(by_head).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / math.sqrt(query.shape[2])
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        mixed: Floats = shares @ value / shares.sum(axis=2, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _linear(self, name: str, states: Floats) -> Floats:
        result: Floats = states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _added(self, name: str, states: Floats, update: Floats) -> Floats:
        return self._normalised(name, states + self._linear(f"{name}.dense", update))

    def _normalised(self, name: str, states: Floats) -> Floats:
        spread = np.sqrt(states.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        result: Floats = (states - states.mean(axis=1, keepdims=True)) / spread * scale + shift
        return result


def _gelu(values: Floats) -> Floats:
    """The usual approximation by tanh, since NumPy has no error function."""
    inner = math.sqrt(2 / math.pi) * values * (1 + 0.044715 * values * values)
    result: Floats = 0.5 * values * (1 + np.tanh(inner))
    return result
