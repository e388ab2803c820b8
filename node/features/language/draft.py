"""What a text says, collected item by item. An item enters only if the schema and the text support it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from xm.errors import InvalidInput
from xm.node.features.language.briefing import MAX_KNOWN, Knowledge, Known
from xm.node.features.language.findings import FieldItem, LinkItem, RecordItem, Unstored, ValueItem
from xm.node.features.language.values_in_use import ValuesInUse
from xm.node.models.dialogue import Rejection
from xm.node.models.excerpts import abridged
from xm.schemas.model import Field, ObjectType, Scalar, Schema
from xm.schemas.values import coerce, fold
from xm.store.journal.catalog import declared
from xm.store.journal.index_keys import NAMING_FIELDS, as_text
from xm.store.read.serialize import Json, quoted
from xm.store.text.support import Span, Support, locate
from xm.store.text.wording import Source, words_of


@dataclass
class Drafted:
    """A record with the changes that the text makes. A value of None clears its field."""

    kind: ObjectType
    known: Known | None = None
    action: str = "keep"
    span: Span | None = None
    values: dict[str, Scalar | None] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    # The fields whose values the checks could neither confirm nor rule out.
    doubted: set[str] = field(default_factory=set)

    @property
    def missing(self) -> list[str]:
        needed = [n for n, spec in self.kind.fields.items() if self.kind.needs(spec) and spec.default is None]
        return [] if self.known else [name for name in needed if self.values.get(name) is None]


def _names_of(record: Drafted) -> list[str]:
    values = record.known.values if record.known else {}
    return [as_text(values[name]) for name in (*record.kind.key, *NAMING_FIELDS) if name in values]


def _is_form_of(name: str, other: str) -> bool:
    """Whether one name has all the words of the other, as "Ada Lovelace" has those of "Ada"."""
    one, two = ({*words_of(each), *re.findall(r"[1-9]\d*", each)} for each in (name, other))
    return one <= two or two <= one


@dataclass(frozen=True)
class DraftedLink:
    action: str
    type: str
    roles: dict[str, str]
    span: Span


@dataclass(frozen=True)
class Unplaced:
    """A passage for which the schema has no place. The model's `fact` only helps to tell whom it concerns."""

    passage: str
    fact: str
    record_ids: list[str]


