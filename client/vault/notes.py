"""One file as the line that `import.notes` takes."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import count

from xm.errors import InvalidInput, LimitExceeded
from xm.transfer import Json

MAX_FILE_BYTES = 6 * 2**20
MAX_CHARACTERS = 1_000_000

# Obsidian reads these names in any letter case.
_STANDARD = ("title", "name", "tags", "tag", "aliases", "alias", "permalink")
# To YAML, `up: [[Home]], [[Work]]` is a list of lists, or an error.
_UNQUOTED_WIKILINK = re.compile(
    r"^([ \t]*(?:-|[^\s\"'#][^:\n]{0,200}:) +)((?:\[\[[^\[\]\"\\\n]*\]\],? ?)+)[ \t]*$", re.MULTILINE
)
_MOST_NAMES, _LONGEST_NAME = 100, 1_000


def read_file(path: str) -> tuple[bytes, float]:
    """Its bytes, and when it was last changed."""
    try:
        # It may have been swapped for a link or a pipe since the folder was listed.
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with open(descriptor, "rb", buffering=0) as file:
            about = os.fstat(descriptor)
            if not stat.S_ISREG(about.st_mode):
                raise InvalidInput("not a Markdown or text file")
            if about.st_size > MAX_FILE_BYTES:
                raise LimitExceeded(f"larger than {MAX_FILE_BYTES >> 20} MiB; split it")
            return file.readall(), about.st_mtime
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def digest_of(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def text_of(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("binary, or not UTF-8 text") from None
    if "\0" in text:
        raise InvalidInput("binary, or not UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def folders_above(path: str) -> Iterator[str]:
    """Each with a slash at its end. The root is the empty text."""
    while path:
        path = posixpath.dirname(path)
        yield path and f"{path}/"


def note_of(
    path: str, text: str, modified: float, notice: Callable[[str], None], *, is_markdown: bool
) -> Json:
    # Only here: an import in which nothing has changed parses nothing.
    from xm.vault import front_matter, markdown, records

    head, body = front_matter.split(text) if is_markdown else (None, text)
    try:
        front = front_matter.load(_UNQUOTED_WIKILINK.sub(r'\1"\2"', head)) if head else {}
    except InvalidInput as error:
        notice(f"{path}: the front matter was kept as text, since {error.message}")
        front, body = {}, text
    if len(body) > MAX_CHARACTERS:
        raise LimitExceeded(f"a note holds at most {MAX_CHARACTERS:,} characters; split it")
    if records.is_exported(front):
        return records.read_exported(front, body)
    values = _properties(front, notice)
    found = markdown.read_body(body, typed_lists="permalink" in values) if is_markdown else markdown.Body()
    stem = posixpath.splitext(posixpath.basename(path))[0]
    if "title" not in values and found.title and found.title != stem:
        values = {"name": stem, "title": found.title} | values
    tags = [*_words(values.pop("tags", None)), *_words(values.pop("tag", None)), *found.tags]
    names = [each for name in _STANDARD if "tag" not in name for each in _texts(values.get(name), name)]
    return {
        "record": {"properties": {"content": content} if (content := body.strip("\n").rstrip()) else {}},
        "extras": {
            "title": stem,
            **values,
            **({"tags": [*dict.fromkeys(tags)]} if tags else {}),
            "file": path,
        },
        "modified_at": datetime.fromtimestamp(min(max(modified, 0), 2**32), UTC).isoformat(),
        "names": [name[:_LONGEST_NAME] for name in names[:_MOST_NAMES]],
        "mentions": records.mentions_in(front, found),
    }


def _properties(front: Json, notice: Callable[[str], None]) -> Json:
    values: Json = {}
    for given, value in front.items():
        name = given.lower() if given.lower() in _STANDARD and given.lower() not in front else given
        if name in ("file", "content"):
            name = next(each for n in count(2) if (each := f"{name}_{n}") not in front)
            notice(f"'{given}' in front matter is stored as '{name}', since a note has its own")
        if value is not None and (value != "" or name != "title"):
            values[name] = str(value) if name == "title" and isinstance(value, int | float) else value
    return values


def _texts(value: object, name: str = "") -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    if isinstance(value, str) and name.startswith("alias"):
        return [each.strip() for each in value.split(",")]
    return [] if value is None else [str(value)]


def _words(tags: object) -> list[str]:
    """Tags are a list, or one text with commas or else spaces between them."""
    if isinstance(tags, str):
        tags = tags.split("," if "," in tags else None)
    return [tag for each in _texts(tags) if (tag := each.strip().removeprefix("#"))]
