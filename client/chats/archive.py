"""The conversations in an export, one at a time. Nothing is unpacked to disk."""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO

from xm.chats.recognition import is_zip
from xm.errors import InvalidInput, LimitExceeded, XmError
from xm.json_stream import JsonStream
from xm.transfer import Json

MAX_BYTES = 8 * 2**30
# Chats pack to between a fourth and a twentieth. A small file may pack as well as it likes.
MAX_RATIO, _SMALL = 500, 2**24
MAX_CONVERSATION_CHARACTERS = 64_000_000

# A large export of ChatGPT has several, from `conversations-000.json` on.
_MEMBER = re.compile(r"(?!__MACOSX/)(?:.*/)?conversations(?:-\d+)?\.json", re.IGNORECASE)
# Control characters stand unescaped in some exports.
_DECODER = json.JSONDecoder(strict=False)


def conversations(path: str) -> Iterator[tuple[Json, float]]:
    """Each with the share of the export that has been read."""
    try:
        with ExitStack() as stack:
            parts = list(_parts(path, stack))
            total, done = sum(size for _, size, _ in parts) or 1, 0
            for name, size, opener in parts:
                with opener() as file:
                    yield from ((each, (done + file.tell()) / total) for each in _objects(name, file))
                done += size
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text; import the export as it was downloaded") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise InvalidInput(f"{path} is a damaged or unfinished zip; download it again") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def _parts(path: str, stack: ExitStack) -> Iterator[tuple[str, int, Callable[[], IO[bytes]]]]:
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115 - the stack closes it
    size = os.fstat(file.fileno()).st_size
    if not is_zip(file.peek(4)):
        _check_size(path, size, size)
        yield path, size, lambda: file
        return
    archive = stack.enter_context(zipfile.ZipFile(file))
    members = sorted((each for each in archive.infolist() if _MEMBER.fullmatch(each.filename)), key=str)
    if not members:
        has_zips = any(name.lower().endswith(".zip") for name in archive.namelist())
        advice = "import the zip within it that has them" if has_zips else "import notes as a folder"
        raise InvalidInput(f"{path} holds no conversations.json; unpack it, and {advice}")
    # zipfile reads no more of a member than it declares.
    _check_size(
        path, sum(each.file_size for each in members), min(size, sum(e.compress_size for e in members))
    )
    for member in members:
        # The other methods unpack a piece of any size at once.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInput(f"{path} is encrypted or packed in an unusual way; unpack it first")
        yield member.filename, member.file_size, partial(archive.open, member)


def _check_size(path: str, unpacked: int, packed: int) -> None:
    if unpacked > MAX_BYTES:
        raise LimitExceeded(
            f"{path} unpacks to more than the limit of {MAX_BYTES >> 30} GiB of conversations"
        )
    if unpacked > max(_SMALL, MAX_RATIO * packed):
        raise LimitExceeded(f"{path} unpacks to more than the limit of {MAX_RATIO} times its size")


def _objects(name: str, file: IO[bytes]) -> Iterator[Json]:
    text = io.TextIOWrapper(file, "utf-8-sig")
    stream = JsonStream(text.read, _DECODER, MAX_CONVERSATION_CHARACTERS)
    try:
        yield from stream.objects(("conversations",))
    except XmError as error:
        raise error.within(f"{name}, line {stream.line}") from None
