"""The part of a space that a capability covers. A scope holds ids, and only ever gets smaller."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from xm.schemas.model import ObjectType, Relation, Schema
from xm.store.journal.catalog import Catalog

# The key in `Scope.fields` for every type that has no entry of its own.
OTHER_TYPES = ""

# Link type ids, each with its role ids, or with None for all of its roles.
LinkTypes = Mapping[str, frozenset[str] | None]


@dataclass(frozen=True, eq=False)
class Scope:
    """None means no restriction."""

    types: frozenset[str] | None = None
    fields: Mapping[str, frozenset[str]] | None = None
    records: frozenset[str] | None = None
    links: LinkTypes | None = None
    memory_types: frozenset[str] | None = None

    @cached_property
    def whole(self) -> bool:
        return self.all_records and self.fields is None and self.links is None

    @property
    def all_records(self) -> bool:
        return self.types is None and not self.by_record

    @property
    def by_record(self) -> bool:
        """Whether some records of a type can be hidden while others are not."""
        return self.records is not None or self.memory_types is not None

    def has_type(self, type_id: str) -> bool:
        return self.types is None or type_id in self.types

    def has_record(self, type_id: str, record_id: str, memory_type: str | None) -> bool:
        if self.memory_types is not None and memory_type not in self.memory_types:
            return False
        return self.has_type(type_id) and (self.records is None or record_id in self.records)

    def fields_of(self, type_id: str) -> frozenset[str] | None:
        if self.fields is None:
            return None
        return self.fields.get(type_id, self.fields.get(OTHER_TYPES, frozenset()))

    def has_field(self, type_id: str, field_id: str) -> bool:
        fields = self.fields_of(type_id)
        return fields is None or field_id in fields

    def has_link(self, type_id: str) -> bool:
        return self.links is None or type_id in self.links

    def has_role(self, type_id: str, role_id: str) -> bool:
        roles = None if self.links is None else self.links.get(type_id, frozenset())
        return roles is None or role_id in roles

    def __and__(self, other: "Scope") -> "Scope":
        fields = None
        if self.fields is not None or other.fields is not None:
            fields = {
                type_id: _both(self.fields_of(type_id), other.fields_of(type_id)) or frozenset()
                for type_id in {*(self.fields or ()), *(other.fields or ())}
            }
        links = other.links if self.links is None else self.links
        if self.links is not None and other.links is not None:
            links = {
                id_: _both(ids, other.links[id_]) for id_, ids in self.links.items() if id_ in other.links
            }
        return Scope(
            _both(self.types, other.types),
            fields,
            _both(self.records, other.records),
            links,
            _both(self.memory_types, other.memory_types),
        )

    def to_json(self) -> dict[str, Any]:
        """Canonical: equal scopes give equal JSON. Only restrictions appear."""
        data: dict[str, Any] = {}
        if self.types is not None:
            data["types"] = sorted(self.types)
        if self.fields is not None:
            data["fields"] = {type_id: sorted(ids) for type_id, ids in sorted(self.fields.items())}
        if self.records is not None:
            data["records"] = sorted(self.records)
        if self.links is not None:
            data["links"] = {
                id_: None if self.links[id_] is None else sorted(self.links[id_] or ())
                for id_ in sorted(self.links)
            }
        if self.memory_types is not None:
            data["memory_types"] = sorted(self.memory_types)
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Scope":
        """Raises ValueError for a restriction that this version cannot enforce."""
        if unknown := data.keys() - {"types", "fields", "records", "links", "memory_types"}:
            raise ValueError(f"unknown restrictions {sorted(unknown)}")
        return cls(
            frozenset(data["types"]) if "types" in data else None,
            {key: frozenset(ids) for key, ids in data["fields"].items()} if "fields" in data else None,
            frozenset(data["records"]) if "records" in data else None,
            {key: None if ids is None else frozenset(ids) for key, ids in data["links"].items()}
            if "links" in data
            else None,
            frozenset(data["memory_types"]) if "memory_types" in data else None,
        )


WHOLE = Scope()


def _both(a: frozenset[str] | None, b: frozenset[str] | None) -> frozenset[str] | None:
    return b if a is None else a if b is None else a & b


@lru_cache(maxsize=256)
def narrowed(catalog: Catalog, scope: Scope) -> Catalog:
    """The catalog of a node that holds only what `scope` covers."""
    objects = {
        name: _narrowed_object(kind, catalog, scope)
        for name, kind in catalog.schema.objects.items()
        if scope.has_type(catalog.types.id_of(name))
    }
    relations: dict[str, Relation] = {}
    for name, relation in catalog.schema.relations.items():
        type_id = catalog.types.id_of(name)
        roles = {
            key: role
            for key, role in relation.roles.items()
            if role.type in objects and scope.has_role(type_id, catalog.fields_of(type_id).id_of(key))
        }
        needed = {key for key, role in relation.roles.items() if role.on_delete == "cascade"}
        if len(roles) > 1 and needed <= roles.keys():
            keys = {key: parts for key, parts in relation.keys.items() if set(parts) <= roles.keys()}
            relations[name] = replace(relation, roles=roles, keys=keys)
    # The title and description speak of the whole schema.
    return replace(catalog, schema=Schema(objects, relations))


def _narrowed_object(kind: ObjectType, catalog: Catalog, scope: Scope) -> ObjectType:
    type_id = catalog.types.id_of(kind.name)
    names = catalog.fields_of(type_id)
    fields = {name: spec for name, spec in kind.fields.items() if scope.has_field(type_id, names.id_of(name))}
    return replace(kind, fields=fields, key=kind.key if set(kind.key) <= fields.keys() else ())
