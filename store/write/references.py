"""Stand-ins for records on other nodes, so that links can point at them.

A reference has the id of the record that it stands for, and so its IRI. It holds the id of that record's
node and nothing that the node said.
"""

from dataclasses import dataclass
from itertools import islice

from xm.errors import Conflict, Denied
from xm.store.journal.entity import REFERENCE_TYPE, Entity
from xm.store.read.view import View
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction

MAX_FOLLOWED = 100


@dataclass(frozen=True)
class Remote:
    node: str
    id: str


def referred_to(view: View, record: Entity) -> list[tuple[str, Remote]]:
    """The records on peers that a record is linked with, each with the type of the link."""
    ends = (
        (view.catalog.types.name_of(link.type), Remote(end.fields["node"], end.id))
        for link in view.links_of(record)
        for id_ in link.fields.values()
        if (end := view.get(id_)) and end.kind == "reference" and "node" in end.fields
    )
    return list(islice(ends, MAX_FOLLOWED))


@edit()
def refer_to(tx: Transaction, remote: Remote) -> None:
    refer(tx, remote.node, remote.id, tx.batch.at)


def refer(tx: Transaction, node: str, record_id: str, at: int) -> Entity:
    """The reference to a record of that node, made if need be."""
    tx.require("create")
    if not tx.view.scope.whole:
        raise Denied("capability sees only part of the space, so it cannot link to a record on a peer")
    batch, fields = tx.batch, {"node": node}
    if (known := tx.whole.get(record_id, dead=True)) is None:
        if batch.db.execute("SELECT 1 FROM entities WHERE id = ?", (record_id,)).fetchall():
            raise Conflict(f"{record_id} was purged from this space, so nothing can link to it")
        return batch.create("reference", REFERENCE_TYPE, fields, at, id_=record_id)
    if known.kind != "reference" or known.fields != fields:
        raise Conflict(f"the peer's record has the id {record_id}, which is another's in this space")
    return known if known.live else batch.append(known, "create", at, fields)
