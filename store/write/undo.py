"""Withdrawing a batch. Its changes stay in the journal, marked, and no longer count at any time."""

from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile

from xm.errors import Conflict, Denied, InvalidInput, NotFound
from xm.store.journal.entity import FROM_ENTITIES, Entity, Fields, entity_from_row, entries_of, same_value
from xm.store.journal.index_keys import key_parts
from xm.store.journal.marks import OWNER, refresh_marks
from xm.store.journal.tentative import NeedsHome, Tentative
from xm.store.journal.timeline import Interval, intervals
from xm.store.read.lookup import by_key
from xm.store.read.serialize import quoted
from xm.store.write.apply import action_of, add_to_outcome, bare_effects, describe_effects, effect_json
from xm.store.write.edits import edit
from xm.store.write.link_edits import rivals_of
from xm.store.write.record_edits import along_with
from xm.store.write.transaction import Effect, Transaction
from xm.store.write.validation import missing_fields, typed_value
from xm.types.records import Batch

_PAGE = 1_000
_EFFECTS_SHOWN = 1_000


@edit("history")
def undo_batch(tx: Transaction, batch_id: str | None, shown: str | None) -> Batch:
    counts = Counter[str]()
    undone = undo(tx, batch_id, counts)
    changes = describe_effects(tx) if tx.reads else bare_effects(effect.after.id for effect in tx.effects)
    if changes and all(change.get("action") == "unchanged" for change in changes):
        tx.notice("that batch had changed no current value; 'xm undo' again takes the one before it")
    add_to_outcome(tx, changes)
    tx.outcome.require(shown, "see it again with --dry-run")
    result: Batch = {
        "id": tx.batch.id,
        "status": "applied",
        "changes": changes,
        "undone": undone,
        "shown": tx.outcome.token,
    }
    return result | {"counts": dict(counts)} if tx.reads else result


def undo(tx: Transaction, batch_id: str | None, counts: Counter[str] | None = None) -> str:
    """Withdraw a batch, by default the caller's last. Undoing an undo restores. Returns the batch's id.

    `counts` gains one for the action of each change, listed or not.
    """
    seq, batch_id, undoes = _chosen(tx, batch_id)
    tx.outcome.add(batch_id)
    target = undoes or seq
    marked = _marked_by(tx, target)
    if not (marked or any(touched_by(tx, target))):
        raise Conflict(f"cannot undo batch {batch_id}: all that it changed has been purged")
    for entity in touched_by(tx, target):
        _check_may_revert(tx, entity, target, batch_id)
    mark_undone(tx, seq)
    if undoes:
        tx.batch.db.execute("UPDATE batches SET undone_by = NULL WHERE seq = ?", (undoes,))
    for n in marked:
        refresh_marks(tx.batch.db, n, tx.batch.seq)
        tx.batch.size += 1
    if tx.reads and (judged := sum(marked.values())):
        tx.notice(f"the feedback on, or archiving of, {judged:,} records was reversed")
    for entity in touched_by(tx, target):
        after = revert(tx, entity, target)
        if _is_incidental(tx, entity):
            continue
        tx.require("update" if after.live == entity.live else "create" if after.live else "delete")
        if counts is not None:
            counts[action_of(Effect(entity, after))] += 1
        if len(tx.effects) < _EFFECTS_SHOWN:
            tx.report(entity, after)
        else:
            tx.notice(f"only the first {_EFFECTS_SHOWN:,} changes are listed")
            if tx.reads:
                tx.outcome.add(effect_json(tx, Effect(entity, after)))
    for entity in (each for each in touched_by(tx, target) if each.kind == "record" or each.is_link):
        if entity.kind == "record" and not entity.live:
            _end_derived_links(tx, entity)
        since = min(entry.at for entry in entries_of(tx.batch.db, entity) if entry.seq == target)
        find_problem = _record_problem if entity.kind == "record" else _link_problem
        if problem := find_problem(tx, entity, since):
            raise Conflict(f"cannot undo batch {batch_id}: {problem}")
    return batch_id


def _marked_by(tx: Transaction, seq: int) -> dict[int, bool]:
    """The entities that a batch marked, each with whether that was a judgement, not a side effect."""
    db, marked = tx.batch.db, dict[int, bool]()
    for n, name in db.execute("SELECT DISTINCT entity, name FROM marks WHERE seq = ?", (seq,)).fetchall():
        is_judgement = name not in ("restated", "inherited", "expires", "file", "merged", "absorbed")
        marked[n] = is_judgement or marked.get(n, False)
        if is_judgement:
            tx.require("delete" if name == "archived" else "update")
            row = db.execute(f"{FROM_ENTITIES} WHERE e.n = ?", (n,)).fetchall()[0]
            tx.require_all_visible(entity_from_row(row), "undo")
    return marked


