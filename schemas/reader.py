"""The rules of XMD: from a tree of text to a checked schema."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from xm.schemas.document import XMD_VERSION
from xm.schemas.messages import listed, shown, suggestion
from xm.schemas.model import Field, ObjectType, OnDelete, Relation, Role, Scalar, Schema, ValueType
from xm.schemas.tree import Node
from xm.schemas.values import MAX_MEMBER_LENGTH, as_bool, coerce, fold

_Choice = TypeVar("_Choice")

_SCHEMA_OPTIONS = ("xmd_version", "title", "description", "objects", "relations")
_OBJECT_OPTIONS = ("description", "fields", "primary_key", "keys")
_FIELD_OPTIONS = ("type", "required", "enum", "default", "description")
_RELATION_OPTIONS = ("description", "objects", "keys")
_ROLE_OPTIONS = ("type", "on_delete", "description")

_VALUE_TYPES: dict[str, ValueType] = {
    "str": "str",
    "string": "str",
    "int": "int",
    "integer": "int",
    "float": "float",
    "bool": "bool",
    "boolean": "bool",
    "date": "date",
    "datetime": "datetime",
}
_ON_DELETE: dict[str, OnDelete] = {"cascade": "cascade", "nullify": "nullify"}
_EXAMPLE = "objects: {Person: {fields: {name: {type: str}}}}"


def read_schema(root: Node, notices: list[str]) -> Schema:
    """Appends to `notices` what is legal but may not be what the writer meant."""
    if root.is_null:
        raise root.error(f"the schema is empty; start with {_EXAMPLE}")
    # Before anything else, since a newer version may have keys that this one would call unknown.
    for key, value in root.pairs("the schema", _EXAMPLE):
        if key.value == "xmd_version" and not value.is_null:
            _check_version(value)
    options = root.options("the schema", _SCHEMA_OPTIONS, _EXAMPLE)
    if "objects" not in options:
        raise root.error(f"the schema has no objects; add {_EXAMPLE}")
    taken: dict[str, str] = {}
    objects = {
        name: _read_object(name, body, notices)
        for name, body in _declarations(options["objects"], "object", taken, notices).items()
    }
    relations = {
        name: read_relation(name, body, objects, notices)
        for name, body in _declarations(options.get("relations"), "relation", taken, notices).items()
    }
    return Schema(objects, relations, _text(options, "title"), _text(options, "description"))


def read_relation(name: str, node: Node, objects: Collection[str], notices: list[str]) -> Relation:
    what = f"relation {shown(name)}"
    options = node.options(what, _RELATION_OPTIONS, "objects: {member: {type: Person}, team: {type: Team}}")
    roles = {
        role: _read_role(role, body, objects)
        for role, body in _declarations(options.get("objects"), "role", {}, notices).items()
    }
    if len(roles) < 2:
        raise node.error(f"{what} needs two or more roles; list them under 'objects'")
    keys = _read_keys(options["keys"], what, "role", roles) if "keys" in options else {}
    return Relation(name, roles, keys, _text(options, "description"))


def read_enum(field: Field, items: list[Node]) -> tuple[Scalar, ...]:
    members: dict[Scalar, Scalar] = {}
    for item in items:
        if len(item.text("an enum value")) > MAX_MEMBER_LENGTH:
            raise item.error(f"an enum value is over {MAX_MEMBER_LENGTH} characters; shorten it")
        member = read_value(field, item, "enum")
        identity = fold(member) if isinstance(member, str) else member
        if identity in members:
            raise item.error(
                f"the enum of field {shown(field.name)} has {shown(members[identity])} and "
                f"{shown(item.value)}, which count as one value; remove one"
            )
        members[identity] = member
    return tuple(members.values())


def read_value(field: Field, node: Node, what: str) -> Scalar:
    text = node.text(f"the {what} of field {shown(field.name)}")
    with node.blamed(what):
        return coerce(field, text)


def read_key(node: Node, owner: str, kind: str, known: Collection[str]) -> tuple[str, ...]:
    """The names of the fields or roles, as `kind` says, that form a key. A single name needs no list."""
    key: dict[str, None] = {}
    for item in [node] if isinstance(node.value, str) else node.items(f"the key of {owner}"):
        name = item.name(kind)
        if name not in known:
            raise item.error(f"{owner} has no {kind} {shown(name)} for its key; {suggestion(name, known)}")
        if name in key:
            raise item.error(f"the key of {owner} lists {shown(name)} twice; remove one")
        key[name] = None
    return tuple(key)


def _check_version(node: Node) -> None:
    text = node.text("xmd_version")
    found = re.fullmatch(r"[vV]?(\d{1,9})(?:\.(\d{1,9}))?", text.strip())
    version = (int(found[1]), int(found[2] or 0)) if found else (0, 0)
    if version > (1, 0):
        raise node.error(f"xmd_version {shown(text)} is newer than {XMD_VERSION}; upgrade xm to read this")
    if version < (1, 0):
        raise node.error(f"unknown xmd_version {shown(text)}; write {XMD_VERSION}")


def _declarations(node: Node | None, kind: str, taken: dict[str, str], notices: list[str]) -> dict[str, Node]:
    """Each declared name with its body. `taken` says where each case-folded name is in use already."""
    bodies = {}
    for key, body in node.pairs(f"the {kind}s", "name: {…}") if node else ():
        name = key.name(kind)
        what = f"{kind} {shown(name)}"
        if body.is_null:
            notices.append(f"{key.place}: {what} is null, so it is left out")
            continue
        if clash := taken.get(fold(name)):
            raise key.error(f"{what} clashes with {clash}; names must differ by more than letter case")
        taken[fold(name)] = f"{what} on line {key.line}"
        bodies[name] = body
    return bodies


def _read_object(name: str, node: Node, notices: list[str]) -> ObjectType:
    what = f"object {shown(name)}"
    options = node.options(what, _OBJECT_OPTIONS, "fields: {name: {type: str}}")
    fields = {
        field: _read_field(field, body)
        for field, body in _declarations(options.get("fields"), "field", {}, notices).items()
    }
    older = _read_keys(options["keys"], what, "field", fields) if "keys" in options else {}
    if len({frozenset(key) for key in older.values()}) > 1:
        raise options["keys"].error(f"{what} has the keys {listed(older)}, but may have only one; keep one")
    key = next(iter(older.values()), ())
    if "primary_key" in options:
        primary = read_key(options["primary_key"], what, "field", fields)
        if key and set(key) != set(primary):
            raise options["keys"].error(f"'keys' and 'primary_key' of {what} disagree; remove 'keys'")
        key = primary
    elif not node.has("keys"):
        key = tuple(field.name for field in fields.values() if field.required)
    return ObjectType(name, fields, key, _text(options, "description"))


def _read_field(name: str, node: Node) -> Field:
    what = f"field {shown(name)}"
    options = node.options(what, _FIELD_OPTIONS, "type: str")
    if "type" not in options:
        raise node.error(f"{what} has no type; add one, such as 'type: str'")
    field = Field(name, _choice(options["type"], f"type of {what}", _VALUE_TYPES))
    if required := options.get("required"):
        with required.blamed(f"'required' of {what}"):
            field = replace(field, required=as_bool(required.value))
    if enum := options.get("enum"):
        field = replace(field, enum=read_enum(field, enum.items(f"the enum of {what}")))
        if not field.enum:
            raise enum.error(f"the enum of {what} is empty; list its values, or remove it")
    default = read_value(field, options["default"], "default") if "default" in options else None
    return replace(field, default=default, description=_text(options, "description"))


def _read_role(name: str, node: Node, objects: Collection[str]) -> Role:
    what = f"role {shown(name)}"
    options = node.options(what, _ROLE_OPTIONS, "type: Person, on_delete: cascade")
    if "type" not in options:
        raise node.error(f"{what} has no type; add 'type:' with the name of an object")
    target = options["type"].name("object")
    if target not in objects:
        raise options["type"].error(f"{what} names no object: {shown(target)}; {suggestion(target, objects)}")
    on_delete: OnDelete = "cascade"
    if "on_delete" in options:
        on_delete = _choice(options["on_delete"], f"on_delete of {what}", _ON_DELETE)
    return Role(name, target, on_delete, _text(options, "description"))


def _read_keys(node: Node, owner: str, kind: str, known: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Named keys. A bare list is one key, named "primary"; a null or empty key is none."""
    keys = {}
    if isinstance(node.value, dict):
        for name, body in _declarations(node, "key", {}, []).items():
            keys[name] = read_key(body, owner, kind, known)
    else:
        keys["primary"] = read_key(node, owner, kind, known)
    return {name: key for name, key in keys.items() if key}


def _choice(node: Node, what: str, choices: Mapping[str, _Choice]) -> _Choice:
    text = node.text(f"the {what}")
    choice = choices.get(text.strip().lower())
    if choice is None:
        raise node.error(f"the {what} cannot be {shown(text)}; {suggestion(text, choices)}")
    return choice


def _text(options: dict[str, Node], option: str) -> str | None:
    return options[option].text(f"the {option}") if option in options else None
