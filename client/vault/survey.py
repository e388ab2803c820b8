"""What a folder holds before an export: the files that xm may replace, and those that it may not."""

import os
from collections.abc import Iterator, Set
from contextlib import suppress

from xm.errors import XmError
from xm.transfer import Channel
from xm.vault import notes, records
from xm.vault.known import KnownFile, KnownFiles
from xm.vault.walk import is_note


class Survey:
    def __init__(self, channel: Channel, root: str, ids: Set[str], types: Set[str] | None) -> None:
        """`ids` are those of the export's records. With `types`, the files of other types are left alone."""
        self._root = root
        self.folders: list[str] = []
        # The files that are as xm wrote them, or whose edits the space has, each with its record's id.
        self.own: dict[str, str] = {}
        # By the record's id: its edited file, or the user's own file that it was imported from.
        self.edited: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        # Edited files whose record is not in the export, and every file that is no record's.
        self.orphans: list[str] = []
        self.others: list[str] = []
        rest = []
        for path in self._paths():
            data, text = self.contents(path)
            untouched = records.untouched_id(path, text)
            about = None if untouched in ids else records.own_part(text)
            if about and types is not None and about.get("type") not in types:
                self.others.append(path)
            elif untouched:
                self.own[path] = untouched
            else:
                is_copy = not records.was_written_to(path, data)
                rest.append((is_copy, path, str(about["id"]) if about else "", notes.digest_of(data)))
        imported = _imported(channel, root) if any(is_note(path) for _, path, *_ in rest) else {}
        placed = set(self.own.values())
        for _, path, stated, digest in sorted(rest, key=lambda each: each[0]):
            known = imported.get(path)
            id_ = known.id if known and not (stated in ids and stated not in placed) else stated
            if id_ not in ids or id_ in placed:
                self.others.append(path)
                self.orphans += [path] if stated and id_ not in ids else []
                continue
            placed.add(id_)
            if id_ != stated:
                self.sources[id_] = path
            elif known and known.digest == digest:
                self.own[path] = id_
            else:
                self.edited[id_] = path

    def _paths(self) -> Iterator[str]:
        """A link to a folder counts as a file, so that nothing is written through it."""
        for folder, inner, files in os.walk(self._root):
            above = "" if folder == self._root else os.path.relpath(folder, self._root) + "/"
            links = [name for name in inner if os.path.islink(os.path.join(folder, name))]
            inner[:] = sorted(name for name in inner if name not in links and not name.startswith("."))
            self.folders += [above + name for name in inner]
            yield from (above + name for name in sorted(files + links, key=os.path.splitext))

    def contents(self, path: str) -> tuple[bytes, str]:
        """Nothing, for a file that no export can have written."""
        with suppress(XmError):
            if path.endswith(".md") and path.isprintable():
                data = notes.read_file(os.path.join(self._root, path))[0]
                return data, notes.text_of(data)
        return b"", ""


def _imported(channel: Channel, root: str) -> dict[str, KnownFile]:
    known = KnownFiles(channel)
    top = known.imported_through(root) or root
    prefix = os.path.join(root, "").removeprefix(os.path.join(top, ""))
    files = known.files(known.label(top))
    return {path.removeprefix(prefix): each for path, each in files.items() if path.startswith(prefix)}
