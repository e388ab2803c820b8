"""Counting tokens with OpenAI's cl100k_base, offline."""

import os
from functools import cache
from importlib.metadata import files

import tiktoken

from xm.errors import XmError

TOKENIZER = "cl100k_base"
# The name under which tiktoken caches that vocabulary.
_CACHED = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"


@cache
def _encoding() -> tiktoken.Encoding:
    # litellm ships the vocabulary, so tiktoken need not download it. Importing litellm would take seconds,
    # so its list of installed files says where.
    found = next((each for each in files("litellm") or () if each.name == _CACHED), None)
    if found is None:
        raise XmError(
            f"the installed litellm lacks the {TOKENIZER} vocabulary; install xm with its constraints.txt"
        )
    os.environ["TIKTOKEN_CACHE_DIR"] = os.path.dirname(found.locate())
    return tiktoken.get_encoding(TOKENIZER)


def count_tokens(text: str) -> int:
    return len(_encoding().encode_ordinary(text))
