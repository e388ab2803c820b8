"""Words that say little, and words that must never be lost."""

import re

_FILLER_LIST = """
    a an the is are be been being do does that which very really just quite actually basically literally
    totally definitely absolutely honestly oh wow hey hi um uh yeah please thanks
"""
_NEGATION_LIST = """
    no not never none nor neither nobody nothing nowhere without cannot cant dont doesnt didnt isnt wont t
    stopped except unless hardly rarely nicht kein keine keinen nie ohne ne pas jamais sans non mai senza
    nunca sin nao sem niet geen nooit ikke inte ej ei nu nem tidak
"""
_NUMBER_LIST = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
    billion dozen half minus once twice first second third
"""
FILLER = frozenset(_FILLER_LIST.split())
# The `t` is what remains of "n't" among a text's words.
NEGATIONS = frozenset(_NEGATION_LIST.split())
NUMBER_WORDS = frozenset(_NUMBER_LIST.split())

_PROSE_WORDS = 6
# Capitalised, these open a sentence. Any other capital may be a name.
_OPENERS = frozenset(("The", "Oh", "Wow", "Hey", "Yeah", "Thanks"))
_LAST_WORD = re.compile(r"[a-z]*$")


def compressed(text: str) -> str:
    """Without English filler. Names, numbers and negations stay, and so does any short value."""
    words = text.split()
    if len(words) < _PROSE_WORDS:
        return text
    around = zip([".", *words], words, words[1:], strict=False)
    return " ".join(
        [*(word for before, word, after in around if not _is_idle(before, word, after)), words[-1]]
    )


def _is_idle(before: str, word: str, after: str) -> bool:
    bare = word.rstrip(",!")
    if bare in _OPENERS:
        return before.endswith((".", "!", "?")) and (after.islower() or after == "I")
    # "Not just" is not "not", and "a third" is not "third".
    is_bound = (
        _LAST_WORD.findall(before.lower())[0] in NEGATIONS or after in NEGATIONS or after in NUMBER_WORDS
    )
    return bare in FILLER and not is_bound
