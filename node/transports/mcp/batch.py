"""The JSON Schema of one change, from a space's schema, so that the calling model does the extraction."""

import json

from xm.api import Json
from xm.node.transports.mcp.tools import mapping, or_text, text
from xm.schemas.document import from_document
from xm.schemas.exports import to_json_schema

# It is part of every prompt. Past this size the model looks the types up with the `schema` tool.
MAX_SCHEMA_CHARACTERS = 60_000

# In strict mode a model must send every key, and null leaves one out.
_OR_NULL = {"type": ["string", "null"]}
_KEY = mapping("An existing record, by its key fields. A different key in `values` renames it.")
_NAMING = {
    "ref": text("An existing record, by id, name or title.") | _OR_NULL,
    "key": _KEY | {"anyOf": [*_KEY["anyOf"], {"type": "null"}]},
}
_EXTRAS = {
    "alias": text("A name by which later changes of this batch can refer to the record.") | _OR_NULL,
    "at": text("When this became true, if not at the batch's time.") | _OR_NULL,
}


def change_schema(document: Json | None) -> Json:
    """`document` is the result of `schema.show`, if the caller may see it."""
    declared = _declared(document) if document and document["objects"] else []
    if document and declared and len(json.dumps(declared)) <= MAX_SCHEMA_CHARACTERS:
        free = [] if document["strict"] else _free_form("A type that the schema does not declare.")
        return {"anyOf": [*declared, *free, _delete()], **_described(document.get("description"))}
    hint = "A type of the schema: call `schema` to see them." if declared else "Any word."
    return {"anyOf": [*_free_form(hint), _delete()]}


def adding_schema(document: Json) -> Json:
    """Without the changes that remove, and without the rare options that every type would repeat."""
    schema = change_schema(document)
    variants = [each for each in schema["anyOf"] if each != _delete()]
    for each in variants:
        each["properties"]["op"]["enum"] = each["properties"]["op"]["enum"][:1]
        each["properties"] = {k: spec for k, spec in each["properties"].items() if k not in ("key", "at")}
    return schema | {"anyOf": variants}


def _declared(document: Json) -> list[Json]:
    variants = []
    for name, body in to_json_schema(from_document(document))["$defs"].items():
        about, kind = body.get("description"), {"type": "string", "enum": [name]}
        if "x-relation" in body:
            roles = _object(
                {role: _open(spec) for role, spec in body["properties"].items()}, body["required"]
            )
            variants.append(_variant(["link", "unlink"], kind, {"roles": roles}, about))
            continue
        key = body["x-primary-key"]
        fields = {
            field: _field(spec, required=field in body["required"])
            for field, spec in body["properties"].items()
        }
        naming = f"Identified by {', '.join(key)}." if key else "It has no key: to update one, give `ref`."
        needed = f"A new one needs {', '.join(body['required'])}." if body["required"] else None
        about = " ".join(filter(None, (about, naming, needed)))
        values = or_text(_object(fields, []), "null clears one.")
        variants.append(_variant(["put"], kind, {"values": values}, about, _NAMING | _EXTRAS))
    return variants


def _open(spec: Json) -> Json:
    """google-genai fails on a boolean `additionalProperties`. The node refuses other keys all the same."""
    return {keyword: value for keyword, value in spec.items() if keyword != "additionalProperties"}


def _field(spec: Json, *, required: bool) -> Json:
    spec = dict(spec)
    if "default" in spec:
        # A client that fills in defaults would reset the field with every update.
        spec["description"] = f"{spec.get('description', '')} At first: {spec.pop('default')}.".strip()
    if not required:
        spec["type"] = [spec["type"], "null"]
        if "enum" in spec:
            spec["enum"] = [*spec["enum"], None]
    return spec


def _free_form(hint: str) -> list[Json]:
    values = mapping("The properties to set. null clears one.")
    about = 'For a plain link, {"source": REF, "target": REF}, each an id, name, title or alias.'
    roles = or_text(_object({"source": {"type": "string"}, "target": {"type": "string"}}, []), about)
    return [
        _variant(["put"], text(hint), {"values": values}, None, _NAMING | _EXTRAS),
        _variant(["link", "unlink"], text(hint), {"roles": roles}, None),
    ]


def _delete() -> Json:
    operation = {"op": {"type": "string", "enum": ["delete"]}, "type": text("The record's type.") | _OR_NULL}
    return _object(operation | _NAMING, ["op"]) | _described("Delete the record that `ref` or `key` names.")


def _variant(ops: list[str], kind: Json, body: Json, about: str | None, optional: Json | None = None) -> Json:
    required = {"op": {"type": "string", "enum": ops}, "type": kind, **body}
    return _object(required | (optional or {}), list(required)) | _described(about)


def _object(properties: Json, required: list[str]) -> Json:
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def _described(description: str | None) -> Json:
    return {"description": description} if description else {}
