"""CSV and TSV. Columns named `xm:…` hold what is no property of a record."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, dropwhile, islice, pairwise

from xm.errors import InvalidInput, LimitExceeded
from xm.schemas.values import fold
from xm.store.exchange.items import MAX_LINE_CHARACTERS, Item, Source
from xm.store.exchange.jsonl import record_line, record_of
from xm.store.journal.catalog import declared
from xm.store.journal.entity import Entity, encode
from xm.store.read.serialize import Json, quoted
from xm.store.read.view import View
from xm.wire import parse_json

MAX_COLUMNS = 16_384

_OWN = "xm:"
_BOOKKEEPING = (
    "id",
    "type",
    "at",
    "session",
    "memory_type",
    "created_at",
    "updated_at",
    "origin",
    "expires_at",
)
# Cells of these are JSON. `json` lists the row's properties whose cells are JSON too.
_STRUCTURED = ("derived", "archived", "feedback", "json")
# Text that is exported behind an apostrophe, since it would be read as a formula or as an `xm:` column.
_NEEDS_GUARD = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\n]|(?i:xm:))")
# Empty text, and characters that do not survive in a cell.
_NEEDS_JSON = re.compile(r"\A\Z|[\x00-\x08\x0b-\x1f\ufeff]")
_FENCE = re.compile(r"```\w*\s*")
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_SAMPLE_LINES = 200

csv.field_size_limit(MAX_LINE_CHARACTERS)


def rows(view: View, records: Callable[[], Iterable[Entity]], format: str) -> Iterator[str]:
    """Goes through the records twice, first to learn the columns."""
    used = dict.fromkeys(("xm:id", "xm:type"))
    for record in records():
        used |= dict.fromkeys(_cells(view, record))
        if len(used) > MAX_COLUMNS:
            raise LimitExceeded(f"a table has at most {MAX_COLUMNS:,} columns; choose one --type")
    columns = sorted(used, key=lambda name: name.startswith(_OWN) and name not in ("xm:id", "xm:type"))
    # Without the byte order mark, Excel misreads UTF-8.
    yield "\ufeff"
    for cells in chain([{name: name for name in columns}], (_cells(view, each) for each in records())):
        line = io.StringIO()
        # All are quoted, so that a spreadsheet that expects another separator splits none.
        writer = csv.writer(line, delimiter="\t" if format == "tsv" else ",", quoting=csv.QUOTE_ALL)
        writer.writerow(cells.get(name, "") for name in columns)
        yield line.getvalue()


def _cells(view: View, record: Entity) -> dict[str, str]:
    line, cells = record_line(view, record), {}
    for name, value in line.pop("properties").items():
        is_plain = isinstance(value, str) and not _NEEDS_JSON.search(value)
        cells[_guarded(name)] = _guarded(value) if is_plain else encode(value)
        if not is_plain:
            line.setdefault("json", []).append(name)
    return cells | {_OWN + k: encode(v) if k in _STRUCTURED else _guarded(v) for k, v in line.items()}


def _guarded(text: str) -> str:
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell, 1) else cell


def read(source: Source) -> Iterator[Item]:
    separator, filled = _layout(source)
    if (header := _header(source, separator, filled)) is None:
        return
    table = dropwhile(lambda row: row != header, _rows(source, separator))
    names = [name.strip() for name in header]
    own = {name: name.lower()[len(_OWN) :] for name in names if name.lower().startswith(_OWN)}
    if unknown := [name for name, key in own.items() if key not in _BOOKKEEPING + _STRUCTURED]:
        raise InvalidInput(f"unknown column {quoted(unknown[0])}; there are xm:{', xm:'.join(_BOOKKEEPING)}")
    if twice := [name for name, uses in Counter(filter(own.get, names)).items() if uses > 1]:
        raise InvalidInput(f"two columns are named {quoted(twice[0])}")
    if source.type is None and "type" not in own.values():
        raise InvalidInput("say which type the rows are records of, with --type")
    # Only xm's own export, which has ids, escapes with apostrophes and means the spaces around a value.
    clean = _unguarded if "id" in own.values() else str.strip
    properties = _property_names(source, ["" if name in own else clean(name) for name in names])
    last_named = max(number for number, name in enumerate(names) if name)
    for row in table:
        if row == header:
            continue
        if row[0].strip(" :").lower() in ("total", "subtotal", "sum"):
            source.notice(f"line {source.place} became a record, though it looks like a sum of the others")
        line: Json = {"properties": {}}
        unnamed = {}
        for number, cell in enumerate(map(clean, row)):
            if not cell:
                continue
            # In a row that is wider than the header, a value more likely holds the separator.
            if number > last_named and len(row) > len(names):
                raise InvalidInput(
                    f"column {number + 1} holds {quoted(cell)} but has no name; name it, or quote the value"
                )
            if key := own.get(names[number]):
                line[key] = source.scrub(parse_json(cell)) if key in _STRUCTURED else cell
            elif names[number]:
                line["properties"][properties[number]] = cell
            else:
                source.notice(f"column {number + 1} has no name, and is called {quoted(properties[number])}")
                unnamed[properties[number]] = cell
        _parse_json_cells(source, line)
        record = record_of(line | ({"type": source.type} if source.type else {}))
        record.extras = unnamed
        yield record


def _property_names(source: Source, headings: list[str]) -> list[str]:
    """One for each column, and no two alike."""
    wanted = [_field_name(source, heading) if heading else "" for heading in headings]
    names, taken, seen = [], set(wanted), set[str]()
    numbers = defaultdict[str, Iterator[int]](lambda: count(2))
    for place, heading in enumerate(wanted, start=1):
        name = stem = heading or f"column_{place}"
        while name in taken and (not heading or heading in seen):
            name = f"{stem}_{next(numbers[stem])}"
        if heading and name != heading:
            source.notice(f"two columns are named {quoted(heading)}; the later one is {quoted(name)}")
        names.append(name)
        taken.add(name)
        seen.add(heading)
    return names


def _parse_json_cells(source: Source, line: Json) -> None:
    if not isinstance(names := line.pop("json", []), list):
        raise InvalidInput("xm:json must be a list of column names")
    for name, cell in line["properties"].items():
        if name in names:
            # Spreadsheets write truth values in capitals.
            text = cell.lower() if cell in ("TRUE", "FALSE") else cell
            try:
                line["properties"][name] = source.scrub(parse_json(text))
            except InvalidInput as error:
                raise error.within(f"column {quoted(name)}, which xm:json lists") from None


def _field_name(source: Source, heading: str) -> str:
    """The declared field that a heading means, such as `due_date` for "Due date", or else the heading."""
    catalog = source.view.catalog
    kind = catalog.object(catalog.type_id(source.type)) if source.type else None
    if kind is None or declared(heading, kind.fields) is not None:
        return heading
    return {letters(name): name for name in kind.fields}.get(letters(heading), heading)


def letters(name: str) -> str:
    """Equal for the spellings of one name."""
    return fold(re.sub(r"[\s_-]", "", name))


def _rows(source: Source, separator: str) -> Iterator[list[str]]:
    reader = csv.reader(source.lines(), delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for row in reader:
            source.place, start = start, reader.line_num + 1
            if _filled(row) and not (len(row) == 1 and _FENCE.fullmatch(row[0])):
                yield source.scrub(row)
    except csv.Error as error:
        source.place = start
        cause = ", or the header names too few columns" if separator == _NO_SEPARATOR else f": {error}"
        raise InvalidInput(f"a quotation mark is out of place{cause}") from None


def _filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _header(source: Source, separator: str, filled: int) -> list[str] | None:
    """The first row that fills enough cells. pandas and R leave those above the rows' names empty."""
    rows = ((source.place, row) for row in _rows(source, separator))
    for (place, row), (_, below) in pairwise(chain(rows, [(None, [])])):
        source.place = place
        if _filled(row) >= filled and not row[0].lower().startswith("sep="):
            return row
        names = list(dropwhile(lambda cell: not cell.strip(), row))
        # A title may stand in the second column too, but it has spaces, and a header below it has no figures.
        is_title = " " in "".join(names).strip() and not re.search(r"\d", "".join(below))
        if len(below) == len(row) > len(names) == _filled(names) and not is_title:
            return row
        source.notice(f"line {place} was taken for a title, and left out")
    return None


