"""What a model is told of a view. Its size depends on the schema and the text, never on the store."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice

from xm.node.features.language.values_in_use import ValuesInUse, values_in_use
from xm.schemas.model import Field, ObjectType, Relation, Role, Schema
from xm.store.journal.entity import DISTILLED_FROM, Entity
from xm.store.read.lookup import named_in
from xm.store.read.selection import RECORDS
from xm.store.read.serialize import Json, label, ordered_roles
from xm.store.read.view import View
from xm.store.text.wording import words_of

MAX_KNOWN = 40
_MAX_MATCHES = 25
_BEST_MATCHES = 3
_NAMESAKES = 3
_LINKS_A_RECORD = 8
_MAX_LINKS = 60

# What is extracted in a space with no schema. The roles of `about` make it a plain link.
PLAIN = Schema(
    objects={
        "entity": ObjectType(
            "entity",
            {
                "name": Field("name", "str", required=True, description="Its fullest name in the text."),
                "kind": Field(
                    "kind", "str", enum=("person", "organisation", "place", "project", "product", "other")
                ),
            },
            ("name",),
            "A named person, organisation, place, project or thing that a fact is about.",
        ),
        "fact": ObjectType(
            "fact",
            {
                "content": Field(
                    "content",
                    "str",
                    required=True,
                    description="One sentence that stands alone, in the text's words, "
                    "with names for pronouns.",
                ),
                "date": Field(
                    "date", "date", description="When it happened or will happen, if the text says."
                ),
            },
            (),
            "One thing worth remembering. "
            "When the text changes or contradicts a known fact, give that fact new content.",
        ),
    },
    relations={
        "about": Relation(
            "about",
            {"source": Role("source", "fact", "cascade"), "target": Role("target", "entity", "cascade")},
            {},
            "A fact and each entity that it concerns.",
        )
    },
)


@dataclass(frozen=True)
class Known:
    """A stored record, with the names of its type and fields in place of their ids."""

    id: str
    type: str
    values: Json


@dataclass
class Knowledge:
    records: dict[str, Known] = field(default_factory=dict)
    links: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    values: ValuesInUse = field(default_factory=dict)


def knowledge_of(
    view: View, text: str, hits: Iterable[Entity], types: Iterable[str] | None, first: Iterable[str] = ()
) -> Knowledge:
    """The records that the text names or resembles and, with room left, the newest.

    Links, and the records at their ends, come only for those that the text touches.
    """
    wanted = None if types is None else set(map(view.catalog.type_id, types))
    found = Knowledge(values=values_in_use(view))

    def add(record: Entity | None, most: int) -> bool:
        if (
            record
            and record.kind == "record"
            and (wanted is None or record.type in wanted)
            and len(found.records) < most
        ):
            name = view.catalog.types.name_of(record.type)
            found.records[record.id] = Known(record.id, name, view.catalog.named(record.type, record.fields))
        return record is not None and record.id in found.records

    named = [*map(view.get, first), *islice(named_in(view, text), _MAX_MATCHES)]
    matches = {each.id: each for each in chain(named, hits) if each and add(each, _MAX_MATCHES)}
    links: dict[str, Entity] = {}
    for record in _touched(view, text, [each for each in named if each and each.id in matches], matches):
        stated = (link for link in view.links_of(record, newest_first=True) if link.type != DISTILLED_FROM)
        for link in islice(stated, _LINKS_A_RECORD):
            if len(links) < _MAX_LINKS and all(
                end in found.records or add(view.get(end), MAX_KNOWN) for end in link.fields.values()
            ):
                links[link.id] = link
    for record in islice(view.scan(RECORDS, newest_first=True), MAX_KNOWN):
        add(record, _MAX_MATCHES)
    found.links = [
        (view.catalog.types.name_of(link.type), ordered_roles(view, link)) for link in links.values()
    ]
    return found


def _touched(view: View, text: str, named: list[Entity], matches: dict[str, Entity]) -> list[Entity]:
    """Those that the text names in full, or by a word that few of them share, and the best matches."""
    unexplained = {*words_of(text)}.difference(*(words_of(label(view, each)) for each in named))
    bearers: dict[str, list[Entity]] = {}
    for record in matches.values():
        for word in unexplained.intersection(words_of(label(view, record))):
            bearers.setdefault(word, []).append(record)
    partly = [record for records in bearers.values() if len(records) <= _NAMESAKES for record in records]
    touched = {each.id for each in chain(named, partly, islice(matches.values(), _BEST_MATCHES))}
    return [record for record in matches.values() if record.id in touched]


def _nonempty(**entries: object) -> Json:
    return {key: value for key, value in entries.items() if value not in (None, False, (), {})}


def schema_brief(schema: Schema) -> Json:
    """The schema for a prompt. It leaves out whatever would only say "none" or "no"."""

    def field_brief(spec: Field) -> Json:
        required = spec.required and spec.default is None
        return _nonempty(type=spec.type, required=required, one_of=spec.enum, description=spec.description)

    def role_brief(role: Role) -> Json:
        return _nonempty(type=role.type, optional=role.on_delete == "nullify", description=role.description)

    objects, relations = {}, {}
    for name, kind in schema.objects.items():
        fields = {spec.name: field_brief(spec) for spec in kind.fields.values()}
        objects[name] = _nonempty(description=kind.description, key=kind.key, fields=fields)
    for name, relation in schema.relations.items():
        roles = {role.name: role_brief(role) for role in relation.roles.values()}
        relations[name] = _nonempty(description=relation.description, roles=roles)
    return _nonempty(description=schema.description, objects=objects, relations=relations)


def time_brief(time: datetime) -> str:
    return time.strftime("%A %Y-%m-%d %H:%M %Z")
