"""Conversations from a chat's export: one record for each message. They are as private as captured ones."""

from dataclasses import dataclass
from itertools import islice

from xm.store.journal.entity import MESSAGE, Fields, encode
from xm.store.recall.exchanges import apart, said_at, stable_id, without_copies
from xm.store.text.secrets import masked
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.recall import Chat


@dataclass(frozen=True)
class Prepared:
    id: str
    fields: Fields
    at: str | None
    session: str


def ids_of(chat: Chat, node: str) -> list[str]:
    return [stable_id(node, chat["client"], chat["id"], each["key"]) for each in chat["messages"]]


def prepared(chat: Chat, node: str) -> list[Prepared]:
    """What may be stored of each message. A wholly private prompt is missing, and so are its answers."""
    kept, private, title, is_hidden = [], list[str](), chat.get("title") or "", False
    opening = next((each for each in chat["messages"] if each["role"] == "user"), None)
    for id_, message in zip(ids_of(chat, node), chat["messages"], strict=True):
        text, spans = apart(message["content"])
        if message["role"] == "user":
            private, is_hidden = private + spans, bool(spans) and not text.strip()
        if spans and message is opening:
            title = ""  # it was made from this prompt
        if not is_hidden:
            names = (apart(name)[0] for name in message.get("files") or ())
            kept.append((id_, message, [without_copies(each, private) for each in (text, *names)]))
    # All at once, so that a secret that one text gives away is known in the others.
    title = without_copies(apart(title)[0], private)
    _, title, *rest = masked(["\n".join(private), title, *(text for _, _, texts in kept for text in texts)])
    found, clean = [], iter(rest)
    for id_, message, texts in kept:
        content, *files = (each.strip() for each in islice(clean, len(texts)))
        fields = {
            "role": message["role"],
            "content": content,
            "files": list(filter(None, files)),
            "title": title.strip(),
            "client": chat["client"],
        }
        if content or fields["files"]:
            found.append(Prepared(id_, {k: v for k, v in fields.items() if v}, message.get("at"), chat["id"]))
    return found


@edit("conversations", "create", whole=True)
def with_news(tx: Transaction, chats: list[Chat]) -> list[Chat]:
    """Those with a message that is not stored, or that is longer than it was."""
    sql = """SELECT id, iif(live, coalesce(length(json_extract(fields, '$.content')), 0), NULL) FROM entities
             WHERE id IN (SELECT value FROM json_each(?))"""

    def has_news(chat: Chat) -> bool:
        ids = ids_of(chat, tx.batch.by.node)
        lengths = dict(tx.batch.db.execute(sql, (encode(ids),)).fetchall())
        return any(
            id_ not in lengths or (lengths[id_] is not None and lengths[id_] < len(message["content"]))
            for id_, message in zip(ids, chat["messages"], strict=True)
        )

    return list(filter(has_news, chats))


@edit("conversations", "create", whole=True)
def store_messages(tx: Transaction, messages: list[Prepared]) -> int:
    """Returns how many are new."""
    batch, added = tx.batch, 0
    batch.gathers = True
    for each in messages:
        if not batch.taken([each.id]):
            at = said_at(batch, each.at)
            batch.create("record", MESSAGE, each.fields, at, session=each.session, id_=each.id)
            added += 1
        elif stored := tx.view.get(each.id):
            # A reply may have been under way at the time of an earlier export.
            old, new = str(stored.fields.get("content", "")), each.fields.get("content", "")
            if len(new) > len(old) and new.startswith(old) and stored.version == 1:
                batch.append(stored, "set", max(stored.last_at, batch.at), {"content": new})
    batch.flush()
    return added
