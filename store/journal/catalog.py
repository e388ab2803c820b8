"""A space's schema, and the lasting ids behind the names of its types and fields.

Stored values and capabilities use ids. An id is the name itself until a migration says otherwise, so
free-form data needs no registration. A rename moves the id to the new name, and a name that was
given up gets a fresh id, so no capability ever follows a name to other data.
"""

import json
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from xm.schemas.document import from_document, to_document
from xm.schemas.model import ObjectType, Relation, Schema, check_name
from xm.schemas.values import fold

T = TypeVar("T")

# No name holds a control character, so an id with this in it is never a name.
_GENERATION = "\t"


@dataclass(frozen=True)
class Names:
    """The names whose id is not the name itself."""

    ids: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {id_: name for name, id_ in self.ids.items()}

    def id_of(self, name: str) -> str:
        return self.ids.get(name, name)

    def name_of(self, id_: str) -> str:
        return self._names.get(id_) or id_.partition(_GENERATION)[0]

    def is_current(self, id_: str) -> bool:
        """False once its name was removed, or given to something else."""
        return self.id_of(self.name_of(id_)) == id_

    def changed(self, renamed: Mapping[str, str], removed: set[str], version: int) -> "Names":
        vacated = {name: f"{name}{_GENERATION}{version}" for name in {*renamed, *removed}}
        ids = {**self.ids, **vacated, **{new: self.id_of(old) for old, new in renamed.items()}}
        return Names({name: id_ for name, id_ in ids.items() if name != id_})

    def rolled_back(self, earlier: "Names", kept: Set[str], removed: Set[str], version: int) -> "Names":
        """The ids in `kept` take their `earlier` names again. Those in `removed` are given up."""
        vacated = {self.name_of(id_) for id_ in kept | removed if self.is_current(id_)}
        ids = {**self.changed({}, vacated, version).ids, **{earlier.name_of(id_): id_ for id_ in kept}}
        return Names({name: id_ for name, id_ in ids.items() if name != id_})


_UNCHANGED = Names()


def declared(name: str, among: Mapping[str, T]) -> T | None:
    """What `name` declares, in any letter case."""
    if name in among:
        return among[name]
    wanted = fold(name)
    return next((value for key, value in among.items() if fold(key) == wanted), None)


@dataclass(frozen=True, eq=False)
class Catalog:
    version: int = 0
    schema: Schema = field(default_factory=lambda: Schema({}, {}))
    strict: bool = False
    types: Names = _UNCHANGED
    fields: Mapping[str, Names] = field(default_factory=dict)

    def fields_of(self, type_id: str) -> Names:
        return self.fields.get(type_id, _UNCHANGED)

    @cached_property
    def _objects(self) -> dict[str, ObjectType]:
        return {self.types.id_of(name): kind for name, kind in self.schema.objects.items()}

    @cached_property
    def _relations(self) -> dict[str, Relation]:
        return {self.types.id_of(name): relation for name, relation in self.schema.relations.items()}

    @cached_property
    def declared_ids(self) -> dict[str, frozenset[str]]:
        """The id of each declared type and relation, with those of its fields or roles."""
        members = {id_: kind.fields.keys() for id_, kind in self._objects.items()}
        roles = {id_: relation.roles.keys() for id_, relation in self._relations.items()}
        return {
            id_: frozenset(map(self.fields_of(id_).id_of, names))
            for id_, names in (*members.items(), *roles.items())
        }

    def object(self, type_id: str) -> ObjectType | None:
        return self._objects.get(type_id)

    def relation(self, type_id: str) -> Relation | None:
        return self._relations.get(type_id)

    def is_current(self, type_id: str, field_ids: Iterable[str]) -> bool:
        return self.types.is_current(type_id) and all(map(self.fields_of(type_id).is_current, field_ids))

    def type_id(self, typed: str) -> str:
        """The id of a type or link type as a user typed it."""
        name = check_name(typed, "type")
        known = declared(name, self.schema.objects) or declared(name, self.schema.relations)
        return self.types.id_of(known.name if known else name)

    def field_id(self, type_id: str, typed: str) -> str:
        name = check_name(typed, "property")
        kind = self.object(type_id)
        known = declared(name, kind.fields) if kind else None
        return self.fields_of(type_id).id_of(known.name if known else name)

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        return {id_: list(map(self.fields_of(id_).id_of, kind.key)) for id_, kind in self._objects.items()}

    def key_ids(self, type_id: str) -> list[str]:
        return self._keys.get(type_id, [])

    def named(self, type_id: str, fields: Mapping[str, T]) -> dict[str, T]:
        names = self.fields.get(type_id)
        return {names.name_of(id_): value for id_, value in fields.items()} if names else dict(fields)

    def nullifies(self, type_id: str, role_id: str) -> bool:
        """Whether a relation outlives the record in this role."""
        relation = self.relation(type_id)
        role = relation.roles.get(self.fields_of(type_id).name_of(role_id)) if relation else None
        return role is not None and role.on_delete == "nullify"

    def to_text(self) -> str:
        fields = {type_id: names.ids for type_id, names in self.fields.items()}
        return json.dumps(
            {
                "schema": to_document(self.schema),
                "strict": self.strict,
                "types": self.types.ids,
                "fields": fields,
            }
        )

    @classmethod
    def from_text(cls, version: int, text: str) -> "Catalog":
        data = json.loads(text)
        fields = {type_id: Names(ids) for type_id, ids in data["fields"].items()}
        return cls(version, from_document(data["schema"]), data["strict"], Names(data["types"]), fields)
