"""Whether a text supports the values that a model extracts from it.

These checks catch invention: a quote that is not there, or a value that its quote does not state. They
cannot catch a misreading, such as a stated value put in the wrong field.
"""

import re
from copy import copy
from datetime import date, timedelta
from functools import cached_property

from xm.errors import InvalidInput
from xm.schemas.messages import shown
from xm.schemas.model import Field, Scalar
from xm.schemas.values import normalized
from xm.store.text.dates import ISO_DATE, origins_in, states_date
from xm.store.text.numbers import states_number
from xm.store.text.units import names_currency
from xm.store.text.wording import Source, is_foreign, words_of
from xm.store.text.words import normal

Span = tuple[int, int]

_LOOKALIKES = str.maketrans("‘’“”–—‑", "''\"\"---")
_LONGEST_QUOTE = 2_000
_PHRASE_WORDS = 4
_SHARE_OF_WORDS = 0.6

# A place inside a number, or inside a word of a script that has spaces.
_INSIDE = re.compile(
    r"(?<=\d)(?=[.,]?\d)|(?<=\d[.,])(?=\d)|(?<=[^\W\d_])(?<=[\0-\u052f])(?=[^\W\d_])(?=[\0-\u052f])"
)
# A sentence's first word has a capital, but is not taken for a name if it has one of these forms.
_COMMON_OPENING = re.compile(r"(user|speaker|author|writer)(['’]s)?|[a-z]+(ed|ing|ly|[^aiosu]s)")
_ASKS_FOR_A_CODE = re.compile(r"\b(iso|iata|abbreviat|(letter|country|currency|language|state) code)")


def locate(text: str, quote: str) -> Span:
    """The quote's place in the text, widened to whole words. Case, spacing and quotation marks may differ."""
    text, bare = text.translate(_LOOKALIKES), quote.translate(_LOOKALIKES).strip(" \n.…\"'")
    forms = dict.fromkeys([bare, normalized("NFD", bare)]) if 0 < len(bare) <= _LONGEST_QUOTE else ()
    patterns = [r"\s+".join(map(re.escape, form.split())) for form in forms if form.split()]
    spans = [found.span() for each in patterns for found in re.finditer(each, text, re.IGNORECASE)]
    if not spans:
        raise InvalidInput(f"the quote {shown(quote)} is not in the text")
    start, end = next((span for span in spans if not any(_INSIDE.match(text, at) for at in span)), spans[0])
    # Without widening, the quote "50" from "1,500" would support the value 50.
    while _INSIDE.match(text, start):
        start -= 1
    while _INSIDE.match(text, end):
        end += 1
    return start, end


