import numpy as np
from huggingface_hub import hf_hub_download

from xm.node.core.config import DEFAULT_EMBEDDER, LOCAL
from xm.node.models import onnx_side

# The weights that the default embedder was quantised from.
ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"


def test_a_model_without_an_onnx_graph_gives_the_vectors_of_its_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    for name in ("model.safetensors", "config.json", "tokenizer.json"):
        (tmp_path / name).symlink_to(hf_hub_download(ORIGINAL, name))
    onnx_side.files_of(default := DEFAULT_EMBEDDER.removeprefix(LOCAL), download=True)
    texts = ["Our puppy chewed the sofa again", "The invoice is due at the end of the quarter. " * 20]
    ours, theirs = (np.array(onnx_side._embed(model, texts)["vectors"]) for model in (str(tmp_path), default))
    cosines = ours @ theirs.T / np.outer(*(np.linalg.norm(each, axis=1) for each in (ours, theirs)))
    assert cosines.diagonal().min() > 0.97 and cosines[0, 1] < 0.3
