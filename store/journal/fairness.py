"""Whose turn it is, and who gives way, where several users share something of a fixed size."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import count
from typing import TypeVar

T = TypeVar("T")


def to_evict(users: Mapping[T, Hashable]) -> T:
    """The oldest item of the user who has the most. `users` names the user of each item, oldest first."""
    counts = Counter(users.values())
    most = max(counts.values())
    return next(item for item, user in users.items() if counts[user] == most)


class RoundRobin:
    """Users take turns, however many items each has waiting."""

    def __init__(self) -> None:
        self._served: dict[Hashable, int] = {}
        self._turns = count()

    def pick(self, waiting: Iterable[T], user_of: Callable[[T], Hashable]) -> T:
        """The first item of the user whose last turn is longest ago."""
        item = min(waiting, key=lambda each: self._served.get(user_of(each), -1))
        self._served[user_of(item)] = next(self._turns)
        return item
