"""Telling a table from prose, in a file whose name does not say. Prose must never pass for a table."""

import csv
import re
from contextlib import suppress
from itertools import takewhile
from typing import Literal

# A list of one column, or with a space after each comma, is as likely a table as a note.
Verdict = Literal["table", "perhaps a table", "prose"]

_SAMPLE_LINES, _MOST_TITLES = 50, 5
_ENDS_A_SENTENCE = re.compile(r"\s.*[.!?]$|[。！？]$")
_MARKDOWN = re.compile(r"#+ |[-*] |\|? ?:?---")
_SHORT_NAME = re.compile(r"\s*(?:[\w.-]+(?: [\w.()-]+)?)?\s*")
_THOUSANDS = re.compile(r"\d,\d{3}(?!\d)")
# Scripts without spaces have about two characters to a word.
_WORD = re.compile("[\u3040-\u9fff]{1,2}|[^\\s\u3040-\u9fff]+")


def judged(head: str, *, is_cut: bool, for_notes: bool) -> Verdict:
    """`for_notes` says that the user wants notes, which asks for the plainest kind of table."""
    lines = [line for line in head.splitlines()[: -1 if is_cut else None] if line.strip()]
    lines = [line for line in lines[:_SAMPLE_LINES] if not line.startswith(("```", "sep="))]
    for separator in ",;\t|":
        with suppress(csv.Error):
            rows = [row for row in csv.reader(lines, delimiter=separator) if any(map(str.strip, row))]
            if (verdict := _by_separator(rows, separator, for_notes=for_notes)) != "prose":
                return verdict
    is_list = not any(re.search(r"[,;\t|]", line) or _ENDS_A_SENTENCE.search(line) for line in lines)
    return "perhaps a table" if is_list and not for_notes and lines[1:] and _words(lines[0]) == 1 else "prose"


def _words(text: str) -> int:
    return len(_WORD.findall(text))


def _by_separator(rows: list[list[str]], separator: str, *, for_notes: bool) -> Verdict:
    titles = list(takewhile(lambda row: not any(row[1:]), rows))
    if len(titles) > (0 if for_notes else _MOST_TITLES) or len(rows) < len(titles) + 2:
        return "prose"
    header, *body = rows[len(titles) :]
    # A sentence between the rows, or the line under the header of a table in Markdown.
    alone = [row[0].strip() for row in rows if len(row) == 1]
    if any(map(_ENDS_A_SENTENCE.search, alone)) or _MARKDOWN.match(separator.join(body[0]).strip()):
        return "prose"
    if not _are_names(header, separator, for_notes=for_notes):
        return "prose"
    is_even = all(len(row) == len(header) for row in body)
    if separator in ",;" and any(name.startswith(" ") for name in header[1:]):
        has_sentences = any(_ENDS_A_SENTENCE.search(row[-1]) for row in body)
        is_terse = all(map(_SHORT_NAME.fullmatch, header)) and not has_sentences
        return "perhaps a table" if is_even and is_terse and not for_notes else "prose"
    # Indented lines have a tab before their one cell.
    has_columns = bool(header[0]) or any(row[0] for row in body)
    return "table" if has_columns and (is_even or not for_notes) else "prose"


def _are_names(header: list[str], separator: str, *, for_notes: bool) -> bool:
    """A form's question may head a column, but not every heading is that long. Nor is one cut in two."""
    lengths = [_words(name) for name in header if name.strip()]
    is_cut_in_two = any(name.count("(") != name.count(")") for name in header) or (
        separator == "," and _THOUSANDS.search(",".join(header))
    )
    is_wordy = max(lengths) > 2 and (for_notes or (min(lengths) > 1 and separator != "\t"))
    return not (is_cut_in_two or is_wordy or _MARKDOWN.match(header[0]))
