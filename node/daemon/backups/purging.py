"""Purging from a backup's files, before they become the home, what was purged after it was made."""

from contextlib import closing
from pathlib import Path

from xm.node.core.keyring import Keyring
from xm.node.core.registry import Registry
from xm.node.core.spaces import PURGES, Spaces
from xm.store.journal.batch import Batch, Provenance
from xm.store.journal.marks import OWNER
from xm.store.read.scope import WHOLE
from xm.store.write.purge import purge
from xm.store.write.transaction import Transaction


def purge_again(home: Path, node_id: str) -> None:
    """The registry in `home` already lists the purges."""
    with closing(Registry(home)) as registry:
        spaces = Spaces(home, registry, Keyring(registry, bytes.fromhex(registry.setting("keys")["keyring"])))
        with closing(spaces.pool):
            for space in spaces.all():
                if not (ids := registry.setting(PURGES + space.id)):
                    continue
                with space.snapshot(write=True) as snapshot:
                    tx = Transaction(
                        Batch(snapshot, Provenance(node_id, OWNER, "node.purge")), WHOLE, frozenset()
                    )
                    for id_ in ids:
                        if entity := tx.whole.get(id_, dead=True):
                            purge(tx, entity)
                if tx.batch.erases:
                    spaces.finish_erasing(space)
