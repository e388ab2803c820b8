"""File names for records. They stay inside the folder, and differ on a disk that ignores case."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from typing import Any

from xm.vault.walk import is_from_a_file

# What some system refuses in a name, and what ends a wikilink.
_UNSAFE = re.compile(r'[<>:"/\\|?*#^\[\]]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_MOST_BYTES, _MOST_FOLDERS, _MOST_PATH_BYTES = 150, 12, 700
_LABEL_CHARACTERS = 60


def folded(path: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).upper().casefold())


def safe(name: str) -> str:
    name = unicodedata.normalize("NFC", name[: 2 * _MOST_BYTES])
    name = "".join(each if each.isprintable() else " " for each in _UNSAFE.sub(" ", name))
    name = " ".join(name.split()).encode()[:_MOST_BYTES].decode(errors="ignore").strip(". ")
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def wanted(record: dict[str, Any]) -> list[str]:
    """The folders and the name, without `.md`. An imported note keeps its place, so its text's links work."""
    values = record["properties"]
    if is_from_a_file(values):
        parts = list(
            filter(None, map(safe, posixpath.splitext(values["file"])[0].split("/")[-_MOST_FOLDERS:]))
        )
        if parts and len("/".join(parts).encode()) <= _MOST_PATH_BYTES:
            return parts
    names = (safe(str(values[name])) for name in ("name", "title") if name in values)
    texts = (values.get("content"), *values.values())
    starts = (safe(_start(text)) for text in texts if isinstance(text, str))
    label = next(filter(None, names), None) or next(filter(None, starts), record["id"][-8:])
    return [safe(record["type"]) or "records", label]


def _start(text: str) -> str:
    line = text.strip()[: _LABEL_CHARACTERS + 1].partition("\n")[0]
    return line if len(line) <= _LABEL_CHARACTERS else line.rpartition(" ")[0] or line


class Names:
    def __init__(self, files: Iterable[str], folders: Iterable[str]) -> None:
        """`files` are the paths that something else has, and `folders` those that exist."""
        self._files = set(map(folded, files))
        self._folders = {folded(path): path for path in sorted(folders, reverse=True)}

    def give(self, parts: list[str], id_: str) -> str:
        *folders, name = parts
        above = ""
        for folder in folders:
            choices = (above + folder + (f" {n}" if n > 1 else "") for n in count(1))
            path = next(each for each in choices if folded(each) not in self._files)
            above = self._folders.setdefault(folded(path), path) + "/"
        endings = ("" if n == 0 else f" {id_[-8:]}" + (f" {n}" if n > 1 else "") for n in count())
        path = next(each for end in endings if self._is_free(each := f"{above}{name}{end}.md"))
        self._files.add(folded(path))
        return path

    def _is_free(self, path: str) -> bool:
        return folded(path) not in self._files and folded(path) not in self._folders
