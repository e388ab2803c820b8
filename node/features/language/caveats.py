"""What was written about the records of an answer, but had no place in the schema. No query finds it."""

import re
from collections.abc import Iterable
from itertools import islice

from xm.node.features.language.draft import Unplaced
from xm.schemas.times import format_time
from xm.schemas.values import fold
from xm.store.journal.entity import Entity
from xm.store.journal.ids import now
from xm.store.journal.index_keys import names_of
from xm.store.journal.marks import archived, has_expired
from xm.store.read.lookup import named_in, names_in
from xm.store.read.serialize import Json, label
from xm.store.read.view import View
from xm.types.language import Caveat

MAX_CAVEATS = 10
_NAMED = 50
_CHARACTERS_READ = 2_000


def concerned(view: View, unplaced: Unplaced) -> list[str]:
    """The ids of the records that a passage is about. The model's wording has the name for a "she"."""
    named = islice(named_in(view, unplaced.fact[:_CHARACTERS_READ]), _NAMED)
    return list(dict.fromkeys([*unplaced.record_ids, *(each.id for each in named)]))


def caveats_for(view: View, reply: Json, question: str, record_ids: list[str]) -> list[Caveat]:
    """The newest first. `record_ids` are those in the rows of the answer's query."""
    if not (passages := view.unstored_passages()):
        return []
    said = f"{question}\n{(reply['answer'] or '')[:_CHARACTERS_READ]}"
    records = view.get_many(record_ids) | {each.id: each for each in islice(named_in(view, said), _NAMED)}
    records = records or view.get_many(each["id"] for each in reply["evidence"])
    by_name = _by_name(view, records.values())
    any_name = re.compile("|".join(map(re.escape, by_name)))
    caveats: list[Caveat] = []
    for text_id, passage, about in passages:
        ids = [id_ for id_ in about if id_ in records]
        # By name too, since a record may be younger than the passage.
        if by_name and any_name.search(fold(passage)):
            ids += [id_ for name in names_in(passage) for id_ in by_name.get(name, ())]
        if ids and (text := view.get(text_id)) and _still_says(view, text, passage):
            labels = list(dict.fromkeys(label(view, records[id_]) for id_ in ids))
            caveats.append({"passage": passage, "at": format_time(text.at), "text": text_id, "about": labels})
        if len(caveats) == MAX_CAVEATS:
            break
    return caveats


def _still_says(view: View, text: Entity, passage: str) -> bool:
    """A message may have been corrected since."""
    is_over = archived(text, view.as_of) or has_expired(text, view.as_of or now())
    return not is_over and any(passage in str(value) for value in text.fields.values())


def _by_name(view: View, records: Iterable[Entity]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for record in records:
        for name in names_of(view.catalog, record.type, record.fields):
            found.setdefault(name, []).append(record.id)
    return found
