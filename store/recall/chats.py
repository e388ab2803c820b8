"""Conversations from a chat's export: one record for each message. They are as private as captured ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

from xm.schemas.times import parse_time
from xm.store.journal.entity import Fields, encode
from xm.store.recall.exchanges import without_private
from xm.store.text.secrets import masked
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.recall import Chat, Message

MESSAGE = "message"


@dataclass(frozen=True)
class Prepared:
    id: str
    fields: Fields
    at: str | None
    session: str


def ids_of(chat: Chat, node: str) -> list[str]:
    """A message that was deleted or purged keeps its id, so it does not come back."""
    keys = (encode([node, chat["client"], chat["id"], each["key"]]) for each in chat["messages"])
    return [sha256(key.encode()).hexdigest()[:24] for key in keys]


def _turns(messages: list[Message]) -> Iterator[list[Message]]:
    """Each prompt with its answers. The first has no prompt if the assistant spoke first."""
    starts = [n for n, each in enumerate(messages) if n == 0 or each["role"] == "user"]
    return (messages[start:end] for start, end in zip(starts, [*starts[1:], len(messages)], strict=False))


def prepared(chat: Chat, node: str) -> list[Prepared]:
    """What may be stored of each message. One that was all private is missing, and so are its answers."""
    texts, private = list[str | None](), list[str]()
    for turn in _turns(chat["messages"]):
        said = [each["content"] for each in turn]
        opening = [] if turn[0]["role"] == "user" else [""]
        (prompt, *answers), spans = without_private(*opening, *said)
        is_private = bool(spans) and not prompt.strip()
        texts += [None if is_private else each for each in [prompt, *answers][len(opening) :]]
        private += spans
    (title,), _ = without_private(chat.get("title") or "")
    title, _, *clean = masked([title, "\n".join(private), *(each or "" for each in texts)])
    found = []
    for id_, message, text, content in zip(ids_of(chat, node), chat["messages"], texts, clean, strict=True):
        fields = {
            "role": message["role"],
            "content": content.strip(),
            "files": masked(list(message.get("files") or ())),
            "title": title,
            "client": chat["client"],
        }
        if text is not None and (fields["content"] or fields["files"]):
            found.append(Prepared(id_, {k: v for k, v in fields.items() if v}, message.get("at"), chat["id"]))
    return found


@edit("conversations", "create", whole=True)
def stored_ids(tx: Transaction, ids: list[str]) -> set[str]:
    sql = "SELECT id FROM entities WHERE id IN (SELECT value FROM json_each(?))"
    return {id_ for (id_,) in tx.batch.db.execute(sql, (encode(ids),))}


@edit("conversations", "create", whole=True)
def store_messages(tx: Transaction, messages: list[Prepared]) -> int:
    """Returns how many are new."""
    batch, added = tx.batch, 0
    batch.gathers = True
    for each in messages:
        if not batch.taken([each.id]):
            at = min(parse_time(each.at), batch.recorded_at) if each.at else batch.at
            batch.create("record", MESSAGE, each.fields, at, session=each.session, id_=each.id)
            added += 1
    batch.flush()
    return added
