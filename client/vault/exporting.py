"""Writing a space as a vault. Only files that are just as an export left them are replaced or removed."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Any

from xm.errors import Conflict, InvalidInput, XmError
from xm.transfer import Channel, Json, download, replace_file
from xm.vault import names, notes, records
from xm.vault.known import KnownFiles
from xm.vault.walk import SIDECAR

_NAMED = 5


def export_vault(channel: Channel, folder: str, *, yes: bool = False, **options: Any) -> Json:
    """`yes` lets it replace an export that has no record in common with this one."""
    if folder == "-" or (os.path.lexists(folder) and not os.path.isdir(folder)):
        raise InvalidInput(f"a Markdown export is a folder, and {folder} is none")
    result = channel.call("export", format="jsonl", **options)
    try:
        with tempfile.TemporaryFile() as lines:
            lines.writelines(download(channel.call, result.pop("download")))
            vault = _Vault(channel, os.path.realpath(folder), lines, options.get("type"))
            if vault.is_anothers and not yes:
                raise Conflict(
                    f"{folder} holds an export of other records, whose files this one would remove; "
                    "choose another folder, or add --yes"
                )
            return result | {"format": "markdown"} | vault.write()
    except OSError as error:
        raise InvalidInput(f"cannot write {error.filename or folder}: {error.strerror}") from None


class _Vault:
    def __init__(self, channel: Channel, root: str, lines: IO[bytes], type_: str | None) -> None:
        self._channel, self._root, self._lines = channel, root, lines
        # For each record when it was created and the name that it wants, and the links that its file holds.
        self._wanted: dict[str, tuple[str, list[str]]] = {}
        self._links = defaultdict[str, list[Json]](list)
        self._rest: list[Json] = []
        self._types: set[str] = set()
        for line in self._read():
            if "properties" in line:
                self._wanted[line["id"]] = line["created_at"], names.wanted(line)
                self._types.add(line["type"])
            elif holder := next((end for end in line.get("roles", {}).values() if end in self._wanted), None):
                self._links[holder].append(line)
            else:
                self._rest.append(line)
        self._is_partial = type_ is not None
        # What is in the folder: xm's files with their records' ids, edited ones by id, and the rest.
        self._own: dict[str, str] = {}
        self._edited: dict[str, str] = {}
        self._others: list[str] = []
        self._folders: list[str] = []
        self._survey()

    @property
    def is_anothers(self) -> bool:
        return bool(self._own) and self._wanted.keys().isdisjoint([*self._own.values(), *self._edited])

    def _read(self) -> Iterator[Json]:
        self._lines.seek(0)
        return map(json.loads, self._lines)

    def _survey(self) -> None:
        claims = []
        for folder, inner, files in os.walk(self._root):
            above = "" if folder == self._root else os.path.relpath(folder, self._root) + "/"
            # Nothing is written through a link.
            links = [name for name in inner if os.path.islink(os.path.join(folder, name))]
            inner[:] = sorted(name for name in inner if name not in links and not name.startswith("."))
            self._folders += [above + name for name in inner]
            for path in (above + name for name in sorted(files + links, key=os.path.splitext)):
                data, text = self._contents(path)
                id_ = records.untouched_id(path, text)
                own = None if id_ in self._wanted else records.own_part(text)
                if id_ and (own is None or not self._is_partial or own.get("type") in self._types):
                    self._own[path] = id_
                elif own and str(own["id"]) in self._wanted:
                    claims.append((path, str(own["id"]), notes.digest_of(data)))
                else:
                    self._others.append(path)
        known = KnownFiles(self._channel.call, is_remote=self._channel.is_remote) if claims else None
        imported, settled = known.files_of(self._root) if known else {}, set(self._own.values())
        for path, id_, digest in claims:
            if id_ in settled:
                self._others.append(path)  # a copy
            elif imported.get(path) == digest:
                self._own[path] = id_  # the space has the edit
            else:
                self._edited[id_] = path
            settled.add(id_)

    def _contents(self, path: str) -> tuple[bytes, str]:
        with suppress(XmError):
            if path.endswith(".md") and path.isprintable():
                data = notes.read_file(os.path.join(self._root, path))[0]
                return data, notes.text_of(data)
        return b"", ""

    def _paths(self) -> dict[str, str]:
        """Older records choose first, so a new namesake renames no file."""
        giver = names.Names([*self._others, *self._edited.values()], self._folders)
        order = sorted(self._wanted, key=lambda id_: (datetime.fromisoformat(self._wanted[id_][0]), id_))
        paths = {id_: self._edited.get(id_) or giver.give(self._wanted[id_][1], id_) for id_ in order}
        others = set(map(names.folded, self._others))
        wanted = (
            "/".join(parts) + ".md" for id_, (_, parts) in self._wanted.items() if id_ not in self._edited
        )
        self._tell(
            "these files are not xm's, so their records got other names",
            [path for path in wanted if names.folded(path) in others],
        )
        self._tell(
            "these files were edited, and stay as they are until you import them", [*self._edited.values()]
        )
        return paths

    def _tell(self, what: str, paths: list[str]) -> None:
        if paths:
            more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
            self._channel.notice(f"{what}: {', '.join(paths[:_NAMED])}{more}")

    def _save(self, path: str, text: str) -> None:
        os.makedirs(os.path.dirname(whole := os.path.join(self._root, path)), exist_ok=True)
        replace_file(whole, [text.encode()], durable=False)

    def write(self) -> Json:
        paths, written = self._paths(), 0
        os.makedirs(self._root, mode=0o700, exist_ok=True)
        # First, since on a disk that ignores case, an old name and a new one may be one file.
        for path in (stale := self._own.keys() - set(paths.values())):
            os.unlink(os.path.join(self._root, path))
        for done, line in enumerate(each for each in self._read() if "properties" in each):
            self._channel.show_share(done / len(paths), f"writing {len(paths):,} files")
            if (id_ := line["id"]) not in self._edited:
                text = records.render(line, self._links[id_], paths)
                if self._own.get(paths[id_]) != id_ or self._contents(paths[id_])[1] != text:
                    self._save(paths[id_], text)
                    written += 1
        self._write_sidecar()
        for folder in sorted({each for path in stale for each in notes.folders_above(path) if each})[::-1]:
            with suppress(OSError):  # it is not empty
                os.rmdir(os.path.join(self._root, folder))
        return {"written": written, "removed": len(stale)}

    def _write_sidecar(self) -> None:
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in self._rest).encode()
        path, old = os.path.join(self._root, SIDECAR), None
        if os.path.lexists(path):
            old = b""
            if os.path.isfile(path) and not os.path.islink(path):
                with open(path, "rb") as file:
                    old = file.read().replace(b"\r\n", b"\n")
        if old is not None and not old.startswith(b'{"xm_export"'):
            self._tell("this file is not xm's, so the schema and sessions were not written", [SIDECAR])
        elif old != text and (old is not None or self._rest[1:] or "schema" in self._rest[0]):
            replace_file(path, [text], durable=False)
