"""Applying the steps of one write, by the rules and with the checks of any other write."""

from typing import cast

from xm.errors import Conflict, Denied, InvalidInput, NotFound
from xm.schemas.model import check_name
from xm.schemas.times import format_time
from xm.store.instructions.rules import Setting, all_instructions, place_of
from xm.store.journal.entity import DISTILLED_FROM, INSTRUCTION_TYPE, TEXT_TYPE, Entity, Fields, merged
from xm.store.journal.marks import VOTES, Mark, has_expired
from xm.store.outbox.steps import END_OF_TIME, Head, Step
from xm.store.write import link_edits, record_edits
from xm.store.write.marking import set_expiry
from xm.store.write.purge import purge
from xm.store.write.references import refer
from xm.store.write.texts import require_may_add_text
from xm.store.write.transaction import Transaction
from xm.store.write.undo import undo
from xm.store.write.validation import check_size


class _Purged(Exception):
    """The step is about something that was erased, so it is left out as if that had come after it."""


class Replay:
    """`made` is when the write counts as made. Only the owner's devices are `trusted`."""

    def __init__(self, tx: Transaction, head: Head, made: int, *, trusted: bool) -> None:
        self._tx, self._batch, self._head, self._made, self._trusted = tx, tx.batch, head, made, trusted
        self._new: set[str] = set()
        self._first: Step | None = None

    def take(self, step: Step) -> None:
        tx = self._tx
        tx.effects.clear()
        first = self._first = self._first or step
        if (step.op, step.id) == ("undo", self._batch.id) or (
            step is not first and "undo" in (first.op, step.op)
        ):
            raise InvalidInput("an undo is a write of its own, and names an earlier one")
        try:
            if step.op == "undo":
                tx.require("history")
                undo(tx, step.id)
            elif step.op == "purge":
                self._require_trusted()
                tx.require("admin")
                if held := tx.view.get_many(step.ids, dead=True).values():
                    purge(tx, *(each for each in held if not each.is_link and each.layer != "local"))
            elif step.op == "mark":
                self._mark(self._find(step.id), step)
            elif entity := self._change(step, self._time(step.at)):
                self._cite(entity, step)
        except _Purged:
            self._batch.db.execute("UPDATE batches SET source = NULL WHERE seq = ?", (self._batch.seq,))

    def _time(self, at: int | None) -> int:
        if at is None or at == self._head.stamp:
            return self._made
        # Only a time that was meant to lie ahead does.
        return min(at, self._made) if at < self._head.stamp else self._tx.check_time(at)

    def _change(self, step: Step, at: int) -> Entity | None:
        if step.derived and not self._tx.view.scope.whole:
            if step.op == "delete":
                return None  # it went with its record
            raise Denied("capability sees only part of the space, so it cannot write what is derived")
        if step.kind in ("link", "relation"):
            if step.op != "delete":
                return self._link(step, at)
            self._unlink(step, at)
            return None
        if step.op == "create" and self._tx.view.get(step.id, dead=True) is None:
            self._require_free(step.id)
            self._new.add(step.id)
            return self._create(step, at)
        entity = self._find(step.id, follow=step.op != "delete")
        record_edits.check_version(self._tx, entity, step.expected_version)
        self._check_basis(entity, step.rests_on)
        self._tx.note_expected(entity, step.expected_version)
        if entity.kind == "instruction":
            self._require_trusted()
            is_delete = step.op == "delete"
            return self._batch.append(entity, "delete" if is_delete else "set", at, step.values)
        if step.op == "delete":
            self._tx.require("delete")
            return None if self._has_just_ended(entity) else record_edits.forget(self._tx, entity, at)
        if entity.kind == "reference":
            return refer(self._tx, entity.fields["node"], entity.id, at)
        if entity.kind == "text":
            return None
        entity = self._holder_for(entity, at)
        return record_edits.update(
            self._tx, entity, record_edits.typed(self._tx, entity.type, step.values), at
        )

    def _check_basis(self, record: Entity, batch: str | None) -> None:
        """Not in a mirror, which knows a write that it has sent by another id, or not at all."""
        tx = self._tx
        if (
            batch
            and not self._batch.snapshot.tentative
            and tx.view.batch_id(tx.seen(record).updated_seq) != batch
        ):
            raise Conflict("the version that it expected was made by a write that does not stand as the last")

    def _find(self, id_: str, *, follow: bool = True) -> Entity:
        """The whole entity, live or not, or else the one that it was merged into."""
        tx, passed = self._tx, set[str]()
        while True:
            # A text that a part of the space has just written lies outside its view.
            seen = (tx.whole if id_ in self._new else tx.view.unversioned).get(id_, dead=True)
            if seen is None and self._was_purged(id_):
                raise _Purged
            if seen is None or seen.is_link or seen.layer == "local" or not self._stands(seen):
                raise NotFound(f"no record {id_}; the write that made it may have been set aside")
            entity, mark = tx.whole_of(seen), seen.marks.get("merged")
            passed.add(id_)
            if entity.live or not mark or entity.at > mark["at"] or mark["into"] in passed:
                return entity
            # To delete what was merged by hand meanwhile is not to delete the record that took it in.
            if not (follow or mark.get("same")):
                return entity
            id_ = mark["into"]

    def _stands(self, entity: Entity) -> bool:
        """False if its creation was undone."""
        return entity.live or self._batch.timeline(self._tx.whole_of(entity)).first is not None

    def _was_purged(self, id_: str) -> bool:
        return id_ not in self._batch.vacant and self._tx.view.was_purged(id_)

    def _require_free(self, id_: str) -> None:
        if self._was_purged(id_):
            raise _Purged
        if id_ not in self._batch.vacant and self._batch.taken([id_]):
            raise Conflict(f"the id {id_} is taken")

    def _has_just_ended(self, entity: Entity) -> bool:
        """An earlier step has taken it along."""
        return not entity.live and entity.updated_seq == self._batch.seq

    def _holder_for(self, record: Entity, at: int) -> Entity:
        """A write brings a record back that was deleted before it, unless another has taken its key."""
        tx = self._tx
        if record.kind != "record" or tx.was_live(record, at):
            return record
        if not record.live:
            tx.require("create")
            tx.require("update")
            tx.require_all_visible(record, "write")
        return record_edits.by_stated_key(tx, record.type, record.fields, at)[0] or record

    def _require_trusted(self) -> None:
        if not self._trusted:
            raise Denied("only the owner's devices send instructions and purges; use --remote")

    def _type_id(self, step: Step) -> str:
        catalog = self._tx.view.catalog
        type_id = catalog.type_id(step.type or "")
        if step.declared and not (catalog.object(type_id) or catalog.relation(type_id)):
            raise InvalidInput(f"the schema no longer has '{step.type}'")
        return type_id

    def _create(self, step: Step, at: int) -> Entity:
        tx = self._tx
        if step.kind == "reference":
            return refer(tx, check_name(str(step.values.get("node", "")), "node"), step.id, at)
        if step.kind == "text":
            require_may_add_text(tx, step.memory_type)
            if not isinstance(content := step.values.get("content"), str):
                raise InvalidInput("a text has a 'content'")
            check_size(fields := {"content": content})
            return self._store(step, TEXT_TYPE, fields, at)
        if step.kind == "instruction":
            return self._instruct(step, at)
        self._type_id(step)
        type_id = record_edits.record_type(tx, step.type or "")
        values = record_edits.typed(tx, type_id, step.values)
        holder, rest = record_edits.by_stated_key(tx, type_id, values, at)
        record_edits.check_version(tx, holder, step.expected_version)
        if holder is None:
            fields = record_edits.new_fields(tx, type_id, values, step.memory_type, derived=step.derived)
            tx.note_expected(made := self._store(step, type_id, fields, at), step.expected_version)
            return made
        tx.require("create")
        tx.require_memory_type(step.memory_type)
        key = {id_: holder.fields[id_] for id_ in tx.whole.catalog.key_ids(type_id)}
        self._new.discard(step.id)
        holder = self._absorb(holder, self._store(step, type_id, key, at), at)
        return record_edits.restate(tx, holder, rest, at, None)

    def _store(self, step: Step, type_id: str, fields: Fields, at: int) -> Entity:
        return self._batch.create(
            step.kind,
            type_id,
            fields,
            at,
            session=step.session,
            memory_type=step.memory_type,
            layer=step.layer if step.kind == "instruction" else "project",
            derived=step.derived and "admin" in self._tx.permissions,
            id_=step.id,
            created_at=min(self._time(step.created_at), self._made) if self._trusted else self._made,
            origin=step.origin if self._trusted else None,
        )

    def _absorb(self, kept: Entity, twin: Entity, at: int) -> Entity:
        """Two were made under one key. The later to arrive only leads to the other."""
        self._batch.mark(
            self._batch.append(twin, "delete", at, {}), "merged", {"into": kept.id, "at": at, "same": True}
        )
        return self._batch.mark(kept, "absorbed", {"ids": [twin.id]})

    def _instruct(self, step: Step, at: int) -> Entity:
        self._require_trusted()
        if step.layer == "local" or not isinstance(step.values.get("content"), str):
            raise InvalidInput("an instruction that is sent has a text, and is not of the layer 'local'")
        rules = all_instructions(self._tx.view, Setting(on_node=False))
        rule = self._store(step, INSTRUCTION_TYPE, merged({}, step.values), at)
        same = next((each for each in rules if place_of(each) == place_of(rule)), None)
        if same and rule.fields.get("locked"):
            same = self._batch.append(same, "set", max(at, same.last_at), {"locked": True})
        return self._absorb(same, rule, at) if same else rule

    def _link(self, step: Step, at: int) -> Entity:
        tx = self._tx
        tx.require("create")
        self._type_id(step)
        ends = {role: self._holder_for(self._find(id_), at) for role, id_ in step.roles.items()}
        kind, type_id, ends = link_edits.ends_among(tx, step.type or "", ends)
        is_free = step.id in self._batch.vacant or not self._batch.taken([step.id])
        id_ = step.id if is_free else None
        if step.derived and type_id == DISTILLED_FROM and all(each.live for each in ends.values()):
            roles = {role: each.id for role, each in ends.items()}
            return link_edits.join(tx, kind, type_id, roles, at, id_=id_, derived=True)[1]
        derived = step.derived and "admin" in tx.permissions
        return link_edits.connect(tx, kind, type_id, ends, at, id_=id_, derived=derived)

    def _unlink(self, step: Step, at: int) -> None:
        """A link is known by its ends too, since two nodes may each have made it."""
        tx = self._tx
        tx.require("delete")
        if (seen := tx.view.get(step.id, dead=True)) is None:
            try:
                roles = {role: self._find(id_).id for role, id_ in step.roles.items()}
            except NotFound:
                return
            names = tx.view.catalog.fields_of(type_id := tx.view.catalog.type_id(step.type or ""))
            seen = link_edits.same_link(tx, step.kind, type_id, {names.id_of(k): v for k, v in roles.items()})
        if seen and seen.is_link and not self._has_just_ended(link := tx.whole_of(seen)):
            tx.require_all_visible(link, "unlink")
            self._batch.append(link, "delete", at, {})

    def _cite(self, entity: Entity, step: Step) -> None:
        for name, span in step.spans.items() if self._head.source else ():
            row = (
                entity.n,
                self._batch.seq,
                name and self._tx.view.catalog.field_id(entity.type, name),
                *span,
            )
            self._batch.db.execute("INSERT OR REPLACE INTO citations VALUES (?, ?, ?, ?, ?)", row)

    def _mark(self, entity: Entity, step: Step) -> None:
        tx, batch, name, value = self._tx, self._batch, step.mark, step.values
        if name == "merged":
            self._note_merge(self._find(step.id, follow=False), str(value.get("into")))
        elif name == "expires":
            end = "never" if value.get("at") is None else format_time(_instant(value["at"]))
            tx.require("create" if entity.id in self._new else "update")
            set_expiry(tx, entity, end, is_new=entity.id in self._new)
        elif name == "archived":
            tx.require("instruct" if value.get("reason") == "promoted" else "delete")
            tx.require_all_visible(entity, "archiving")
            successor = tx.view.get(str(value.get("by")), dead=True)
            mark = {
                "reason": check_name(str(value.get("reason")), "reason"),
                "by": successor and successor.id,
            }
            batch.mark(
                entity, "archived", mark | {"at": min(_instant(value.get("at", self._made)), self._made)}
            )
        elif name == "restored":
            tx.require("delete" if "delete" in tx.permissions else "update")
            if "archived" in entity.marks or has_expired(entity, batch.recorded_at) or self._trusted:
                batch.mark(entity, "restored")
        elif name in VOTES:
            tx.require("instruct" if name == "declined" else "update")
            batch.mark(entity, cast(Mark, name))
        elif name not in ("file", "inherited"):
            raise InvalidInput("a sent write has an unknown mark; upgrade xm on both nodes")
        elif self._trusted:
            batch.mark(entity, cast(Mark, name), value)

    def _note_merge(self, gone: Entity, into: str) -> None:
        """Unless a later write has kept the duplicate alive, or another merge came first."""
        tx, kept = self._tx, self._find(into)
        if self._has_just_ended(gone) and "merged" not in gone.marks and kept.id != gone.id:
            tx.require("update")
            tx.require_all_visible(kept, "merge")
            tx.batch.mark(gone, "merged", {"into": kept.id, "at": gone.last_at})
            tx.batch.mark(kept, "absorbed", {"ids": [gone.id, *gone.marks.get("absorbed", ())]})


def _instant(value: object) -> int:
    if not (isinstance(value, int) and 0 <= value < END_OF_TIME):
        raise InvalidInput("a sent write has a time that cannot be")
    return value
