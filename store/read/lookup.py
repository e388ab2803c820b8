"""Finding the record that a user means: by id or a part of it, IRI, key, name, title or file."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

from xm.errors import Conflict, InvalidInput, NotFound
from xm.schemas.values import coerce, fold
from xm.store.journal.entity import Entity, Fields, encode
from xm.store.journal.ids import IRI_PREFIX
from xm.store.journal.index_keys import as_text, key_parts, name_key, names_of, naming_ids
from xm.store.read.selection import RECORDS, Selection
from xm.store.read.serialize import brief, label, quoted
from xm.store.read.view import View

# A text that names a record, or the values of its key.
Reference = str | Fields

_CANDIDATES_SHOWN = 10
_NAME_WORDS = 4
_NAMESAKES = 5
_FORMER_NAMESAKES = 100
_PART_OF_ID = re.compile(r"\[?([0-9a-f]{8,23})\]?")
# The properties in which an import keeps what a record was called. No index holds them.
_SOURCES = {
    "iri": re.compile(r"[A-Za-z][\w+.-]*:\S+"),
    "mem0_id": re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    "file": re.compile(r".+\.[A-Za-z]{2,8}"),
}
_AROUND_A_NAME = re.compile(r"^\W{1,4}|(['’]s)?\W{0,4}$")


def resolve(
    view: View, ref: Reference, type_id: str | None = None, *, reveal: bool = True, dead: bool = False
) -> Entity:
    """The one record that `ref` means. With `dead`, a deleted one will do where no live one fits.

    Otherwise what names a merged record leads to the one that stayed.
    """
    found = list(
        islice(
            _exactly(view, ref, type_id, False) if dead else matches(view, ref, type_id),
            _CANDIDATES_SHOWN + 1,
        )
    )
    if dead and not found:
        found = list(islice(matches(view, ref, type_id, dead=True), _CANDIDATES_SHOWN + 1))
    if reveal and not found and isinstance(ref, str):
        found = list(islice(by_scanning(view, ref, type_id, dead=dead), _CANDIDATES_SHOWN + 1))
    if len(found) == 1:
        return found[0]
    if not found:
        what = f"{view.catalog.types.name_of(type_id)} record" if type_id else "record"
        advice = "; find it with 'xm search'" if view.as_of is None else " at that time"
        raise NotFound(f"no {what} {quoted(ref)} in space '{view.space}'{advice}")
    if not reveal:
        raise Conflict(f"{quoted(ref)} fits several records; use an id")
    shown = found[:_CANDIDATES_SHOWN]
    listed = ", ".join(
        f"{record.id} ({view.catalog.types.name_of(record.type)} {quoted(label(view, record))})"
        for record in shown
    )
    raise Conflict(
        f"{quoted(ref)} is ambiguous; use one of these ids: {listed}{', ...' if found != shown else ''}",
        candidates=[brief(view, record) for record in shown],
    )


def matches(view: View, ref: Reference, type_id: str | None, *, dead: bool = False) -> Iterator[Entity]:
    return _or_heirs(view, partial(_exactly, view, ref, type_id), dead)


def _or_heirs(view: View, find: Callable[[bool], Iterator[Entity]], dead: bool) -> Iterator[Entity]:
    """What `find` finds or, if that is nothing, the records that its deleted matches were merged into."""
    if first := next(found := find(dead), None):
        yield from chain([first], found)
    elif not dead:
        # If a later record had the name and was deleted, a repeated delete must not reach another.
        gone = list(islice(find(True), _FORMER_NAMESAKES))
        last_deleted = max((each.updated_at for each in gone if "merged" not in each.marks), default=0)
        merged = (each for each in gone if each.updated_at > last_deleted)
        yield from {heir.id: heir for each in merged if (heir := merged_into(view, each))}.values()


def merged_into(view: View, record: Entity) -> Entity | None:
    """The live record that a deleted one went into, perhaps by way of others."""
    heir: Entity | None = record
    passed = set[str]()
    while heir and not heir.live and heir.id not in passed:
        passed.add(heir.id)
        mark = heir.marks.get("merged")
        # One that came back after its merge has a life of its own.
        if not mark or heir.at > mark["at"] or (view.as_of is not None and view.as_of < mark["at"]):
            return None
        heir = view.get(mark["into"], dead=True)
    return heir if heir and heir.live and heir is not record else None


def _exactly(view: View, ref: Reference, type_id: str | None, dead: bool) -> Iterator[Entity]:
    if not isinstance(ref, str):
        return _by_values(view, ref, type_id, dead)
    record = view.get(ref.strip().strip("<>").removeprefix(IRI_PREFIX), dead=dead)
    if record and record.kind in ("record", "text", "reference") and type_id in (None, record.type):
        return iter([record])
    name = fold(ref)
    return (r for r in _named(view, name, type_id, dead) if name in names_of(view.catalog, r.type, r.fields))


def by_scanning(view: View, ref: str, type_id: str | None, *, dead: bool) -> Iterator[Entity]:
    """For a reader, when no name fits: by a part of an id, or by what a record was imported as."""

    def find(dead: bool) -> Iterator[Entity]:
        return chain(by_part_of_id(view, ref, type_id, dead=dead), _by_source(view, ref, type_id, dead))

    return _or_heirs(view, find, dead)


def _by_source(view: View, ref: str, type_id: str | None, dead: bool) -> Iterator[Entity]:
    ref = ref.strip().strip("<>")
    if not (names := [name for name, shape in _SOURCES.items() if shape.fullmatch(ref)]):
        return iter(())
    selection = (RECORDS.of_type(type_id) if type_id else RECORDS).also("instr(e.fields, ?)", encode(ref))
    return (
        record
        for record in view.scan(selection, dead=dead)
        if any(record.fields.get(view.catalog.field_id(record.type, name)) == ref for name in names)
    )


def by_part_of_id(view: View, ref: str, type_id: str | None, *, dead: bool) -> Iterator[Entity]:
    """Records and texts whose id starts or ends with these 8 or more characters. This reads every id."""
    if not (part := _PART_OF_ID.fullmatch(ref.strip().lower())):
        return iter(())
    fitting = "e.id IN (SELECT id FROM entities WHERE id GLOB ? OR id GLOB ?)"
    selection = Selection("e.kind IN ('record', 'text')").also(fitting, f"{part[1]}*", f"*{part[1]}")
    return view.scan(selection.of_type(type_id) if type_id else selection, dead=dead)


def names_in(text: str) -> list[str]:
    """The folded phrases of a text that could be a record's name, longer ones first."""
    words = fold(text).split()
    phrases = (
        " ".join(words[i : i + n]) for n in range(_NAME_WORDS, 0, -1) for i in range(len(words) - n + 1)
    )
    return list(dict.fromkeys(_AROUND_A_NAME.sub("", phrase) for phrase in phrases))


