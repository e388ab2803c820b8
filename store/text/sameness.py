"""When two statements are the same.

Without a language model, a statement is dropped, merged or archived only if it is the same by this rule.
No word list and no embedding can tell that "load > 4" is not "load < 4", or "MB" not "Mb".
"""

import re

from xm.schemas.values import normalized
from xm.store.journal.entity import Fields, encode

# In "git add ." and "cd ..", the last dot ends no sentence.
_FULL_STOP = re.compile(r"(?<=[^\s./\\])[.。]$")


def statement_key(text: str) -> str:
    """Equal for texts that differ only in white space, a final full stop and the first letter's case."""
    text = _FULL_STOP.sub("", " ".join(normalized("NFC", text).split()))
    return text[:1].lower() + text[1:]


def fields_key(fields: Fields) -> str:
    """Equal for records whose texts are the same statements, and whose other values are identical."""
    return encode([(k, statement_key(v) if isinstance(v, str) else v) for k, v in sorted(fields.items())])
