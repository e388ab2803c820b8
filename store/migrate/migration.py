"""Changing a space's schema: working out the new catalog, and applying it as one batch."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, replace

from xm.errors import Conflict
from xm.schemas.diff import diff
from xm.schemas.model import Schema
from xm.schemas.plan import Plan, ResolvedPlan
from xm.store.journal.catalog import Catalog, declared
from xm.store.migrate.conform import Conformer
from xm.store.read.inventory import fields_by_type, roles_by_type
from xm.store.read.scope import WHOLE
from xm.store.read.view import View
from xm.store.write.transaction import Transaction

Progress = Callable[[int, int], None]


def migrate(tx: Transaction, schema: Schema, plan: Plan, *, strict: bool, progress: Progress) -> Conformer:
    """Put `schema` in force. The caller reads the result and commits only if it is acceptable."""
    old = tx.whole.catalog
    existing = _existing_names(tx.whole)
    resolved = _with_case_changes(plan.resolve(existing, schema), existing, schema)
    steps = [asdict(step) for step in diff(old.schema, schema, resolved)]
    if strict != old.strict:
        steps.append(
            {"action": "change", "kind": "schema", "name": "strict", "detail": "on" if strict else "off"}
        )
    new = _next_catalog(old, schema, strict, resolved, existing)
    conformer = Conformer(tx, old, new, steps, resolved.conversions)
    if steps or schema != old.schema or resolved.conversions or resolved.types or resolved.fields:
        install(tx, new)
        conformer.run(progress)
    else:
        conformer.new = old
    return conformer


def install(tx: Transaction, catalog: Catalog) -> None:
    batch = tx.batch
    batch.start_epoch()
    batch.db.execute("INSERT INTO schemas VALUES (?, ?, ?)", (catalog.version, batch.seq, catalog.to_text()))
    batch.snapshot.catalog = catalog
    tx.view = tx.whole = tx.names = View(batch.snapshot, WHOLE)


def _members(schema: Schema) -> dict[str, Collection[str]]:
    objects = {name: kind.fields.keys() for name, kind in schema.objects.items()}
    return {**objects, **{name: relation.roles.keys() for name, relation in schema.relations.items()}}


def _existing_names(view: View) -> dict[str, set[str]]:
    catalog = view.catalog
    names: dict[str, set[str]] = {}
    for type_id, ids in (*fields_by_type(view).items(), *roles_by_type(view).items()):
        names.setdefault(catalog.types.name_of(type_id), set()).update(
            map(catalog.fields_of(type_id).name_of, ids)
        )
    return names


def _with_case_changes(plan: ResolvedPlan, existing: Mapping[str, set[str]], schema: Schema) -> ResolvedPlan:
    """Declared names match in any letter case, so `person` becomes `Person` without a plan."""
    members = _members(schema)
    types = _case_renames(existing, members, plan.types, "types")
    fields = {
        name: _case_renames(
            ids, members.get(types.get(name, name), ()), plan.fields.get(name, {}), f"fields of {name}"
        )
        for name, ids in existing.items()
    }
    return replace(plan, types=types, fields={name: renames for name, renames in fields.items() if renames})


def _case_renames(
    old: Collection[str], new: Collection[str], planned: Mapping[str, str], what: str
) -> dict[str, str]:
    renames = dict(planned)
    spellings = {name: name for name in new}
    for name in sorted(old):
        target = declared(name, spellings)
        if name in renames or target is None or target == name:
            continue
        if target in renames.values() or (target in old and target not in renames):
            raise Conflict(
                f"several {what} would become '{target}'; give '{name}' a name of its own with --plan"
            )
        renames[name] = target
    return renames


def _next_catalog(
    old: Catalog, schema: Schema, strict: bool, plan: ResolvedPlan, existing: Mapping[str, set[str]]
) -> Catalog:
    version = old.version + 1
    members = _members(schema)
    removed = {name for name in _members(old.schema) if plan.types.get(name, name) not in members}
    fields = dict(old.fields)
    for name, present in existing.items():
        if (kept := members.get(plan.types.get(name, name))) is not None:
            renames = plan.fields.get(name, {})
            gone = {each for each in present if renames.get(each, each) not in kept}
            type_id = old.types.id_of(name)
            fields[type_id] = old.fields_of(type_id).changed(renames, gone, version)
    types = old.types.changed(plan.types, removed, version)
    return Catalog(version, schema, strict, types, {id_: names for id_, names in fields.items() if names.ids})


def renames_between(old: Catalog, new: Catalog) -> ResolvedPlan:
    """The renames that two catalogs imply, read from the ids that they share."""
    types, fields, members = {}, {}, _members(new.schema)
    for name, old_members in _members(old.schema).items():
        type_id = old.types.id_of(name)
        new_name = new.types.name_of(type_id)
        if not new.types.is_current(type_id) or new_name not in members:
            continue
        if new_name != name:
            types[name] = new_name
        before, after = old.fields_of(type_id), new.fields_of(type_id)
        now = {
            each: after.name_of(before.id_of(each))
            for each in old_members
            if after.is_current(before.id_of(each))
        }
        fields[name] = {each: to for each, to in now.items() if each != to and to in members[new_name]}
    return ResolvedPlan(types, fields, {})
