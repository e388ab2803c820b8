"""A schema as canonical XMD in JSON data. This is the stored form, so old documents must keep loading."""

from collections.abc import Callable
from typing import Any

from xm.schemas.model import Field, ObjectType, Relation, Role, Schema

XMD_VERSION = "v1"


def to_document(schema: Schema) -> dict[str, Any]:
    return given(
        xmd_version=XMD_VERSION,
        title=schema.title,
        description=schema.description,
        objects={name: _object_document(object_type) for name, object_type in schema.objects.items()},
        relations={name: relation_document(relation) for name, relation in schema.relations.items()},
    )


def from_document(document: dict[str, Any]) -> Schema:
    """The inverse of `to_document`. It checks nothing: text from outside goes through `xmd.parse`."""
    return Schema(
        {name: _object_type(name, body) for name, body in document["objects"].items()},
        {name: _relation(name, body) for name, body in document["relations"].items()},
        document.get("title"),
        document.get("description"),
    )


def scrubbed(schema: Schema, scrub: Callable[[Any], Any]) -> Schema:
    """The schema without secrets. Scrubbing its file is not enough: YAML's escapes can hide a link."""
    return from_document(scrub(to_document(schema)))


def relation_document(relation: Relation) -> dict[str, Any]:
    return given(
        description=relation.description,
        objects={
            name: given(type=role.type, on_delete=role.on_delete, description=role.description)
            for name, role in relation.roles.items()
        },
        keys={name: list(roles) for name, roles in relation.keys.items()},
    )


def _object_document(object_type: ObjectType) -> dict[str, Any]:
    return given(
        description=object_type.description,
        fields={name: _field_document(field) for name, field in object_type.fields.items()},
        primary_key=list(object_type.key),
    )


def _field_document(field: Field) -> dict[str, Any]:
    return given(
        type=field.type,
        required=field.required,
        enum=None if field.enum is None else list(field.enum),
        default=field.default,
        description=field.description,
    )


def given(**entries: Any) -> dict[str, Any]:
    """The entries that are not None."""
    return {key: value for key, value in entries.items() if value is not None}


def _object_type(name: str, body: dict[str, Any]) -> ObjectType:
    fields = {field: _field(field, entry) for field, entry in body["fields"].items()}
    return ObjectType(name, fields, tuple(body["primary_key"]), body.get("description"))


def _field(name: str, body: dict[str, Any]) -> Field:
    enum = tuple(body["enum"]) if "enum" in body else None
    return Field(name, body["type"], body["required"], enum, body.get("default"), body.get("description"))


def _relation(name: str, body: dict[str, Any]) -> Relation:
    roles = {
        role: Role(role, entry["type"], entry["on_delete"], entry.get("description"))
        for role, entry in body["objects"].items()
    }
    keys = {key: tuple(members) for key, members in body["keys"].items()}
    return Relation(name, roles, keys, body.get("description"))
