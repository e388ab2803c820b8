"""Splitting a text in any script into words or passages."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from xm.schemas.values import normalized

_ASCII_GAPS = {code: code if chr(code).isalnum() else " " for code in range(128)}

# Scripts written without spaces, and Hangul, whose particles attach to the word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U000323af]+"
)

# Soft hyphens and variation selectors. The one that ends an emoji would join the next word.
_INVISIBLE = re.compile("[\u00ad\ufe00-\ufe0f]")

_STOP_LIST = """
    a about am an and any are as at be been by can could d did do does for from had has have he her him his
    how i if in into is it its ll m me my of on or our re s she should so t than that the their them then
    there these they this those to us ve was we were what when where which who whom whose why will with
    would you your
"""
_STOP_WORDS = frozenset(_STOP_LIST.split())


def _split(text: str, unspaced: Callable[[str], list[str]]) -> list[str]:
    if text.isascii():
        return text.translate(_ASCII_GAPS).split()
    text = _UNSPACED.sub(lambda run: f" {' '.join(unspaced(run[0]))} ", text)
    # Unlike `\w`, this keeps a letter's marks with it.
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()


def all_words(text: str) -> list[str]:
    """The text's words in order. In a script without spaces, each pair of characters is a word."""
    return _split(normal(text), lambda run: _pairs(run) or [run])


def with_characters(text: str) -> list[str]:
    """Like `all_words`, but a script without spaces also gives its single characters."""
    return _split(normal(text), lambda run: [*run, *_pairs(run)])


def is_stop_word(word: str) -> bool:
    return word in _STOP_WORDS


def content_words(text: str) -> list[str]:
    """The text's words in order, without stop words unless there are no others."""
    words = all_words(text)
    return [word for word in words if word not in _STOP_WORDS] or words


def normal(text: str) -> str:
    """The text in lower case and in one Unicode form, without invisible characters."""
    return text.lower() if text.isascii() else normalized("NFKC", _INVISIBLE.sub("", text)).casefold()


def pieces(text: str, size: int, breaks: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` that cover the text. Each ends at the first of `breaks` in its second half."""
    start = 0
    while len(text) - start > size:
        cuts = (text.rfind(mark, start + size // 2, start + size) for mark in breaks)
        end = next((at + 1 for at in cuts if at >= 0), start + size)
        yield start, end
        start = end
    yield start, len(text)


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)]
