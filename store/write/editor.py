"""What a handler changes a space with."""

from xm.store.read.view import View
from xm.store.write.transaction import Transaction


class Editor:
    """One caller's batch. It writes only through the functions marked `@edit`, which check each change."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    @property
    def view(self) -> View:
        """It includes what the batch has written so far."""
        return self._tx.view

    @property
    def reads(self) -> bool:
        return self._tx.reads

    @property
    def batch_id(self) -> str:
        return self._tx.batch.id

    def permits(self, permission: str) -> bool:
        return permission in self._tx.permissions

    def notice(self, text: str) -> None:
        self._tx.notice(text)
