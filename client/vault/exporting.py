"""Writing a space as a vault. Only files that are just as an export left them are replaced or removed."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Any

from xm.errors import Conflict, InvalidInput
from xm.transfer import Channel, Json, download, replace_file
from xm.vault import names, notes, records
from xm.vault.survey import Survey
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
        types, self._names = set[str](), set[str]()
        for line in self._read():
            if "properties" in line:
                self._wanted[line["id"]] = line["created_at"], names.wanted(line)
                self._names.update(map(names.folded, records.names_of(line["properties"])))
                types.add(line["type"])
            elif holder := next((end for end in line.get("roles", {}).values() if end in self._wanted), None):
                self._links[holder].append(line)
            else:
                self._rest.append(line)
        self._found = Survey(channel, root, self._wanted.keys(), None if type_ is None else types)
        # The records whose files are not written.
        self._kept = self._found.edited | self._found.sources

    @property
    def is_anothers(self) -> bool:
        return (
            bool(self._found.own)
            and not self._kept
            and self._wanted.keys().isdisjoint(self._found.own.values())
        )

    def _read(self) -> Iterator[Json]:
        self._lines.seek(0)
        return map(json.loads, self._lines)

    def _paths(self) -> dict[str, str]:
        """Older records choose first, so a new namesake renames no file."""
        found = self._found
        giver = names.Names([*found.others, *self._kept.values()], found.folders)
        order = sorted(self._wanted, key=lambda id_: (datetime.fromisoformat(self._wanted[id_][0]), id_))
        paths = {id_: self._kept.get(id_) or giver.give(self._wanted[id_][1], id_) for id_ in order}
        others = set(map(names.folded, found.others))
        wanted = ("/".join(self._wanted[id_][1]) + ".md" for id_ in order if id_ not in self._kept)
        in_the_way = [path for path in wanted if names.folded(path) in others]
        self._tell("these files are not xm's, so their records got other names", in_the_way)
        self._tell(
            "these files were edited, and stay as they are until you import them", [*found.edited.values()]
        )
        self._tell(
            "these files are your own, and stand for the notes that came from them", [*found.sources.values()]
        )
        self._tell("these files were edited, so they stay although their records are gone", found.orphans)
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
        for path in (stale := self._found.own.keys() - set(paths.values())):
            os.unlink(os.path.join(self._root, path))
        findable = self._names | {records.last_name(path) for path in paths.values()}
        for done, line in enumerate(each for each in self._read() if "properties" in each):
            self._channel.show_share(done / len(paths), f"writing {len(paths):,} files")
            if (id_ := line["id"]) not in self._kept:
                text = records.render(line, self._links[id_], paths, findable)
                if self._found.own.get(paths[id_]) != id_ or self._found.contents(paths[id_])[1] != text:
                    self._save(paths[id_], text)
                    written += 1
        self._write_sidecar()
        emptied = {folder for path in stale for folder in notes.folders_above(path) if folder}
        for folder in sorted(emptied, reverse=True):
            with suppress(OSError):  # it still holds something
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
        has_more_than_its_version = bool(self._rest[1:]) or "schema" in self._rest[0]
        if old is not None and not old.startswith(b'{"xm_export"'):
            self._tell("this file is not xm's, so the schema and sessions were not written", [SIDECAR])
        elif old != text and (old is not None or has_more_than_its_version):
            replace_file(path, [text], durable=False)
