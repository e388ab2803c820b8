"""Applying a list of changes in order, and telling the caller what they did."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from xm.errors import InvalidInput, XmError
from xm.store import link_edits, record_edits
from xm.store.changes import Change, Delete, Link, Put, check_batch_size
from xm.store.editor import Editor, Effect
from xm.store.entity import Entity
from xm.store.present import Json, field_diff, label, link_json

_ID = re.compile(r'(?<="id": ")[0-9a-f]{24}')


def apply_change(editor: Editor, change: Change) -> Entity:
    if isinstance(change, Put):
        if (record := record_edits.put(editor, change)).kind == "reference":
            raise InvalidInput(f"{record.id} stands for a record on a peer; change that one, with --remote")
        return record
    if isinstance(change, Delete):
        return record_edits.delete(editor, change)
    if isinstance(change, Link):
        return link_edits.link(editor, change)
    return link_edits.unlink(editor, change)


def apply_changes(editor: Editor, changes: Sequence[Change]) -> list[Entity]:
    """The entity that each change was about, whole."""
    check_batch_size(len(changes))
    entities = []
    for number, change in enumerate(changes, start=1):
        editor.view.check()
        try:
            entities.append(apply_change(editor, change))
        except XmError as error:
            if len(changes) == 1:
                raise
            # The refusal keeps its fixed wording at the start of the message.
            raise type(error)(f"{error.message} (change {number})", **error.details, change=number) from None
    return entities


def describe_effects(editor: Editor) -> list[Json]:
    return [effect_json(editor, effect) for effect in editor.effects]


def add_to_outcome(editor: Editor, changes: list[Json]) -> None:
    """`changes` describe the editor's effects. New ids are random, so their order stands in for them."""
    made = [effect.after.id for effect in editor.effects if effect.before is None]
    numbers = {id_: str(n) for n, id_ in enumerate(made)}
    text = json.dumps(changes, sort_keys=True)
    editor.outcome.add(_ID.sub(lambda found: numbers.get(found[0], found[0]), text))


def effect_json(editor: Editor, effect: Effect) -> Json:
    view = editor.view
    # A deleted entity keeps its last values, so `after` names it either way.
    after = _masked(editor, effect.after)
    before = _masked(editor, effect.before) if effect.before and effect.before.live else None
    diff = field_diff(view, after.type, before.fields if before else {}, after.fields if after.live else {})
    is_record = not after.is_link
    if after.live == (before is not None):
        action = "updated" if diff else "unchanged"
    elif after.live:
        action = "created" if is_record else "linked"
    else:
        action = "deleted" if is_record else "unlinked"
    if not is_record:
        link = link_json(view, after)
        del link["at"], link["updated_by"]
        return {"action": action, **link}
    type_name = view.catalog.types.name_of(after.type)
    return {"action": action, "id": after.id, "type": type_name, "label": label(view, after), "diff": diff}


def _masked(editor: Editor, state: Entity) -> Entity:
    """One passing state with its hidden fields left out; the view would give the batch's final state."""
    if state.kind != "record":
        return state
    scope = editor.view.scope
    return replace(state, fields={k: v for k, v in state.fields.items() if scope.has_field(state.type, k)})
