"""The backup file: a gzipped tar of a manifest, then exactly the files that it lists, in its order.

The reader trusts no name or size. It writes only paths of the forms below, and reads in bounded memory.
"""

import gzip
import hashlib
import io
import json
import shutil
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Annotated

from pydantic import BaseModel, Field, ValidationError

from xm.errors import InvalidInput, LimitExceeded
from xm.files import make_durable

FORMAT = 1
MANIFEST = "xm-backup.json"
SPACE_ID = "[0-9a-f]{24}"

_MEMBER = rf"^(node\.sqlite|config\.toml|spaces/{SPACE_ID}/(journal|notebook)\.sqlite)$"
_MAX_MANIFEST_BYTES = 64 * 2**20
_PIECE_BYTES = 2**20


class Member(BaseModel):
    bytes: int = Field(ge=0)
    sha256: str


class Manifest(BaseModel):
    format: int
    created_at: str = Field(pattern=r"^[0-9T:.Z-]{20,30}$")
    files: dict[Annotated[str, Field(pattern=_MEMBER)], Member]


def damaged(cause: str) -> InvalidInput:
    return InvalidInput(f"the backup is damaged: {cause}")


def pack(folder: Path, created_at: str, target: IO[bytes], before: Callable[[str], None]) -> None:
    """Archive the files of `folder`, deleting each once it is in. `before` gets each name."""
    files = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        files[path.relative_to(folder).as_posix()] = Member(bytes=path.stat().st_size, sha256=digest)
    manifest = Manifest(format=FORMAT, created_at=created_at, files=files).model_dump_json(indent=1).encode()
    with (
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=target, mtime=0) as zipped,
        # In this dialect one header block describes a file of any size.
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        archive.addfile(_header(MANIFEST, len(manifest)), io.BytesIO(manifest))
        for name, member in files.items():
            before(name)
            with (folder / name).open("rb") as file:
                archive.addfile(_header(name, member.bytes), file)
            (folder / name).unlink()


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size, header.mode = size, 0o600
    return header


def unpack(source: IO[bytes], folder: Path) -> Manifest:
    """Write the files into `folder`. Returns only if the whole archive was as its manifest says."""
    with gzip.GzipFile(fileobj=source, mode="rb") as stream:
        try:
            manifest = _read_manifest(stream)
            needed, free = sum(each.bytes for each in manifest.files.values()), shutil.disk_usage(folder).free
            if needed > free:
                raise LimitExceeded(f"the backup needs {needed >> 20:,} MiB, but {free >> 20:,} MiB are free")
            for name, member in manifest.files.items():
                _extract(stream, name, member, folder / name)
            # Reading to the end also checks gzip's own checksum, which covers the manifest.
            if stream.read(2 * tarfile.RECORDSIZE).strip(b"\0") or stream.read(1):
                raise damaged("it holds more than its manifest lists")
        except EOFError:
            raise damaged("it is cut short") from None
        except (gzip.BadGzipFile, zlib.error, tarfile.HeaderError):
            raise damaged("it was altered") from None
    return manifest


def _read_manifest(stream: gzip.GzipFile) -> Manifest:
    try:
        header = _read_header(stream)
    except (gzip.BadGzipFile, tarfile.HeaderError):
        header = tarfile.TarInfo()
    if header.name != MANIFEST or not 0 < header.size <= _MAX_MANIFEST_BYTES:
        raise InvalidInput("this is not a file that 'xm backup' wrote")
    text = io.BytesIO()
    _copy(stream, header.size, text)
    try:
        if (number := json.loads(text.getvalue())["format"]) > FORMAT:
            raise InvalidInput(
                f"the backup has format {number}, but this xm reads up to {FORMAT}; "
                "it was written by a newer xm, so upgrade xm"
            )
        return Manifest.model_validate_json(text.getvalue())
    except (ValidationError, ValueError, LookupError, TypeError, RecursionError):
        raise damaged("its manifest is not a list of a home's files") from None


def _read_header(stream: gzip.GzipFile) -> tarfile.TarInfo:
    # One block alone: `tarfile.open` would follow extended headers of any size.
    return tarfile.TarInfo.frombuf(stream.read(tarfile.BLOCKSIZE), "utf-8", "replace")


def _extract(stream: gzip.GzipFile, name: str, member: Member, path: Path) -> None:
    header = _read_header(stream)
    if (header.name, header.size, header.type) != (name, member.bytes, tarfile.REGTYPE):
        raise damaged(f"{name} is not as its manifest lists it")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        if _copy(stream, member.bytes, file) != member.sha256:
            raise damaged(f"{name} does not match its checksum")
        file.flush()
        make_durable(file.fileno())


def _copy(stream: gzip.GzipFile, size: int, target: IO[bytes]) -> str:
    """One member's content. Returns its digest."""
    digest, left = hashlib.sha256(), size
    while left:
        if not (piece := stream.read(min(left, _PIECE_BYTES))):
            raise EOFError
        digest.update(piece)
        target.write(piece)
        left -= len(piece)
    stream.read(-size % tarfile.BLOCKSIZE)
    return digest.hexdigest()
