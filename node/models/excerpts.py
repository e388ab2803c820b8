"""Stored values and times as a model is shown them."""

from datetime import datetime, timedelta, timezone
from itertools import islice

from xm.store.journal.index_keys import as_text
from xm.store.read.serialize import Json

_VALUE_CHARACTERS = 240
_FIELDS_A_RECORD = 24


def abridged(values: Json, characters: int = _VALUE_CHARACTERS) -> Json:
    return {
        name: value if len(text := as_text(value)) <= characters else text[:characters] + "…"
        for name, value in islice(values.items(), _FIELDS_A_RECORD)
    }


def moment(microseconds: int, utc_offset: int = 0) -> datetime:
    """The time as the clocks of a zone show it, since that decides which day "yesterday" is."""
    zone = timezone(timedelta(seconds=utc_offset))
    return datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=utc_offset, microseconds=microseconds)
