"""Captured conversation: one record for each prompt with its answer, and the notes distilled from them."""

import re
from hashlib import sha256

from xm.schemas.times import parse_time
from xm.store.journal.batch import Batch
from xm.store.journal.entity import DISTILLED_FROM, EXCHANGE, RECALLED, Entity, Fields, encode
from xm.store.journal.ids import ID
from xm.store.read.selection import RECORDS, Selection
from xm.store.read.view import View
from xm.store.recall.notes import NOTE
from xm.store.text.secrets import masked
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.recall import Exchange

EXCHANGES = RECORDS.of_type(EXCHANGE)
DISTILLED = RECORDS.of_type(NOTE)
# Of a prompt, and of an answer. A longer one keeps its start and its end.
MAX_CHARACTERS = 100_000

_PRIVATE = re.compile(r"<\s{0,3}(/?)\s{0,3}private\s{0,3}>", re.IGNORECASE)
# A shorter private text could be any word of the answer.
_RECOGNISABLE = 6
_MOST_RECOGNISED = 200


def apart(text: str) -> tuple[str, list[str]]:
    """The text without its private spans, and those spans. One that is never closed runs to the end."""
    kept, private, depth, position = list[str](), list[str](), 0, 0
    for tag in _PRIVATE.finditer(text):
        (private if depth else kept).append(text[position : tag.start()])
        depth, position = max(0, depth + (-1 if tag[1] else 1)), tag.end()
    (private if depth else kept).append(text[position:])
    return "".join(kept), private


def without_copies(text: str, private: list[str]) -> str:
    """The text without what it repeats of private spans."""
    for span in (each.strip() for each in private[:_MOST_RECOGNISED]):
        text = text.replace(span, "") if len(span) >= _RECOGNISABLE else text
    return text


def harmless(prompt: str) -> str:
    """For a search, whose embedder may be a hosted one."""
    return masked([apart(prompt)[0]])[0]


def _shortened(text: str) -> str:
    if len(text) <= MAX_CHARACTERS:
        return text
    half = MAX_CHARACTERS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def fields_of(exchange: Exchange) -> Fields | None:
    """What may be stored of it. None if the whole prompt was private, since the answer is then too."""
    prompt, private = apart(exchange["prompt"])
    answer = without_copies(apart(exchange["answer"])[0], private)
    if not prompt.strip():
        return None
    # With the private spans, so that a secret in one is known where the answer repeats it.
    prompt, answer, _ = masked([prompt, answer, "\n".join(private)])
    fields = {
        "prompt": _shortened(prompt.strip()),
        "answer": _shortened(answer.strip()),
        "files": list(dict.fromkeys(exchange.get("files", ()))),
        "branch": exchange.get("branch"),
        "client": exchange["client"],
        RECALLED: [id_ for id_ in exchange.get("recalled", ()) if ID.fullmatch(id_)],
    }
    return {name: value for name, value in fields.items() if value}


def stable_id(node: str, client: str, *key: str) -> str:
    """A record that was deleted or purged keeps its id, so it does not come back when it is sent again."""
    return sha256(encode([node, client, *key]).encode()).hexdigest()[:24]


def said_at(batch: Batch, stated: str | None) -> int:
    """Never in the future, since the client's clock may be ahead."""
    return min(parse_time(stated), batch.recorded_at) if stated else batch.at


@edit("conversations", "create", whole=True)
def store_exchange(tx: Transaction, exchange: Exchange, fields: Fields) -> tuple[str, bool]:
    """Its id, and whether it is new."""
    batch = tx.batch
    id_ = stable_id(batch.by.node, exchange["client"], exchange["key"])
    if not batch.taken([id_]):
        at = said_at(batch, exchange.get("at"))
        batch.create("record", EXCHANGE, fields, at, session=exchange.get("session"), id_=id_)
        return id_, True
    if stored := tx.view.get(id_):
        # A turn can go on after it seemed to end. A copy of it in a fork may be shorter.
        longer = {
            name: fields[name]
            for name in ("prompt", "answer", "files")
            if len(fields.get(name, "")) > len(stored.fields.get(name, ""))
        }
        if longer:
            batch.append(stored, "set", max(stored.last_at, batch.at), longer)
    return id_, False


@edit("admin", "conversations", "create", whole=True)
def store_distilled(tx: Transaction, notes: list[tuple[str, Entity]]) -> None:
    """Each note is linked to its exchange, so that purging the exchange purges the note."""
    batch = tx.batch
    for content, exchange in notes:
        if tx.view.get(exchange.id):
            note = batch.create(
                "record", NOTE, {"content": content}, exchange.at, memory_type="project", derived=True
            )
            ends = {"source": note.id, "target": exchange.id}
            batch.create("link", DISTILLED_FROM, ends, batch.at, derived=True)


def latest(count: int) -> Selection:
    """By when they were said, since past transcripts are imported after later exchanges."""
    newest = f"""SELECT n FROM entities INDEXED BY exchanges_by_time WHERE type = '{EXCHANGE}' AND live = 1
                 AND json_extract(marks, '$.archived') IS NULL ORDER BY at DESC LIMIT ?"""
    return Selection(f"e.n IN ({newest})", (count,))


def distilled_from(view: View, id_: str) -> list[str]:
    links = view.links_of(exchange) if (exchange := view.get(id_)) else ()
    return [
        each.fields["source"]
        for each in links
        if each.type == DISTILLED_FROM and each.fields["target"] == id_
    ]
