"""Applying a list of changes in order, and telling the caller what they did."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from xm.errors import Conflict, InvalidInput, NotFound, XmError
from xm.schemas.times import format_time
from xm.store.journal.entity import Entity
from xm.store.journal.marks import expiry
from xm.store.read.serialize import ends_json, field_diff, label
from xm.store.write import link_edits, record_edits
from xm.store.write.edits import edit
from xm.store.write.transaction import Effect, Transaction
from xm.types import records
from xm.types.changes import Change, Delete, Link, Put, check_batch_size

_ID = re.compile(r'(?<="id": ")[0-9a-f]{24}')
_EXPIRY_HOUR = re.compile(r'("\(expires\)": \{"from": [^,]*, "to": "[\d-]*)T[\d:.]*Z')


def apply_change(tx: Transaction, change: Change) -> Entity:
    if isinstance(change, Put):
        if (record := record_edits.put(tx, change)).kind == "reference":
            raise InvalidInput(f"{record.id} stands for a record on a peer; change that one, with --remote")
        return record
    if isinstance(change, Delete):
        return record_edits.delete(tx, change)
    if isinstance(change, Link):
        return link_edits.link(tx, change)
    return link_edits.unlink(tx, change)


def apply_changes(tx: Transaction, changes: Sequence[Change]) -> list[Entity]:
    """The entity that each change was about, whole."""
    check_batch_size(len(changes))
    entities = []
    for number, change in enumerate(changes, start=1):
        tx.view.check()
        try:
            entities.append(apply_change(tx, change))
        except XmError as error:
            if len(changes) == 1:
                raise
            # The refusal keeps its fixed wording at the start of the message.
            raise type(error)(f"{error.message} (change {number})", **error.details, change=number) from None
    return entities


@edit()
def apply(tx: Transaction, changes: Sequence[Change]) -> list[str]:
    """The id of what each change was about."""
    return [entity.id for entity in apply_changes(tx, changes)]


@edit()
def try_changes(tx: Transaction, changes: Sequence[Change], *, as_proposal: bool) -> list[XmError | None]:
    """Why each change would fail, after those before it that would not. A lack of authority is raised."""
    problems: list[XmError | None] = []
    with tx.trial(as_proposal=as_proposal):
        for change in changes:
            try:
                apply_change(tx, change)
                problems.append(None)
            except (InvalidInput, NotFound, Conflict) as error:
                problems.append(error)
    return problems


@edit("read")
def effects(tx: Transaction) -> list[records.Effect]:
    """What the batch has done so far."""
    return describe_effects(tx)


@edit("read")
def as_shown(tx: Transaction, changes: list[records.Effect], shown: str | None) -> str:
    """The token for these effects. Refuses if `shown` is that of others."""
    add_to_outcome(tx, changes)
    tx.outcome.require(shown, "see it again with --dry-run")
    return tx.outcome.token


def describe_effects(tx: Transaction) -> list[records.Effect]:
    return [effect_json(tx, effect) for effect in tx.effects]


def bare_effects(ids: Iterable[str]) -> list[records.Effect]:
    """For a caller without `read`."""
    return [{"id": id_} for id_ in ids]


def add_to_outcome(tx: Transaction, changes: list[records.Effect]) -> None:
    """`changes` describe the transaction's effects. New ids are random, so their order stands in for them."""
    made = [effect.after.id for effect in tx.effects if effect.before is None]
    numbers = {id_: str(n) for n, id_ in enumerate(made)}
    # An expiry such as `3d` counts from the moment of writing, so only its day is held to.
    text = _EXPIRY_HOUR.sub(r"\1", json.dumps(changes, sort_keys=True))
    tx.outcome.add(_ID.sub(lambda found: numbers.get(found[0], found[0]), text))


def action_of(effect: Effect) -> str:
    after = effect.after
    if after.live == bool(effect.before and effect.before.live):
        return "updated"
    if after.is_link:
        return "linked" if after.live else "unlinked"
    return "created" if after.live else "deleted"


def effect_json(tx: Transaction, effect: Effect) -> records.Effect:
    view = tx.view
    # A deleted entity keeps its last values, so `after` names it either way.
    after = _masked(tx, effect.after)
    before = _masked(tx, effect.before) if effect.before and effect.before.live else None
    diff = field_diff(view, after.type, before.fields if before else {}, after.fields if after.live else {})
    ends_at = [expiry(each) if each else None for each in (before, after)]
    if after.live and ends_at[0] != ends_at[1]:
        old, new = (None if each is None else format_time(each) for each in ends_at)
        diff["(expires)"] = {"from": old, "to": new}
    action = action_of(effect)
    action = "unchanged" if action == "updated" and not diff else action
    type_name = view.catalog.types.name_of(after.type)
    if after.is_link:
        ends = ends_json(view, after)
        link: records.Effect = {
            "action": action,
            "id": after.id,
            "type": type_name,
            "source": ends["source"],
            "target": ends["target"],
        }
        return link | {"roles": ends["roles"]} if "roles" in ends else link
    return {"action": action, "id": after.id, "type": type_name, "label": label(view, after), "diff": diff}


def _masked(tx: Transaction, state: Entity) -> Entity:
    """One passing state with its hidden fields left out; the view would give the batch's final state."""
    if state.kind != "record":
        return state
    scope = tx.view.scope
    return replace(state, fields={k: v for k, v in state.fields.items() if scope.has_field(state.type, k)})
