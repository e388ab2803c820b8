"""Making a space match a folder. Only the files that changed are parsed and sent."""

import json
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from xm.errors import InvalidInput, LimitExceeded, XmError
from xm.files import read_chunks
from xm.transfer import Channel, Json, upload
from xm.vault import notes, walk
from xm.vault.known import KnownFiles, Place
from xm.vault.parallel import mapped
from xm.wire import parse_json

MAX_NOTES = 200_000
MAX_LINKS = 100_000

_MOST_NOTICES = 20
_LONGEST_LINE = 7_000_000


def import_notes(
    channel: Channel, path: str, *, yes: bool = False, leave_out: Sequence[str] | None = None, **options: Any
) -> Json:
    """`path` is a folder, or one note. `yes` lets a folder that is gone or empty take its notes along."""
    sync = _Sync(channel, path, leave_out or ())
    sync.scan()
    gone = sync.gone()
    if not sync.digests and not (gone and yes):
        sync.refuse(len(gone))
    text = upload(channel.call, sync.lines(gone))
    if sync.is_one_file and sync.skipped:
        raise InvalidInput(f"{path}: {sync.skipped[0]['reason']}")
    result = channel.call("import.notes", folder=sync.label, **text, **options)
    refused = result["skipped_files"]
    if len(refused) == len(sync.digests) > 0 and not gone:
        raise InvalidInput(f"nothing was imported; {refused[0]['file']}: {refused[0]['reason']}")
    result["imported"] += sync.unchanged
    result["skipped_files"] = sync.skipped + refused
    if "unchanged" in result:
        result["unchanged"] += sync.unchanged
    return result