def _is_incidental(tx: Transaction, entity: Entity) -> bool:
    """A link that consolidation made follows its records, unseen by a part of the space."""
    return entity.derived and entity.is_link and not tx.view.scope.whole


def _end_derived_links(tx: Transaction, record: Entity) -> None:
    with along_with(tx, record, record.last_at):
        for link in [each for each in tx.whole.links_of(record) if each.derived]:
            tx.batch.append(link, "delete", link.last_at, {})


def mark_undone(tx: Transaction, seq: int) -> None:
    batch = tx.batch
    batch.begin()
    batch.forget_timelines()
    batch.db.execute("UPDATE batches SET undone_by = ? WHERE seq = ?", (batch.seq, seq))
    batch.db.execute("UPDATE batches SET undoes = ? WHERE seq = ?", (seq, batch.seq))


def revert(tx: Transaction, entity: Entity, seq: int) -> Entity:
    """Bring an entity in line with the withdrawal or restoration of batch `seq`."""
    entries = [entry for entry in entries_of(tx.batch.db, entity) if entry.seq == seq]
    marked: Fields = {id_: None for entry in entries for id_ in entry.fields}
    whole = any(entry.op in ("create", "delete") for entry in entries)
    return tx.batch.append(entity, "undo", entries[-1].at, {} if whole else marked)


def touched_by(tx: Transaction, seq: int) -> Iterator[Entity]:
    """In the order of the batch, each as it is when its turn comes: the caller writes while it goes."""
    db = tx.batch.db
    rows = db.execute("SELECT entity FROM changes WHERE seq = ? GROUP BY entity ORDER BY min(n)", (seq,))
    for count, n in enumerate(array("q", (n for (n,) in rows))):
        if count % _PAGE == 0:
            tx.view.check()
        yield entity_from_row(db.execute(f"{FROM_ENTITIES} WHERE e.n = ?", (n,)).fetchall()[0])


def _chosen(tx: Transaction, batch_id: str | None) -> tuple[int, str, int | None]:
    db = tx.batch.db
    select = "SELECT seq, id, undoes, undone_by, seq IN (SELECT seq FROM epochs) FROM batches"
    if batch_id is None:
        by, where = tx.batch.by, "capability = ? AND undoes IS NULL AND undone_by IS NULL"
        last = "ORDER BY seq DESC LIMIT 1"
        # The owner also writes on other devices.
        own = (
            by.capability == OWNER
            and db.execute(f"{select} WHERE {where} AND node = ? {last}", (OWNER, by.node)).fetchone()
        )
        row = own or db.execute(f"{select} WHERE {where} {last}", (by.capability,)).fetchone()
    else:
        row = db.execute(f"{select} WHERE id = ?", (batch_id,)).fetchone()
    if tentative := tx.batch.snapshot.tentative:
        _require_at_hand(tx, tentative, row and row[:2], is_named=batch_id is not None)
    if row is None and batch_id is None:
        raise NotFound("this capability has written nothing that can be undone")
    if row is None or not (
        batch_id is None or tx.view.scope.whole or any(map(tx.view.see, touched_by(tx, row[0])))
    ):
        raise NotFound(f"no batch {quoted(batch_id or '')}; 'xm node history REF' shows batch ids")
    seq, id_, undoes, undone_by, starts_epoch = row
    if undone_by:
        raise Conflict(f"batch {id_} is already undone")
    if starts_epoch:
        raise InvalidInput(
            f"batch {id_} is a purge, which is final, or a schema change: see 'xm schema rollback'"
        )
    if undoes and db.execute("SELECT undoes FROM batches WHERE seq = ?", (undoes,)).fetchone()[0]:
        raise InvalidInput(f"batch {id_} restored an earlier batch; undo that one instead")
    return seq, id_, undoes


def _require_at_hand(
    tx: Transaction, terms: Tentative, batch: tuple[int, str] | None, *, is_named: bool
) -> None:
    """A mirror undoes by itself only what its peer does not have."""
    db = tx.batch.db
    if batch and batch[0] > terms.confirmed_seq:
        return
    layers = "SELECT DISTINCT layer FROM changes c JOIN entities e ON e.n = c.entity WHERE c.seq = ?"
    if batch and db.execute(layers, batch[:1]).fetchall() == [("local",)]:
        return
    if not is_named and db.execute("SELECT 1 FROM set_aside LIMIT 1").fetchall():
        raise Conflict(
            "your last write may be one that is set aside, so name the batch; see 'xm outbox list'"
        )
    raise NeedsHome.of(tx.view.space, **({"batch": batch[1]} if batch else {}))


