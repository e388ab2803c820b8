"""Taking back the last schema change. What that removes loses its id, as in any other migration."""

from dataclasses import asdict

from xm.errors import NotFound
from xm.schemas.diff import diff
from xm.store.journal.catalog import Catalog
from xm.store.journal.entity import Entity, entries_of
from xm.store.journal.snapshot import read_catalog
from xm.store.migrate.conform import Conformer
from xm.store.migrate.migration import Progress, install, renames_between
from xm.store.read.inventory import fields_in_use
from xm.store.read.selection import LINKS, RECORDS
from xm.store.write.transaction import Transaction
from xm.store.write.undo import mark_undone, revert, touched_by


def roll_back(tx: Transaction, progress: Progress) -> Conformer:
    """Withdraw the last schema change and what it did to records, then fit later writes to the old one."""
    db, old = tx.batch.db, tx.whole.catalog
    last = db.execute(
        """SELECT version, seq FROM schemas JOIN batches USING (seq)
           WHERE undoes IS NULL AND undone_by IS NULL ORDER BY version DESC LIMIT 1"""
    ).fetchone()
    if last is None:
        raise NotFound("this space has no schema change to roll back")
    version, seq = last
    new, moved = _restored_catalog(tx, read_catalog(db, version - 1), seq)
    steps = [asdict(step) for step in diff(old.schema, new.schema, renames_between(old, new))]
    outdated = _adopted_and_changed(tx, seq)
    install(tx, new)
    _move_types(tx, moved)
    mark_undone(tx, seq)
    conformer = Conformer(tx, old, new, steps, {})
    for entity in touched_by(tx, seq):
        entity = revert(tx, entity, seq)
        if entity.kind == "record":
            conformer.touched.add(entity.n)
        elif _ends(tx, entity) in outdated:
            # The relation stays in place of the link, so that what was said of it since still holds.
            for entry in entries_of(db, entity):
                if entry.seq == seq:
                    entity = tx.batch.append(entity, entry.op, entry.at, entry.fields)
    conformer.run(progress, every_type=True)
    return conformer


def _restored_catalog(tx: Transaction, earlier: Catalog, seq: int) -> tuple[Catalog, dict[str, str]]:
    """Also the new id of each type that migration `seq` added. Its records stay, as free-form ones."""
    old, version = tx.whole.catalog, tx.whole.catalog.version + 1
    kept = _stored_before(tx, earlier, seq) | earlier.declared_ids
    added = old.declared_ids.keys() - kept.keys()
    types = old.types.rolled_back(earlier.types, kept.keys(), added, version)
    moved = {id_: to for id_ in added if (to := types.id_of(old.types.name_of(id_))) not in kept}
    fields = {moved.get(id_, id_): names for id_, names in old.fields.items()}
    in_use = fields_in_use(tx.whole, RECORDS) | fields_in_use(tx.whole, LINKS)
    for id_, field_ids in kept.items():
        # In a type that is free-form again, a field lives on as long as it has values.
        staying = () if id_ in earlier.declared_ids else in_use.get(id_, ())
        removed = old.declared_ids.get(id_, frozenset()).difference(field_ids, staying)
        fields[id_] = old.fields_of(id_).rolled_back(earlier.fields_of(id_), field_ids, removed, version)
    fields = {id_: names for id_, names in fields.items() if names.ids}
    return Catalog(version, earlier.schema, earlier.strict, types, fields), moved


def _stored_before(tx: Transaction, catalog: Catalog, seq: int) -> dict[str, frozenset[str]]:
    """The ids of the types in use just before batch `seq`, each with those of its fields."""
    rows = tx.batch.db.execute(
        """SELECT DISTINCT e.type, field.key FROM changes c JOIN entities e ON e.n = c.entity
           LEFT JOIN json_each(c.fields) field
           WHERE c.seq < ?1 AND (e.live OR e.seq >= ?1) AND e.kind IN ('record', 'link', 'relation')""",
        (seq,),
    )
    found: dict[str, set[str]] = {}
    for type_id, field_id in rows:
        found.setdefault(type_id, set()).update([] if field_id is None else [field_id])
    return {
        type_id: frozenset(filter(catalog.fields_of(type_id).is_current, ids))
        for type_id, ids in found.items()
        if catalog.types.is_current(type_id)
    }


def _move_types(tx: Transaction, moved: dict[str, str]) -> None:
    batch = tx.batch
    for old_id, new_id in moved.items():
        batch.db.execute("UPDATE entities SET type = ?, seq = ? WHERE type = ?", (new_id, batch.seq, old_id))
        # A link is looked up by its type and ends.
        for link in tx.whole.scan(LINKS.of_type(new_id), dead=True):
            batch.index(link, link.fields)


def _adopted_and_changed(tx: Transaction, seq: int) -> set[tuple[str, ...]]:
    """The relations that migration `seq` made of free-form links, and that were written to since."""
    found = set()
    for entity in touched_by(tx, seq):
        entries = entries_of(tx.batch.db, entity) if entity.kind == "relation" else []
        made = any(entry.seq == seq and entry.op == "create" for entry in entries)
        if made and any(entry.seq > seq and entry.is_effective for entry in entries):
            found.add(_ends(tx, entity))
    return found


def _ends(tx: Transaction, link: Entity) -> tuple[str, ...]:
    ends = {end for entry in entries_of(tx.batch.db, link) for end in entry.fields.values() if end}
    return link.type, *sorted(ends)
