"""A guess at whether prose is English. It only widens a search, or suggests another embedder."""

from xm.store.text.words import all_words


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The commonest words of each side that the other lacks.
_ENGLISH = _words(
    """the and of to with that this it my you your are have has from what which who how when where why did
    does not should would be been they we our""",
)
_OTHER = _words(
    """der die das und ist nicht ich mit ein eine auf wir zu von den dem im sind wird het een niet ik op voor
    le la les est et une des du dans pas je nous pour avec sur de el los las es que en y una por para con del
    se il di che non sono della os da em um uma com och att det og ikke jeg jag til ja ei se oli nie na jest
    z w że jsem ve bir bu için és az egy nem yang dan tidak""",
)
_FEWEST_WORDS = 3


def is_latin(text: str) -> bool:
    letters = [c for c in text if c.isalpha()]
    return 2 * sum(c < "\u0250" or "\u1e00" <= c < "\u1f00" for c in letters) > len(letters)


def has_english(text: str) -> bool:
    return not _ENGLISH.isdisjoint(all_words(text))


def may_be_foreign(text: str, words: list[str]) -> bool:
    """Quick, for a text whose words, or more, are at hand."""
    return not (text.isascii() and _OTHER.isdisjoint(words))


def is_foreign(text: str) -> bool:
    """False for a text that gives no sign, such as a list of names."""
    words = all_words(text)
    if not may_be_foreign(text, words):
        return False
    if sum(map(str.isalpha, words)) < _FEWEST_WORDS:
        return False
    # Capitalised words are mostly names, which keep their accents in English.
    accented = sum(word.islower() and word.isalpha() and not word.isascii() for word in text.split())
    unspaced = sum(not is_latin(word) for word in words if word.isalpha() and not word.isascii())
    signs = accented + unspaced + sum(word in _OTHER for word in words)
    return signs > 2 * sum(word in _ENGLISH for word in words) and 12 * signs >= len(words)
