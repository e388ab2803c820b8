"""Writing one note's values. Only what its file changed is written, so what was changed in xm stays."""

from collections.abc import Set
from dataclasses import replace
from zlib import crc32

from xm.errors import Conflict, InvalidInput
from xm.schemas.times import parse_time
from xm.store.exchange.folders.lines import Note
from xm.store.exchange.folders.state import FileState
from xm.store.exchange.items import Record
from xm.store.exchange.jsonl import item_of
from xm.store.exchange.loader import Loader
from xm.store.journal.entity import Entity, Fields, encode
from xm.store.write.transaction import Transaction

PURGED = "its note was purged, and is not brought back"

# What became of a note, and the id of its record.
Outcome = tuple[str, str]


class NoteWriter:
    def __init__(self, tx: Transaction, loader: Loader, type_: str | None, taken: Set[str]) -> None:
        """`taken` has the ids of the records that the folder's files stand for."""
        self._tx, self._loader, self._type, self._taken = tx, loader, type_, taken

    def store(self, note: Note, id_: str | None, state: FileState) -> Outcome:
        """`id_` is that of the file's record, if it has one. `state` learns which values were taken."""
        item = item_of({"type": self._type or "note"} | note.record)
        if not isinstance(item, Record):
            raise InvalidInput("it describes no record")
        item.extras, item.extras_first = dict(note.extras), True
        item.untyped = not (self._type or item.identity)
        before, after = state.values, {k: _checksum(v) for k, v in (item.extras | item.values).items()}
        is_fresh_export = not (id_ and item.updated_at == state.exported_at) and not state.gone
        if item.identity and not state.is_copy and is_fresh_export:
            dropped = before.keys() - after.keys()
            outcome = self._as_exported(replace(item, identity=id_ or item.identity), {*note.edited}, dropped)
        elif id_:
            outcome = self._edit(item, id_, {k for k in before | after if before.get(k) != after.get(k)})
        else:
            outcome = self._new(item, note.modified_at)
        state.values, state.exported_at = after, item.updated_at
        return outcome

    def _new(self, item: Record, modified_at: str | None) -> Outcome:
        tx = self._tx
        if item.identity:  # a copy of an exported file
            item = Record(item.type, item.values, extras=item.extras, memory_type=item.memory_type)
        if tx.view.catalog.key_ids(tx.view.catalog.type_id(item.type)):
            if (holder := self._loader.holder_of_key(item)) and holder.id in self._taken:
                raise Conflict("another file's note already has its key")
        # With a key, a note that is dated in the past could go into the history of another record.
        elif modified_at and self._loader.ids.trusted and tx.batch.by.at is None:
            item.at = item.created_at = min(parse_time(modified_at), tx.batch.at)
        return self._write(item, None)

    def _as_exported(self, item: Record, edited: Set[str], dropped: Set[str]) -> Outcome:
        """Exported values are as old as the export, and replace no later ones. The user's edits are new."""
        stored, _ = self._loader.ids.find(item.identity or "")
        if stored is None or item.kind != "record":
            return self._write(item, None)
        if edited and not stored.live:
            return self._edit(item, stored.id, edited)
        values = {k: v for k, v in (dict.fromkeys(dropped) | item.values).items() if k not in edited}
        merged = self._write(replace(item, values=values), stored)
        changed = self._edit(item, stored.id, edited) if edited else merged
        return merged if merged[0] == "updated" else changed

    def _edit(self, item: Record, id_: str, names: Set[str]) -> Outcome:
        """A deleted record comes back with all of the file's values."""
        stored = self._tx.whole.get(id_, dead=True)
        assert stored is not None

        def changed(values: Fields) -> Fields:
            return {k: v for k, v in values.items() if k in names or not stored.live or item.kind != "record"}

        extras = item.extras or {}
        extras = changed(extras) | dict.fromkeys(names - extras.keys() - item.values.keys())
        edit = Record(item.type, changed(item.values), id_, item.kind, extras=extras, untyped=item.untyped)
        return self._write(edit, stored)

    def _write(self, item: Record, stored: Entity | None) -> Outcome:
        tx = self._tx
        if stored and tx.whole.catalog.key_ids(stored.type):
            # A clash of keys shows only once the change is written.
            tx.batch.flush()
            with tx.trial():
                self._loader.record(item)
        outcome, id_ = self._loader.record(item)
        tx.effects.clear()
        if id_ is None:
            raise Conflict(PURGED)
        return outcome, id_


def _checksum(value: object) -> int:
    return crc32(value.encode(), 1) if isinstance(value, str) else crc32(encode(value).encode())
