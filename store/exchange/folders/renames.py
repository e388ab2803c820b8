"""Which new file is an old one under another name."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

K = TypeVar("K")

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s|\n")
# The share of an old note's text that a new one must have, as in git.
_SIMILAR = 0.5


@dataclass(frozen=True)
class Features:
    """`sentences` has the length of each sentence, by its hash."""

    path: str
    digest: str
    identity: str | None
    sentences: Mapping[int, int]


def sentences(text: str) -> dict[int, int]:
    return {hash(each): len(each) for each in map(str.strip, _SENTENCE_END.split(text)) if each}


def renamed(
    old: Mapping[K, Features], new: Iterable[Features], others: Callable[[], Iterable[str]] | None
) -> dict[str, K]:
    """For the path of each new file that has one, the key in `old` of what it was.

    `others` gives the texts of the notes that stay. Without it, only equal files are paired.
    """
    pairs: dict[str, K] = {}
    waiting, free = list(new), dict(old)
    for sameness in _SAMENESSES:
        keys = defaultdict[object, list[K]](list)
        for key, each in reversed(free.items()):
            keys[sameness(each)].append(key)
        for each in waiting:
            if (same := sameness(each)) and keys[same]:
                pairs[each.path] = keys[same].pop()
                del free[pairs[each.path]]
        # An exported file is its own record or a new one, whatever it resembles.
        waiting = [each for each in waiting if each.path not in pairs and not each.identity]
    return pairs | (_similar(free, waiting, others()) if others and free and waiting else {})


_SAMENESSES: tuple[Callable[[Features], object], ...] = (
    lambda each: each.identity,
    lambda each: (each.digest, posixpath.basename(each.path)),
    lambda each: each.digest,
)


def _similar(old: Mapping[K, Features], new: list[Features], others: Iterable[str]) -> dict[str, K]:
    """Only sentences that no third note has count. Two notes from one template are not the same note."""
    in_old, in_new = (Counter(s for each in side for s in each.sentences) for side in (old.values(), new))
    telling = {s: key for key, each in old.items() for s in each.sentences if in_old[s] == in_new[s] == 1}
    for text in others:
        for common in sentences(text).keys() & telling.keys():
            del telling[common]
    shared = Counter[tuple[str, K]]()
    for each in new:
        for sentence in each.sentences.keys() & telling.keys():
            shared[each.path, telling[sentence]] += each.sentences[sentence]
    sizes = {key: sum(each.sentences.values()) for key, each in old.items()}
    pairs, taken = dict[str, K](), set[K]()
    for (path, key), size in shared.most_common():
        if size >= _SIMILAR * sizes[key] and path not in pairs and key not in taken:
            pairs[path] = key
            taken.add(key)
    return pairs
