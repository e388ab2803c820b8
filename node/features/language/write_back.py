"""What is new in a text that may hold a context pack."""

import re

from xm.node.core.access import Access
from xm.store.instructions.rules import Setting, all_instructions
from xm.store.read.view import View

_PACK = re.compile(r'\]\{_id,_date,|\[\{"_id":"|\d \[[0-9a-f]{24}\] ')
# Beside other words, so few entries are a quotation, as in "This is wrong: ...".
_QUOTED = 3


async def without_echoes(access: Access, text: str) -> str:
    """A writer who may not read must not learn what is stored, so their text stays whole."""
    if not (access.permits("read") and _PACK.search(text)):
        return text
    from xm.store.packs.echoes import Echoes  # only here: it loads a tokenizer

    def sift(view: View) -> tuple[str, list[str]]:
        rules = all_instructions(view, Setting(access.is_local))
        echoes = Echoes(view, rules, past=access.permits("history"))
        return echoes.removed_from(text), echoes.found

    access.open_space(create=True)
    rest, ids = await access.read(sift)
    if not ids:
        return text
    access.notices.append(f"entries of a context pack that are already stored were left out: {len(ids):,}")
    if not (rest := rest.strip()) or len(ids) > _QUOTED:
        return rest
    return f"{rest}\n(quoting {', '.join(ids)})"
