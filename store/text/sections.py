"""Where in a note a search matched: its file, and the heading above the match."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from xm.store.text.terms import index_terms
from xm.vault.walk import is_from_a_file

# A fence, a heading with hashes, or a line that is underlined. A whole parse would cost more than the search.
_MARK = re.compile(
    r"^ {0,3}(?:(?P<fence>`{3,}|~{3,})(?P<info>.*)|(?P<hashes>#{1,6})[ \t]+(?P<name>.*)"
    r"|(?P<above>[^\s>*+|-].{0,200})\n {0,3}(?P<line>=+|-+)[ \t]*)$",
    re.MULTILINE,
)
_RECOGNISABLE = 200
_LONGEST_HEADING = 200
_SHOWN_UNMATCHED = 1_000


@dataclass(frozen=True)
class Section:
    """`text` is the part of the section that lies in the passage."""

    file: str
    heading: str | None
    text: str

    @property
    def place(self) -> str:
        return f"{self.file} > {self.heading}" if self.heading else self.file


def section_of(values: Mapping[str, object], passage: str, terms: Sequence[str]) -> Section | None:
    """Of the sections that the passage covers, that with the most of the terms. None if it is no note."""
    if not is_from_a_file(values):
        return None
    file, content = str(values["file"]), str(values.get("content", ""))
    low, high = _span(content, passage)
    parts = [
        Section(file, heading, text)
        for heading, start, end in _sections(content, high)
        if (text := content[max(start, low) : min(end, high)].strip())
    ]
    wanted = set(terms)

    def fit(part: Section) -> tuple[int, int]:
        return len(wanted.intersection(index_terms(part.text))), len(part.text) if terms else 0

    return max(parts, key=fit) if parts[1:] else next(iter(parts), Section(file, None, ""))


def _span(content: str, passage: str) -> tuple[int, int]:
    """A passage may begin with other properties of the note, or end with them."""
    if passage and (start := content.find(passage)) >= 0:
        return start, start + len(passage)
    if len(passage) > _RECOGNISABLE:
        if (start := content.find(passage[-_RECOGNISABLE:])) >= 0:
            return max(0, start + _RECOGNISABLE - len(passage)), start + _RECOGNISABLE
        if (start := content.rfind(passage[:_RECOGNISABLE])) >= 0:
            return start, len(content)
    if content[-_RECOGNISABLE // 10 :] in passage:
        return max(0, len(content) - len(passage)), len(content)
    return 0, max(len(passage), _SHOWN_UNMATCHED)


def _sections(content: str, until: int) -> Iterator[tuple[str | None, int, int]]:
    above, start, fence = dict[int, str](), 0, None
    for mark in _MARK.finditer(content):
        if mark.start() >= until:
            break
        if fence:
            fence = None if (mark["fence"] or "").startswith(fence) and not mark["info"].strip() else fence
        elif mark["fence"]:
            fence = None if "`" in mark["info"] else mark["fence"]
        else:
            yield " > ".join(above.values()) or None, start, mark.start()
            level = len(mark["hashes"]) if mark["hashes"] else 1 if mark["line"][0] == "=" else 2
            name = re.sub(r" #+$", "", (mark["name"] or mark["above"] or "")[:_LONGEST_HEADING].strip())
            above, start = {n: each for n, each in above.items() if n < level} | {level: name}, mark.start()
    yield " > ".join(above.values()) or None, start, len(content)
