"""What is too large for one message: text that a client sends in pieces, and results that it fetches so.

The files have no name, so nothing of them outlives the daemon.
"""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from weakref import WeakSet

from xm.errors import Conflict, LimitExceeded, NotFound
from xm.node.core.capabilities.tree import Capability
from xm.store.journal.ids import new_id

MAX_OWNER_BYTES = 16 * 2**30
MAX_GUEST_BYTES = 128 * 2**20
MAX_OPEN = 8
PIECE_BYTES = 2 * 2**20
_IDLE_SECONDS = 600


@dataclass(frozen=True)
class Holder:
    """Whose transfer it is. Handlers get these, so it does not lead to the capability itself."""

    id: str
    branch: str
    is_owner: bool


@dataclass(eq=False)
class Upload:
    holder: Holder
    file: IO[str]
    # All of one link's uploads, those of imports that wait or run included.
    _siblings: "WeakSet[Upload]"
    size: int = 0
    touched: float = 0

    def add(self, text: str) -> None:
        limit = MAX_OWNER_BYTES if self.holder.is_owner else MAX_GUEST_BYTES
        self.size += len(text.encode())
        if self.size > limit:
            raise LimitExceeded(f"one import holds at most {limit >> 20:,} MiB; split the file")
        held = sum(each.size for each in self._siblings if not each.file.closed)
        if held > MAX_OPEN * limit:
            message = f"a share link's imports hold at most {MAX_OPEN * limit >> 20:,} MiB at once; try again"
            raise LimitExceeded(message, retry_after=1)
        self.file.write(text)
        self.touched = time.monotonic()


@dataclass
class Download:
    """`space` is the id of the space whose content it holds, or None for all of them."""

    id: str
    holder: Holder
    space: str | None
    file: IO[bytes]
    size: int = 0
    # None while it is being written.
    touched: float | None = None

    def write(self, data: bytes) -> int:
        self.size += len(data)
        if self.size > MAX_GUEST_BYTES and not self.holder.is_owner:
            raise LimitExceeded(f"a capability downloads at most {MAX_GUEST_BYTES >> 20} MiB at once")
        return self.file.write(data)

    def flush(self) -> None:
        self.file.flush()


class Transfers:
    def __init__(self, scratch: Path, is_owners: Callable[[Capability], bool]) -> None:
        self._scratch = scratch
        self._is_owners = is_owners
        self._open: dict[str, Upload] = {}
        self._by_branch: defaultdict[str, WeakSet[Upload]] = defaultdict(WeakSet)
        self._downloads: dict[str, Download] = {}

    def _holder(self, capability: Capability) -> Holder:
        return Holder(capability.id, capability.branch, self._is_owners(capability))

    def add_piece(self, capability: Capability, upload: str | None, text: str) -> str:
        """Returns the id under which the upload goes on."""
        piece = self.take(capability, upload)
        try:
            piece.add(text)
        except BaseException:
            piece.file.close()
            raise
        return self.hand_back(piece)

    @contextmanager
    def received(self, capability: Capability, upload: str | None, last_piece: str) -> Iterator[IO[str]]:
        """The whole of an upload, from its start."""
        whole = self.take(capability, upload)
        with whole.file:
            whole.add(last_piece)
            whole.file.seek(0)
            yield whole.file

    def take(self, capability: Capability, id_: str | None) -> Upload:
        """The caller's upload of that id, or a new one. The caller closes its file or hands it back."""
        if id_ is None:
            file = tempfile.TemporaryFile("w+", encoding="utf-8", dir=self._scratch)  # noqa: SIM115
            upload = Upload(self._holder(capability), file, self._by_branch[capability.branch])
            self._by_branch[capability.branch].add(upload)
            return upload
        if id_ not in self._open or self._open[id_].holder.id != capability.id:
            raise NotFound("that upload is gone; send the file again")
        return self._open.pop(id_)

    def hand_back(self, upload: Upload) -> str:
        own = [id_ for id_, each in self._open.items() if each.holder.branch == upload.holder.branch]
        if len(own) >= MAX_OPEN:
            # The oldest is most likely one whose client has gone.
            self._open.pop(own[0]).file.close()
        self._open[id_ := new_id()] = upload
        return id_

    @contextmanager
    def spool(self, capability: Capability, space: str | None = None) -> Iterator[Download]:
        """A download for the body to fill. A snapshot taken before the body could miss a purge."""
        own = [each for each in self._downloads.values() if each.holder.branch == capability.branch]
        if len(own) >= MAX_OPEN:
            if not (waiting := [each for each in own if each.touched is not None]):
                raise LimitExceeded(f"at most {MAX_OPEN} downloads are prepared at once")
            self._discard(waiting[0])
        file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115 - `_discard` closes it
        download = Download(new_id(), self._holder(capability), space, file)
        self._downloads[download.id] = download
        try:
            yield download
            if download.id not in self._downloads:
                raise Conflict("a purge or a schema change came in between; try again")
            download.size = file.seek(0, os.SEEK_END)
            file.seek(0)
        except BaseException:
            self._downloads.pop(download.id, None)
            file.close()
            raise
        download.touched = time.monotonic()

    def next_piece(self, capability: Capability, id_: str) -> tuple[bytes, bool]:
        """The piece, and whether it is the last."""
        download = self._downloads.get(id_)
        if download is None or download.holder.id != capability.id or download.touched is None:
            raise NotFound("that download is gone; ask for it again")
        download.touched = time.monotonic()
        piece = download.file.read(PIECE_BYTES)
        if last := download.file.tell() == download.size:
            self._discard(download)
        return piece, last

    def discard_copies(self, space: str) -> None:
        """What was purged from the space must not stay in a download."""
        for download in list(self._downloads.values()):
            if download.space in (space, None):
                self._discard(download)

    def _discard(self, download: Download) -> None:
        del self._downloads[download.id]
        # A thread may be writing to it; `spool` closes it then.
        if download.touched is not None:
            download.file.close()

    def discard_idle(self) -> None:
        for download in list(self._downloads.values()):
            if download.touched is not None and time.monotonic() - download.touched > _IDLE_SECONDS:
                self._discard(download)
        for id_, upload in list(self._open.items()):
            if time.monotonic() - upload.touched > _IDLE_SECONDS:
                self._open.pop(id_).file.close()
