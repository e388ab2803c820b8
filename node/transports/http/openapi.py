"""The OpenAPI document, derived from the operation table."""

import inspect
import json
import re
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import CoreRef, GenerateJsonSchema

from xm.errors import XmError
from xm.node.core.table import OPERATIONS, Operation
from xm.node.transports.http import sparql
from xm.node.transports.web.replies import STATUSES
from xm.store.read.serialize import Json
from xm.types.common import Page

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}

_ERRORS = {
    "400": "`invalid`: the request is malformed or breaks the schema.",
    "401": "`denied`: the token is missing, unknown, expired, revoked or bound to a holder.",
    "403": "`denied`: the capability does not allow this.",
    "404": "`not_found`: nothing that the caller may see has that name.",
    "409": "`conflict`: it clashes with what is stored, or a name is ambiguous.",
    "413": "`limit`: the body is too large.",
    "422": "`limit`: past a limit of size, time or budget.",
    "429": "`limit`: past a rate; see Retry-After.",
    "503": "`unreachable`: a model did not answer.",
    "default": "Any other failure.",
}


def offered_operations() -> dict[str, Operation]:
    """By path."""
    return {f"/v1/{name}": each for name, each in sorted(OPERATIONS.items()) if each.reach != "owner"}


# Generated clients know these types by their released names.
_RELEASED_NAMES = {
    "common.Written": "Receipt",
    "queries.Solutions": "SparqlResults",
    "records.Deleted": "Deletion",
    "records.End": "LinkEnd",
    "records.Event": "HistoryEvent",
    "records.Link": "MemoryLink",
    "records.Record": "MemoryRecord",
    "search.Hits": "HitPage",
    "sharing.Shared": "NewCapability",
}


class _Schemas(GenerateJsonSchema):
    def get_defs_ref(self, core_mode_ref: Any) -> Any:
        ref, mode = core_mode_ref
        ref = re.sub(r"xm\.types\.([\w.]+)", lambda found: _RELEASED_NAMES.get(found[1], found[0]), ref)
        return super().get_defs_ref((CoreRef(ref), mode))

    def normalize_name(self, name: str) -> str:
        if page := re.fullmatch(r"Page\[(\w+)\]", name):
            return _RELEASED_NAMES.get(f"records.{page[1]}", page[1]) + "Page"
        return super().normalize_name(name)

    def typed_dict_schema(self, schema: Any) -> Json:
        """Any result may gain keys."""
        return super().typed_dict_schema(schema) | {"additionalProperties": True}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Json:
        """Code generators take a key with a `default` for one that is always there."""
        described = super().default_schema(schema)
        if (default := described.pop("default", None)) is not None:
            described["description"] = f"Default: {json.dumps(default)}."
        return described

    def model_schema(self, schema: Any) -> Json:
        described = super().model_schema(schema)
        # The tag of a union is a constant with a default, and the union cannot do without it.
        if tags := [name for name, each in described.get("properties", {}).items() if "const" in each]:
            described["required"] = list(dict.fromkeys([*described.get("required", ()), *tags]))
        return described


@cache
def document() -> Json:
    operations = offered_operations()
    types: list[Any] = [("Page", "validation", TypeAdapter(Page))]
    for each in operations.values():
        types.append((("in", each.name), "validation", TypeAdapter(each.arguments)))
        types.append((("out", each.name), "validation", TypeAdapter(each.result)))
    found, definitions = TypeAdapter.json_schemas(
        types, ref_template=_SCHEMAS + "{model}", schema_generator=_Schemas
    )
    schemas = definitions["$defs"]
    # Arguments stand in place: their classes' names are no part of the interface, and many are alike.
    classes = {
        each.name: found[("in", each.name), "validation"]["$ref"].removeprefix(_SCHEMAS)
        for each in operations.values()
    }
    paths = {
        path: {"post": _operation(each, schemas[classes[each.name]], found[("out", each.name), "validation"])}
        for path, each in operations.items()
    }
    named = {name: schema for name, schema in schemas.items() if name not in classes.values()}
    failure = _json({"$ref": _SCHEMAS + "Failure"})
    return {
        "openapi": "3.1.0",
        "info": {"title": "xm", "version": version("xm-node"), "description": "Memory for LLM agents."},
        "security": [{"capability": []}],
        "paths": paths | _other_paths(),
        "components": {
            "schemas": named | {"Failure": _failure()},
            "responses": {
                status: {"description": text, "content": failure} for status, text in _ERRORS.items()
            },
            "securitySchemes": {
                "capability": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "What `xm cap export NAME --format token` prints, or a whole share link.",
                }
            },
        },
    }


def _operation(operation: Operation, arguments: Json, result: Json) -> Json:
    needs = f"Needs {' or '.join(f'`{each}`' for each in operation.needs)}." if operation.needs else ""
    whole = "The capability must see all of its space." if operation.reach == "whole" else ""
    return {
        "operationId": operation.name,
        "tags": [operation.name.partition(".")[0]],
        "description": " ".join(filter(None, [inspect.getdoc(operation.handler), needs, whole])),
        "parameters": [
            _parameter("space", "By default, the capability's own."),
            _parameter("session", "The conversation or run that this belongs to."),
            _parameter("timezone", "In which days such as yesterday are read: Europe/Oslo, or +01:00."),
            _parameter("missing_ok", "Read a space that does not exist as empty.", {"type": "boolean"}),
        ],
        "requestBody": {
            "required": "required" in arguments,
            "content": _json(
                {key: value for key, value in arguments.items() if key != "title"}
                | {"additionalProperties": False}
            ),
        },
        "responses": _responses(_json(_object(result=result, notices={"type": "array", "items": _TEXT}))),
    }


def _other_paths() -> Json:
    answers = _responses({each: {} for each in (*sparql.RESULT_FORMATS, *sparql.GRAPH_FORMATS)})
    query = _parameter("query", "Without one, the answer is the service description.")
    body = {sparql.QUERY: {"schema": _TEXT}, sparql.FORM: {"schema": _object(query=_TEXT)}}
    options = [_parameter("timeout", "In seconds."), _parameter("as_of", "A time; needs `history`.")]

    def endpoint(name: str, *parameters: Json) -> Json:
        common = {
            "tags": ["sparql"],
            "description": "SPARQL 1.1 Protocol. Needs `query`.",
            "responses": answers,
        }
        return {
            "parameters": [*parameters, *options],
            "get": {"operationId": f"{name}.get", "parameters": [query], **common},
            "post": {
                "operationId": f"{name}.post",
                "requestBody": {"required": True, "content": body},
                **common,
            },
        }

    health = _responses(_json(_object(status={"const": "ok"})))
    metrics = {"description": "Needs `admin` for all spaces.", "responses": _responses({"text/plain": {}})}
    return {
        "/sparql": endpoint("sparql"),
        "/spaces/{space}/sparql": endpoint(
            "sparql.space", {"name": "space", "in": "path", "required": True, "schema": _TEXT}
        ),
        "/healthz": {"get": {"operationId": "healthz", "security": [], "responses": health}},
        "/metrics": {"get": {"operationId": "metrics", **metrics}},
    }


def _failure() -> Json:
    codes = [XmError.code, *STATUSES]
    error = _object(code={"type": "string", "enum": codes}, message=_TEXT)
    return _object(error=error | {"additionalProperties": True})


def _responses(content: Json) -> Json:
    errors = {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
    return {"200": {"description": "Done.", "content": content}, **errors}


def _parameter(name: str, description: str, schema: Json = _TEXT) -> Json:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
