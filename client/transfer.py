"""Moving files to and from a node in pieces. `call` is `Client.call`."""

import io
import os
import sys
import time
from binascii import a2b_base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from xm.errors import InvalidInput, XmError
from xm.files import PathName, make_durable, read_chunks, sync_folder

Json = dict[str, Any]
Call = Callable[..., Json]

_PIECE_CHARACTERS = 1_000_000
_BAR, _SECONDS_BETWEEN_BARS = 30, 0.2


class Channel:
    """What an import or export that works on the client's side has of its client."""

    def __init__(
        self, call: Call, notice: Callable[[str], None], progress: Callable[[str], None], *, is_remote: bool
    ) -> None:
        self.call, self.notice, self.is_remote = call, notice, is_remote
        self._progress = progress
        self._next_bar = time.monotonic() + _SECONDS_BETWEEN_BARS

    def show_share(self, share: float, text: str) -> None:
        if (now := time.monotonic()) >= self._next_bar:
            self._next_bar = now + _SECONDS_BETWEEN_BARS
            self._progress(progress_bar(share, text))


def progress_bar(share: float, text: str) -> str:
    return f"[{'#' * round(share * _BAR):-<{_BAR}}] {share:4.0%} {text}"


def download(call: Call, id: str) -> Iterator[bytes]:
    """The pieces of the result that an operation answered with this `download` id."""
    while True:
        piece = call("download", download=id)
        try:
            data, last = a2b_base64(piece["data"], strict_mode=True), piece["last"]
        except (LookupError, TypeError, ValueError):
            raise XmError("the reply has an unknown form") from None
        yield data
        if last:
            return


def save(pieces: Iterable[bytes], path: PathName) -> None:
    """Write a file that only its owner can read, whole or not at all; or standard output for `-`."""
    if path == "-":
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.flush()
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device cannot be replaced.
            with open(path, "wb") as stream:
                stream.writelines(pieces)
        else:
            replace_file(os.path.realpath(path), pieces)
    except OSError as error:
        raise InvalidInput(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def replace_file(path: str, pieces: Iterable[bytes], *, durable: bool = True) -> None:
    import tempfile  # only here: it would slow every command down

    descriptor, partial = tempfile.mkstemp(prefix=".xm-", dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.writelines(pieces)
            if durable:
                file.flush()
                make_durable(descriptor)
        os.replace(partial, path)
        if durable:
            with suppress(PermissionError):  # a folder that takes files, but cannot be listed
                sync_folder(os.path.dirname(path))
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)


def _named(path: PathName) -> Json:
    """The extension tells the format; the rest of the name is none of the node's business."""
    extension = os.path.splitext(path)[1]
    return {"filename": f"file{extension}"} if extension.isascii() and extension not in ("", ".jsonl") else {}


def upload(call: Call, texts: Iterable[str]) -> Json:
    """Send all but the last piece. Returns the arguments `upload` and `text` for the import itself."""
    id_, pending = None, io.StringIO(newline="")
    for text in texts:
        pending.write(text)
        if pending.tell() > _PIECE_CHARACTERS:
            rest = pending.getvalue()
            while len(rest) > _PIECE_CHARACTERS:
                id_ = call("import.upload", upload=id_, text=rest[:_PIECE_CHARACTERS])["upload"]
                rest = rest[_PIECE_CHARACTERS:]
            (pending := io.StringIO(newline="")).write(rest)
    return {"upload": id_, "text": pending.getvalue()}


def import_file(call: Call, path: PathName, **options: Any) -> Json:
    """Import a file that the node parses, all or nothing."""
    # In a Turtle string, a carriage return is part of the value.
    return call("import", **upload(call, read_chunks(path, newline="")), **(_named(path) | options))


def export_file(call: Call, path: PathName, **options: Any) -> Json:
    """Write what the caller may see to a file, whole or not at all."""
    if os.path.isdir(path) and path != "-":
        raise InvalidInput(f"{os.fspath(path)} is a directory; name a file, or add --format markdown")
    result = call("export", **(_named(path) | options))
    save(download(call, str(result.pop("download", ""))), path)
    return result
