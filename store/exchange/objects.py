"""JSON of plain objects, in an array or one after another. Each is a record."""

from collections.abc import Iterator

from xm.errors import InvalidInput
from xm.store.exchange.items import Item, Record, Source
from xm.store.exchange.jsonl import item_of
from xm.store.read.serialize import quoted


def read(source: Source) -> Iterator[Item]:
    count, lists = 0, list[str]()
    for data in source.objects(()):
        if source.type is not None:
            yield Record(source.type, data)
        elif "properties" in data or "kind" in data or "xm_export" in data:
            yield item_of(data)
        else:
            raise InvalidInput("say which type the objects are records of, with --type")
        count += 1
        lists = [name for name, value in data.items() if isinstance(value, list) and dict in map(type, value)]
    if count == 1 and lists and source.type is not None:
        source.notice(
            f"the file is one object, and became one record; for a record from each item of "
            f"{quoted(lists[0])}, import that list alone"
        )