def _layout(source: Source) -> tuple[str, int]:
    """The separator that gives most rows one width, and how many cells a header fills at least."""
    sample = [line[:65_536] for line in islice(source.lines(), _SAMPLE_LINES) if not _FENCE.fullmatch(line)]
    found = []
    for separator in "\t" + _SEPARATORS if source.format == "tsv" else _SEPARATORS:
        table: list[list[str]] = []
        with suppress(csv.Error):
            table.extend(filter(_filled, csv.reader(sample, delimiter=separator, skipinitialspace=True)))
        widths = Counter(map(len, table))
        # Rows may leave out their last cells, but a table of one column has no separator in its header.
        if table and (len(table[0]) > 1 or widths[1] < len(table) / 2 or _has_title(table)):
            width = max(widths.keys() - {1}, key=lambda each: (widths[each], -each))
            most = max(_filled(row) for row in table if len(row) == width)
            found.append(((widths[width], width), separator, max(min(most, 2), most // 2 + 1)))
    _, separator, filled = max(found, key=lambda each: each[0], default=(0, _NO_SEPARATOR, 1))
    return separator, filled


def _has_title(table: list[list[str]]) -> bool:
    """Whether lines of one cell are followed by several rows that all have more."""
    body = [len(row) > 1 for row in table]
    return body.count(True) > 1 and body == sorted(body)
