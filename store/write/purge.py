"""Erasing a record from the journal. Only its id and type remain, for followers of the change feed."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import islice

from xm.schemas.values import fold
from xm.store.journal.database import Connection
from xm.store.journal.entity import ENTITY, FACT, Entity, Fields, encode, entries_of, merged
from xm.store.journal.ids import ID, IRI_PREFIX
from xm.store.journal.index_keys import as_text, end_key, key_parts, names_of
from xm.store.journal.jobs import fail_orphans
from xm.store.journal.marks import OWNER
from xm.store.read.lookup import matches, merged_into, resolve
from xm.store.read.provenance import entities_beside, facts_from, is_message, made_from, neighbours
from xm.store.read.selection import LINKS, TEXTS
from xm.store.read.view import View
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.records import Purged

# The ids of what was purged on purpose. A peer's mirror also empties what merely left its view.
PURGED = """SELECT id FROM entities WHERE version = 0 AND kind NOT IN ('link', 'relation')
            AND NOT EXISTS (SELECT 1 FROM mirror WHERE NOT is_exact)"""


@edit("admin", whole=True)
def purge_record(tx: Transaction, ref: str, type_: str | None) -> Purged:
    view = tx.view
    record = view.get(ref, dead=True) if tx.batch.by.capability == OWNER else None
    if record is None or record.kind != "instruction":
        record = resolve(view, ref, None if type_ is None else view.catalog.type_id(type_), dead=True)
    links = purge(tx, record)
    if texts := _mentioning(view, names_of(view.catalog, record.type, record.fields)):
        tx.notice(f"written texts that mention it are kept; purge them by id: {', '.join(texts[:10])}")
    if others := [each.id for each in islice(matches(view, ref, None, dead=True), 10)]:
        tx.notice(f"other records of that name, deleted or not, are kept: {', '.join(others)}")
    return {"id": record.id, "purged": True, "links": links}


def _mentioning(view: View, names: set[str]) -> list[str]:
    """The ids of the texts that hold one of these folded names."""
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    texts = view.scan(TEXTS, dead=True) if any(names) else ()
    return [text.id for text in texts if pattern.search(fold(text.fields.get("content", "")))]


def purge(tx: Transaction, *records: Entity) -> int:
    """Returns how many links went too. The caller then compacts the space and discards derived copies."""
    batch, db = tx.batch, tx.batch.db
    batch.start_epoch()
    batch.erases = True
    gone = _with_copies(tx, records)
    erased, emptied = list(gone.values()), []
    attached = (link for id_ in gone for link in tx.whole.candidates(end_key(id_), LINKS, dead=True))
    for link in {link.n: link for link in attached}.values():
        tx.view.check()
        ends = {role: end for entry in entries_of(db, link) for role, end in entry.fields.items() if end}
        roles = {role for role, end in ends.items() if end in gone}
        held = roles & link.fields.keys()
        if len(roles) < len(ends) and all(tx.whole.catalog.nullifies(link.type, role) for role in held):
            _forget_roles(tx, link, roles)
            emptied.append(link)
        elif roles:
            erased.append(link)
    links, mentioning = len(erased) - len(gone), encode([entity.n for entity in erased + emptied])
    chosen = "IN (SELECT value FROM json_each(?))"
    batches = f"IN (SELECT seq FROM changes WHERE entity {chosen})"
    # A text goes with whatever was read from it.
    sources = db.execute(f"SELECT DISTINCT text FROM batches WHERE seq {batches}", (mentioning,)).fetchall()
    read = tx.whole.get_many((id_ for (id_,) in sources if id_ and id_ not in gone), dead=True).values()
    erased += [each for each in read if each.kind == "text"]
    if messages := [each.id for each in read if each.kind != "text"]:
        tx.notice(
            f"the messages that it was read from are kept; purge them by id: {', '.join(messages[:10])}"
        )
    mentioning = encode([entity.n for entity in erased + emptied])
    _drop_proposals_about(tx, (entity for entity in erased if not entity.is_link))
    numbers, ids = encode([entity.n for entity in erased]), encode([entity.id for entity in erased])
    db.execute(f"UPDATE batches SET source = NULL WHERE seq {batches} OR text {chosen}", (mentioning, ids))
    db.execute(f"UPDATE jobs SET outcome = NULL WHERE text {chosen}", (ids,))
    db.execute(f"UPDATE receipts SET request = NULL, result = NULL WHERE seq {batches}", (mentioning,))
    drop_results_naming(db, gone.keys())
    db.execute(f"DELETE FROM citations WHERE entity {chosen}", (numbers,))
    db.execute(f"DELETE FROM changes WHERE entity {chosen}", (numbers,))
    db.execute(f"DELETE FROM marks WHERE entity {chosen}", (numbers,))
    db.execute(f"DELETE FROM handles WHERE entity {chosen}", (numbers,))
    db.execute(
        f"UPDATE entities SET fields = '{{}}', live = 0, version = 0, session = NULL, marks = NULL, "
        "seq = ? "
        f"WHERE n {chosen}",
        (batch.seq, numbers),
    )
    unused = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM entities WHERE session = value)"
    sessions = encode(list({record.session for record in erased if record.session}))
    for table in ("batches", "jobs") if sessions != "[]" else ():
        db.execute(f"UPDATE {table} SET session = NULL WHERE session IN ({unused})", (sessions,))
    for record in gone.values():
        if files := record.marks.get("files"):
            # Keyed digests of its files' paths and bytes, by which an import knows not to bring it back.
            traces: Fields = {
                trace: {} for key, file in files.items() for trace in (key, file["trace"]) if trace
            }
            db.execute("UPDATE entities SET marks = ? WHERE n = ?", (encode({"files": traces}), record.n))
    batch.forget_timelines()
    fail_orphans(db)
    return links


def _with_copies(tx: Transaction, records: Iterable[Entity]) -> dict[str, Entity]:
    """By id, with the duplicates merged into them, and the notes and facts made from them."""
    view, duplicates = tx.whole, defaultdict[str, list[str]](list)
    for id_, kept in tx.batch.db.execute(
        """SELECT id, json_extract(marks, '$.archived.by') FROM entities
           WHERE json_extract(marks, '$.archived.reason') = 'duplicate'"""
    ):
        duplicates[kept].append(id_)
    found = {record.id: record for record in records}
    waiting = list(found.values())
    while waiting:
        tx.view.check()
        record = waiting.pop()
        merged_in = view.get_many(record.marks.get("absorbed", ()), dead=True) if record.marks else {}
        copies = [each for each in merged_in.values() if not each.live]
        copies += filter(None, (view.get(id_, dead=True) for id_ in duplicates.get(record.id, ())))
        if not record.derived:
            copies += [each for each in made_from(view, record, dead=True) if each.derived]
        for copy in (
            each for each in [*copies, *facts_from(view, record, dead=True)] if each.id not in found
        ):
            found[copy.id] = copy
            waiting.append(copy)
            tx.notice("the duplicates merged into it, and the notes and facts made from it, are purged too")
    read = [each for each in found.values() if each.type == FACT or is_message(view, each)]
    for entity in entities_beside(view, read, dead=True):
        if neighbours(view, entity, dead=True) <= found.keys():
            found[entity.id] = entity
    kept = {each.id for record in read for each in made_from(view, record) if each.type != ENTITY}
    kept |= {heir.id for record in found.values() if (heir := merged_into(view, record))}
    if kept := kept - found.keys():
        tx.notice(
            f"records that took over its values are kept; purge them by id: {', '.join(sorted(kept)[:10])}"
        )
    return found


def drop_results_naming(db: Connection, ids: Set[str]) -> None:
    """The stored result of a job or a write may quote a record that it did not change."""
    for table, column, emptied in (
        ("jobs", "outcome", "outcome = NULL"),
        ("receipts", "result", "request = NULL, result = NULL"),
    ):
        rows = db.execute(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL")
        naming = [(n,) for n, text in rows if not ids.isdisjoint(ID.findall(text))]
        db.executemany(f"UPDATE {table} SET {emptied} WHERE rowid = ?", naming)


def _forget_roles(tx: Transaction, relation: Entity, roles: set[str]) -> None:
    db = tx.batch.db
    for n, text in db.execute("SELECT n, fields FROM changes WHERE entity = ?", (relation.n,)).fetchall():
        kept = {role: end for role, end in json.loads(text).items() if role not in roles}
        db.execute("UPDATE changes SET fields = ? WHERE n = ?", (encode(kept), n))
    if (relation := tx.batch.recompute(relation)).live and not relation.fields:
        tx.batch.append(relation, "delete", relation.last_at, {})  # its other records had left it


def _drop_proposals_about(tx: Transaction, records: Iterable[Entity]) -> None:
    """A waiting proposal may name a record, and repeat its values. So may the reason for a rejection."""
    db = tx.batch.db
    requests = db.execute("SELECT n, request FROM proposals WHERE request IS NOT NULL").fetchall()
    reasons = db.execute("SELECT n, reason FROM proposals WHERE reason IS NOT NULL").fetchall()
    if not (requests or reasons):
        return
    namings = {naming for record in records for naming in _namings(tx, record)}
    for n, request in requests:
        texts = set(_texts(json.loads(request)))
        if any(naming <= texts for naming in namings):
            db.execute("UPDATE proposals SET status = 'rejected', request = NULL WHERE n = ?", (n,))
    for n, reason in ((n, fold(reason)) for n, reason in reasons):
        if any(all(part and part in reason for part in naming) for naming in namings):
            db.execute("UPDATE proposals SET reason = NULL WHERE n = ?", (n,))


def _namings(tx: Transaction, record: Entity) -> Iterator[frozenset[str]]:
    """Each way to name it, now or in the past, as the texts that a proposal would then hold."""
    yield frozenset([record.id])
    catalog, fields = tx.whole.catalog, Fields()
    for entry in entries_of(tx.batch.db, record):
        fields = merged(fields, entry.fields) if entry.op != "undo" else fields
        yield from (frozenset([name]) for name in names_of(catalog, record.type, fields))
        if key := key_parts(catalog, record.type, fields):
            yield frozenset(key)


def _texts(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts(item)
    else:
        yield fold(as_text(data)).strip("<>").removeprefix(IRI_PREFIX)