def named_in(view: View, text: str) -> Iterator[Entity]:
    """Records whose whole key, name or title stands in the text: longer names first, then newer records."""
    names = {name_key(name): name for name in names_in(text)}
    in_use = view.index_keys_in_use(names)
    for index_key, name in names.items():
        if index_key in in_use:
            candidates = view.candidates(index_key, RECORDS, newest_first=True)
            yield from islice(
                (r for r in candidates if name in names_of(view.catalog, r.type, r.fields)), _NAMESAKES
            )


def by_key(view: View, type_id: str, key: list[str], *, dead: bool = False) -> Iterator[Entity]:
    named = _named(view, ",".join(key), type_id, dead)
    return (record for record in named if key_parts(view.catalog, type_id, record.fields) == key)


def _named(view: View, name: str, type_id: str | None, dead: bool) -> Iterable[Entity]:
    selection = RECORDS.of_type(type_id) if type_id else RECORDS
    return view.candidates(name_key(name), selection, dead=dead)


def _by_values(view: View, values: Fields, type_id: str | None, dead: bool) -> Iterator[Entity]:
    catalog = view.catalog
    if type_id and (kind := catalog.object(type_id)) and kind.key:
        given = {
            catalog.field_id(type_id, name): value for name, value in values.items() if value is not None
        }
        ids = catalog.key_ids(type_id)
        if given.keys() != set(ids):
            raise InvalidInput(f"the key of {kind.name} is {', '.join(kind.key)}; give exactly that")
        typed = {id_: coerce(kind.fields[name], given[id_]) for id_, name in zip(ids, kind.key, strict=True)}
        return by_key(view, type_id, key_parts(catalog, type_id, typed) or [], dead=dead)
    if len(values) != 1:
        raise InvalidInput(f"{quoted(values)} is no key; name the record by its id, name or title")
    ((name, value),) = values.items()
    wanted = fold(as_text(value))

    def fits(record: Entity) -> bool:
        # Only what names a record may find it, or a caller without `read` could probe any value.
        id_ = catalog.field_id(record.type, name)
        naming = id_ in naming_ids(catalog, record.type) or [id_] == catalog.key_ids(record.type)
        return naming and id_ in record.fields and fold(as_text(record.fields[id_])) == wanted

    return filter(fits, _named(view, wanted, type_id, dead))
