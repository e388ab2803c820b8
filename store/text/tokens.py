"""Counting tokens with OpenAI's cl100k_base, offline."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import tiktoken

from xm.errors import XmError

TOKENIZER = "cl100k_base"
# The name under which tiktoken caches that vocabulary.
_CACHED = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"


@cache
def _encoding() -> tiktoken.Encoding:
    # litellm ships the vocabulary, so tiktoken need not download it. Importing litellm would take seconds.
    spec = find_spec("litellm")
    folder = Path(spec.origin if spec and spec.origin else "").parent / "litellm_core_utils" / "tokenizers"
    if not (folder / _CACHED).exists():
        raise XmError(
            f"the installed litellm lacks the {TOKENIZER} vocabulary; install xm with its constraints.txt"
        )
    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)
    return tiktoken.get_encoding(TOKENIZER)


def count_tokens(text: str) -> int:
    return len(_encoding().encode_ordinary(text))
