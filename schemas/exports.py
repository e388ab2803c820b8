"""A schema in the languages of other validators: JSON Schema 2020-12 and SHACL Core.

Neither can say that a key is unique, so neither export checks it.
"""

import json
from typing import Any
from urllib.parse import quote

from xm.schemas.document import given, relation_document
from xm.schemas.model import Field, ObjectType, Relation, Role, Scalar, Schema, ValueType
from xm.schemas.values import as_text
from xm.schemas.vocabulary import DATATYPES, NAMESPACE, PREFIXES, XSD, term_iri

_JSON_TYPES: dict[ValueType, dict[str, str]] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "datetime": {"type": "string", "format": "date-time"},
}
_SHACL_PREFIXES = {"rdfs": PREFIXES["rdfs"], "sh": "http://www.w3.org/ns/shacl#", "xm": NAMESPACE, "xsd": XSD}


def to_json_schema(schema: Schema) -> dict[str, Any]:
    """Describes `{type name: [record, …]}`. The `x-` keywords let an import recover keys and relations."""
    definitions = {name: _object_schema(object_type) for name, object_type in schema.objects.items()}
    definitions |= {name: _relation_schema(relation, schema) for name, relation in schema.relations.items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **given(title=schema.title, description=schema.description),
        "type": "object",
        "properties": {name: {"type": "array", "items": {"$ref": _pointer(name)}} for name in definitions},
        "$defs": definitions,
    }


def to_shacl(schema: Schema) -> str:
    """Turtle, with one node shape for each object type and relation."""
    shapes = ["".join(f"@prefix {name}: <{iri}> .\n" for name, iri in _SHACL_PREFIXES.items())]
    for name, object_type in schema.objects.items():
        fields = [_field_shape(field, object_type) for field in object_type.fields.values()]
        shapes.append(_node_shape(name, object_type.description, fields))
    for name, relation in schema.relations.items():
        roles = [_role_shape(role) for role in relation.roles.values()]
        shapes.append(_node_shape(name, relation.description, roles))
    return "\n".join(shapes)


def _pointer(name: str) -> str:
    return "#/$defs/" + quote(name.replace("~", "~0").replace("/", "~1"))


def _closed_object(
    description: str | None, properties: dict[str, Any], required: list[str]
) -> dict[str, Any]:
    return given(
        type="object",
        description=description,
        properties=properties,
        required=required,
        additionalProperties=False,
    )


def _field_schema(field: Field) -> dict[str, Any]:
    enum = None if field.enum is None else list(field.enum)
    return _JSON_TYPES[field.type] | given(enum=enum, default=field.default, description=field.description)


def _object_schema(owner: ObjectType) -> dict[str, Any]:
    properties = {name: _field_schema(field) for name, field in owner.fields.items()}
    required = [name for name, field in owner.fields.items() if owner.needs(field)]
    return _closed_object(owner.description, properties, required) | {"x-primary-key": list(owner.key)}


def _relation_schema(relation: Relation, schema: Schema) -> dict[str, Any]:
    properties = {
        name: _role_schema(role, schema.objects[role.type]) for name, role in relation.roles.items()
    }
    required = [name for name, role in relation.roles.items() if role.on_delete == "cascade"]
    body = _closed_object(relation.description, properties, required)
    return body | {"x-relation": relation_document(relation)}


def _role_schema(role: Role, target: ObjectType) -> dict[str, Any]:
    """A role holds its record's key or, if the type has no key, a reference. Batches do the same."""
    if not target.key:
        return given(type="string", description=role.description)
    key = {name: _field_schema(target.fields[name]) for name in target.key}
    return _closed_object(role.description, key, list(target.key))


def _node_shape(name: str, description: str | None, properties: list[dict[str, str | None]]) -> str:
    statements = ["[] a sh:NodeShape", f"sh:targetClass {_term(name)}"]
    if description is not None:
        statements.append(f"rdfs:comment {_literal(description)}")
    for shape in properties:
        lines = [f"        sh:{predicate} {value}" for predicate, value in given(**shape).items()]
        statements.append("sh:property [\n" + " ;\n".join(lines) + "\n    ]")
    return " ;\n    ".join(statements) + " .\n"


def _property_shape(member: Field | Role, required: bool) -> dict[str, str | None]:
    return {
        "path": _term(member.name),
        "description": None if member.description is None else _literal(member.description),
        "minCount": "1" if required else None,
        "maxCount": "1",
    }


def _field_shape(field: Field, owner: ObjectType) -> dict[str, str | None]:
    members = " ".join(_literal(member, field.type) for member in field.enum or ())
    return _property_shape(field, owner.needs(field)) | {
        "datatype": _datatype(field.type),
        "in": f"( {members} )" if members else None,
        "defaultValue": None if field.default is None else _literal(field.default, field.type),
    }


def _role_shape(role: Role) -> dict[str, str | None]:
    return _property_shape(role, role.on_delete == "cascade") | {"class": _term(role.type)}


def _term(name: str) -> str:
    return f"xm:{name}" if name.isascii() and name.isidentifier() else f"<{term_iri(name)}>"


def _datatype(value_type: ValueType) -> str:
    return DATATYPES[value_type].replace(XSD, "xsd:")


def _literal(value: Scalar, value_type: ValueType = "str") -> str:
    # Every escape that JSON writes is a Turtle escape too.
    quoted = json.dumps(as_text(value), ensure_ascii=False)
    return quoted if value_type == "str" else f"{quoted}^^{_datatype(value_type)}"
