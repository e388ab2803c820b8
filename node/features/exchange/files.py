"""The files that one caller sends and fetches in pieces."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO

from xm.node.core.call import Service
from xm.node.core.transfers import Download


class Files(Service):
    def add_piece(self, upload: str | None, text: str) -> str:
        """Returns the id under which the upload goes on."""
        return self._call.core.transfers.add_piece(self._call.capability, upload, text)

    def received(self, upload: str | None, last_piece: str) -> AbstractContextManager[IO[str]]:
        return self._call.core.transfers.received(self._call.capability, upload, last_piece)

    def id_secret(self) -> bytes:
        """The key with which an import into this space turns a file's ids into others."""
        return self._call.core.keyring.derived_key(f"xm import 1\0{self._call.space().id}")

    @contextmanager
    def download(self) -> Iterator[Download]:
        with self._call.core.transfers.spool(self._call.capability, self._call.space().id) as spool:
            yield spool

    def next_piece(self, download: str) -> tuple[bytes, bool]:
        """The piece, and whether it is the last."""
        return self._call.core.transfers.next_piece(self._call.capability, download)
