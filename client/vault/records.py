"""A record as an exported file, and back. docs/reference/import/notes.md describes the file."""

import json
import re
from collections.abc import Mapping, Set
from hashlib import blake2b

from xm.errors import InvalidInput
from xm.transfer import Json
from xm.vault import front_matter
from xm.vault.front_matter import OneLine
from xm.vault.markdown import Body, Mention, read_body, wikilinks_in
from xm.vault.names import folded
from xm.vault.walk import is_note

FORMAT = 1

# The key of the front matter under which everything stands that is no property and no wikilink.
_OWN = "xm"
# Its keys that are not those of a line of JSON Lines.
_OF_THE_FILE = ("check", "format", "body", "body_place", "links", "in_text", "properties", "sums")
_CHECK = re.compile(
    rf"^{_OWN}:\n(  check: '([0-9a-f]{{24}})'\n)  format: \d+\n  id: '?(\w+)'?\n", re.MULTILINE
)
_LONG_VALUE = 100


def mentions_in(front: Json, body: Body) -> list[Mention]:
    """A wikilink in a property is a link of that property's name."""
    in_front = [
        (name[:200], target, False) for name, value in front.items() for target in wikilinks_in(value)
    ]
    return list(dict.fromkeys([*in_front, *body.mentions]))


def render(record: Json, links: list[Json], paths: Mapping[str, str], findable: Set[str]) -> str:
    """`record` and `links` are lines of JSON Lines, and `paths` has the file of each record.

    `findable` has every name, folded, by which a wikilink could find one of the files.
    """
    front, own = dict(record["properties"]), {"format": FORMAT, "id": record["id"], **record}
    own["sums"] = OneLine({name: _sum(value) for name, value in own.pop("properties").items()})
    if _OWN in front:
        own["properties"] = {_OWN: front.pop(_OWN)}
    if (field := _body_field(front)) and (place := list(front).index(field)) < len(front) - 1:
        own["body_place"] = place
    body = front.pop(field) if field else ""
    if field not in (None, "content"):
        own["body"] = field
    # What only looks like a link must not come back as one, nor a link in the text come back twice.
    written: dict[str, list[str]] = {}
    for type_, target, is_path in mentions_in(front, read_body(body) if "[" in body else Body()):
        if is_path or last_name(target) in findable or folded(target) in findable:
            written.setdefault(type_, []).append(target)
    if written:
        own["in_text"] = OneLine(written)
    keys: dict[str, str] = {}
    for link in sorted(links, key=lambda each: (each["type"], each["at"], each["id"])):
        if (type_ := link["type"]) not in keys:
            keys[type_] = type_
            while keys[type_] in (*front, _OWN, field, "content"):
                keys[type_] += " links"
            front[keys[type_]] = []
        others = (end for end in link["roles"].values() if end != record["id"] and end in paths)
        front[keys[type_]] += [_wikilink(paths[end]) for end in others]
        details = {name: value for name, value in link.items() if name != "kind"}
        own.setdefault("links", {}).setdefault(keys[type_], []).append(OneLine(details))
    head = f"---\n{front_matter.dump(front) if front else ''}{_OWN}:\n"
    rest = front_matter.dump({_OWN: own}).partition("\n")[2] + "---\n" + (body and f"{body}\n")
    return f"{head}  check: '{_check(paths[record['id']], head + rest)}'\n{rest}"


def _wikilink(path: str) -> str:
    """Without `.md`, that of `README.md.md` would lead to `README.md`."""
    return f"[[{path if is_note(path.removesuffix('.md')) else path.removesuffix('.md')}]]"


def last_name(path: str) -> str:
    name = folded(path.rpartition("/")[2])
    while is_note(name):
        name = name.rpartition(".")[0]
    return name


def names_of(values: Json) -> list[str]:
    return [value[:1_000] for name in ("name", "title") if isinstance(value := values.get(name), str)]


def _sum(value: object) -> str:
    """By these an import knows which values were edited."""
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=4).hexdigest()


def _body_field(values: Json) -> str | None:
    """`content`, or else the longest of the long texts. A text file cannot hold every character."""
    texts = {k: v for k, v in values.items() if v and isinstance(v, str) and "\r" not in v and "\0" not in v}
    if "content" in texts:
        return "content"
    long = (name for name, text in texts.items() if len(text) > _LONG_VALUE or "\n" in text)
    return max(long, key=lambda name: (len(texts[name]), name), default=None)


def _check(path: str, text: str) -> str:
    """With the path in it, a copy of a file does not pass for the one that xm wrote."""
    return _of_path(path) + blake2b(text.encode(), digest_size=8).hexdigest()


def _of_path(path: str) -> str:
    return blake2b(folded(path).encode(errors="replace"), digest_size=4).hexdigest()


def was_written_to(path: str, data: bytes) -> bool:
    """Whether an export wrote the file under this path, even if it was edited since."""
    return any(f"check: {quote}{_of_path(path)}".encode() in data for quote in ("'", '"', ""))


def untouched_id(path: str, text: str) -> str | None:
    """The record's id, if the file is just as an export left it."""
    found = _CHECK.search(text)
    is_untouched = found and found[2] == _check(path, text[: found.start(1)] + text[found.end(1) :])
    return found[3] if found and is_untouched else None


def is_exported(front: Json) -> bool:
    return isinstance(own := front.get(_OWN), dict) and "id" in own and "format" in own


def own_part(text: str) -> Json | None:
    """What an export wrote about the file's record, even if the file was edited since."""
    head, _ = front_matter.split(text)
    try:
        front = front_matter.load(head) if head and f"{_OWN}:" in head else {}
    except InvalidInput:
        return None
    return front[_OWN] if is_exported(front) else None


def read_exported(front: Json, body: str) -> Json:
    own = front.pop(_OWN)
    if own["format"] != FORMAT:
        raise InvalidInput(f"it has format {own['format']!r}, but this xm reads {FORMAT}; upgrade xm")
    try:
        links = {key: list(map(dict, listed)) for key, listed in own.get("links", {}).items() if listed}
        named = [
            (str(listed[0]["type"]), target, False)
            for key, listed in links.items()
            for target in wikilinks_in(front.pop(key, None))
        ]
        old = {(type_, target) for type_, targets in own.get("in_text", {}).items() for target in targets}
        written = [each for each in mentions_in(front, read_body(body)) if each[:2] not in old]
        values = front | dict(own.get("properties", {}))
        if body := body.removesuffix("\n"):
            field, pairs = str(own.get("body", "content")), list(values.items())
            pairs.insert(
                own.get("body_place", len(pairs)), (f"{field}_2" if field in values else field, body)
            )
            values = dict(pairs)
        before, after = dict(own.get("sums", {})), {name: _sum(value) for name, value in values.items()}
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise InvalidInput(f"the part '{_OWN}' of its front matter is damaged") from None
    return {
        "record": {name: value for name, value in own.items() if name not in _OF_THE_FILE}
        | {"properties": values},
        "edited": [name for name in before | after if before.get(name) != after.get(name)],
        "names": names_of(values),
        "mentions": list(dict.fromkeys(named + written)),
        "links": [link for listed in links.values() for link in listed],
    }
