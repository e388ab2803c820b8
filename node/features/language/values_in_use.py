"""The values of fields that have few. A model that sees them reuses them, so that sums by them are whole."""

from collections import Counter
from itertools import islice

from xm.store.journal.index_keys import NAMING_FIELDS
from xm.store.read.selection import RECORDS
from xm.store.read.view import View

# By type and field, the most frequent first.
ValuesInUse = dict[str, dict[str, list[str]]]

_RECORDS_A_TYPE = 500
_VALUES_A_FIELD = 30
_VALUES = 200
_LONGEST_VALUE = 40


def values_in_use(view: View) -> ValuesInUse:
    found: ValuesInUse = {}
    room, catalog = _VALUES, view.catalog
    for name, kind in catalog.schema.objects.items():
        type_id = catalog.types.id_of(name)
        # A name is one record's own, but a part of a longer key may well be a category.
        names = {*NAMING_FIELDS, *(kind.key if len(kind.key) == 1 else ())}
        free = [
            f.name for f in kind.fields.values() if f.type == "str" and not f.enum and f.name not in names
        ]
        for field, values in _few_values(view, type_id, free).items():
            if 0 < len(values) <= room:
                found.setdefault(name, {})[field] = values
                room -= len(values)
    return found


def _few_values(view: View, type_id: str, fields: list[str]) -> dict[str, list[str]]:
    counts = {view.catalog.field_id(type_id, field): Counter[str]() for field in fields}
    newest = view.unversioned.scan(RECORDS.of_type(type_id), newest_first=True)
    for record in islice(newest, _RECORDS_A_TYPE if fields else 0):
        for id_ in counts.keys() & record.fields.keys():
            counts[id_][value := str(record.fields[id_])] += 1
            if len(counts[id_]) > _VALUES_A_FIELD or len(value) > _LONGEST_VALUE:
                del counts[id_]  # it holds free text
        if not counts:
            break
    few = {id_: sorted(count, key=lambda value: (-count[value], value)) for id_, count in counts.items()}
    return dict(view.catalog.named(type_id, few))
