"""Which files a space already has notes of. A folder is known by its real path."""

import json
import os
from hashlib import sha256

from xm.errors import Denied, NotFound
from xm.transfer import Call, download


class KnownFiles:
    def __init__(self, call: Call, *, is_remote: bool) -> None:
        self._is_remote = is_remote
        try:
            listing = b"".join(download(call, call("import.files")["download"]))
        except (Denied, NotFound):
            listing = b"{}"  # the caller may only write, or the space is yet to be made
        # The digest of each file, by its folder's label and its path.
        self.folders: dict[str, dict[str, str]] = json.loads(listing)

    def label(self, folder: str) -> str:
        """Another node is not told where a folder lies."""
        is_private = self._is_remote or not folder.isprintable()
        return sha256(os.fsencode(folder)).hexdigest()[:32] if is_private else folder

    def files_of(self, folder: str) -> dict[str, str]:
        return self.folders.get(self.label(folder), {})

    def root_of(self, folder: str) -> str:
        """The outermost folder through which notes of this one were imported, or else this one."""
        root = above = folder
        while above != (above := os.path.dirname(above)):
            prefix = os.path.relpath(folder, above) + "/"
            if any(path.startswith(prefix) for path in self.files_of(above)):
                root = above
        return root

    def below(self, root: str, folders: set[str]) -> dict[str, tuple[str, str]]:
        """The notes that were imported through one of these subfolders: the label and path of each."""
        return {
            f"{folder}/{path}": (self.label(os.path.join(root, folder)), path)
            for folder in sorted(folders)
            for path in self.files_of(os.path.join(root, folder))
        }

    def before_a_move(self, digests: dict[str, str]) -> dict[str, tuple[str, str]]:
        """Likewise those of a folder that is no longer there, if most of its files are among `digests`."""
        for label, files in self.folders.items():
            same = sum(digests.get(path) == digest for path, digest in files.items())
            if 2 * same > len(files) and os.path.isabs(label) and not os.path.exists(label):
                return {path: (label, path) for path in files}
        return {}
