"""The files that one caller sends and fetches in pieces."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from xm.node.core.call import Service
from xm.node.core.transfers import Download


class Files(Service):
    def add_piece(self, upload: str | None, text: str) -> str:
        """Returns the id under which the upload goes on."""
        transfers = self._call.core.transfers
        piece = transfers.take(self._call.capability, upload)
        try:
            piece.add(text)
        except BaseException:
            piece.file.close()
            raise
        return transfers.hand_back(piece)

    @contextmanager
    def received(self, upload: str | None, last_piece: str) -> Iterator[IO[str]]:
        whole = self._call.core.transfers.take(self._call.capability, upload)
        with whole.file:
            whole.add(last_piece)
            yield whole.file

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
