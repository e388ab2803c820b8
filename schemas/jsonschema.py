"""A JSON Schema, imported as a starting point.

Each object schema becomes an object type, and nesting becomes a relation between the outer and the inner
type. Whatever XMD cannot say is left out with a notice.
"""

from collections import deque
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import PurePath
from urllib.parse import unquote

from xm.errors import InvalidInput, LimitExceeded
from xm.schemas.messages import listed, shown
from xm.schemas.model import MAX_NAME_LENGTH, Field, ObjectType, Relation, Role, Schema, ValueType, check_name
from xm.schemas.reader import read_enum, read_key, read_relation, read_value
from xm.schemas.tree import MAX_CHARACTERS, MAX_DEPTH, MAX_NODES, Node
from xm.schemas.values import fold

_SIGNS = ("$schema", "$ref", "$defs", "definitions", "properties", "items", "allOf", "anyOf", "oneOf")
_TYPES: dict[str, ValueType] = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_FORMATS: dict[str, ValueType] = {"date": "date", "date-time": "datetime"}
# Keywords that the import either uses or can drop without changing what is valid.
_HANDLED = {
    *("$schema", "$id", "$comment", "$defs", "definitions", "$ref", "allOf", "properties", "required"),
    *("type", "items", "enum", "const", "default", "title", "description", "examples", "nullable"),
}


def is_json_schema(root: Node) -> bool:
    if any(root.has(key) for key in ("objects", "relations", "xmd_version")):
        return False
    return any(root.has(key) for key in _SIGNS)


def import_schema(root: Node, notices: list[str]) -> Schema:
    return _Importer(root, notices).schema()


@dataclass
class _Shape:
    """A subschema merged with those that it refers to. Shapes with one `origin` are one object type."""

    origin: Node
    name: str | None = None
    keywords: dict[str, Node] = field(default_factory=dict)
    properties: dict[str, Node] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)

    def text(self, keyword: str) -> str | None:
        return self.keywords[keyword].text(keyword) if keyword in self.keywords else None

    def types(self) -> set[str]:
        return set(_texts(self.keywords.get("type"))) - {"null"}

    def is_object(self) -> bool:
        return bool(self.properties) or "x-primary-key" in self.keywords