class _Sync:
    def __init__(self, channel: Channel, path: str, leave_out: Sequence[str]) -> None:
        self._channel, self._given, self._path = channel, path, os.path.realpath(path)
        self._leave_out = sorted({name.casefold() for name in leave_out})
        self._known = KnownFiles(channel)
        exists = os.path.exists(self._path)
        self.is_one_file = not os.path.isdir(self._path) and (exists or walk.is_note(path))
        folder = self._known.imported_through(self._path)
        self._is_loose = self.is_one_file and folder is None
        self._root = folder or (os.path.dirname(self._path) if self.is_one_file else self._path)
        self.label = self._known.label(self._root, one_by_one=self._is_loose)
        self._stored = {path: each.digest for path, each in self._known.files(self.label).items()}
        # The notes that are there now, and what could not be read.
        self.digests: dict[str, str] = {}
        self._unread: set[str] = set()
        # Exported files that are where they were written. Of several with one id, such a one is the record's.
        self._originals: set[str] = set()
        # Notes that are known through another folder.
        self._elsewhere: dict[str, Place] = {}
        self.skipped: list[Json] = []
        self.unchanged = 0
        self._notices: set[str] = set()

    def scan(self) -> None:
        found: Iterator[walk.Entry] = iter(())
        if os.path.isdir(self._path):
            found = walk.entries(self._root, self._path)
        elif os.path.exists(self._path):
            found = iter([walk.Entry(os.path.relpath(self._path, self._root))])
        for path, why, may_be_there in found:
            if why is None:
                try:
                    self._note(path, notes.read_file(os.path.join(self._root, path))[0])
                except XmError as error:
                    why, may_be_there = error.message, True
            if why:
                self._skip(path, why)
                self._unread |= {path} if may_be_there else set()
            if len(self.digests) > MAX_NOTES:
                raise LimitExceeded(f"one folder holds at most {MAX_NOTES:,} notes; import its parts")
        if not self._is_loose:
            folders = {folder for path in self.digests for folder in notes.folders_above(path)}
            self._elsewhere = self._known.within(self._root, folders)
            if not (self._stored or self._elsewhere):
                self._elsewhere = self._known.before_a_move(self.digests)

    def _note(self, path: str, data: bytes) -> None:
        self.digests[path] = _digest(data, self._leave_out)
        if self.digests[path] != self._stored.get(path) and b"check: " in data:
            from xm.vault.records import was_written_to  # only here: it loads the parsers

            self._originals |= {path} if was_written_to(path, data) else set()

    def _skip(self, path: str, reason: str) -> None:
        self.skipped.append({"file": (path or ".").encode(errors="replace").decode(), "reason": reason})

    def _notice(self, text: str) -> None:
        if text not in self._notices and len(self._notices) <= _MOST_NOTICES:
            self._notices.add(text)
            is_last = len(self._notices) > _MOST_NOTICES
            self._channel.notice("there were more notices than these" if is_last else text)

    def gone(self) -> list[Place]:
        """The label and path of each known note, within what the user named, that has no file now."""
        named = os.path.relpath(self._path, self._root)
        known = {path: (self.label, path) for path in self._stored} | self._elsewhere
        return [
            place
            for path, place in known.items()
            if path not in self.digests
            and (named in (".", path) or path.startswith(f"{named}/"))
            and self._unread.isdisjoint([path, *notes.folders_above(path)])
        ]

    def refuse(self, known: int) -> None:
        exists = os.path.exists(self._path)
        if known:
            raise InvalidInput(
                f"{self._given} {'holds no notes now' if exists else 'is gone'}, as on a disk that is not "
                f"mounted, so nothing was deleted; to delete its {known:,} notes, add --yes"
            )
        if not exists:
            raise InvalidInput(f"cannot read {self._given}: No such file or directory")
        if self.is_one_file:
            raise InvalidInput(f"{self._given}: {self.skipped[0]['reason']}")
        examples = "".join(f"; {each['file']} is skipped ({each['reason']})" for each in self.skipped[:3])
        raise InvalidInput(f"the directory {self._given} holds no Markdown or text files{examples}")

    def lines(self, gone: list[Place]) -> Iterator[str]:
        changed = [path for path, digest in self.digests.items() if self._stored.get(path) != digest]
        changed.sort(key=lambda path: path not in self._originals)
        self.unchanged = len(self.digests) - len(changed)
        if changed:
            yield from self._sidecar()
        for folder, path in gone:
            yield json.dumps({"gone": {"folder": folder, "path": path}}) + "\n"
        files = [(path, self._elsewhere.get(path)) for path in changed]
        for done, parsed in enumerate(mapped(partial(_parsed, self._root, self._leave_out), files)):
            self._channel.show_share(done / len(changed), f"reading {len(changed):,} notes")
            if isinstance(parsed, XmError):
                self._skip(changed[done], parsed.message)
                continue
            yield parsed[0]
            for text in parsed[1]:
                self._notice(text)

    def _sidecar(self) -> Iterator[str]:
        path = os.path.join(self._root, walk.SIDECAR)
        if os.path.isfile(path) and not os.path.islink(path):
            try:
                lines = [line + "\n" for line in "".join(read_chunks(path)).split("\n") if line.strip()]
                for line in lines:
                    parse_json(line)
            except XmError as error:
                raise error.within(path) from None
            yield from lines


def _digest(data: bytes, leave_out: list[str]) -> str:
    return notes.digest_of(data + ascii(leave_out).encode() if leave_out else data)


def _parsed(
    root: str, leave_out: list[str], file: tuple[str, Place | None]
) -> tuple[str, list[str]] | XmError:
    """The line for a path and the place where it was before, with the notices about it."""
    (path, was), notices = file, list[str]()
    try:
        data, modified = notes.read_file(os.path.join(root, path))
        is_markdown = not path.lower().endswith(walk.PLAIN)
        note = notes.note_of(path, notes.text_of(data), modified, notices.append, is_markdown=is_markdown)
    except XmError as error:
        return error
    for values in (note["record"]["properties"], note.get("extras", {})):
        for name in [name for name in values if name.casefold() in leave_out]:
            del values[name]
    note["mentions"] = [each for each in note["mentions"] if each[0].casefold() not in leave_out]
    note["edited"] = [name for name in note.get("edited", ()) if name.casefold() not in leave_out]
    note |= {
        "path": path,
        "digest": _digest(data, leave_out),
        "was": was and {"folder": was[0], "path": was[1]},
    }
    line = json.dumps({"note": note}, ensure_ascii=False)
    if len(line) > _LONGEST_LINE or len(note["mentions"]) + len(note.get("links", ())) > MAX_LINKS:
        return LimitExceeded(f"too large, or it has over {MAX_LINKS:,} links; split it")
    return line + "\n", notices
