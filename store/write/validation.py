"""What a record's values must satisfy: the schema where it declares the type, and the size limits."""

import math
from functools import lru_cache

from xm.errors import InvalidInput, LimitExceeded
from xm.schemas.model import ObjectType
from xm.schemas.values import coerce
from xm.store.journal.catalog import Catalog, declared
from xm.store.journal.entity import Fields, encode
from xm.store.read.serialize import quoted

MAX_RECORD_CHARACTERS = 1_000_000
MAX_PROPERTIES = 1_000
MAX_NESTING = 16


def typed_value(kind: ObjectType | None, name: str, value: object) -> object:
    """The stored form of one value. None clears the field."""
    if kind is None:
        _check_json(name, value, MAX_NESTING)
        return value
    spec = declared(name, kind.fields)
    if spec is None:
        message = f"{kind.name} has no field {quoted(name)}; it has {', '.join(kind.fields)}"
        raise InvalidInput(message, unknown_field=name)
    if value is None:
        return None
    try:
        stored = coerce(spec, value)
    except InvalidInput as error:
        raise error.within(kind.name) from None
    if spec.name in kind.key and isinstance(stored, str) and not (stored := stored.strip()):
        raise InvalidInput(f"{kind.name}.{spec.name} is part of the key and cannot be blank")
    return stored


def _check_json(name: str, value: object, depth: int) -> None:
    if isinstance(value, str):
        return
    if isinstance(value, list | dict):
        if depth == 0:
            raise LimitExceeded(f"property {quoted(name)} is nested more than {MAX_NESTING} deep")
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            raise InvalidInput(f"property {quoted(name)} holds an object whose keys are not text")
        for item in value.values() if isinstance(value, dict) else value:
            _check_json(name, item, depth - 1)
    elif not (value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))):
        raise InvalidInput(f"property {quoted(name)} holds NaN, Infinity or another value that JSON lacks")


def missing_fields(catalog: Catalog, type_id: str, fields: Fields) -> list[str]:
    """The required and key fields that have no value."""
    return [name for id_, name in _needed(catalog, type_id) if id_ not in fields]


@lru_cache(maxsize=256)
def _needed(catalog: Catalog, type_id: str) -> list[tuple[str, str]]:
    if (kind := catalog.object(type_id)) is None:
        return []
    names = [name for name, spec in kind.fields.items() if spec.required or name in kind.key]
    return [(catalog.fields_of(type_id).id_of(name), name) for name in names]


def check_size(fields: Fields) -> None:
    if len(fields) > MAX_PROPERTIES:
        raise LimitExceeded(f"a record holds at most {MAX_PROPERTIES:,} properties")
    if len(encode(fields)) > MAX_RECORD_CHARACTERS:
        raise LimitExceeded(f"a record holds at most {MAX_RECORD_CHARACTERS:,} characters; split it")
