"""What bare libraries need for the parts of a search: ONNX Runtime, tantivy and usearch."""

import os
from collections.abc import Sequence

import numpy as np

from xm.node.core.config import DEFAULT_EMBEDDER, LOCAL
from xm.node.models.onnx_side import files_of

_BATCH, _MAX_TOKENS = 32, 256


class Embedder:
    """The default model, with ONNX Runtime's default settings."""

    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        graph, tokenizer = files_of(DEFAULT_EMBEDDER.removeprefix(LOCAL), download=True)
        self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    def batch(self, texts: Sequence[str]) -> np.ndarray:
        encoded = self._tokenizer.encode_batch(texts)
        ids, mask = np.array([each.ids for each in encoded]), np.array([e.attention_mask for e in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return np.einsum("bt,btd->bd", mask.astype(np.float32), self._session.run(None, inputs)[0])

    def by_length(self, texts: Sequence[str]) -> None:
        ordered = sorted(texts, key=len)
        for start in range(0, len(ordered), _BATCH):
            self.batch(ordered[start : start + _BATCH])


class Keywords:
    def __init__(self, texts: Sequence[str]) -> None:
        import tantivy

        builder = tantivy.SchemaBuilder()
        builder.add_text_field("text", tokenizer_name="en_stem")
        self._index = tantivy.Index(builder.build())
        writer = self._index.writer(num_threads=1)
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        self._index.reload()
        self._searcher = self._index.searcher()

    def search(self, question: str) -> None:
        assert self._searcher.search(self._index.parse_query(question.rstrip("?"), ["text"]), 10).hits


class Nearest:
    def __init__(self, vectors: np.ndarray) -> None:
        from usearch.index import Index

        self._index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8")
        self._index.add(np.arange(len(vectors)), vectors.astype(np.float32))

    def search(self, vector: np.ndarray) -> None:
        assert len(self._index.search(vector, 10)) == 10
