"""A migration's plan: the renames and conversions that cannot be inferred from the two schemas."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from xm.schemas import tree
from xm.schemas.messages import listed, shown, suggestion
from xm.schemas.model import MAX_NAME_LENGTH, Field, Scalar, Schema
from xm.schemas.reader import read_value
from xm.schemas.tree import Node
from xm.schemas.values import MAX_MEMBER_LENGTH, fold

# Field or role names, by the name of their type or relation.
_Names = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Conversion:
    """`map` is keyed by `fold(as_text(old value))`, and None clears. `fill` is for records with no value."""

    map: dict[str, Scalar | None] = field(default_factory=dict)
    fill: Scalar | None = None


@dataclass(frozen=True)
class ResolvedPlan:
    """`types` and `fields` are keyed by old names, `conversions` by new ones."""

    types: dict[str, str] = field(default_factory=dict)
    fields: dict[str, dict[str, str]] = field(default_factory=dict)
    conversions: dict[tuple[str, str], Conversion] = field(default_factory=dict)


@dataclass(frozen=True)
class _Rename:
    source: Node
    target: Node


@dataclass(frozen=True)
class _Convert:
    path: Node
    map: dict[str, Node]
    fill: Node | None


@dataclass(frozen=True)
class Plan:
    """A plan as written. Names may hold dots, so only `resolve` can tell if `A.b` is a type or a field."""

    renames: tuple[_Rename, ...] = ()
    converts: tuple[_Convert, ...] = ()

    def resolve(self, old: _Names, new: Schema) -> ResolvedPlan:
        """`old` holds every existing type and relation, declared or free-form, with its fields or roles."""
        declared: _Names = {
            **{name: object_type.fields for name, object_type in new.objects.items()},
            **{name: relation.roles for name, relation in new.relations.items()},
        }
        of_types: list[tuple[str, _Rename]] = []
        of_fields: dict[str, list[tuple[str, _Rename]]] = {}
        for rename in self.renames:
            owner, name = _source(rename, old, declared)
            (of_types if owner is None else of_fields.setdefault(owner, [])).append((name, rename))
        types = _new_names(of_types, old, declared, None)
        fields = {}
        for owner, renames in of_fields.items():
            new_owner = types.get(owner, owner)
            if new_owner not in declared:
                raise renames[0][1].source.error(
                    f"the new schema has no {shown(new_owner)}; declare it there, or rename it here too"
                )
            if renamed := _new_names(renames, old[owner], declared[new_owner], new_owner):
                fields[owner] = renamed
        return ResolvedPlan(types, fields, _conversions(self.converts, new))


def parse_plan(text: str, filename: str) -> Plan:
    root = tree.load(text, filename)
    if root.is_null:
        return Plan()
    options = root.options("the plan", ("rename", "convert"), "rename: {Person: Employee}")
    renames = options["rename"].pairs("'rename'", "Person: Employee") if "rename" in options else []
    converts = options["convert"].pairs("'convert'", "Person.age: {fill: 0}") if "convert" in options else []
    for source, target in renames:
        if target.is_null:
            raise source.error(
                f"{shown(source.value)} has no new name; give one, or drop it from the schema instead"
            )
        target.text(f"the new name of {shown(source.value)}")
    return Plan(
        tuple(_Rename(source, target) for source, target in renames),
        tuple(_read_convert(path, body) for path, body in converts if not body.is_null),
    )


def _read_convert(path: Node, body: Node) -> _Convert:
    what = f"the conversion of {shown(path.value)}"
    options = body.options(what, ("map", "fill"), "map: {old: new}, fill: value")
    values: dict[str, Node] = {}
    for old, new in options["map"].pairs("'map'", "old: new") if "map" in options else ():
        text = old.text("an old value")
        if old.is_null:
            raise old.error("null is no old value; use 'fill' for records that have none, or quote the text")
        if new.is_null and not new.value:
            raise old.error(f"{shown(text)} has no new value; write 'old: new', or 'old: null' to clear it")
        if len(text) > MAX_MEMBER_LENGTH:
            raise old.error(f"an old value is over {MAX_MEMBER_LENGTH} characters; update that record itself")
        if fold(text) in values:
            raise old.error(f"{what} maps {shown(text)} twice, letter case aside; remove one")
        values[fold(text)] = new
    return _Convert(path, values, options.get("fill"))


def _path(node: Node) -> str:
    """A name, or two joined by a dot, in the normal form of names."""
    text = node.text("a name").strip()
    if len(text) > 8 * MAX_NAME_LENGTH:
        raise node.error(f"{shown(text)} is too long to name a type and a field; correct it")
    return unicodedata.normalize("NFC", text)


def _splits(path: str, names: _Names) -> Iterator[tuple[str, str]]:
    for position, character in enumerate(path):
        if character == ".":
            owner, member = path[:position].rstrip(), path[position + 1 :].lstrip()
            if owner in names and member in names[owner]:
                yield owner, member


def _paths(names: _Names) -> list[str]:
    return [f"{owner}.{member}" for owner, members in names.items() for member in members]


def _source(rename: _Rename, old: _Names, declared: _Names) -> tuple[str | None, str]:
    """The owner and name of the field or role to rename. A type has no owner."""
    path = _path(rename.source)
    readings: list[tuple[str | None, str]] = list(_splits(path, old))
    if path in old and (not readings or _path(rename.target) in declared):
        return None, path
    if not readings:
        fix = suggestion(path, _paths(old) if "." in path else old) if old else "remove this line"
        raise rename.source.error(
            f"there is no {shown(path)} to rename (the left side takes old names); {fix}"
        )
    if len(readings) > 1:
        owners = listed([owner for owner, _ in readings])
        raise rename.source.error(f"{shown(path)} fits each of {owners}; first rename one of those types")
    return readings[0]


def _new_names(
    renames: list[tuple[str, _Rename]],
    existing: Collection[str],
    declared: Collection[str],
    owner: str | None,
) -> dict[str, str]:
    """New names by old, within one scope: the types, or the fields or roles of `owner`."""
    sources = {source for source, _ in renames}
    targets: dict[str, str] = {}
    source_of: dict[str, str] = {}
    for source, rename in renames:
        target = _path(rename.target)
        if owner is not None and target not in declared:
            target = target.removeprefix(f"{owner}.")
        if target not in declared:
            scope = "the new schema" if owner is None else f"{shown(owner)} in the new schema"
            raise rename.target.error(f"{scope} has no {shown(target)}; {suggestion(target, declared)}")
        if source in targets:
            raise rename.source.error(f"{shown(source)} is renamed twice; remove one")
        if target in source_of:
            raise rename.target.error(
                f"{shown(source_of[target])} and {shown(source)} would both become {shown(target)}; "
                "a rename cannot merge, so give one another name"
            )
        if target in existing and target not in sources:
            raise rename.target.error(
                f"{shown(target)} already exists; rename it too, or choose another name"
            )
        targets[source], source_of[target] = target, source
    return {source: target for source, target in targets.items() if source != target}


def _conversions(converts: tuple[_Convert, ...], new: Schema) -> dict[tuple[str, str], Conversion]:
    names = {name: object_type.fields for name, object_type in new.objects.items()}
    conversions = {}
    for convert in converts:
        path = _path(convert.path)
        readings = list(_splits(path, names))
        if not readings:
            raise convert.path.error(
                f"the new schema has no field {shown(path)} to convert; {suggestion(path, _paths(names))}"
            )
        if len(readings) > 1:
            owners = listed([owner for owner, _ in readings])
            raise convert.path.error(f"{shown(path)} fits each of {owners}; give one of them another name")
        owner, name = readings[0]
        if (owner, name) in conversions:
            raise convert.path.error(f"{shown(path)} is converted twice; remove one")
        conversions[owner, name] = _conversion(convert, names[owner][name])
    return conversions


def _conversion(convert: _Convert, target: Field) -> Conversion:
    return Conversion(
        {old: None if new.is_null else read_value(target, new, "map") for old, new in convert.map.items()},
        None if convert.fill is None else read_value(target, convert.fill, "fill"),
    )
