"""Pydantic models and rdflib graphs. Imported only by the methods that take or return them."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic.json_schema import models_json_schema
from pydantic_core import PydanticSerializationError, to_jsonable_python

from xm.errors import InvalidInput
from xm.types.queries import Solutions
from xm.types.records import Record

if TYPE_CHECKING:
    from rdflib import Graph

M = TypeVar("M", bound=BaseModel)

_TRIPLE = ["subject", "predicate", "object"]


def type_name(model: type[BaseModel]) -> str:
    return model.model_config.get("title") or model.__name__


def as_json(values: BaseModel | Mapping[str, Any]) -> dict[str, Any]:
    """Fields go by their names, since aliases may differ between reading and writing."""
    try:
        data: dict[str, Any] = to_jsonable_python(values, by_alias=False, round_trip=True)
    except PydanticSerializationError as error:
        raise InvalidInput(f"the values are not JSON data: {error}") from None
    return data


def as_model(model: type[M], record: Record) -> M:
    # A None is stored as no property, which Pydantic would call missing or replace with the default.
    absent = {
        name: None
        for name, field in model.model_fields.items()
        if type(None) in getattr(field.annotation, "__args__", ())
    }
    try:
        # As JSON, so that a strict model too reads a date or an enum from text.
        return model.model_validate_json(
            json.dumps(absent | record["properties"]), by_alias=False, by_name=True
        )
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise InvalidInput(f"record {record['id']} does not fit {model.__name__}: {cause}") from None


def json_schema(models: Iterable[type[BaseModel]]) -> str:
    """Only flat models: a nested one is saved as one value, which no field of a schema can hold."""
    chosen = list(models)
    try:
        names, document = models_json_schema([(model, "validation") for model in chosen], by_alias=False)
    except PydanticUserError as error:
        raise InvalidInput(f"these models have no JSON Schema: {error.message}") from None
    definitions = document.get("$defs", {})

    def resolved(schema: dict[str, Any]) -> dict[str, Any]:
        return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    types = {type_name(model): resolved(names[model, "validation"]) for model in chosen}
    for name, body in types.items():
        for field, schema in body.get("properties", {}).items():
            kinds = {resolved(each).get("type") for each in schema.get("anyOf", [schema])}
            if kinds & {"array", "object"}:
                raise InvalidInput(f"{name}.{field} holds several values, but a field of a schema holds one")
    enums = {name: body for name, body in definitions.items() if "properties" not in body}
    return json.dumps({"$defs": enums | types})


def as_graph(solutions: Solutions) -> "Graph":
    from rdflib import Graph
    from rdflib.plugins.sparql.results.jsonresults import parseJsonTerm

    rows = solutions["results"]["bindings"] if solutions["head"].get("vars") == _TRIPLE else None
    if rows is None or any(len(row) < len(_TRIPLE) for row in rows):
        raise InvalidInput("a graph needs a CONSTRUCT or DESCRIBE query; use sparql() for others")
    graph = Graph()
    graph.bind("xm", "https://xm.dev/ns/v1#")
    for row in rows:
        subject, predicate, value = (parseJsonTerm({**row[place]}) for place in _TRIPLE)  # type: ignore[dict-item]
        graph.add((subject, predicate, value))
    return graph
