"""Whether the words of a value are those of a text, allowing for inflection and formatting."""

import re
import unicodedata
from contextlib import suppress
from itertools import takewhile
from operator import eq

from xm.store.text.numbers import states_number
from xm.store.text.terms import stems
from xm.store.text.words import content_words, normal

_FIGURES = re.compile(r"\d+(?:[.,:/-]\d+)*")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_SHORT_FORMS = dict(
    re.findall(
        r"(\w+)=(\w+)",
        "corporation=corp incorporated=inc company=co limited=ltd department=dept "
        "street=st avenue=ave road=rd doctor=dr senior=sr junior=jr",
    )
)
_ENGLISH = re.compile(r"\b(?:the|is|was|are|has|have|and|of|to|with|for|at|on|she|he|we|my|it)\b")
_OTHER = re.compile(
    r"\b(?:der|das|und|ist|hat|mit|ein|eine|ich|wir|nach|ha|el|de|los|las|una|tiene|con|por|que|es|les|une|est"
    r"|et|avec|nous|je|il|sont|di|che|per|um|uma|tem|com|em|het|een|heeft|og|och|har|er|till|jest|nie)\b"
)


def is_foreign(text: str) -> bool:
    """Whether lower-case text shows more signs of another language than of English."""
    letters = [c for c in text[:2_000] if c.isalpha()]
    if 3 * sum(not c.isascii() for c in letters) > len(letters):
        return True
    return len(_OTHER.findall(text)) > len(_ENGLISH.findall(text))


def words_of(text: str) -> list[str]:
    """The content words, without figures or accents. A lone capital stays, since "Plan A" is not "Plan B"."""
    letters = re.findall(r"(?<=\w[ -])[A-Z]\b(?!['’])", text)
    words = content_words(_FIGURES.sub(" ", normal(text)))
    return [_unaccented(word) for word in words] + [c.lower() for c in letters if c.lower() not in words]


def _unaccented(word: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFD", word[:200]) if not unicodedata.combining(c))
    return plain if plain.isascii() else word


class Source:
    """Text that a value's words and figures may come from."""

    def __init__(self, text: str) -> None:
        self.text = normal(text)
        # Words may be written as one, and umlauts spelled out.
        respelled = re.sub("[-'’]", "", self.text).translate(_UMLAUTS)
        self._words = {*words_of(text), *re.findall("[a-z]+", f"{self.text} {respelled}")}
        self._stems = set(stems(list(self._words)))

    def has_word(self, word: str, *, exact: bool = False) -> bool:
        if word in self._words or f"{word}s" in self._words or _SHORT_FORMS.get(word) in self._words:
            return True
        if not word.isascii():
            return word in self.text or any(_inflects(word, other, 3, 2) for other in self._words)
        if exact:
            return False
        return stems([word])[0] in self._stems or any(_inflects(word, other, 5, 1) for other in self._words)

    def has_figures(self, value: str) -> bool:
        """Whether the text has every number of the value, in any form: "042" for 42, or "3pm" for 15:00."""
        runs, digits = re.findall(r"\d+", self.text), re.sub(r"\D", "", value)
        if len(digits) >= 7:
            # A telephone number may gain its country's code in place of a leading zero.
            joined = {"".join(runs[i : i + n]) for i in range(len(runs)) for n in range(1, 8)}
            cuts = range(4 if value.startswith("+") else 1)
            if any({digits[cut:], f"0{digits[cut:]}"} & joined for cut in cuts):
                return True
        return all(self._has_figure(figure) for figure in _FIGURES.findall(normal(value)))

    def _has_figure(self, figure: str) -> bool:
        parts = "[.,:/ -]".join(f"0*{part.lstrip('0') or 0}" for part in re.findall(r"\d+", figure))
        if re.search(rf"(?<!\d){parts}(?!\d)", self.text):
            return True
        if clock := re.fullmatch(r"(\d\d?):(\d\d)(?::00)?", figure):
            hour, minutes = int(clock[1]), "(?:[:.]00)?" if clock[2] == "00" else f"[:.h]{clock[2]}"
            named = {"12:00": "|noon", "00:00": "|midnight"}.get(figure[:5], "")
            return bool(
                re.search(rf"(?<!\d)0?(?:{hour}|{hour % 12 or 12}){minutes}(?![\d:]){named}", self.text)
            )
        if re.fullmatch(r"\d+-\d+", figure):
            return all(map(self._has_figure, figure.split("-")))
        with suppress(ValueError):
            return len(figure) < 16 and states_number(self.text, float(figure.replace(",", "")))
        return False


def _inflects(word: str, other: str, shortest_stem: int, longest_ending: int) -> bool:
    """Whether two words differ only in their endings. This serves the languages that have no stemmer here."""
    if word[:3] != other[:3]:
        return False
    shared = sum(takewhile(bool, map(eq, word, other)))
    return shared >= max(shortest_stem, min(len(word), len(other)) - longest_ending)
