"""The notes in a folder, and why each other thing in it is passed over."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from xm.checkouts import repository_at

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MARKDOWN = (".md", ".markdown", ".mdown", ".mdx")
PLAIN = (".txt", ".text", ".rst", ".org", ".adoc")
# What an export holds besides its records: the schema, sessions and references.
SIDECAR = ".xm-export.jsonl"

# Each file of patterns, with the folder that they are relative to. Later ones win.
_Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]


class Entry(NamedTuple):
    """`path` is relative to the root. One that `may_be_there` could not be read, so its notes are kept."""

    path: str
    skipped: str | None = None
    may_be_there: bool = False


def is_note(name: str) -> bool:
    return name.lower().endswith(MARKDOWN + PLAIN)


def is_from_a_file(values: Mapping[str, object]) -> bool:
    """Whether a record is an imported note: by its properties, which a peer's copy and an export have too."""
    file = values.get("file")
    return isinstance(file, str) and "title" in values and is_note(file)


def entries(root: str, start: str) -> Iterator[Entry]:
    """Everything at and below the folder `start`, which is `root` or lies within it."""
    waiting = [(start, _rules_above(start))]
    while waiting:
        folder, rules = waiting.pop()
        prefix = "" if folder == root else os.path.relpath(folder, root) + "/"
        try:
            # A note comes before its copies, such as "Plan 1" and "Plan copy".
            found = sorted(os.scandir(folder), key=lambda each: os.path.splitext(each.name))
        except OSError as error:
            yield Entry(prefix, f"cannot be read: {error.strerror}", may_be_there=True)
            continue
        rules += _patterns(folder, ".gitignore")
        inner = []
        for each in found:
            is_folder = each.is_dir(follow_symlinks=False)
            if why := _passed_over(each, root, rules, is_folder=is_folder):
                if each.name != SIDECAR:
                    yield Entry(prefix + each.name + "/" * is_folder, why)
            elif is_folder:
                inner.append((each.path, rules))
            else:
                yield Entry(prefix + each.name)
        waiting += reversed(inner)


def reaches(root: str, path: str) -> bool:
    """Whether the walk of a folder comes to this file or folder within it, or would if that were there."""
    rules, folder = _rules_above(root), root
    for name in os.path.relpath(path, root).split(os.sep) if path != root else ():
        rules += _patterns(folder, ".gitignore")
        is_file = os.path.isfile(folder := os.path.join(folder, name))
        if name.startswith(".") or _is_ignored(folder + "/" * (not is_file), rules):
            return False
    return is_note(path) or not os.path.isfile(path)


def _passed_over(entry: os.DirEntry[str], root: str, rules: _Rules, *, is_folder: bool) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if _is_ignored(entry.path + "/" * is_folder, rules):
        return "ignored by .gitignore"
    if entry.is_symlink():
        is_inside = os.path.realpath(entry.path).startswith(os.path.join(root, ""))
        return f"a link {'to another place in' if is_inside else 'that leads out of'} the folder"
    if entry.name.encode(errors="replace").decode() != entry.name:
        return "its name is not UTF-8"
    if not (is_folder or (entry.is_file() and is_note(entry.name))):
        return "not a Markdown or text file"
    return None


def _is_ignored(path: str, rules: _Rules) -> bool:
    verdicts = (patterns.check_file(path[len(base) :]).include for base, patterns in reversed(rules))
    return next((each for each in verdicts if each is not None), False)


def _patterns(folder: str, name: str) -> _Rules:
    if not os.path.isfile(path := os.path.join(folder, name)):
        return ()
    from pathspec import GitIgnoreSpec  # only here: many folders have no such file

    patterns: list[Any] = []
    with suppress(OSError), open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for line in file.read().splitlines():
            with suppress(ValueError):  # git passes over a malformed pattern too
                patterns += GitIgnoreSpec.from_lines([line]).patterns
    return ((os.path.join(folder, ""), GitIgnoreSpec(patterns)),)


def _rules_above(start: str) -> _Rules:
    """Those of its repository. They do not count if they ignore the very folder that the user named."""
    if (repository := repository_at(start)) is None:
        return ()
    folder = repository.root
    rules = _patterns(folder, os.path.join(repository.common, "info", "exclude"))
    for name in os.path.relpath(start, folder).split(os.sep) if start != folder else ():
        rules += _patterns(folder, ".gitignore")
        if _is_ignored((folder := os.path.join(folder, name)) + "/", rules):
            return ()
    return rules
