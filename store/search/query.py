"""What a search is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property

from xm.store.journal.entity import Entity
from xm.store.journal.marks import Lifetimes
from xm.store.read.filters import Filters
from xm.store.search.documents import Pool
from xm.store.text.cues import Intent, intent_of
from xm.store.text.terms import query_words, signed_names
from xm.store.text.words import all_words


@dataclass(frozen=True, eq=False)
class Query:
    text: str
    now: int
    # The asker's, in which "yesterday" and "5 March" are read.
    zone: tzinfo = UTC
    pools: Sequence[Pool] = ("events", "notes")
    since: int | None = None
    until: int | None = None
    types: Sequence[str] = ()
    filters: Filters = ()
    session: str | None = None
    without: frozenset[str] = frozenset()
    # Other wordings of the text.
    variants: Sequence[str] = ()
    # A record from which links are followed, whatever the text matches.
    focus: Entity | None = None
    memory_types: Sequence[str] | None = None
    lifetimes: Lifetimes = field(default_factory=dict)
    # Whether to include what is archived, has expired, or is past its lifetime.
    archived: bool = False

    @cached_property
    def is_look_up(self) -> bool:
        """Whether it is about a single word or name, as "Oslo" and "What about Oslo?" are."""
        return max(len(query_words(self.text)), len(signed_names(self.text))) == 1

    @cached_property
    def is_one_word(self) -> bool:
        """Then it is no request, for which the user's preferences might matter."""
        return self.is_look_up and len(all_words(self.text)) == 1

    @cached_property
    def intent(self) -> Intent:
        return intent_of(self.text)
