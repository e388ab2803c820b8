"""Which files a space already has notes of.

A folder's label is its real path. Notes that were imported one by one have that of their folder with a slash
at its end, since they say nothing of the rest of that folder.
"""

import json
import os
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from xm.errors import Denied, NotFound
from xm.transfer import Channel, download
from xm.vault import walk

# A label, and a path within that folder.
Place = tuple[str, str]


class KnownFile(NamedTuple):
    digest: str
    id: str


class KnownFiles:
    def __init__(self, channel: Channel) -> None:
        self._is_remote = channel.is_remote
        try:
            listing = b"".join(download(channel.call, channel.call("import.files")["download"]))
        except (Denied, NotFound):
            listing = b"{}"  # the caller may only write, or the space is yet to be made
        self._folders: dict[str, dict[str, list[str]]] = json.loads(listing)

    def label(self, folder: str, *, one_by_one: bool = False) -> str:
        """Another node is not told where a folder lies."""
        name = folder + "/" * one_by_one
        return (
            sha256(os.fsencode(name)).hexdigest()[:32] if self._is_remote or not name.isprintable() else name
        )

    def files(self, label: str) -> dict[str, KnownFile]:
        return {path: KnownFile(*each) for path, each in self._folders.get(label, {}).items()}

    def imported_through(self, path: str) -> str | None:
        """The outermost folder above it that was imported, and whose import takes it in."""
        found, above = None, path
        while above != (above := os.path.dirname(above)):
            if self.label(above) in self._folders and walk.reaches(above, path):
                found = above
        return found

    def within(self, root: str, subfolders: Iterable[str]) -> dict[str, Place]:
        """The notes below a folder that were imported otherwise than through it, by their path in it.

        Of a label that is a digest, only those of the `subfolders` that are there now can be told.
        """
        below = os.path.join(root, "")
        folders = {label.removesuffix("/") for label in self._folders if label.startswith(below)}
        folders |= {root, *(below + each.removesuffix("/") for each in subfolders if each)}
        found: dict[str, Place] = {}
        for folder in sorted(folders, reverse=True):
            labels = {self.label(folder, one_by_one=True), self.label(folder)} - {self.label(root)}
            for label in sorted(labels & self._folders.keys()):
                if walk.reaches(root, folder):
                    prefix = os.path.join(folder, "").removeprefix(below)
                    found |= {prefix + path: (label, path) for path in self._folders[label]}
        return found

    def before_a_move(self, digests: dict[str, str]) -> dict[str, Place]:
        """The notes of a folder that is gone or empty, if most of its files are among `digests`."""
        for label, files in self._folders.items():
            same = sum(digests.get(path) == digest for path, (digest, _) in files.items())
            if 2 * same > len(files) and os.path.isabs(label) and _is_vacant(label):
                return {path: (label, path) for path in files}
        return {}


def _is_vacant(folder: str) -> bool:
    try:
        return not os.listdir(folder)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