class Draft:
    def __init__(self, schema: Schema, text: str, today: date) -> None:
        self.schema = schema
        self.text = text
        self.records: dict[str, Drafted] = {}
        self.links: list[DraftedLink] = []
        self.unstored: list[Unplaced] = []
        self.dropped: list[Json] = []
        # Whether a judge model checks the wording of values. Numbers are always checked by code.
        self.judged = False
        self._today = today
        self._piece: Span = (0, len(text))
        self._aliases: dict[str, str] = {}
        self._in_use: ValuesInUse = {}
        self._shown: set[str] = set()
        # Known records that the model gave a different key. It probably means another record by them.
        self._mistaken: set[str] = set()
        self._support = Support(text, today)
        self._source = Source(text)

    def turn_to(self, piece: Span) -> None:
        self._piece, self._shown, self._mistaken = piece, set(), set()

    def is_in_piece(self, span: Span) -> bool:
        return span[0] >= self._piece[0]

    def introduce(self, knowledge: Knowledge) -> Json:
        """The known records and links for a prompt, with the latest from earlier pieces of the text."""
        earlier = [alias for alias, record in self.records.items() if record.span][-MAX_KNOWN:]
        for known in knowledge.records.values():
            if known.id not in self._aliases and known.type in self.schema.objects:
                self._aliases[known.id] = alias = f"k{len(self._aliases) + 1}"
                self.records[alias] = Drafted(self.schema.objects[known.type], known)
        aliases = dict.fromkeys(
            [*(self._aliases[id_] for id_ in knowledge.records if id_ in self._aliases), *earlier]
        )
        self._shown |= aliases.keys()
        self._in_use = knowledge.values
        names = (name for alias in aliases for name in _names_of(self.records[alias]))
        self._support = Support(self.text, self._today, " ".join(filter(self._mentions, names)))
        links = [
            {"type": type_, "roles": {role: self._aliases[end] for role, end in roles.items()}}
            for type_, roles in knowledge.links
            if all(end in self._aliases for end in roles.values())
        ]
        return {
            "values_in_use": knowledge.values,
            "known_records": [self.brief(alias) for alias in aliases],
            "known_links": links,
            "first_new_id": f"n{self._next_new()}",
        }

    def _next_new(self) -> int:
        return 1 + max(
            (int(alias[1:10]) for alias in self.records if alias[:1] == "n" and alias[1:].isdecimal()),
            default=0,
        )

    def brief(self, alias: str) -> Json:
        record = self.records[alias]
        values = (record.known.values if record.known else {}) | record.values
        return {
            "id": alias,
            "type": record.kind.name,
            "values": abridged(
                {k: v for k, v in values.items() if v is not None and k in record.kind.fields}
            ),
        }

    def locate(self, quote: str) -> Span:
        start, end = locate(self.text[slice(*self._piece)], quote)
        return self._piece[0] + start, self._piece[0] + end

    def kind_named(self, name: str) -> ObjectType:
        if not (kind := declared(name, self.schema.objects)):
            raise InvalidInput(f"the schema has no object type {quoted(name)}")
        return kind

    def add_record(self, item: RecordItem) -> None:
        kind, span = self.kind_named(item.type), self.locate(item.quote)
        record = self.records.get(item.id)
        if (record is None and item.id[:1] == "k" and item.id[1:].isdecimal()) or (
            record and item.id not in self._shown
        ):
            raise InvalidInput(
                f"{quoted(item.id)} is not among the known records; give a new record a new id"
            )
        record = record or Drafted(kind)
        if record.kind is not kind:
            raise InvalidInput(f"{quoted(item.id)} is a {record.kind.name}")
        if item.action != "keep" and record.known and not self._is_mentioned(record):
            raise InvalidInput(f"the text does not name {quoted(item.id)}, so it cannot {item.action} it")
        if item.action != "keep":
            record.action, record.span = item.action, span
        elif record.action != "delete":  # a deletion is confirmed by its own quote
            record.span = span
        self.records[item.id] = record
        self._shown.add(item.id)
        self._mistaken.discard(item.id)

    def _is_mentioned(self, record: Drafted) -> bool:
        assert record.known is not None
        return any(map(self._mentions, _names_of(record) or map(as_text, record.known.values.values())))

    def _mentions(self, name: str) -> bool:
        """Whether the text has any word or number of the name."""
        has_figures = re.search(r"\d", name) is not None and self._source.has_figures(name)
        return has_figures or any(map(self._source.has_word, words_of(name)))

    def _record(self, alias: str) -> Drafted:
        if alias not in self._shown:
            raise InvalidInput(f"no record has the id {quoted(alias)}")
        if alias in self._mistaken:
            raise InvalidInput(f"{quoted(alias)} was given the key of another record")
        return self.records[alias]

    def field_of(self, item: FieldItem | ValueItem) -> tuple[Drafted, Field]:
        record = self._record(item.id)
        if not (spec := declared(item.field, record.kind.fields)):
            raise InvalidInput(f"{record.kind.name} has no field {quoted(item.field)}")
        return record, spec

    def add_value(self, item: ValueItem) -> None:
        if item.value is None or not item.value.strip():
            return  # says that nothing is stated; clearing is explicit
        if not item.quotes:
            raise InvalidInput("a value needs a quote")
        (record, spec), spans = self.field_of(item), sorted(map(self.locate, item.quotes))
        value, is_key = coerce(spec, item.value.strip()), spec.name in record.kind.key
        if record.known and is_key and record.action != "rename":
            if not _is_form_of(as_text(value), as_text(record.known.values.get(spec.name, ""))):
                self._retract(item.id)
                raise InvalidInput(
                    f"{quoted(item.id)} has another {spec.name}, so nothing about it was accepted; "
                    "list the record again, under a new id if it is another, with all its values and links"
                )
            return
        quotes = [self.text[slice(*span)] for span in spans]
        in_use = self._in_use.get(record.kind.name, {}).get(spec.name, ())
        spelling = next((each for each in in_use if fold(each) == fold(as_text(value))), None)
        # A number's parts are never joined: "5" and "million" from two places do not state 5,000,000.
        passages = [" ".join(quotes)] if isinstance(value, str) else quotes
        is_for_judge = self.judged and isinstance(value, str) and not re.search(r"\d", value)

        def is_stated(support: Support, passages: list[str]) -> bool:
            return any(support.supports(each, spec, value, is_key=is_key) for each in passages)

        if is_for_judge or is_stated(self._support, passages):
            record.doubted.discard(spec.name)
        elif is_stated(self._support.lenient, [*passages, " ".join(quotes)]):
            record.doubted.add(spec.name)
        elif record.known and fold(as_text(record.known.values.get(spec.name, ""))) == fold(as_text(value)):
            return  # only repeats what is known
        elif spelling is not None:  # the text may say the same in other words
            record.doubted.add(spec.name)
        else:
            raise InvalidInput(
                f"the quote {quoted(' … '.join(item.quotes))} does not state {quoted(value)}; "
                "if the value has parts, give a quote for each"
            )
        record.values[spec.name] = spelling or value
        record.spans[spec.name] = spans[0][0], max(end for _, end in spans)

    def _retract(self, alias: str) -> None:
        self._mistaken.add(alias)
        record = self.records[alias]
        record.action = "keep"
        for name in [name for name, span in record.spans.items() if self.is_in_piece(span)]:
            del record.values[name], record.spans[name]

    def clear_value(self, item: FieldItem) -> None:
        (record, spec), span = self.field_of(item), self.locate(item.quote)
        if record.kind.needs(spec):
            raise InvalidInput(f"{record.kind.name}.{spec.name} is required and cannot be cleared")
        # A new value in the same piece of text replaces the old one anyway.
        if not (spec.name in record.spans and self.is_in_piece(record.spans[spec.name])):
            record.values[spec.name], record.spans[spec.name] = None, span

    def add_link(self, item: LinkItem) -> None:
        if not (relation := declared(item.type, self.schema.relations)):
            raise InvalidInput(f"the schema has no relation {quoted(item.type)}")
        roles = {}
        for given in item.roles:
            if not (role := declared(given.role, relation.roles)) or role.name in roles:
                raise InvalidInput(f"{relation.name} has each of the roles {', '.join(relation.roles)} once")
            if self._record(given.id).kind.name != role.type:
                raise InvalidInput(f"role {role.name} of {relation.name} takes a {role.type}")
            roles[role.name] = given.id
        if missing := [
            name for name, role in relation.roles.items() if role.on_delete == "cascade" and name not in roles
        ]:
            raise InvalidInput(f"{relation.name} needs a record for {', '.join(missing)}")
        link = DraftedLink(item.action, relation.name, roles, self.locate(item.quote))
        # A later statement about the same link replaces an earlier one.
        self.links = [each for each in self.links if (each.type, each.roles) != (link.type, link.roles)]
        self.links.append(link)

    def add_unstored(self, item: Unstored) -> None:
        # Keep the text's own words, since the model's could be invented.
        with suppress(InvalidInput):
            start, end = self.locate(item.quote)
            mentioned = [
                each.known.id
                for each in self.records.values()
                if each.known and each.span and start <= each.span[0] < end
            ]
            self.unstored.append(Unplaced(self.text[start:end], item.fact, mentioned))

    def lacking(self) -> list[str]:
        return [
            f"{alias} ({record.kind.name}) needs a value for {', '.join(record.missing)}"
            for alias, record in self.records.items()
            if record.missing and record.action != "delete" and alias in self._shown
        ]

    def drop(self, what: str, reason: str, **facts: object) -> None:
        self.dropped.append({"what": what, "reason": reason, **facts})

    def drop_rejected(self, rejections: list[Rejection]) -> None:
        for rejection in rejections:
            item = rejection.item if isinstance(rejection.item, dict) else {}
            record = self.records.get(str(item.get("id")))
            what = str(item.get("type") or (record.kind.name if record else rejection.part))[:128]
            if "field" in item:
                what += f".{str(item['field'])[:128]}" + (
                    f" = {quoted(item['value'])}" if "value" in item else ""
                )
            self.drop(what, rejection.reason)
