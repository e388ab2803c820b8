"""Storing the messages of a request, each once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from xm.store.journal.entity import MESSAGE, Entity, Fields, encode
from xm.store.journal.marks import has_expired
from xm.store.messages.parsing import PROMPT_ROLES, is_from_user
from xm.store.messages.repeats import Stored, repeats
from xm.store.read.selection import Selection
from xm.store.write.apply import apply_changes
from xm.store.write.edits import edit
from xm.store.write.texts import queue_reading
from xm.store.write.transaction import Transaction
from xm.types.changes import Put, check_batch_size
from xm.types.messages import Added

_WORDS = ("role", "content", "attachments", "speaker", "tool_calls", "tool_call_id")
# How many stored messages are compared, beyond twice the number that were sent.
_LOOK_BACK, _LOOK_BACK_FOR_A_TURN = 1_000, 50
# In microseconds. A message that comes alone again, later than this, is said again and no retry.
_RETRY = 600_000_000


@dataclass(frozen=True)
class Request:
    messages: list[Fields]
    session: str | None
    expires: str | None
    # The offset from UTC where they were written, if a model is to read them.
    extract_in: int | None


@edit("create")
def add_messages(tx: Transaction, request: Request) -> Added:
    check_batch_size(len(request.messages))
    known = _Conversation(tx, request).known()
    new = {n: fields for n, fields in enumerate(request.messages) if n not in known}
    puts = [
        Put(type=MESSAGE, values=fields, session=request.session, expires=request.expires)
        for fields in new.values()
    ]
    ids = known | {n: record.id for n, record in zip(new, apply_changes(tx, puts), strict=True)}
    jobs = []
    if request.extract_in is not None:
        # An assistant's words would bring back what it recalled, and whatever it made up.
        read = (ids[n] for n, fields in new.items() if is_from_user(fields) and "content" in fields)
        jobs = [queue_reading(tx, id_, "fast", request.extract_in, request.session) for id_ in read]
    return {
        "id": tx.batch.id,
        "status": "applied",
        "items": [
            {"id": ids[n], "role": fields["role"], "new": n in new}
            for n, fields in enumerate(request.messages)
        ],
        "added": len(new),
        "jobs": jobs,
    }


def _words(fields: Fields) -> str:
    return encode([fields.get(name) for name in _WORDS])


class _Conversation:
    """The latest stored messages of the request's session, or of none, beside those that it sends."""

    def __init__(self, tx: Transaction, request: Request) -> None:
        self._tx, self._sent, self._in_session = tx, request.messages, request.session is not None
        self._type = tx.view.catalog.type_id(MESSAGE)
        # Deleted ones count too, or the next turn would bring back what a user had deleted.
        selection = Selection("+e.kind = 'record' AND e.session IS ?", (request.session,))
        if self._type == MESSAGE:
            selection = selection.also(f"e.type = '{MESSAGE}'")  # spelled out, for `messages_by_session`
        if not tx.reads:
            # Or the result would confirm a guess at what others have said.
            made = "SELECT min(seq) FROM changes INDEXED BY changes_by_entity WHERE entity = e.n"
            own = f"SELECT 1 FROM batches WHERE seq = ({made}) AND capability = ?"
            selection = selection.also(f"EXISTS ({own})", tx.batch.by.capability)
        most = 2 * len(self._sent) + (_LOOK_BACK if len(self._sent) > 2 else _LOOK_BACK_FOR_A_TURN)
        found = tx.view.unversioned.scan(selection.of_type(self._type), dead=True, newest_first=True)
        self._records = list(islice(found, most))[::-1]
        self._is_complete = len(self._records) < most

    def known(self) -> dict[int, str]:
        """The id of each message that is stored already, by its place in the request."""
        prompts = {
            self._words(each): each.id for each in self._records if each.live and self._is_prompt(each)
        }
        known = {
            n: prompts[_words(fields)] for n, fields in enumerate(self._sent) if _words(fields) in prompts
        }
        turns = [n for n, fields in enumerate(self._sent) if fields["role"] not in PROMPT_ROLES]
        stored = [each for each in self._records if not self._is_prompt(each)]
        if turns and stored:
            copies = self._copies([self._sent[n] for n in turns], stored)
            known |= {turns[n]: copy.id for n, copy in copies.items()}
        return known

    def _copies(self, sent: list[Fields], stored: list[Entity]) -> dict[int, Entity]:
        if len(sent) == 1:
            return {0: copy} if (copy := self._retried(sent[0], stored)) else {}
        sizes = Counter(each.created_at for each in stored)
        described = [
            Stored(self._words(each), n == 0 and self._is_complete, sizes[each.created_at] == 1)
            for n, each in enumerate(stored)
        ]
        places = repeats(list(map(_words, sent)), described, in_session=self._in_session)
        copies = {n: stored[place] for n, place in places.items()}
        goes_on = len(sent) - 1 not in copies
        if not (any(map(self._stands, copies.values())) or (goes_on and self._in_session)):
            return {}  # all of it is gone, and is now sent on purpose
        is_sure = goes_on or (self._in_session and sum(map(is_from_user, sent)) > 1)
        if not (is_sure or any(self._is_same(sent[-1], each) for each in stored)):
            return {}  # the same words, on another occasion
        return copies

    def _retried(self, message: Fields, stored: Sequence[Entity]) -> Entity | None:
        batch = self._tx.batch
        if batch.by.at is None:
            stored = [each for each in stored[-1:] if batch.recorded_at - each.created_at < _RETRY]
        return next((each for each in stored if self._stands(each) and self._is_same(message, each)), None)

    def _is_same(self, message: Fields, record: Entity) -> bool:
        at = self._tx.batch.by.at
        return (
            _words(message) == self._words(record)
            and message.get("metadata") == self._fields(record).get("metadata")
            and at in (None, record.at)
        )

    def _stands(self, record: Entity) -> bool:
        return record.live and not has_expired(record, self._tx.batch.recorded_at)

    def _fields(self, record: Entity) -> Fields:
        """As it was sent, or the next turn would undo a correction."""
        view, fields = self._tx.view, record.fields
        first = next(iter(view.entries(record)), None) if record.version > 1 else None
        # To others, that would tell of the record's past.
        if first and (first.capability == self._tx.batch.by.capability or "history" in self._tx.permissions):
            fields = first.fields
        return view.catalog.named(record.type, fields)

    def _words(self, record: Entity) -> str:
        return _words(self._fields(record))

    def _is_prompt(self, record: Entity) -> bool:
        return self._fields(record).get("role") in PROMPT_ROLES
