"""One run of consolidation: a survey in a worker, a model's opinions if there is one, then one batch."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from itertools import islice

from xm.errors import Denied, XmError
from xm.node.core.access import Access
from xm.node.features.consolidation.opinions import (
    Relation,
    compare,
    distil,
    is_shown_whole,
    same_particulars,
)
from xm.node.features.search.embedding import Corpus
from xm.node.models.calls import Calls, obstacle
from xm.node.models.tracing import traced
from xm.store.consolidation.findings import (
    DISTILLED_FROM,
    PROCEDURE,
    RELATED_TO,
    WORTH_OFFERING,
    Findings,
    Orders,
    legacy,
    may_merge,
    may_replace,
    offers,
    one_audience,
    precedence,
)
from xm.store.journal.entity import Entity
from xm.store.journal.ids import now
from xm.store.journal.index_keys import end_key
from xm.store.journal.marks import archived
from xm.store.read.serialize import Json, brief
from xm.store.read.view import LINKS, RECORDS, View
from xm.store.search.documents import texts_in
from xm.store.worker.jobs import Job
from xm.store.write.transaction import Transaction

MAX_PAIRS = 300
MAX_EPISODES = 400
_LISTED = 200
_KNOWN_PROCEDURES = 30
_WORTH_ASKING = 0.7


@dataclass
class _Plan:
    findings: Findings
    # The steps that ran, whose cursors may therefore move.
    steps: list[str]
    skipped: list[str] = field(default_factory=list)
    relations: dict[tuple[str, str], Relation] = field(default_factory=dict)
    lessons: list[tuple[str, list[Entity]]] = field(default_factory=list)


async def consolidate(access: Access, *, dry_run: bool, use_model: bool = True) -> Json:
    node, space = access.node, access.space()
    # The write would be refused too, but only after the model had been paid for.
    if space.id in node.directory.mirrors:
        raise Denied(f"space '{space.name}' is a read-only mirror; its peer consolidates it")
    access.pin(space)
    await node.warm(space)
    cursors = await access.consult(
        lambda snapshot: dict(snapshot.db.execute("SELECT step, seq FROM consolidation"))
    )
    no_model = obstacle(access) if use_model else "the node was idle"
    no_embedder, corpus = await _embed_notes(access), Corpus(access)
    steps = ["words", *(() if no_embedder else ["meaning"]), *(() if no_model else ["compare"])]
    orders = Orders(
        now(),
        node.config.lifetimes,
        cursors.get("words", -1),
        min(cursors.get(step, -1) for step in steps),
        None if no_embedder else node.config.embedder,
        corpus.in_context,
    )
    job = Job(str(space.folder), space.name, {}, survey=asdict(orders))
    plan = _Plan(Findings(**json.loads(await node.workers.run(job, access.capability.branch))), steps)
    if no_embedder:
        plan.skipped.append(f"relating notes by meaning needs an embedder: {no_embedder}")
    if no_model:
        plan.skipped.append(
            f"judging reworded facts and distilling episodes need a language model: {no_model}"
        )
    else:
        await _ask_model(access, plan, cursors.get("distil", -1))
    if not plan.findings.complete:
        access.notices.append("there is more to archive than one run takes; run it again")
    if plan.findings.uncompared:
        access.notices.append(f"{plan.findings.uncompared:,} older notes were too many to compare")
    access.notices += [f"skipped: {reason}" for reason in plan.skipped]
    result = await access.write(lambda editor: _apply(editor, plan), commit=not dry_run)
    return result | {"skipped": plan.skipped} | ({"dry_run": True, "id": None} if dry_run else {})


async def _embed_notes(access: Access) -> str | None:
    """Why that cannot be done, if so."""
    corpus = Corpus(access)
    if corpus.file is None:
        return "none is set"
    try:
        await corpus.embed_all()
    except XmError as error:
        return error.message
    return None


async def _ask_model(access: Access, plan: _Plan, since: int) -> None:
    close = [(old, new) for old, new, closeness in plan.findings.similar if closeness >= _WORTH_ASKING]

    def load(view: View) -> tuple[list[tuple[Entity, Entity]], list[Entity], list[str]]:
        def note(id_: str) -> Entity | None:
            entity = view.get(id_)
            return entity if entity and entity.kind == "record" and is_shown_whole(entity) else None

        pairs = [(a, b) for old, new in close[:MAX_PAIRS] if (a := note(old)) and (b := note(new))]
        # What another node reported must not come back as this node's own know-how.
        episodes = (
            each
            for each in view.changed_since(since)
            if each.live
            and each.kind == "record"
            and each.memory_type == "episodic"
            and each.updated_seq > since
            and not archived(each)
            and each.origin == each.updated_node == access.node.id
        )
        known = islice(view.scan(RECORDS.also("e.type = ?", PROCEDURE), newest_first=True), _KNOWN_PROCEDURES)
        return (
            pairs,
            list(episodes),
            [" ".join(texts_in(each.fields))[:600] for each in known],
        )

    pairs, episodes, known = await access.read(load)
    for excess, what in (
        (len(close) - MAX_PAIRS, "less similar pairs"),
        (len(episodes) - MAX_EPISODES, "older episodes"),
    ):
        if excess > 0:
            access.notices.append(f"{excess:,} {what} were too many to show to the model")
    calls = Calls(access)
    try:
        if pairs or episodes:
            async with traced(calls, "consolidate"):
                plan.relations = await compare(calls, pairs)
                plan.lessons = await distil(calls, episodes[-MAX_EPISODES:], known)
        plan.steps.append("distil")
    except XmError as error:
        plan.steps = [step for step in plan.steps if step != "compare"]
        plan.skipped.append(f"the steps that need a language model: {error.message}")


def _apply(editor: Transaction, plan: _Plan) -> Json:
    view, batch, findings = editor.view, editor.batch, plan.findings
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
        if relation == "same" and is_peer and same_particulars(old, new) and may_merge(view, repeat):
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
        editor.notice(f"{len(offered) - _LISTED:,} less similar pairs are not listed")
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
