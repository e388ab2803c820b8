"""The checksum of an Oxigraph checkpoint. The engine opens a damaged one, and then queries it without end."""

import zlib
from pathlib import Path

CHECKSUM = "checksum"


def seal(folder: Path) -> None:
    (folder / CHECKSUM).write_bytes(_checksum(folder))


def is_intact(folder: Path) -> bool:
    try:
        return (folder / CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    checksum = 0
    for path in sorted({*folder.iterdir()} - {folder / CHECKSUM}):
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return checksum.to_bytes(4)
