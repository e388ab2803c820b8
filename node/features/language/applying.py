"""From a draft to one ordinary batch, which passes the same checks as any other."""

from typing import Any

from xm.errors import InvalidInput, NotFound
from xm.node.features.language.briefing import PLAIN
from xm.node.features.language.draft import Draft, Drafted
from xm.node.models.dialogue import Unusable
from xm.store.journal.catalog import Catalog
from xm.store.journal.index_keys import as_text
from xm.store.read.lookup import matches
from xm.store.read.serialize import quoted
from xm.store.text.sameness import statement_key
from xm.store.write.apply import try_changes
from xm.store.write.editor import Editor
from xm.store.write.texts import Cited
from xm.types.changes import Delete, Link, Put, Unlink


def plan(editor: Editor, draft: Draft, earlier: Catalog | None, *, as_proposal: bool) -> list[Cited]:
    """The changes that can be applied. Others go to `draft.dropped`; a refusal of authority is raised.

    With the catalog of an `earlier` reading, only what that catalog had no place for is kept.
    """
    refs: dict[str, str] = {}
    puts, deletes = [], []
    linked = {alias for link in draft.links for alias in link.roles.values()}
    for alias, record in draft.records.items():
        stored = record.known.id if record.known else _stored_id(editor, draft, record)
        is_new_type = earlier is None or earlier.object(editor.view.catalog.type_id(record.kind.name)) is None
        whole = {"": record.span} if record.span else {}
        if record.action == "delete":
            if stored and is_new_type:
                deletes.append(Cited(Delete(ref=stored), whole))
            elif is_new_type:
                draft.drop(f"the deletion of a {record.kind.name}", "no such record is stored")
            continue
        if stored:
            refs[alias] = stored
            values = {
                name: value
                for name, value in record.values.items()
                if _is_new_field(editor, earlier, record, name)
            }
            if not record.known:
                values = {name: value for name, value in values.items() if name not in record.kind.key}
            if values:
                puts.append(
                    Cited(Put(ref=stored, values=values), {name: record.spans[name] for name in values})
                )
        elif record.missing and is_new_type:
            draft.drop(
                record.kind.name,
                f"the text gives no {', '.join(record.missing)}, which it needs",
                missing=record.missing,
            )
        elif is_new_type and alias not in linked and all(v is None for v in record.values.values()):
            draft.drop(record.kind.name, "the text gives no value for it")
        elif is_new_type:
            refs[alias] = f"@{alias}"
            puts.append(
                Cited(
                    Put(type=record.kind.name, values=record.values, alias=refs[alias]), whole | record.spans
                )
            )
    links, unlinks = [], []
    for link in draft.links:
        if earlier is not None and earlier.relation(editor.view.catalog.type_id(link.type)):
            continue
        if all(alias in refs for alias in link.roles.values()):
            roles: dict[str, Any] = {role: refs[alias] for role, alias in link.roles.items()}
            if link.action == "link":
                links.append(Cited(Link(type=link.type, roles=roles), {"": link.span}))
            else:
                unlinks.append(Cited(Unlink(type=link.type, roles=roles), {"": link.span}))
        elif link.action == "link":
            draft.drop(link.type, "one of its records is not stored")
    kept = _applicable(editor, draft, [*deletes, *puts, *unlinks, *links], as_proposal=as_proposal)
    if draft.dropped and not kept:
        missing = [name for each in draft.dropped for name in each.get("missing", ())]
        first = next((each for each in draft.dropped if "missing" in each), draft.dropped[0])
        raise (InvalidInput if missing else Unusable)(
            f"nothing could be stored: {first['what']}: {first['reason']}",
            dropped=draft.dropped,
            missing=missing,
        )
    return kept


def _stored_id(editor: Editor, draft: Draft, record: Drafted) -> str | None:
    """The record that the model took for new, if its key, or for a plain fact its wording, is stored."""
    kind = record.kind
    if kind.key and all(record.values.get(name) is not None for name in kind.key):
        key = {name: record.values[name] for name in kind.key}
        found = next(matches(editor.view, key, editor.view.catalog.type_id(kind.name)), None)
        # A rename or a delete in the same text leaves the key to a new record.
        vacated = {each.known.id for each in draft.records.values() if each.known and each.action != "keep"}
        return found.id if found and found.id not in vacated else None
    if draft.schema is PLAIN and "content" in record.values:
        content, day = statement_key(as_text(record.values["content"])), record.values.get("date")
        for twin in (each.known for each in draft.records.values() if each.known and each.kind is kind):
            # The same words for another date are another fact.
            is_same_day = day is None or twin.values.get("date") in (None, day)
            if is_same_day and statement_key(as_text(twin.values.get("content", ""))) == content:
                return twin.id
    return None


def _is_new_field(editor: Editor, earlier: Catalog | None, record: Drafted, name: str) -> bool:
    if earlier is None:
        return True
    catalog = editor.view.catalog
    type_id = catalog.type_id(record.kind.name)
    before = earlier.object(type_id)
    return before is None or catalog.field_id(type_id, name) not in map(
        earlier.fields_of(type_id).id_of, before.fields
    )


def _applicable(editor: Editor, draft: Draft, changes: list[Cited], *, as_proposal: bool) -> list[Cited]:
    kept, problems = [], try_changes(editor, [cited.change for cited in changes], as_proposal=as_proposal)
    for cited, error in zip(changes, problems, strict=True):
        if error is None:
            kept.append(cited)
        # Ending a link that was never stored leaves things as the text says they are.
        elif not (isinstance(cited.change, Unlink) and isinstance(error, NotFound)):
            words = draft.text[slice(*next(iter(cited.spans.values()), (0, 0)))]
            draft.drop(f"{cited.change.op} for {quoted(words)}", error.message)
    return kept
