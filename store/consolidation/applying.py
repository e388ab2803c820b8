"""Turning what consolidation found, and what a model advised, into one batch."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from xm.store.consolidation.findings import (
    WORTH_OFFERING,
    Findings,
    legacy,
    may_merge,
    may_replace,
    offers,
    one_audience,
    precedence,
)
from xm.store.journal.entity import DISTILLED_FROM, PROCEDURE, RELATED_TO, Entity
from xm.store.journal.index_keys import end_key
from xm.store.journal.marks import archived
from xm.store.read.selection import LINKS
from xm.store.read.serialize import Json, brief
from xm.store.read.view import View
from xm.store.search.documents import texts_in
from xm.store.text.filler import NEGATIONS
from xm.store.text.numbers import NUMBER_WORDS
from xm.store.text.words import is_stop_word
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction

_LISTED = 200

Relation = Literal["same", "replaces", "related", "unrelated"]


@dataclass
class Plan:
    findings: Findings
    # The steps that ran, whose cursors may therefore move.
    steps: list[str]
    skipped: list[str] = field(default_factory=list)
    relations: dict[tuple[str, str], Relation] = field(default_factory=dict)
    lessons: list[tuple[str, list[Entity]]] = field(default_factory=list)


@edit("admin", "read", "create", "delete", whole=True)
def apply_plan(tx: Transaction, plan: Plan) -> Json:
    view, batch, findings = tx.view, tx.batch, plan.findings
    changes: list[Json] = []
    # With a model, what stays linked has been judged to differ.
    undecided = [] if "compare" in plan.steps else list(findings.linked)

    def unchanged(id_: str | None) -> Entity | None:
        entity = view.get(id_) if id_ else None
        return entity if entity and entity.updated_seq <= findings.seq and not archived(entity) else None

    def archive(entity: Entity, reason: str, by: Entity | None) -> None:
        ended = {"at": max(by.at, entity.at)} if by and reason == "contradicted" else {}
        batch.mark(entity, "archived", {"reason": reason, "by": by and by.id, **ended})
        if by and reason == "duplicate" and (passed := legacy(entity)):
            batch.mark(by, "inherited", passed)
        changes.append({"action": reason, **brief(view, entity), "by": by and brief(view, by)})

    for content, episodes in plan.lessons:
        if all(unchanged(episode.id) for episode in episodes):
            note = batch.create(
                "record", PROCEDURE, {"content": content}, batch.at, memory_type="procedural", derived=True
            )
            for episode in episodes:
                batch.create(
                    "link", DISTILLED_FROM, {"source": note.id, "target": episode.id}, batch.at, derived=True
                )
            changes.append(
                {"action": "distilled", **brief(view, note), "from": [episode.id for episode in episodes]}
            )
    for id_, (reason, by_id) in findings.archive.items():
        entity, by = unchanged(id_), unchanged(by_id)
        if entity and (by or by_id is None):
            archive(entity, reason, by)
    for old_id, new_id, closeness in findings.similar:
        if not ((old := unchanged(old_id)) and (new := unchanged(new_id))):
            continue
        relation, (repeat, kept) = plan.relations.get((old_id, new_id)), sorted((old, new), key=precedence)
        is_peer = one_audience(old, new)
        if relation == "same" and is_peer and _same_particulars(old, new) and may_merge(view, repeat):
            archive(repeat, "duplicate", kept)
        elif relation == "replaces" and is_peer and may_replace(new, old):
            archive(old, "contradicted", new)
        elif relation != "unrelated" and not _were_related(view, old, new):
            # Links join records only, so a pair of texts is offered by this run alone.
            if new.kind == "record" and not view.catalog.strict:
                batch.create("link", RELATED_TO, {"source": new.id, "target": old.id}, batch.at, derived=True)
                changes.append({"action": "related", **brief(view, new), "by": brief(view, old)})
            if relation != "related":
                undecided.append((old_id, new_id, closeness))
    undecided.sort(key=lambda each: (-each[2], *each[:2]))
    close = ((unchanged(a), unchanged(b)) for a, b, closeness in undecided if closeness >= WORTH_OFFERING)
    offered = offers([(a, b) for a, b in close if a and b])
    if len(offered) > _LISTED:
        tx.notice(f"{len(offered) - _LISTED:,} less similar pairs are not listed")
    # In this order, taking an offer does not archive the record that a later offer keeps.
    offered = sorted(offered[:_LISTED], key=lambda pair: precedence(pair[0]))
    # Past its own batch too, unless somebody wrote in between.
    reached = batch.seq if batch.written and batch.seq == findings.seq + 1 else findings.seq
    for step in plan.steps if findings.complete else ():
        batch.db.execute("INSERT OR REPLACE INTO consolidation VALUES (?, ?)", (step, reached))
    counts = Counter(change["action"] for change in changes)
    return {
        "id": batch.id if batch.written else None,
        **{name: counts[name] for name in ("duplicate", "contradicted", "decayed", "related", "distilled")},
        "changes": changes[:_LISTED],
        "offers": [{**brief(view, each), "by": brief(view, kept)} for each, kept in offered],
    }


def _were_related(view: View, a: Entity, b: Entity) -> bool:
    """Also by a link that somebody has since removed."""
    return any(b.id in link.fields.values() for link in view.candidates(end_key(a.id), LINKS, dead=True))


def _same_particulars(a: Entity, b: Entity) -> bool:
    """A check on the model's "same": the notes have the same names, numbers, signs and negations."""
    one, other = (
        [
            word.rstrip(".,;:!")
            for text in texts_in(dict(sorted(note.fields.items())))
            for word in text.split()
        ]
        for note in (a, b)
    )

    def particulars(words: list[str], others: list[str]) -> list[str]:
        # A capital marks a name, unless the word is a common one or the other note has it in lower case.
        words = [
            w.lower() if w.istitle() and (is_stop_word(w.lower()) or w.lower() in others) else w
            for w in words
        ]
        return [w for w in words if w != w.lower() or not w.isalpha() or w in NEGATIONS or w in NUMBER_WORDS]

    return particulars(one, other) == particulars(other, one)
