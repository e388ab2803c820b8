"""Erasing a record from the journal. Only its id and type remain, for followers of the change feed."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from xm.schemas.values import fold
from xm.store.journal.entity import DISTILLED_FROM, Entity, Fields, encode, entries_of, merged
from xm.store.journal.ids import IRI_PREFIX
from xm.store.journal.index_keys import as_text, end_key, key_parts, names_of
from xm.store.journal.jobs import fail_orphans
from xm.store.journal.marks import OWNER
from xm.store.read.lookup import matches, resolve
from xm.store.read.selection import LINKS, TEXTS
from xm.store.read.view import View
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.records import Purged

# The ids of what was purged on purpose. A mirror also empties what merely left its view.
PURGED = """SELECT id FROM entities WHERE version = 0 AND kind NOT IN ('link', 'relation')
            AND NOT EXISTS (SELECT 1 FROM mirror)"""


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


def purge(tx: Transaction, record: Entity) -> int:
    """Returns how many links went with it. The caller then compacts the space and discards derived copies."""
    batch, db = tx.batch, tx.batch.db
    batch.start_epoch()
    batch.erases = True
    erased, emptied = [record], []
    for copy in _made_from(tx, record):
        if current := tx.whole.get(copy, dead=True):
            purge(tx, current)
            tx.notice("the duplicates merged into it and the notes distilled from it were purged too")
    for link in list(tx.whole.candidates(end_key(record.id), LINKS, dead=True)):
        ends = {role: end for entry in entries_of(db, link) for role, end in entry.fields.items() if end}
        roles = {role for role, end in ends.items() if end == record.id}
        held = roles & link.fields.keys()
        if len(roles) < len(ends) and all(tx.whole.catalog.nullifies(link.type, role) for role in held):
            _forget_roles(tx, link, roles)
            emptied.append(link)
        elif roles:
            erased.append(link)
    links, mentioning = len(erased) - 1, encode([entity.n for entity in erased + emptied])
    chosen = "IN (SELECT value FROM json_each(?))"
    batches = f"IN (SELECT seq FROM changes WHERE entity {chosen})"
    # A text goes with whatever was read from it.
    sources = db.execute(f"SELECT DISTINCT text FROM batches WHERE seq {batches}", (mentioning,)).fetchall()
    erased += [text for (id_,) in sources if id_ and (text := tx.whole.get(id_, dead=True))]
    mentioning = encode([entity.n for entity in erased + emptied])
    for entity in erased:
        if not entity.is_link:
            _drop_proposals_about(tx, entity)
    numbers, ids = encode([entity.n for entity in erased]), encode([entity.id for entity in erased])
    db.execute(f"UPDATE batches SET source = NULL WHERE seq {batches} OR text {chosen}", (mentioning, ids))
    db.execute(f"UPDATE jobs SET outcome = NULL WHERE text {chosen} OR instr(outcome, ?)", (ids, record.id))
    db.execute(f"DELETE FROM citations WHERE entity {chosen}", (numbers,))
    db.execute(
        f"UPDATE receipts SET request = NULL, result = NULL WHERE seq {batches} OR instr(result, ?)",
        (mentioning, record.id),
    )
    db.execute(f"DELETE FROM changes WHERE entity {chosen}", (numbers,))
    db.execute(f"DELETE FROM marks WHERE entity {chosen}", (numbers,))
    db.execute(f"DELETE FROM handles WHERE entity {chosen}", (numbers,))
    db.execute(
        f"UPDATE entities SET fields = '{{}}', live = 0, version = 0, session = NULL, marks = NULL, "
        "seq = ? "
        f"WHERE n {chosen}",
        (batch.seq, numbers),
    )
    if files := record.marks.get("files"):
        # Keyed digests of its files' paths and bytes, by which an import knows not to bring it back.
        traces: Fields = {trace: {} for key, file in files.items() for trace in (key, file["trace"]) if trace}
        db.execute("UPDATE entities SET marks = ? WHERE n = ?", (encode({"files": traces}), record.n))
    batch.forget_timelines()
    fail_orphans(db)
    return links


def _made_from(tx: Transaction, record: Entity) -> list[str]:
    """The ids of the duplicates that were merged into it, and of the notes that were distilled from it."""
    rows = tx.batch.db.execute(
        """SELECT id FROM entities WHERE json_extract(marks, '$.archived.by') = ?
           AND json_extract(marks, '$.archived.reason') = 'duplicate'""",
        (record.id,),
    ).fetchall()
    tx.batch.db.execute("UPDATE entities SET marks = NULL WHERE n = ?", (record.n,))  # ends any circle
    links = tx.whole.candidates(
        end_key(record.id), LINKS.also("e.derived = 1 AND e.type = ?", DISTILLED_FROM), dead=True
    )
    sources = (tx.whole.get(link.fields["source"], dead=True) for link in links if link.fields)
    notes = [] if record.derived else [note.id for note in sources if note and note.derived]
    return [id_ for (id_,) in rows] + notes


def _forget_roles(tx: Transaction, relation: Entity, roles: set[str]) -> None:
    db = tx.batch.db
    for n, text in db.execute("SELECT n, fields FROM changes WHERE entity = ?", (relation.n,)).fetchall():
        kept = {role: end for role, end in json.loads(text).items() if role not in roles}
        db.execute("UPDATE changes SET fields = ? WHERE n = ?", (encode(kept), n))
    if (relation := tx.batch.recompute(relation)).live and not relation.fields:
        tx.batch.append(relation, "delete", relation.last_at, {})  # its other records had left it


def _drop_proposals_about(tx: Transaction, record: Entity) -> None:
    """A waiting proposal may name the record, and repeat its values."""
    db, catalog = tx.batch.db, tx.whole.catalog
    # Each way to name it, as the texts that a proposal would then hold.
    namings = {frozenset([record.id])}
    fields: Fields = {}
    for entry in entries_of(db, record):
        fields = merged(fields, entry.fields) if entry.op != "undo" else fields
        namings |= {frozenset([name]) for name in names_of(catalog, record.type, fields)}
        if key := key_parts(catalog, record.type, fields):
            namings.add(frozenset(key))
    for n, request in db.execute("SELECT n, request FROM proposals WHERE request IS NOT NULL").fetchall():
        texts = set(_texts(json.loads(request)))
        if any(naming <= texts for naming in namings):
            db.execute("UPDATE proposals SET status = 'rejected', request = NULL WHERE n = ?", (n,))


def _texts(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts(item)
    else:
        yield fold(as_text(data)).strip("<>").removeprefix(IRI_PREFIX)
