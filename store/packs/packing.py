"""Choosing what goes into a context pack. It never holds more tokens than its budget."""

from bisect import bisect
from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice

from xm.schemas.times import format_day
from xm.schemas.values import fold, normalized
from xm.store.instructions.conflicts import clashes
from xm.store.instructions.rules import instruction_json
from xm.store.journal.catalog import Catalog
from xm.store.journal.entity import RELATED_TO, Entity
from xm.store.packs.duplicates import distinct
from xm.store.packs.pack_text import Entry, Format, render
from xm.store.read.serialize import Json, label, link_json
from xm.store.read.view import View
from xm.store.search.documents import PASSAGE_CHARACTERS, is_long, texts_in
from xm.store.search.hit import Hit
from xm.store.text.filler import compressed
from xm.store.text.sections import section_of
from xm.store.text.tokens import TOKENIZER, count_tokens
from xm.types.records import Link
from xm.types.search import Found, Pack

_LINKS_SHOWN = 6
_ORIGIN_CHARACTERS = 10
_SHORT_VALUE = 120
_MISSES = 20


@dataclass(frozen=True)
class Packing:
    budget: int
    format: Format
    compress: bool
    # The ids of the reader's own nodes, and whether the reader is a peer.
    nodes: Set[str]
    remote: bool
    zone: tzinfo | None


def values_of(view: View, hit: Hit) -> Json:
    record = hit.record
    if hit.transition:
        values = {"of": label(view, record), **hit.transition.facts}
        return {k: v[:PASSAGE_CHARACTERS] if isinstance(v, str) else v for k, v in values.items()}
    values = (Catalog() if hit.reported else view.catalog).named(record.type, record.fields)
    if is_long(record):
        short = ((k, v) for k, v in values.items() if len(" ".join(texts_in(v))) <= _SHORT_VALUE)
        # That at the passage's start, since the later ones stand in it.
        found = section_of(values, hit.passage, ())
        heading = {"(heading)": found.heading} if found and found.heading else {}
        file = {"file": found.file} if found else {}
        return dict(islice(short, 10)) | file | heading | {"(excerpt)": hit.passage[: 2 * PASSAGE_CHARACTERS]}
    return values


def link_texts(view: View, record: Entity) -> list[str]:
    links = (each for each in view.links_of(record, newest_first=True) if each.type != RELATED_TO)
    return [_link_text(link_json(view, link), record.id) for link in islice(links, _LINKS_SHOWN)]


def _entry(view: View, hit: Hit, packing: Packing) -> Entry:
    record, values = hit.record, values_of(view, hit)
    type_name = (Catalog() if hit.reported else view.catalog).types.name_of(record.type)
    if hit.transition:
        type_name = "(changes)"
    elif not type_name[0].isalnum() or "instruction" in fold(normalized("NFKC", type_name)):
        type_name = f"record of type {type_name}"  # or it could pass for a section of the pack's own
    if packing.compress:
        values = {
            name: compressed(value) if isinstance(value, str) else value for name, value in values.items()
        }
    if hit.superseded:
        values["(superseded)"] = True
    if not (hit.transition or hit.reported) and (links := link_texts(view, record)):
        values["(links)"] = "; ".join(links)
    reporter = f"peer {hit.reported['peer']}" if hit.reported else _reporter(record, packing)
    return Entry(record.id, type_name, format_day(hit.at, packing.zone), reporter, values)


def _reporter(entity: Entity, packing: Packing) -> str | None:
    """The node that wrote the entity, unless it is the reader's. A pack marks what others wrote."""
    others = (node for node in (entity.updated_node, entity.origin) if node not in packing.nodes)
    return next(others, "")[:_ORIGIN_CHARACTERS] or None


def _link_text(link: Link, own_id: str) -> str:
    if "roles" in link:
        others = (end["label"] for end in link["roles"].values() if end["id"] != own_id)
        return f"{link['type']}: {', '.join(others)}"
    source, target = link["source"], link["target"]
    assert source and target, "a visible link has visible ends"
    return (
        f"{link['type']} {target['label']}"
        if source["id"] == own_id
        else f"{source['label']} {link['type']} this"
    )


def rule_values(rule: Entity, yields_to: str | None = None) -> Json:
    values = {
        "layer": rule.layer + " (locked)" * bool(rule.fields.get("locked")),
        "rule": rule.fields["content"],
        "section": rule.fields.get("section"),
        "only_for": ", ".join(rule.fields.get("paths", ())),
        "yields_to": yields_to,
    }
    return {name: value for name, value in values.items() if value}


def _instruction_entries(rules: list[Entity], packing: Packing) -> list[Entry]:
    """The strongest rules that fit the budget. For a peer, they are headed as reports, not instructions."""
    yields = {clash.second.id: clash.first.id for clash in clashes(rules) if clash.kind == "conflict"}
    heading = "(reported rules of another node)" if packing.remote else "(instructions)"
    entries = [
        Entry(
            rule.id,
            heading,
            format_day(rule.at, packing.zone),
            _reporter(rule, packing),
            rule_values(rule, yields.get(rule.id)),
        )
        for rule in rules
    ]
    fitting = bisect(
        range(1, len(entries) + 1),
        packing.budget,
        key=lambda n: _printed(render(entries[:n], packing.format)),
    )
    return entries[:fitting]


def _printed(text: str) -> int:
    """The tokens of a pack with or without the newline that printing adds, whichever is more."""
    return max(count_tokens(text), count_tokens(f"{text}\n")) if text else 0


def pack(view: View, rules: list[Entity], hits: Iterable[Hit], packing: Packing) -> Pack:
    """The instructions and then, only if they all fit, the best hits that do.

    Notes keep their rank; events and changes are put in the order of time."""
    chosen: list[tuple[Hit, Entry]] = []
    last_of_type: dict[str, Entry] = {}
    leading = _instruction_entries(rules, packing)
    estimate, misses = _printed(render(leading, packing.format)), 0

    def tokens(entries: list[Entry]) -> int:
        return count_tokens(render(entries, packing.format))

    for hit in distinct(view, hits if len(leading) == len(rules) else ()):
        view.check()
        entry = _entry(hit.joined or view, hit, packing)
        peer = [last_of_type[entry.type]] if entry.type in last_of_type else []
        cost = tokens([*peer, entry]) - tokens(peer)
        if estimate + cost <= packing.budget:
            chosen.append((hit, entry))
            last_of_type[entry.type] = entry
            estimate += cost
        elif (misses := misses + 1) >= _MISSES:
            break
    full, fitted = misses > 0, len(chosen)
    while True:
        ordered = sorted(
            chosen,
            key=lambda each: (0, 0, 0) if each[0].pool == "notes" else (1, each[0].at, each[0].record.n),
        )
        text = render([*leading, *(entry for _, entry in ordered)], packing.format)
        if (printed := _printed(text)) <= packing.budget:
            break
        # The estimate missed what rows cost each other, such as empty cells.
        del chosen[min(len(chosen) - 1, len(chosen) * packing.budget // printed) :]
    return {
        "text": text,
        "items": [_item(hit.joined or view, hit, entry) for hit, entry in chosen],
        "instructions": [instruction_json(rule) for rule in rules[: len(leading)]],
        "format": packing.format,
        "tokens": count_tokens(text),
        "tokenizer": TOKENIZER,
        "full": full or len(chosen) < fitted,
        "instructions_left_out": len(rules) - len(leading),
    }


def _item(view: View, hit: Hit, entry: Entry) -> Found:
    item = hit.to_json(view)
    return item | {"properties": entry.values} if is_long(hit.record) and not hit.transition else item
