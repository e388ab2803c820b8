"""Shortening prose for a context pack by leaving out English filler words."""

import re

from xm.store.text.numbers import NUMBER_WORDS

# Articles, auxiliaries, relative pronouns, intensifiers and sounds of hesitation.
_FILLER_LIST = "a an the is are be been being do does that which very really just quite actually um uh"
_NEGATION_LIST = """
    no not never none nor neither nobody nothing nowhere without cannot cant dont doesnt didnt isnt wont t
    stopped except unless hardly rarely nicht kein keine keinen nie ohne ne pas jamais sans non mai senza
    nunca sin nao sem niet geen nooit ikke inte ej ei nu nem tidak
"""
_FILLER = frozenset(_FILLER_LIST.split())
# The `t` is what remains of "n't" among a text's words.
NEGATIONS = frozenset(_NEGATION_LIST.split())

_PROSE_WORDS = 6
_LAST_WORD = re.compile(r"[a-z]*$")


def compressed(text: str) -> str:
    """The text without filler. Names, numbers and negations stay, and a short text is left whole."""
    words = text.split()
    if len(words) < _PROSE_WORDS:
        return text
    around = zip([".", *words], words, words[1:], strict=False)
    return " ".join(
        [*(word for before, word, after in around if not _is_filler(before, word, after)), words[-1]]
    )


def _is_filler(before: str, word: str, after: str) -> bool:
    bare = word.rstrip(",!")
    if bare == "The":  # with a capital, anything else may be a name
        return before.endswith((".", "!", "?")) and after.islower()
    # "Not just" is not "not", and "a third" is not "third".
    is_bound = (
        _LAST_WORD.findall(before.lower())[0] in NEGATIONS or after in NEGATIONS or after in NUMBER_WORDS
    )
    return bare in _FILLER and not is_bound
