"""What one feature may ask of another. The daemon says which class does the work."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from xm.captp import Hint, Location
from xm.node.core.call import Service
from xm.store.journal.entity import Entity
from xm.store.journal.tentative import NeedsHome
from xm.store.mirror.answers import Answers
from xm.store.read.serialize import Json
from xm.store.read.view import View
from xm.store.write.references import Remote
from xm.types.language import AskOptions
from xm.types.records import Record

if TYPE_CHECKING:
    from xm.store.search.hit import Hit

T = TypeVar("T")


@dataclass(frozen=True)
class Embedded:
    """Which vectors the caller's records have or, without an `embedder`, why they have none."""

    embedder: str | None
    in_context: bool
    problem: str | None = None


class Retrieval(Service, ABC):
    """Search in the caller's view."""

    @abstractmethod
    async def best_notes(self, text: str, limit: int, work: Callable[[View, list[Entity]], T]) -> T:
        """Run `work` on the notes that best match the words of a text. No model is asked."""

    @abstractmethod
    async def best_evidence(
        self, text: str, limit: int, args: AskOptions, work: Callable[[View, list["Hit"]], T], *, past: bool
    ) -> T:
        """Run `work` on the best matches without their repeats. `past` adds transitions."""

    @abstractmethod
    async def rated(
        self, space: str, text: str, limit: int, least: float, work: Callable[[View, Iterator["Hit"]], T]
    ) -> T:
        """Run `work` on the best matches in one of the caller's spaces, of relevance `least` or more."""

    @abstractmethod
    async def embed_all(self) -> Embedded: ...


class Extraction(Service, ABC):
    """The queue of texts that a language model reads."""

    @property
    @abstractmethod
    def has_model(self) -> bool: ...

    @abstractmethod
    def wake(self) -> None:
        """Say that the caller's space has new jobs."""


class Peers(Service, ABC):
    """Other nodes. Only a local caller with `peers` reaches them."""

    @abstractmethod
    def require(self) -> None: ...

    @abstractmethod
    async def ask_beside(
        self,
        own: Callable[[], Awaitable[T]],
        names: Sequence[str],
        operation: str,
        arguments: Json,
        seconds: float,
    ) -> tuple[T, Answers]:
        """Do our `own` part while the peers do theirs. One that fails is named in a notice."""

    @abstractmethod
    async def locate(self, ref: str) -> Remote | None:
        """The record that `PEER:REF` names, if `ref` is that. A local record of that name comes first."""

    @abstractmethod
    async def fetch(self, remote: Remote) -> Record:
        """The record, through whichever of the links to its node covers it."""

    @abstractmethod
    async def pass_home(self, refusal: NeedsHome, operation: str, arguments: Json) -> Json:
        """Have the node that a mirror follows do what the mirror has refused. Returns its result."""

    async def local_name(self, ref: str) -> str:
        """What names the record, or the reference to it, in the caller's space."""
        return remote.id if (remote := await self.locate(ref)) else ref


@dataclass(frozen=True)
class Listening:
    # What new links carry, and why they may not work from elsewhere.
    hints: Sequence[Hint]
    warnings: list[str]
    websocket: Location | None
    for_http: bool


class Addresses(Service, ABC):
    @abstractmethod
    def listening(self) -> Listening: ...
