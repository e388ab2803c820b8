"""Applying what has changed in a folder, as one batch. A note that cannot be stored is left out."""

from dataclasses import replace
from typing import cast

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound, XmError
from xm.store.exchange.folders import lines
from xm.store.exchange.folders.lines import Note, Place
from xm.store.exchange.folders.linking import Linker
from xm.store.exchange.folders.matching import Known, matched
from xm.store.exchange.folders.state import FileState, importer_of, keyed, states
from xm.store.exchange.folders.values import PURGED, NoteWriter
from xm.store.exchange.importer import Import
from xm.store.exchange.items import SchemaText, Source
from xm.store.exchange.jsonl import item_of
from xm.store.exchange.loader import Loader
from xm.store.journal.entity import Entity, Fields
from xm.store.read.selection import HAS_FILES
from xm.store.write.edits import edit
from xm.store.write.record_edits import remove
from xm.store.write.transaction import Transaction
from xm.types.exchange import ImportedNotes, Skipped

_TRACES = f"SELECT file.key FROM entities, json_each(marks, '$.files') file WHERE {HAS_FILES} AND version = 0"


class _Follower:
    def __init__(self, tx: Transaction, job: Import, folder: str, source: Source, loader: Loader) -> None:
        self._tx, self._job, self._folder, self._source, self._loader = tx, job, folder, source, loader
        if (tentative := tx.batch.snapshot.tentative) and not tentative.is_exact:
            raise Denied("a peer's mirror cannot keep track of a folder's files; import it with --remote")
        self._by = importer_of(tx.view, tx.batch.by.node)
        self._known: list[Known] = []
        self._purged: set[str] = set()
        # The records that have a file in the folder: by the ids that exported files state, and by their own.
        self._identities: set[str] = set()
        self._taken: set[str] = set()
        self._revived: set[str] = set()
        self.skipped: list[Skipped] = []
        self.counts = dict.fromkeys(("renamed", "deleted", "unlinked"), 0)

    def run(self) -> None:
        tx, source = self._tx, self._source
        if next(source.lines(), None) is None:
            return
        found = states(tx.view, self._by)
        self._known = [Known(record.id, record.live, state, key) for record, key, state in found]
        self._purged = {key for (key,) in tx.batch.db.execute(_TRACES)}
        sent = lines.read(source) if self._known else ()
        matches, leaving = matched(self._folder, self._known, sent, self._content)
        source.place = None
        # First, since a new note may need the key that an old one has.
        for known in leaving:
            self._let_go(known)
        staying = self._staying()
        self._identities = {e.state.identity for e in staying if e.state.identity and not e.state.is_copy}
        self._taken = {each.id for each in staying}
        # A folder's new notes are like its others, also when the user does not name their type again.
        type_ = self._job.type or next((each.state.type for each in staying if each.state.type), None)
        writer = NoteWriter(tx, self._loader, type_, self._taken)
        for line in lines.read(source):
            if isinstance(line, Note):
                self._take(writer, line, matches.pop(line.path, None))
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

    def _take(self, writer: NoteWriter, note: Note, known: Known | None) -> None:
        state = replace(known.state) if known else FileState(self._by, self._folder, note.path)
        if known is None:
            state.identity, state.is_copy = note.identity, note.identity in self._identities
        # One empty file is like any other.
        trace = keyed(self._job.secret, self._by, note.digest) if note.content else ""
        try:
            if known is None and not self._purged.isdisjoint([self._key(self._folder, note.path), trace]):
                raise Conflict(PURGED)
            if known and not (known.live or state.gone) and state.digest == note.digest:
                raise Conflict("its note was deleted in xm, and comes back when the file changes")
            for link in note.links:
                item_of(link | {"kind": "link"})  # a damaged one costs only this file
            outcome, id_ = writer.store(note, known.id if known else None, state)
        except (InvalidInput, LimitExceeded, Conflict, NotFound) as error:
            self._skip(note, error)
            return
        if known and known.live and state.path != note.path and not note.was:
            self.counts["renamed"] += 1
        else:
            self._loader.records[outcome] += 1
        state.folder, state.path, state.digest, state.trace = self._folder, note.path, note.digest, trace
        state.names, state.mentions, state.gone = note.names, note.mentions, False
        state.links = [] if state.is_copy else note.links
        state.owns, state.type = state.owns or outcome == "created", self._job.type or state.type
        if known is None:
            self._known.append(known := Known(id_, True, state))
        elif not known.live:
            self._revived.add(id_)
        known.live = outcome != "skipped" or self._record(id_).live
        known.state, known.is_changed = state, True
        self._taken.add(id_)
        self._identities.update(filter(None, [state.identity]))

    def _skip(self, note: Note, error: XmError) -> None:
        self._loader.records["skipped"] += 1
        advice = "; see --leave-out and --type" if "unknown_field" in error.details else ""
        if self._tx.reads or not isinstance(error, Conflict):  # that tells of what is stored
            self.skipped.append({"file": note.path, "reason": error.message + advice})

    def _relink(self, leaving: list[Known]) -> None:
        staying, has_keys = self._staying(), bool(self._tx.whole.catalog.schema.objects)
        linker = Linker(self._tx, self._loader, [(each.id, each.state) for each in staying])
        for known in leaving:
            linker.unlink(known.state.linked)
            known.state.linked = {}
        for known in staying:
            if self._revived:
                # Its links ended with a record, so they are made anew.
                linked = known.state.linked.items()
                known.state.linked = {
                    key: made for key, made in linked if self._revived.isdisjoint(key.split())
                }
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


@edit()
def follow_folder(tx: Transaction, job: Import, folder: str) -> ImportedNotes:
    with job.opened(tx, "notes") as (source, loader):
        follower = _Follower(tx, job, folder, source, loader)
        follower.run()
    result: Fields = loader.result(job.format) | {"skipped_files": follower.skipped}
    result["imported"] += follower.counts["renamed"]
    return cast(ImportedNotes, result | (follower.counts if tx.reads else {}))