class _Importer:
    def __init__(self, root: Node, notices: list[str]) -> None:
        self._root = root
        self._notices = notices
        self._objects: dict[str, ObjectType] = {}
        self._relations: dict[str, Relation] = {}
        self._names: dict[Node, str] = {}
        self._taken: set[str] = set()
        self._waiting: deque[tuple[str, _Shape]] = deque()
        self._keyless: list[str] = []
        self._nodes = 0
        self._characters = 0

    def schema(self) -> Schema:
        top = self._shape(self._root)
        for hint, shape in self._entry_points(top):
            self._type_name(shape, hint)
        exported_relations = []
        while self._waiting:
            name, shape = self._waiting.popleft()
            if "x-relation" in shape.keywords:
                exported_relations.append((name, shape.keywords["x-relation"]))
            else:
                self._objects[name] = self._object_type(name, shape)
        for name, node in exported_relations:
            self._relations[name] = read_relation(name, node, self._objects, self._notices)
        if not self._objects:
            raise self._root.error("this JSON Schema describes no object; give it 'properties'")
        if self._keyless:
            self._notices.append(
                f"{self._root.filename}: JSON Schema has no keys, so every write to {listed(self._keyless)} "
                "makes a new record; add a primary_key to update by key"
            )
        return Schema(self._objects, self._relations, top.text("title"), top.text("description"))

    def _entry_points(self, top: _Shape) -> list[tuple[str, _Shape]]:
        """The outermost object schemas, each with a name to use if it has none."""
        record = self._element(top)
        if not record.is_object():
            definitions = self._entries(top.keywords.get("$defs") or top.keywords.get("definitions"))
            shapes = {name: replace(self._shape(node), name=name) for name, node in definitions.items()}
            return [(name, shape) for name, shape in shapes.items() if shape.is_object()]
        members = {name: self._shape(node) for name, node in record.properties.items()}
        # An object that only holds lists of objects is a container of records, not a record.
        if members and all(
            "items" in shape.keywords and self._element(shape).is_object() for shape in members.values()
        ):
            return [(name, self._element(shape)) for name, shape in members.items()]
        stem = PurePath(self._root.filename).name.partition(".")[0]
        return [(stem if stem.isidentifier() and stem != "schema" else "Record", record)]

    def _type_name(self, shape: _Shape, hint: str) -> str:
        if shape.origin not in self._names:
            name = self._unused(shape.name or shape.text("title") or hint, shape.origin)
            self._names[shape.origin] = name
            self._waiting.append((name, shape))
        return self._names[shape.origin]

    def _unused(self, wanted: str, node: Node) -> str:
        with node.blamed():
            name = base = check_name(" ".join(wanted[:MAX_NAME_LENGTH].split()), "type")
        numbers = count(2)
        while fold(name) in self._taken:
            self._spend(node, 1, 0)
            name = f"{base[: MAX_NAME_LENGTH - 8]}_{next(numbers)}"
        self._taken.add(fold(name))
        return name

    def _object_type(self, name: str, shape: _Shape) -> ObjectType:
        self._note_unused(shape, name)
        fields: dict[str, Field] = {}
        for label, node in shape.properties.items():
            member = self._shape(node)
            element = self._element(member)
            if element.is_object():
                self._nest(name, label, member, element)
                continue
            try:
                imported = self._field(name, label, member, label in shape.required)
                if fields.setdefault(fold(imported.name), imported) is not imported:
                    raise InvalidInput("another property has that name, letter case aside")
            except InvalidInput as error:
                self._notices.append(f"{node.place}: left out {shown(f'{name}.{label}')}: {error.message}")
        fields = {imported.name: imported for imported in fields.values()}
        key: tuple[str, ...] = ()
        if "x-primary-key" in shape.keywords:
            key = read_key(shape.keywords["x-primary-key"], f"object {shown(name)}", "field", fields)
        else:
            self._keyless.append(name)
        return ObjectType(name, fields, key, shape.text("description"))

    def _nest(self, outer: str, label: str, member: _Shape, element: _Shape) -> None:
        inner = self._type_name(element, label)
        roles = {"parent": Role("parent", outer, "cascade"), "child": Role("child", inner, "cascade")}
        key = ("parent",) if member is element else ("parent", "child")
        name = self._unused(f"{outer}_{label}", member.origin)
        self._relations[name] = Relation(name, roles, {"primary": key}, member.text("description"))
        if member is not element:
            self._note_unused(member, f"{outer}.{label}")

    def _field(self, owner: str, label: str, shape: _Shape, required: bool) -> Field:
        members = [shape.keywords["const"]] if "const" in shape.keywords else []
        if "enum" in shape.keywords:
            members = shape.keywords["enum"].items("enum")
        result = Field(check_name(label, "field"), _value_type(shape, members))
        try:
            result = replace(result, enum=read_enum(result, members) or None)
            if "default" in shape.keywords:
                result = replace(result, default=read_value(result, shape.keywords["default"], "default"))
        except InvalidInput as error:
            self._notices.append(f"{error.message} (left out)")
        self._note_unused(shape, f"{owner}.{label}")
        nullable = "null" in _texts(shape.keywords.get("type")) or shape.text("nullable") == "true"
        return replace(result, required=required and not nullable, description=shape.text("description"))

    def _note_unused(self, shape: _Shape, what: str) -> None:
        unused = [
            keyword
            for keyword, node in shape.keywords.items()
            if keyword not in _HANDLED
            and not keyword.startswith("x-")
            and not (keyword == "format" and shape.text("format") in _FORMATS)
            and not (keyword == "additionalProperties" and node.value == "false")
        ]
        if unused:
            self._notices.append(f"{shape.origin.place}: left out {listed(unused)} of {shown(what)}")

    def _element(self, shape: _Shape) -> _Shape:
        return self._shape(shape.keywords["items"]) if "items" in shape.keywords else shape

    def _shape(self, node: Node, trail: tuple[Node, ...] = ()) -> _Shape:
        if node in trail or len(trail) > MAX_DEPTH:
            raise node.error(f"$ref goes in a circle or over {MAX_DEPTH} deep; point it at a definition")
        own = self._entries(node)
        parts = self._parts(own, (*trail, node))
        shape = _Shape(node)
        if len(parts) == 1 and "properties" not in own:
            shape.origin, shape.name = parts[0].origin, parts[0].name
        local = _Shape(
            node, None, own, self._entries(own.get("properties")), set(_texts(own.get("required")))
        )
        for part in (*parts, local):
            texts = (value.value for value in part.keywords.values() if not isinstance(value.value, dict))
            entries = len(part.keywords) + len(part.properties) + len(part.required)
            self._spend(node, 1 + entries, sum(map(_length, texts)))
            shape.keywords |= part.keywords
            shape.properties |= part.properties
            shape.required |= part.required
        return shape

    def _parts(self, own: dict[str, Node], trail: tuple[Node, ...]) -> list[_Shape]:
        """The subschemas that `own` includes. "X or null" counts as X, and marks `own` nullable."""
        parts = [self._shape(part, trail) for part in own["allOf"].items("allOf")] if "allOf" in own else []
        if "$ref" in own and (target := self._target(own["$ref"])):
            shape = self._shape(target[1], trail)
            parts.append(replace(shape, name=shape.name or target[0]))
        for keyword in ("anyOf", "oneOf"):
            options = own[keyword].items(keyword) if keyword in own else []
            real = [option for option in options if _texts(self._entries(option).get("type")) != ["null"]]
            if len(real) == 1:
                parts.append(self._shape(real[0], trail))
                if len(options) > 1:
                    own["nullable"] = replace(own[keyword], value="true")
                del own[keyword]
        return parts

    def _target(self, reference: Node) -> tuple[str | None, Node] | None:
        pointer = reference.text("$ref")
        if pointer != "#" and not pointer.startswith("#/"):
            self._notices.append(f"{reference.place}: left out the $ref {shown(pointer)}; it is not local")
            return None
        name, node = None, self._root
        for step in unquote(pointer).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            if isinstance(node.value, dict) and name in node.value:
                node = node.value[name][1]
            elif isinstance(node.value, list) and name.isdecimal() and int(name[:9]) < len(node.value):
                node, name = node.value[int(name[:9])], None
            else:
                raise reference.error(f"the $ref {shown(pointer)} points at nothing; correct the path")
        return name, node

    def _entries(self, node: Node | None) -> dict[str, Node]:
        """The entries of a mapping that are not null. Any other node, such as the schema `true`, has none."""
        if node is None or not isinstance(node.value, dict):
            return {}
        self._spend(node, len(node.value), sum(map(len, node.value)))
        return {key: value for key, (_, value) in node.value.items() if not value.is_null}

    def _spend(self, node: Node, nodes: int, characters: int) -> None:
        """Count work against the limits. Like a YAML alias, a `$ref` can make a small file expand hugely."""
        self._nodes += nodes
        self._characters += characters
        if self._nodes > 10 * MAX_NODES or self._characters > 2 * MAX_CHARACTERS:
            raise LimitExceeded(f"{node.place}: too large with every $ref expanded; import a part of it")


