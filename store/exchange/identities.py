"""Which stored entity an item of a file is, and which id it gets if it is new.

Only an administrator of the whole space chooses ids. Every other id is a keyed digest of the item's identity,
the space and the caller's scope. So the same item gets the same id again, yet no caller can hit on an id
that is hidden from it, and no id confirms a guess at a name.
"""

from hashlib import blake2b

from xm.store.journal.database import Connection
from xm.store.journal.entity import Entity, encode
from xm.store.journal.ids import ID
from xm.store.read.scope import WHOLE
from xm.store.write.transaction import Transaction


class Identities:
    def __init__(self, tx: Transaction, secret: bytes, staging: Connection) -> None:
        """`secret` is the node's, and differs from space to space."""
        self._tx = tx
        self._staging = staging
        scope = tx.view.scope
        self.trusted = scope.whole and "admin" in tx.permissions
        self._digests = [
            blake2b(encode(each.to_json()).encode(), digest_size=12, key=secret)
            for each in ([WHOLE] if scope.whole else [WHOLE, scope])
        ]
        self._has_aliases = False
        staging.execute("CREATE TABLE aliases (identity TEXT PRIMARY KEY, id TEXT) WITHOUT ROWID")

    def new_id(self, identity: str) -> str:
        return identity if self.trusted and ID.fullmatch(identity) else self._made_ids(identity)[-1]

    def alias(self, identity: str, id_: str) -> None:
        """For the rest of the file, let `identity` mean the record `id_`, which has the same key."""
        self._has_aliases = True
        self._staging.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (identity, id_))

    def find(self, identity: str) -> tuple[Entity | None, bool]:
        """The stored entity with all its fields, even if deleted, and whether the item was purged."""
        tx, ids = self._tx, self._made_ids(identity)
        own = ids[-1]
        if ID.fullmatch(identity):
            ids.insert(0, identity)
        if self._has_aliases:
            rows = self._staging.execute("SELECT id FROM aliases WHERE identity = ?", (identity,))
            ids = [id_ for (id_,) in rows] + ids
        for id_ in tx.batch.taken(ids):
            if seen := tx.view.get(id_, dead=True):
                return seen if tx.view.scope.whole else tx.whole_of(seen), False
            if id_ == own or tx.view.was_purged(id_):
                return None, True
        return None, False

    def _made_ids(self, identity: str) -> list[str]:
        ids = []
        for start in self._digests:
            (digest := start.copy()).update(identity.encode())
            ids.append(digest.hexdigest())
        return ids
