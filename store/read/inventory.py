"""Which types, fields and link types a view has, declared or merely in use."""

from collections.abc import Iterable

from xm.store.read.selection import LINKS, RECORDS, Selection
from xm.store.read.view import View


def fields_by_type(view: View) -> dict[str, set[str]]:
    """Record type ids, each with its field ids."""
    return _with_declared(view, fields_in_use(view, RECORDS), view.catalog.schema.objects)


def roles_by_type(view: View) -> dict[str, set[str]]:
    """Link and relation type ids, each with its role ids."""
    return _with_declared(view, fields_in_use(view, LINKS), view.catalog.schema.relations)


def fields_in_use(view: View, selection: Selection) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for entity in view.scan(selection):
        found.setdefault(entity.type, set()).update(entity.fields if entity.kind != "link" else ())
    return found


def _with_declared(view: View, found: dict[str, set[str]], names: Iterable[str]) -> dict[str, set[str]]:
    for type_id in map(view.catalog.types.id_of, names):
        found.setdefault(type_id, set()).update(view.catalog.declared_ids[type_id])
    return found
