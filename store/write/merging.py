"""Merging a duplicate into the record that stays. It is an ordinary batch, so undo reverses it."""

from xm.errors import Denied, InvalidInput
from xm.store.journal.entity import Entity, Fields, same_value
from xm.store.journal.marks import archived, expiry
from xm.store.read.serialize import brief, link_json, record_json
from xm.store.write import link_edits, record_edits
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.records import Clash, Link, Merged

_LINKS_LISTED = 100


@edit("read", "create", "update", "delete")
def merge(tx: Transaction, ref: str, into: str, type_: str | None, shown: str | None) -> Merged:
    """Where both have a value, or a link with the same key, the record that stays keeps its own."""
    duplicate, kept = _pair(tx, ref, into, type_)
    at = max(tx.batch.at, duplicate.last_at, kept.last_at)
    links = list(tx.whole.links_of(duplicate))
    for link in (each for each in links if not each.derived):
        tx.require_all_visible(link, "merge")
    values, clashes = _compared(tx, duplicate, kept)
    # First, so that its key and its links clash with nothing.
    gone = record_edits.remove(tx, duplicate, at)
    tx.batch.mark(gone, "merged", {"into": kept.id, "at": at})
    kept = record_edits.restate(tx, kept, record_edits.typed(tx, kept.type, values), at, None)
    kept = tx.batch.mark(kept, "absorbed", {"ids": [duplicate.id, *duplicate.marks.get("absorbed", ())]})
    if (end := expiry(kept)) is not None and (
        expiry(duplicate) is None or end < duplicate.marks["expires_at"]
    ):
        tx.notice("the record that stays has an expiry, which now holds for the moved values too")
    # What consolidation derived is moved only by those who see it.
    links = [link for link in links if tx.view.see(link)]
    left = [link for link in links if not _move(tx, link, duplicate, kept, at)]
    tx.outcome.add(duplicate.id, kept.id, values, clashes, [link.id for link in links], len(left))
    tx.outcome.require(shown, "see it again with --dry-run")
    dropped: list[Link] = [link_json(tx.view, link) for link in left[:_LINKS_LISTED] if not link.derived]
    return {
        "id": tx.batch.id,
        "status": "applied",
        "merged": brief(tx.view, duplicate),
        "record": record_json(tx.view, tx.seen(tx.whole_of(kept))),
        "moved": values,
        "clashes": clashes,
        "links_moved": len(links) - len(left),
        "links_dropped": dropped,
        "shown": tx.outcome.token,
    }


def _pair(tx: Transaction, ref: str, into: str, type_: str | None) -> tuple[Entity, Entity]:
    type_id = None if type_ is None else record_edits.record_type(tx, type_)
    duplicate, kept = tx.find(ref, type_id), tx.find(into, type_id)
    if duplicate.id == kept.id:
        raise InvalidInput(f"both name the record {kept.id}; name two records, by their ids if need be")
    if "reference" in (duplicate.kind, kept.kind):
        raise InvalidInput("a record on a peer cannot be merged here; do that there, with --remote")
    if archived(kept):
        raise InvalidInput("--into names an archived record; restore it first")
    if duplicate.type != kept.type and any(tx.view.catalog.object(each.type) for each in (duplicate, kept)):
        raise InvalidInput("a record of a schema's type merges only with one of the same type")
    if duplicate.derived and not kept.derived:
        raise Denied("a derived record is as private as its sources, so it merges only into another such")
    for each in (duplicate, kept):
        tx.require_all_visible(each, "merge")
    return duplicate, kept


def _compared(tx: Transaction, duplicate: Entity, kept: Entity) -> tuple[Fields, list[Clash]]:
    """The values that only the duplicate has, by name, and those in which the two differ."""
    theirs, ours = (tx.view.catalog.named(each.type, each.fields) for each in (duplicate, kept))
    clashes: list[Clash] = [
        {"field": name, "kept": ours[name], "dropped": value}
        for name, value in theirs.items()
        if name in ours and not same_value(ours[name], value)
    ]
    return {name: value for name, value in theirs.items() if name not in ours}, clashes


def _move(tx: Transaction, link: Entity, duplicate: Entity, kept: Entity, at: int) -> bool:
    """Whether the record that stays has this link now."""
    tx.view.check()
    if (rest := tx.whole.get(link.id)) and not link.derived:
        # A relation that has outlived the duplicate would stand beside its moved copy.
        tx.batch.append(rest, "delete", max(at, rest.last_at), {})
    if kept.id in link.fields.values():
        return False  # it joined the two
    roles = {role: kept.id if end == duplicate.id else end for role, end in link.fields.items()}
    if (same := link_edits.same_link(tx, link.kind, link.type, roles)) and same.live:
        return True
    link_edits.require_every_rival(tx, link.type)
    if any(rival.live for rival in link_edits.rivals_of(tx, link.type, roles, at, at, same)):
        return False
    link_edits.join(tx, link.kind, link.type, roles, at, derived=link.derived)
    return True
