"""One caller's authority over one batch. The rules of writing work on it, and no handler ever gets it.

A transaction finds things through the caller's view and changes them whole, so that hidden fields survive
an update. It refuses any change that would reach what the view does not show.
"""

from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass

from xm.errors import Denied, InvalidInput, refusal
from xm.schemas.times import parse_time
from xm.store.journal.batch import Batch
from xm.store.journal.entity import Entity, Entry, Fields
from xm.store.journal.index_keys import end_key, naming_ids
from xm.store.journal.timeline import FOREVER
from xm.store.read.lookup import Reference, resolve
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.selection import LINKS
from xm.store.read.view import View
from xm.store.write.outcome import Outcome

# Clocks of two honest nodes differ a little; such a time counts as now.
_CLOCK_SKEW = 60_000_000


@dataclass(frozen=True)
class Effect:
    """What a change did to one entity. Both states are whole: show them only through a view."""

    before: Entity | None
    after: Entity


class Transaction:
    def __init__(self, batch: Batch, scope: Scope, permissions: Set[str]) -> None:
        self.batch = batch
        self.permissions = permissions
        # Whether the caller is the capability of this id, or manages it.
        self.answers_for: Callable[[str], bool] = lambda id_: id_ == batch.by.capability
        self.view = View(batch.snapshot, scope)
        self.whole = View(batch.snapshot, WHOLE)
        # Where references are resolved. A reviewed proposal keeps the meaning that it had for its author.
        self.names = self.view.unversioned
        self.proposing = False
        # False once it holds something that was refused, or was checked only as a dry run.
        self.may_commit = True
        self.notices: dict[str, None] = {}
        self.effects: list[Effect] = []
        self.outcome = Outcome()
        self.aliases: dict[str, str] = {}
        # The types and names that a notice has said are taken.
        self.namesakes: set[tuple[str, str]] = set()
        self.check_time(batch.at)

    @property
    def reads(self) -> bool:
        return "read" in self.permissions

    def require(self, permission: str) -> None:
        if permission not in self.permissions and not self.proposing:
            raise refusal(permission)

    def notice(self, text: str) -> None:
        self.notices[text] = None

    @contextmanager
    def trial(self, *, as_proposal: bool = False) -> Iterator[None]:
        """Take back everything that the body writes. A proposal needs no other permission than `propose`."""
        if as_proposal:
            self.require("propose")
        self.proposing = as_proposal
        written, size, effects = self.batch.written, self.batch.size, self.effects
        self.effects = []
        self.batch.db.execute("SAVEPOINT trial")
        try:
            yield
        finally:
            if self.batch.db.in_transaction:
                self.batch.db.execute("ROLLBACK TO trial")
                self.batch.db.execute("RELEASE trial")
            self.batch.written, self.batch.size, self.effects = written, size, effects
            self.aliases.clear()
            self.proposing = False
            self.batch.forget_timelines()

    def note_expected(self, record: Entity, version: int | None) -> None:
        """A mirror's peer checks the version again."""
        if version is not None and (tentative := self.batch.snapshot.tentative):
            is_tentative = tentative.confirmed_seq < record.updated_seq < self.batch.seq
            made_by = self.whole.batch_id(record.updated_seq) if is_tentative else None
            tentative.expected.setdefault(record.id, (version, made_by))

    @contextmanager
    def confined_to(self, scope: Scope, permissions: Set[str]) -> Iterator[None]:
        """The body has no more authority than this, nor than the caller has."""
        before = self.view, self.names, self.permissions
        self.view = self.view if scope.whole else self.view.within(scope)
        self.names, self.permissions = self.view.unversioned, self.permissions & permissions
        try:
            yield
        finally:
            self.view, self.names, self.permissions = before

    def time_of(self, at: str | None) -> int:
        return self.check_time(self.batch.at if at is None else parse_time(at))

    def check_time(self, at: int) -> int:
        ahead = at - self.batch.recorded_at
        if ahead > _CLOCK_SKEW and "admin" not in self.permissions:
            raise Denied("a time in the future needs the 'admin' permission: it would outrank later writes")
        return self.batch.recorded_at if 0 < ahead <= _CLOCK_SKEW else at

    def require_memory_type(self, memory_type: str | None) -> None:
        if (covered := self.view.scope.memory_types) is not None and memory_type not in covered:
            raise Denied(
                f"capability covers only memory of type {', '.join(sorted(covered))}; see --memory-type"
            )

    def check_free_form(self, type_id: str, what: str, *, derived: bool = False) -> None:
        """Refuse or point out a type that the space's schema does not declare."""
        catalog = self.view.catalog
        # What consolidation derives lies outside any schema.
        if not (catalog.strict or catalog.schema.objects) or (derived and "admin" in self.permissions):
            return
        name = catalog.types.name_of(type_id)
        if catalog.strict:
            known = catalog.schema.objects if what == "type" else catalog.schema.relations
            raise InvalidInput(
                f"the strict schema has no {what} '{name}'; it has: {', '.join(known) or 'none'}"
            )
        if len(self.notices) < 20:
            self.notice(f"the schema has no {what} '{name}', so it is stored free-form")

    def unaliased(self, ref: Reference) -> Reference:
        return self.aliases.get(ref, ref) if isinstance(ref, str) else ref

    def find(self, ref: Reference, type_id: str | None = None, *, or_text: bool = False) -> Entity:
        """The whole of a record that the caller can see."""
        found = resolve(self.names, self.unaliased(ref), type_id, reveal=self.reads)
        if found.kind == "text" and not or_text:
            raise InvalidInput(
                f"{found.id} is a written text, which can be deleted but not changed or linked"
            )
        return found if self.names.scope.whole else self.whole_of(found)

    def whole_of(self, seen: Entity) -> Entity:
        entity = self.whole.get(seen.id, dead=True)
        assert entity is not None
        return entity

    def seen(self, entity: Entity) -> Entity:
        visible = self.view.see(entity)
        assert visible is not None, "only visible entities are changed"
        return visible

    def require_all_visible(self, entity: Entity, action: str) -> None:
        visible = self.view.unversioned.see(entity)
        if not self.proposing and (visible is None or visible.fields.keys() != entity.fields.keys()):
            raise Denied(f"capability does not cover everything that this {action} would change")

    def was_live(self, entity: Entity, at: int) -> bool:
        return entity.live if at >= entity.last_at else self.batch.timeline(entity).is_live(at)

    def fields_at(self, entity: Entity, at: int, ids: Iterable[str] | None = None) -> Fields:
        """With `ids`, other fields may be left out."""
        return entity.fields if at >= entity.last_at else self.batch.timeline(entity).fields(at, ids)

    def later(self, entity: Entity, at: int, *ops: str) -> Iterator[Entry]:
        """Its effective changes of these kinds after a time, earliest first."""
        return self.batch.timeline(entity).later(at, *ops) if entity.last_at > at else iter(())

    def next_time(self, entity: Entity, at: int, *ops: str) -> int:
        return next((entry.at for entry in self.later(entity, at, *ops)), FOREVER)

    def links_since(self, record: Entity, at: int) -> list[Entity]:
        """The links, whole, that may have held the record at or after a time."""
        selection = LINKS.also("e.live = 1 OR e.last_at > ?", at)
        return list(self.whole.candidates(end_key(record.id), selection, dead=True))

    def predate(self, record: Entity, at: int) -> Entity:
        """A fact about an earlier time implies that its record existed then, under the name that it had."""
        if self.was_live(record, at):
            return record
        catalog = self.whole.catalog
        naming = {*naming_ids(catalog, record.type), *catalog.key_ids(record.type)}
        first = self.batch.timeline(record).first
        assert first is not None
        return self.batch.append(record, "imply", at, {k: v for k, v in first.fields.items() if k in naming})

    def report(self, before: Entity | None, after: Entity, *, superseded: bool = False) -> Entity:
        self.effects.append(Effect(before, after))
        if superseded and self.reads:
            self.notice("a later fact is already stored, so this one went into history only")
        return after
