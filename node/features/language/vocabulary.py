"""The RDF terms of a view, as a model needs them to write a query."""

import re
from dataclasses import dataclass
from itertools import islice

from xm.node.features.language.briefing import Knowledge
from xm.node.models.excerpts import abridged
from xm.schemas.vocabulary import NAMESPACE, term_iri
from xm.store.read.selection import LINKS, RECORDS
from xm.store.read.serialize import Json
from xm.store.read.view import View

_FREE_TYPES = 30
_FIELDS_A_TYPE = 30
_SAMPLED = 12
_SHOWN = 2


@dataclass(frozen=True)
class Vocabulary:
    # The same for every question, until the space gains a type or a property.
    lasting: Json
    samples: Json
    terms: set[str]


def term(name: str) -> str:
    return f"xm:{name}" if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", name) else f"<{term_iri(name)}>"


def vocabulary_of(view: View, knowledge: Knowledge) -> Vocabulary:
    catalog, schema = view.catalog, view.catalog.schema
    types: dict[str, Json] = {}
    for name, kind in schema.objects.items():
        properties = {
            field: {
                "type": spec.type,
                **({"one_of": spec.enum} if spec.enum else {}),
                "description": spec.description,
            }
            for field, spec in kind.fields.items()
        }
        types[name] = {"description": kind.description, "properties": properties}
    examples = [(known.type, known.values) for known in knowledge.records.values()]
    free = [id_ for id_ in view.types_of(RECORDS) if catalog.object(id_) is None][:_FREE_TYPES]
    sampled = []
    for type_id in [*map(catalog.types.id_of, schema.objects), *free]:
        newest = islice(
            view.scan(RECORDS.of_type(type_id), newest_first=True),
            _SAMPLED if type_id in free else _SHOWN,
        )
        values = [
            (catalog.types.name_of(type_id), catalog.named(type_id, record.fields)) for record in newest
        ]
        sampled += values
        if not any(name == catalog.types.name_of(type_id) for name, _ in examples):
            examples += values[:_SHOWN]
    for name, fields in examples + sampled:
        if name not in schema.objects:
            properties = types.setdefault(name, {"properties": {}})["properties"]
            for field, value in fields.items():
                if len(properties) < _FIELDS_A_TYPE:
                    properties.setdefault(field, {"type": type(value).__name__})
    relations: dict[str, Json] = {
        name: {
            "description": relation.description,
            "roles": {role: term(spec.type) for role, spec in relation.roles.items()},
        }
        for name, relation in schema.relations.items()
    }
    links: dict[str, Json] = {}
    for type_id in [id_ for id_ in view.types_of(LINKS) if catalog.relation(id_) is None][:_FREE_TYPES]:
        for link in islice(view.scan(LINKS.of_type(type_id)), 1):
            ends = {
                role: term(catalog.types.name_of(end.type))
                for role, id_ in link.fields.items()
                if (end := view.get(id_))
            }
            name = catalog.types.name_of(type_id)
            if link.kind == "link":
                links[name] = ends
            else:
                relations[name] = {"roles": catalog.named(type_id, ends)}
    names = {
        *types,
        *relations,
        *links,
        *(p for each in types.values() for p in each["properties"]),
        *(r for each in relations.values() for r in each["roles"]),
    }

    def termed(data: Json, inner: str | None = None) -> Json:
        return {
            term(name): value | {inner: termed(value[inner])} if inner else value
            for name, value in data.items()
        }

    lasting = {
        "description": schema.description,
        "classes": termed(types, "properties"),
        "relation_classes": termed(relations, "roles"),
        "direct_links": termed(links),
    }
    samples = {
        "values_in_use": {term(name): termed(fields) for name, fields in knowledge.values.items()},
        "sample_records": [{"a": term(name), **termed(abridged(values))} for name, values in examples],
    }
    return Vocabulary(lasting, samples, {term_iri(name).removeprefix(NAMESPACE) for name in names})
