"""Which note a link means. Wikilinks are resolved in Obsidian's order, and other links as a browser would."""

import posixpath
from collections.abc import Iterable, Iterator

from xm.schemas.values import fold

_INDEX_PAGES = ("readme", "index")


class Targets:
    def __init__(self, notes: Iterable[tuple[str, str, list[str]]]) -> None:
        """Each note is its path, its record's id and its other names."""
        self._exact: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._endings: dict[str, str] = {}
        self._names: dict[str, str] = {}
        # Of several that fit, Markdown comes before plain text, and then the one nearest the top.
        for path, id_, names in sorted(notes, key=lambda each: _precedence(each[0])):
            self._exact[path] = id_
            for spelling in (path, posixpath.splitext(path)[0]):
                self._exact.setdefault(spelling, id_)
                self._paths.setdefault(folded := fold(spelling), id_)
                while folded:
                    self._endings.setdefault(folded, id_)
                    folded = folded.partition("/")[2]
            for name in names:
                self._names.setdefault(fold(name), id_)

    def find(self, source: str, target: str, *, is_path: bool) -> str | None:
        return next(filter(None, self._candidates(source.rpartition("/")[0], target, is_path)), None)

    def _candidates(self, folder: str, target: str, is_path: bool) -> Iterator[str | None]:
        beside = f"{folder}/{target}" if folder else target
        if "/" in target or target in (".", ".."):
            beside = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
        if target.startswith(("./", "../", "/")):
            paths = [beside]
        else:
            paths = [beside, target] if is_path else [target, beside]
        for path in paths:
            yield self._exact.get(path) or self._paths.get(fold(path))
        if is_path:
            yield from (self._paths.get(fold(f"{beside}/{page}".removeprefix("./"))) for page in _INDEX_PAGES)
        if not (is_path and "/" in target):
            yield self._endings.get(fold(target))
        if not is_path:
            yield self._names.get(fold(target))


def _precedence(path: str) -> tuple[bool, int, str]:
    return not path.lower().endswith(".md"), path.count("/"), path
