"""Importing a file of any format as one batch."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from typing import IO, cast

from xm.errors import InvalidInput, XmError
from xm.schemas import xmd
from xm.schemas.document import scrubbed
from xm.schemas.plan import Plan
from xm.store.exchange import formats, jsonl, memories, objects, rdf, tables
from xm.store.exchange.items import Item, Record, SchemaText, Scrub, Source
from xm.store.exchange.loader import Loader
from xm.store.journal.marks import OWNER
from xm.store.migrate.migration import migrate
from xm.store.read.serialize import quoted
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.exchange import Imported

_STEPS_BETWEEN_REPORTS = 1000
_READERS: dict[str, Callable[[Source], Iterator[Item]]] = {
    "jsonl": jsonl.read,
    "json": objects.read,
    "mcp-memory": memories.read_mcp,
    "mem0": memories.read_mem0,
    **dict.fromkeys(formats.TABLES, tables.read),
    **dict.fromkeys(formats.RDF, rdf.read),
}


@dataclass(frozen=True)
class Import:
    file: IO[str]
    format: str
    type: str | None
    scrub: Scrub
    progress: Callable[[str], None]
    secret: bytes
    leave_out: Sequence[str] = ()

    @contextmanager
    def opened(self, tx: Transaction, title: str) -> Iterator[tuple[Source, Loader]]:
        steps = count(1)

        def step() -> None:
            if next(steps) % _STEPS_BETWEEN_REPORTS == 0:
                tx.view.check()
                done = loader.records.total() + loader.links.total()
                self.progress(f"{done:,} records and links" if done else f"reading the {title}")

        with closing(sqlite3.connect("")) as staging:
            loader = Loader(tx, self.secret, staging, owner=tx.batch.by.capability == OWNER)
            given = (self.file, self.format, self.type, tx.view, self.scrub)
            source = Source(*given, loader.notice, step, loader.is_stored, staging)
            self.file.seek(0)
            tx.batch.gathers = True
            try:
                yield source, loader
            except XmError as error:
                if field := error.details.get("unknown_field"):
                    error.message += f". To import without it, add --leave-out {quoted(field)}"
                raise source.placed(error, title) from None
            loader.finish()

    def run(self, tx: Transaction) -> Imported:
        title, item = formats.TITLES[self.format], None
        if self.type is not None and self.format in ("jsonl", "mcp-memory"):
            raise InvalidInput(f"--type does not apply to the {title}, whose lines name their types")
        left_out = dict.fromkeys(map(tables.letters, self.leave_out), False)
        with self.opened(tx, title) as (source, loader):
            for item in _READERS[self.format](source):
                if isinstance(item, SchemaText):
                    self.adopt(tx, item)
                else:
                    loader.add(_without(item, left_out) if left_out and isinstance(item, Record) else item)
                source.step()
        if item is None and self.format in ("jsonl", *formats.TABLES):
            # These have no way to say that they are empty, so more likely their writer failed.
            raise InvalidInput("the file holds no records")
        if item is None:
            tx.notice("the file holds no records")
        for name in (name for name in self.leave_out if not left_out[tables.letters(name)]):
            tx.notice(f"the file has no {quoted(name)} to leave out")
        return cast(Imported, loader.result(self.format))

    def adopt(self, tx: Transaction, item: SchemaText) -> None:
        """A space takes the file's schema only if it has none."""
        if not item.text:
            return
        schema = scrubbed(xmd.parse(item.text, "the file's schema"), self.scrub)
        own = tx.view.catalog.schema
        if (schema.objects, schema.relations) == (own.objects, own.relations):
            return
        if not (tx.view.scope.whole and "schema" in tx.permissions):
            tx.notice("the file's schema was not applied: that needs 'schema' on the whole space")
        elif own.objects or tx.batch.written:
            tx.notice("the file's schema was not applied: the space keeps its own")
        else:
            # In one batch with the records, a rollback of the schema would take them along.
            with tx.batch.preceded_by("schema.apply"):
                tx.batch.gathers = False
                outcome = migrate(tx, schema, Plan(), strict=item.strict, progress=lambda *_: None)
                tx.batch.gathers = True
            if refusal := outcome.refusal(allow_loss=False):
                raise refusal.within("the file's schema does not suit this space; import into an empty one")
            outcome.require_authority()
            tx.notice("the space now has the file's schema")


def _without(record: Record, names: dict[str, bool]) -> Record:
    """Notes in `names` which of them occurred."""
    for values in (record.values, record.extras or {}):
        for name in [name for name in values if tables.letters(name) in names]:
            names[tables.letters(name)] = True
            del values[name]
    return record


@edit()
def import_file(tx: Transaction, file: Import) -> Imported:
    return file.run(tx)