def _value_type(shape: _Shape, members: list[Node]) -> ValueType:
    types = shape.types() or {_json_type(member) for member in members}
    if types == {"integer", "number"}:
        return "float"
    if "array" in types:
        raise InvalidInput("a field holds one value, not a list; make its items objects")
    if "object" in types:
        raise InvalidInput("it is an object with no properties; give it some")
    if len(types) != 1 or not types <= _TYPES.keys():
        raise InvalidInput("it has no single type; give it one")
    value_type = _TYPES[types.pop()]
    return _FORMATS.get(shape.text("format") or "", "str") if value_type == "str" else value_type


def _json_type(node: Node) -> str:
    text = node.text("an enum value")
    if node.unquoted and text in ("true", "false"):
        return "boolean"
    if node.unquoted and text.lstrip("-").replace(".", "", 1).isdecimal():
        return "number" if "." in text else "integer"
    return "string"


def _texts(node: Node | None) -> list[str]:
    if node is None:
        return []
    items = node.value if isinstance(node.value, list) else [node]
    return [item.value for item in items if isinstance(item.value, str)]


def _length(value: str | list[Node]) -> int:
    """The cost of a value in characters. A list item costs extra, since it may be an enum value to parse."""
    return len(value) if isinstance(value, str) else sum(100 + len(item.value) for item in value)
