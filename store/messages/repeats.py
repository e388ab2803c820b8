"""Which messages of a request were stored by an earlier one.

Applications send the whole conversation each turn, or its last part, or only what is new. Equal words alone
make no repeat, since people say "yes" twice. A message is a repeat if it is in the part of the request that
retells the stored conversation: from its opening on, or up to its latest message.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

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


def repeats(sent: Sequence[str], stored: Sequence[Stored], *, in_session: bool) -> dict[int, int]:
    """The place in `stored` of each repeat, by its place in `sent`.

    Without a session, the messages of several conversations may be stored among each other.
    """
    places = defaultdict[str, list[int]](list)
    for place, each in enumerate(stored):
        places[each.words].append(place)
    found = _from_the_start(sent, places)
    if found and not _retells(len(found), len(sent), stored[found[0]], in_session):
        found = {}
    retold, run = _up_to_latest(sent, stored, len(found), in_session)
    if retold and run == retold:
        return {n: len(stored) - retold + n for n in range(retold)}
    taken = set(found.values())
    for n in reversed(range(len(found), retold)):
        while (copies := places[sent[n]]) and n not in found:
            if (place := copies.pop()) not in taken:
                found[n] = place
    return found


def _from_the_start(sent: Sequence[str], places: dict[str, list[int]]) -> dict[int, int]:
    """The first messages, as far as they are stored in this order. Answers that were replaced lie between.

    An edited message was stored after those that follow it, so the order may go back to where it left off.
    """
    found, taken = dict[int, int](), set[int]()
    last = left_off = -1
    since = 0
    for n, words in enumerate(sent):
        copies = places.get(words, [])
        near = copies[bisect(copies, left_off) : bisect(copies, left_off + 1 + since)]
        choices = chain(map(copies.__getitem__, range(bisect(copies, last), len(copies))), near)
        if (place := next((each for each in choices if each not in taken), None)) is None:
            break
        if place != last + 1:
            left_off, since = last, 0
        found[n] = last = place
        taken.add(place)
        since += 1
    return found


def _retells(known: int, sent: int, first: Stored, in_session: bool) -> bool:
    if in_session and not first.opens:
        return 2 <= known < sent
    # A known prompt with a new answer is most likely a new turn, unless the prompt came alone before.
    return known > 1 or first.is_alone


def _up_to_latest(
    sent: Sequence[str], stored: Sequence[Stored], known: int, in_session: bool
) -> tuple[int, int]:
    """How many of `sent` come up to the latest stored message, and how many of these lead to it unbroken."""
    longest = end = 0
    for n in range(1, len(sent) + 1):
        most = min(n, len(stored), _LONGEST_RUN)
        run = next((k for k in range(most) if sent[n - 1 - k] != stored[-1 - k].words), most)
        is_same_conversation = (in_session or n < len(sent) or min(known, run) > 1) and (known > 0 or run > 1)
        if run > longest and (run == n or is_same_conversation):
            longest, end = run, n
    return end, longest
