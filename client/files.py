"""Reading the files that users name. The node never sees a path: clients send it the text."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from xm.errors import InvalidInput, LimitExceeded
from xm.wire import MAX_REQUEST_BYTES

PathName = str | os.PathLike[str]

_CHUNK_CHARACTERS = 1_000_000


def read_chunks(path: PathName, *, newline: str | None = None) -> Iterator[str]:
    """The text of a file, or of standard input for `-`. `newline` is that of `open`."""
    source = sys.stdin.fileno() if path == "-" else path
    try:
        with open(source, encoding="utf-8-sig", newline=newline, closefd=path != "-") as file:
            while chunk := file.read(_CHUNK_CHARACTERS):
                yield chunk
    except UnicodeDecodeError:
        raise InvalidInput(f"{os.fspath(path)} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def read_text(path: PathName) -> str:
    text = ""
    for chunk in read_chunks(path):
        if len(text := text + chunk) > MAX_REQUEST_BYTES:
            raise LimitExceeded(f"{os.fspath(path)} is larger than {MAX_REQUEST_BYTES >> 20} MiB")
    return text


def schema_source(path: PathName) -> dict[str, str | None]:
    """A bare word that names no file may name a bundled schema."""
    file = os.fspath(path)
    may_be_bundled = file != "-" and not os.path.isfile(file) and file.replace("-", "").isalpha()
    return {"filename": file, "text": None if may_be_bundled else read_text(path)}


def make_durable(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache, where a loss of power takes it."""
    import fcntl

    with suppress(AttributeError, OSError):  # another system, or a file system that cannot
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined, unused-ignore]
        return
    os.fsync(descriptor)


def sync_folder(folder: str | os.PathLike[str]) -> None:
    """A new or renamed file is durable only with its folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        make_durable(descriptor)
    finally:
        os.close(descriptor)
