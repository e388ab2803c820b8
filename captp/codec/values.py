"""The passable values that Python has no type for.

Only a `Descriptor` may carry a label that names a reference, and the decoder never makes one. So data
from a peer cannot be sent on as a reference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str


@dataclass(slots=True)
class Record:
    """`<label field ...>`. Its repr leaves the fields out, since a sturdyref is a record."""

    label: Any
    fields: Sequence[Any] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        if type(self.fields) is not list:
            self.fields = list(self.fields)


@dataclass(frozen=True, slots=True)
class Tagged:
    tag: str
    value: Any


class Descriptor(Record):
    """A record that this package built, and that may therefore bear a label which grants authority."""

    __slots__ = ()


@dataclass(slots=True)
class Signable(Record):
    """A received record that a signature may cover, with the bytes that it arrived as."""

    source: bytes = field(default=b"", repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and (self.label, self.fields) == (other.label, other.fields)


@dataclass(frozen=True, slots=True)
class Verbatim:
    """Syrup that is sent as it is."""

    source: bytes = field(repr=False)


NULL = Symbol("null")
TAGGED = Symbol("desc:tagged")

# The labels of the descriptors that name a reference by its position.
POSITION_LABELS = frozenset({"desc:export", "desc:answer", "desc:import-object", "desc:import-promise"})
