"""Applying what has changed in a folder, as one batch. A note that cannot be stored is left out."""

from dataclasses import replace
from typing import cast
from zlib import crc32

from xm.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from xm.schemas.times import parse_time
from xm.store.exchange.folders import lines
from xm.store.exchange.folders.lines import Note, Place
from xm.store.exchange.folders.linking import Linker
from xm.store.exchange.folders.matching import Known, matched
from xm.store.exchange.folders.state import FileState, importer_of, keyed, states
from xm.store.exchange.importer import Import
from xm.store.exchange.items import Record, SchemaText, Source
from xm.store.exchange.jsonl import item_of
from xm.store.exchange.loader import Loader
from xm.store.journal.entity import Entity, Fields, encode
from xm.store.read.selection import HAS_FILES
from xm.store.write.edits import edit
from xm.store.write.record_edits import remove
from xm.store.write.transaction import Transaction
from xm.types.exchange import ImportedNotes, Skipped

_NOTE = "note"
_PURGED = "its note was purged, and is not brought back"
_TRACES = f"SELECT file.key FROM entities, json_each(marks, '$.files') file WHERE {HAS_FILES} AND version = 0"


class _Follower:
    def __init__(self, tx: Transaction, job: Import, folder: str, source: Source, loader: Loader) -> None:
        self._tx, self._job, self._folder, self._source, self._loader = tx, job, folder, source, loader
        self._by = importer_of(tx.view, tx.batch.by.node)
        self._known: list[Known] = []
        self._purged: set[str] = set()
        # The exported records that have a file in the folder.
        self._identities: set[str | None] = set()
        self.skipped: list[Skipped] = []
        self.counts = dict.fromkeys(("renamed", "deleted", "unlinked"), 0)

    def run(self) -> None:
        tx, source = self._tx, self._source
        if next(source.lines(), None) is None:
            return
        found = states(tx.view, self._by, dead=True)
        self._known = [Known(record.id, record.live, state, key) for record, key, state in found]
        self._purged = {key for (key,) in tx.batch.db.execute(_TRACES)}
        sent = lines.read(source) if self._known else ()
        matches, leaving = matched(self._folder, self._known, sent, self._content)
        source.place = None
        # First, since a new note may need the key that an old one has.
        for known in leaving:
            self._let_go(known)
        self._identities = {each.state.identity for each in self._staying() if not each.state.is_copy}
        for line in lines.read(source):
            if isinstance(line, Note):
                self._take(line, matches.pop(line.path, None))
            elif isinstance(line, SchemaText):
                self._job.adopt(tx, line)
            elif not isinstance(line, Place):
                self._loader.add(line)
        source.place = None
        tx.batch.flush()
        self._relink(leaving)
        for known in (each for each in self._known if each.is_changed):
            self._store_state(known)

    def _staying(self) -> list[Known]:
        return [each for each in self._known if each.live and each.state.folder == self._folder]

    def _record(self, id_: str) -> Entity:
        self._source.step()
        record = self._tx.whole.get(id_, dead=True)
        assert record is not None
        return record

    def _content(self, known: Known) -> str:
        record = self._tx.seen(self._record(known.id))
        return str(record.fields.get(self._tx.view.catalog.field_id(record.type, "content"), ""))

    def _key(self, folder: str, path: str) -> str:
        return keyed(self._job.secret, self._by, folder, path)

    def _let_go(self, known: Known) -> None:
        tx = self._tx
        if known.state.owns and (record := self._record(known.id)).live:
            tx.require("delete")
            remove(tx, record, tx.batch.at)
            tx.effects.clear()
            self.counts["deleted"] += 1
        known.live, known.state.gone, known.is_changed = False, True, True

    def _take(self, note: Note, known: Known | None) -> None:
        state = replace(known.state) if known else FileState(self._by, self._folder, note.path)
        trace = keyed(self._job.secret, self._by, note.digest)
        try:
            if known is None and not self._purged.isdisjoint([self._key(self._folder, note.path), trace]):
                raise Conflict(_PURGED)
            if known and not (known.live or state.gone) and state.digest == note.digest:
                raise Conflict("its note was deleted in xm, and comes back when the file changes")
            for link in note.links:
                item_of(link | {"kind": "link"})
            outcome, id_ = self._store(note, known, state)
        except (InvalidInput, LimitExceeded, Conflict, NotFound) as error:
            advice = "; see --leave-out and --type" if "unknown_field" in error.details else ""
            if self._tx.reads or not isinstance(error, Conflict):  # that tells of what is stored
                self.skipped.append({"file": note.path, "reason": error.message + advice})
            self._loader.records["skipped"] += 1
            return
        if known and known.live and state.path != note.path and not note.was:
            self.counts["renamed"] += 1
        else:
            self._loader.records[outcome] += 1
        state.folder, state.path, state.gone, state.trace = self._folder, note.path, False, trace
        state.digest = "" if outcome == "skipped" else note.digest
        state.names, state.mentions = note.names, note.mentions
        state.links = [] if state.is_copy else note.links
        state.owns = state.owns or outcome == "created"
        if known is None:
            self._known.append(known := Known(id_, True, state))
        elif not known.live:
            state.linked = {}  # they ended with the record
        known.live = outcome != "skipped" or self._record(id_).live
        known.state, known.is_changed = state, True

    def _store(self, note: Note, known: Known | None, state: FileState) -> tuple[str, str]:
        """What became of the note, and its record's id. `state` learns which values were taken."""
        tx, item = self._tx, item_of({"type": self._job.type or _NOTE} | note.record)
        if not isinstance(item, Record):
            raise InvalidInput("it describes no record")
        item.extras, item.untyped = dict(note.extras), not (self._job.type or item.identity)
        item.extras_first = True
        sums = {name: _checksum(value) for name, value in (item.extras | item.values).items()}
        if known and state.values is not None:
            item = self._edit(item, known, state.values, sums)
        elif known:
            item.identity = known.id
        elif item.identity:
            state.identity, state.is_copy = item.identity, item.identity in self._identities
            self._identities.add(item.identity)
            if state.is_copy:
                item = Record(item.type, item.values, extras=item.extras, memory_type=item.memory_type)
        elif note.modified_at and self._may_backdate(item):
            item.at = item.created_at = min(parse_time(note.modified_at), tx.batch.at)
        outcome, id_ = self._loader.record(item)
        tx.effects.clear()
        if id_ is None:
            raise Conflict(_PURGED)
        if outcome != "skipped":
            state.values = sums
        return outcome, id_

    def _may_backdate(self, item: Record) -> bool:
        """With a key, a note dated in the past could go into the history of another record."""
        catalog = self._tx.view.catalog
        has_key = bool(catalog.key_ids(catalog.type_id(item.type)))
        return self._loader.ids.trusted and self._tx.batch.by.at is None and not has_key

    def _edit(self, item: Record, known: Known, before: dict[str, int], after: dict[str, int]) -> Record:
        """Only what the file changed is written, so what was changed in xm stays."""
        tx, stored = self._tx, self._record(known.id)

        def changed(values: Fields) -> Fields:
            is_partial = known.live and item.kind == "record"
            return {k: v for k, v in values.items() if not is_partial or before.get(k) != after[k]}

        removed: Fields = dict.fromkeys(before.keys() - after.keys())
        extras = changed(item.extras or {}) | removed
        edit = Record(
            item.type, changed(item.values), known.id, item.kind, extras=extras, untyped=item.untyped
        )
        if tx.whole.catalog.key_ids(stored.type):
            # A clash of keys shows only once the change is written.
            tx.batch.flush()
            with tx.trial():
                self._loader.record(edit)
        return edit

    def _relink(self, leaving: list[Known]) -> None:
        staying, has_keys = self._staying(), bool(self._tx.whole.catalog.schema.objects)
        linker = Linker(self._tx, self._loader, [(each.id, each.state) for each in staying])
        for known in leaving:
            linker.unlink(known.state.linked)
            known.state.linked = {}
        for known in staying:
            # A record that has an id or a key may have had links before, or have two files.
            is_new = known.key is None and known.state.owns and not (known.state.identity or has_keys)
            known.is_changed = linker.relink(known.id, known.state, is_new=is_new) or known.is_changed
            self._source.step()
        self.counts["unlinked"] = linker.unlinked

    def _store_state(self, known: Known) -> None:
        state = known.state
        change: Fields = {known.key: None} if known.key else {}
        if state.owns or not state.gone:
            change[self._key(state.folder, state.path)] = state.stored()
        self._tx.batch.mark(self._record(known.id), "file", change)


def _checksum(value: object) -> int:
    return crc32(value.encode(), 1) if isinstance(value, str) else crc32(encode(value).encode())


@edit()
def follow_folder(tx: Transaction, job: Import, folder: str) -> ImportedNotes:
    with job.opened(tx, "notes") as (source, loader):
        follower = _Follower(tx, job, folder, source, loader)
        follower.run()
    records, links = loader.records, loader.links
    result = {
        "id": tx.batch.id,
        "format": job.format,
        "imported": records.total() + follower.counts["renamed"],
        "links": links.total(),
        "skipped_files": follower.skipped,
    }
    outcome = {**records, "skipped": records["skipped"], "linked": links["created"], **follower.counts}
    return cast(ImportedNotes, result | (outcome if tx.reads else {}))
