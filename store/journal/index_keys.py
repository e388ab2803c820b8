"""What entities are looked up by: a record's key, name and title, and a link's ends and keys.

The index only grows, and holds short digests. A hit is therefore a candidate, which the reader checks
against the entity as its view sees it. So one index serves hidden fields, past names and deleted records.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from xm.schemas.values import fold
from xm.store.journal.catalog import Catalog
from xm.store.journal.entity import Entity, Fields, encode

NAMING_FIELDS = ("name", "title")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else str(value) if type(value) is int else encode(value)


def key_parts(catalog: Catalog, type_id: str, fields: Fields) -> list[str] | None:
    """The record's key in the form in which keys are compared, if it has a whole one."""
    ids = catalog.key_ids(type_id)
    if not ids or any(fields.get(id_) is None for id_ in ids):
        return None
    return [fold(as_text(fields[id_])) for id_ in ids]


@lru_cache(maxsize=1024)
def naming_ids(catalog: Catalog, type_id: str) -> tuple[str, ...]:
    return tuple(catalog.field_id(type_id, name) for name in NAMING_FIELDS)


def names_of(catalog: Catalog, type_id: str, fields: Fields) -> set[str]:
    """Every folded text that refers to this record."""
    names = {fold(as_text(fields[id_])) for id_ in naming_ids(catalog, type_id) if id_ in fields}
    if key := key_parts(catalog, type_id, fields):
        names.add(",".join(key))
    return names


def link_keys(catalog: Catalog, type_id: str, roles: Fields) -> list[Fields]:
    """The parts of a link that no other live link of its type may share. An empty role never clashes."""
    relation = catalog.relation(type_id)
    names = catalog.fields_of(type_id)
    keys = [[names.id_of(role) for role in key] for key in relation.keys.values()] if relation else []
    return [{id_: roles[id_] for id_ in key} for key in keys if all(id_ in roles for id_ in key)]


def name_key(folded: str) -> int:
    return _digest(f"name:{folded}")


def end_key(record_id: str) -> int:
    return _digest(f"end:{record_id}")


def roles_key(type_id: str, roles: Fields) -> int:
    return _digest(f"roles:{encode([type_id, sorted(roles.items())])}")


def index_keys_of(catalog: Catalog, entity: Entity, fields: Fields) -> Iterable[int]:
    if entity.kind in ("text", "instruction"):
        return ()
    if entity.kind == "record":
        return map(name_key, names_of(catalog, entity.type, fields))
    parts = [fields, *link_keys(catalog, entity.type, fields)]
    return {*map(end_key, fields.values()), *(roles_key(entity.type, part) for part in parts)}


def _digest(text: str) -> int:
    digest = blake2b(text.encode(), digest_size=8, person=b"xm-handle-1").digest()
    return int.from_bytes(digest, signed=True)
