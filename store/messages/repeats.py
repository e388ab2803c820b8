"""Which messages of a request were stored by an earlier one.

Applications send the whole conversation each turn, or its last part, or only what is new. Equal words alone
make no repeat, since people say "yes" twice. A message is a repeat if it is in the part of the request that
retells the stored conversation: from its opening on, or up to its latest message.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

# Enough to tell where in a request the stored conversation ends.
_LONGEST_RUN = 50


@dataclass(frozen=True)
class Stored:
    """`words` is equal for messages that say the same."""

    words: str
    # Whether a conversation may begin with it.
    opens: bool
    # Whether it came in a request of its own.
    is_alone: bool


def repeats(sent: Sequence[str], stored: Sequence[Stored], *, in_session: bool) -> tuple[dict[int, int], int]:
    """The place in `stored` of each repeat, by its place in `sent`; and how many of `sent` are retold.

    Without a session, the messages of several conversations may be stored among each other.
    """
    places = defaultdict[str, list[int]](list)
    for place, each in enumerate(stored):
        places[each.words].append(place)
    found = _from_the_start(sent, places)
    if found and not _retells(len(found), len(sent), stored[found[0]], in_session):
        found = {}
    retold = max(len(found), _up_to_latest(sent, stored, len(found), in_session))
    taken = set(found.values())
    for n in reversed(range(len(found), retold)):
        while (copies := places[sent[n]]) and n not in found:
            if (place := copies.pop()) not in taken:
                found[n] = place
    return found, retold


def _from_the_start(sent: Sequence[str], places: dict[str, list[int]]) -> dict[int, int]:
    """The first messages, as far as they are stored in this order. Answers that were replaced lie between."""
    found, last = dict[int, int](), -1
    for n, words in enumerate(sent):
        if (index := bisect(copies := places.get(words, []), last)) == len(copies):
            break
        found[n] = last = copies[index]
    return found


def _retells(known: int, sent: int, first: Stored, in_session: bool) -> bool:
    if in_session and not first.opens:
        return 2 <= known < sent
    # A known prompt with a new answer is most likely a new turn, unless the prompt came alone before.
    return known > 1 or sent > 2 or first.is_alone


def _up_to_latest(sent: Sequence[str], stored: Sequence[Stored], known: int, in_session: bool) -> int:
    """How many of `sent` come up to the latest stored message, whatever was edited or left out before it."""
    longest = end = 0
    for n in range(1, len(sent) + 1):
        most = min(n, len(stored), _LONGEST_RUN)
        run = next((k for k in range(most) if sent[n - 1 - k] != stored[-1 - k].words), most)
        is_same_conversation = (in_session or n < len(sent)) and (known > 0 or run > 1)
        if run > longest and (run == n or is_same_conversation):
            longest, end = run, n
    return end