def _check_may_revert(tx: Transaction, entity: Entity, seq: int, batch_id: str) -> None:
    entries = [entry for entry in entries_of(tx.batch.db, entity) if entry.op != "undo"]
    own = [entry for entry in entries if entry.seq == seq]
    fields = {id_ for entry in own for id_ in entry.fields}
    whole = any(entry.op in ("create", "delete") for entry in own)
    scope = tx.view.scope
    if entity.kind == "instruction" and tx.batch.by.capability != OWNER:
        if entity.layer == "local":  # to anyone else, such a batch does not exist
            raise NotFound(f"no batch {quoted(batch_id)}; 'xm node history REF' shows batch ids")
        raise Denied("only the owner can undo a change to instructions")
    if (whole or entity.kind != "record") and not _is_incidental(tx, entity):
        tx.require_all_visible(entity, "undo")
    if entity.kind == "record" and not scope.whole:
        keyed = whole or fields & set(tx.whole.catalog.key_ids(entity.type))
        sees = tx.view.see(entity) is not None and all(scope.has_field(entity.type, f) for f in fields)
        if not sees or (keyed and scope.by_record):
            raise Denied("capability does not cover everything that this undo would change")
    earlier = [entry for entry in entries if entry.seq < seq]
    stands_alone = entity.kind != "record" and any(entry.op == "create" for entry in own)
    if earlier and all(entry.undone for entry in earlier) and not stands_alone:
        raise Conflict(
            f"cannot restore batch {batch_id}: the creation of {entity.id} is undone; restore that first"
        )
    for entry in entries:
        if (
            entry.seq > seq
            and not entry.undone
            and (whole or entry.op == "delete" or fields & entry.fields.keys())
        ):
            later = f"batch {entry.batch}" if scope.whole else "a later batch"
            raise Conflict(
                f"cannot undo batch {batch_id}: {later} changed {entity.id} since; undo that first"
            )


def _intervals(tx: Transaction, entity: Entity, since: int) -> list[Interval]:
    return intervals(entries_of(tx.batch.db, entity), since)


def _lives_through(tx: Transaction, record: Entity, interval: Interval) -> bool:
    # A delete does no harm if the record begins again at that very time.
    deletes = takewhile(
        lambda at: at < interval.end, (e.at for e in tx.later(record, interval.start, "delete"))
    )
    return all(tx.was_live(record, at) for at in chain([interval.start], deletes))


def _record_problem(tx: Transaction, record: Entity, since: int) -> str | None:
    view, catalog = tx.whole, tx.whole.catalog
    for link in tx.links_since(record, since):
        held = (each for each in _intervals(tx, link, since) if record.id in each.fields.values())
        if not link.derived and not all(_lives_through(tx, record, each) for each in held):
            return f"record {record.id} has been linked since"
    if not record.live:
        return None
    kind = catalog.object(record.type)
    try:
        values = catalog.named(record.type, record.fields).items()
        fits = all(same_value(typed_value(kind, name, value), value) for name, value in values)
    except InvalidInput:
        fits = False
    if not (fits and catalog.is_current(record.type, record.fields)) or missing_fields(
        catalog, record.type, record.fields
    ):
        return f"record {record.id} would not fit the present schema"
    key = key_parts(catalog, record.type, record.fields)
    if key and any(other.n != record.n for other in by_key(view, record.type, key)):
        return f"another record now has the key of {record.id}"
    return None


def _fits_roles(tx: Transaction, link: Entity) -> bool:
    catalog = tx.whole.catalog
    if (relation := catalog.relation(link.type)) is None:
        return catalog.is_current(link.type, link.fields)
    names = catalog.fields_of(link.type)
    types = {names.id_of(name): catalog.types.id_of(role.type) for name, role in relation.roles.items()}
    ends = {role: tx.whole.get(end, dead=True) for role, end in link.fields.items()}
    return all(end and end.type == types.get(role) for role, end in ends.items()) and all(
        role in ends or catalog.nullifies(link.type, role) for role in types
    )


def _link_problem(tx: Transaction, link: Entity, since: int) -> str | None:
    view = tx.whole
    if link.live and not _fits_roles(tx, link):
        return f"link {link.id} would not fit the present schema"
    for held in _intervals(tx, link, since):
        for end in held.fields.values():
            record = view.get(end, dead=True)
            if record is None or not _lives_through(tx, record, held):
                return f"a record of link {link.id} has been deleted since"
        for rival in rivals_of(tx, link.type, held.fields, held.start, held.end, link):
            if any(map(held.overlaps, _intervals(tx, rival, since))):
                return f"another link has had the key of {link.id} since"
    return None