class Support:
    """Checks values against one text. A value may also use `names`, the full names of stored records."""

    def __init__(self, text: str, today: date, names: str = "") -> None:
        self._text, self._today, self._names = text, today, names
        self._is_lenient = False

    @cached_property
    def lenient(self) -> "Support":
        """A copy that also passes what code cannot settle, such as "last spring". A model must confirm it."""
        other = copy(self)
        other._is_lenient = True
        return other

    @cached_property
    def _whole(self) -> Source:
        return Source(f"{self._text}\n{self._names}")

    @cached_property
    def _origins(self) -> list[date]:
        return origins_in(normal(self._text), self._today)

    @cached_property
    def _is_foreign(self) -> bool:
        return is_foreign(normal(self._text))

    def supports(self, quote: str, spec: Field, value: Scalar, *, is_key: bool = False) -> bool:
        if spec.enum is not None or isinstance(value, bool):
            return True  # a choice among given values is a judgement, and needs only its quote
        folded = normal(quote)
        if not isinstance(value, str):
            field = normal(f"{spec.name} {spec.description or ''}")
            return states_number(folded, value, field) or self._may_be_in_words(folded, str(value))
        if spec.type == "datetime":
            # It is stored in UTC, where it may be another day.
            day = date.fromisoformat(value[:10]).toordinal()
            days = range(max(day - 1, 1), min(day + 1, date.max.toordinal()) + 1)
            return any(self._states_date(folded, date.fromordinal(each).isoformat(), spec) for each in days)
        if re.fullmatch(r"\d{4}-\d\d(-\d\d([T ][\d:.Z+-]+)?)?", value) and normal(value) not in folded:
            return self._states_date(folded, f"{value}-01"[:10], spec)
        is_phrase = len(value.split()) >= _PHRASE_WORDS or (" " not in value and _is_unspaced_phrase(value))
        if is_phrase and not is_key:
            return self.paraphrases(quote, value)
        return self._names_it(Source(quote), value, Source(spec.description or ""), is_key=is_key)

    def _may_be_in_words(self, quote: str, value: str) -> bool:
        """Other languages' words for numbers are not known here, so any round number may be meant."""
        is_round = len(re.sub(r"\D", "", value).strip("0")) <= 2
        return self._is_lenient and self._is_foreign and is_round and not re.search(r"\d", quote)

    def _states_date(self, quote: str, value: str, spec: Field | None = None) -> bool:
        try:
            day = date.fromisoformat(value)
        except ValueError:
            return False
        if (verdict := states_date(quote, day, self._origins, lenient=self._is_lenient)) is not None:
            return verdict
        if self._is_foreign:
            return self._is_lenient and abs(day - self._today) <= timedelta(731)
        # The quote names no time. A description may ask for the day of writing in that case, in any words, so
        # the second call decides.
        return self._is_lenient and day in self._origins and bool(spec and spec.description)

    def _names_it(self, quote: Source, value: str, description: Source, *, is_key: bool) -> bool:
        """Whether a short value, such as a name or an id, is in its quote. A key must match more closely."""
        if not (quote.has_figures(value) or self._may_be_in_words(quote.text, value)):
            return False
        words, has_figures = words_of(value), re.search(r"\d", value) is not None
        if not words:
            return has_figures or normal(value) in quote.text
        exact = is_key and len(words) > 1
        others = [word for word in words if not quote.has_word(word, exact=exact)]
        is_anchored = has_figures or len(others) < len(words)
        # A description may list the wording to use, or a prefix to add.
        others = [word for word in others if not description.has_word(word, exact=True)]
        if is_anchored and not is_key:
            others = [w for w in others if not (self._whole.has_word(w) or w in ("user", "speaker"))]
        if not others:
            return is_anchored or not is_key
        is_code = len(others) == 1 and 2 <= len(others[0]) <= 4
        if self._is_lenient and is_code and _ASKS_FOR_A_CODE.search(description.text):
            return True
        return _abbreviates(others, words, quote.text)

    def paraphrases(self, quote: str, value: str) -> bool:
        """Whether the text has most of the value's words, and all of its names, numbers and dates."""
        whole = self._whole
        if not all(
            day in whole.text or self._states_date(normal(quote), day) for day in ISO_DATE.findall(value)
        ):
            return False
        value = ISO_DATE.sub(" ", value)
        particular = [
            word
            for sentence in re.split(r"(?<=[.!?:])\s", value)
            for n, word in enumerate(sentence.split())
            if (word != word.lower() or re.search(r"\w[@/_.]\w", word))
            and (n or not _COMMON_OPENING.fullmatch(word.lower()))
        ]
        # `words_of` keeps stop words such as "The" if there are no others, so it is given one other.
        names = [word for word in words_of(f"{' '.join(particular)} , name") if word != "name"]
        words = [word for word in words_of(value) if word not in ("user", "speaker")]
        return (
            whole.has_figures(value)
            and all(map(whole.has_word, names))
            and sum(map(whole.has_word, words)) >= _SHARE_OF_WORDS * len(words)
        )


def _is_unspaced_phrase(value: str) -> bool:
    return sum(not word.isascii() for word in words_of(value)) > _PHRASE_WORDS


def _abbreviates(unstated: list[str], words: list[str], quote: str) -> bool:
    """Whether the value is a short form of the quote, or the other way round."""
    if len(words) > 1 and "".join(word[0] for word in words) in re.findall(r"\w+", quote.replace(".", "")):
        return True
    if len(unstated) > 1 or not 2 <= len(code := unstated[0]) <= 4:
        return False
    return code in "".join(word[0] for word in words_of(quote)) or names_currency(quote, code)
