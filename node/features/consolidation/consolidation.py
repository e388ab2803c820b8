"""One run of consolidation: a survey in a worker, a model's opinions if there is one, then one batch."""

from itertools import islice
from typing import cast

from xm.errors import XmError
from xm.node.core.access import Access
from xm.node.core.interfaces import Retrieval
from xm.node.features.consolidation.opinions import (
    compare,
    distil,
    is_shown_whole,
)
from xm.node.features.consolidation.surveyor import Surveyor
from xm.node.models.calls import Calls
from xm.store.consolidation.applying import Plan, apply_plan
from xm.store.journal.entity import PROCEDURE, Entity
from xm.store.journal.marks import archived
from xm.store.read.selection import RECORDS
from xm.store.read.view import View
from xm.store.search.documents import texts_in
from xm.types.consolidation import Consolidated

MAX_PAIRS = 300
MAX_EPISODES = 400
_KNOWN_PROCEDURES = 30
_WORTH_ASKING = 0.7


async def consolidate(
    access: Access, surveyor: Surveyor, retrieval: Retrieval, calls: Calls | None, *, dry_run: bool
) -> Consolidated:
    """Without `calls`, no language model is asked."""
    cursors, embedded = await surveyor.cursors(), await retrieval.embed_all()
    no_embedder, no_model = embedded.problem, calls.obstacle if calls else "this run asks none"
    steps = ["words", *(() if no_embedder else ["meaning"]), *(() if no_model else ["compare"])]
    earliest = min(cursors.get(step, -1) for step in steps)
    plan = Plan(await surveyor.survey(cursors.get("words", -1), earliest, embedded), steps)
    if no_embedder:
        plan.skipped.append(f"relating notes by meaning needs an embedder: {no_embedder}")
    if no_model:
        plan.skipped.append(
            f"judging reworded facts and distilling episodes need a language model: {no_model}"
        )
    elif calls:
        await _ask_model(access, calls, plan, cursors.get("distil", -1))
    if not plan.findings.complete:
        access.notices.append("there is more to archive than one run takes; run it again")
    if plan.findings.uncompared:
        access.notices.append(f"{plan.findings.uncompared:,} older notes were too many to compare")
    access.notices += [f"skipped: {reason}" for reason in plan.skipped]
    result = await access.write(lambda editor: apply_plan(editor, plan), commit=not dry_run)
    return cast(
        Consolidated, result | {"skipped": plan.skipped} | ({"dry_run": True, "id": None} if dry_run else {})
    )


async def _ask_model(access: Access, calls: Calls, plan: Plan, since: int) -> None:
    close = [(old, new) for old, new, closeness in plan.findings.similar if closeness >= _WORTH_ASKING]
    own = access.own_nodes if access.is_local else {access.node_id}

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
            and {each.origin, each.updated_node} <= own
        )
        known = islice(view.scan(RECORDS.of_type(PROCEDURE), newest_first=True), _KNOWN_PROCEDURES)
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
    try:
        if pairs or episodes:
            async with calls.traced("consolidate"):
                plan.relations = await compare(calls, pairs)
                plan.lessons = await distil(calls, episodes[-MAX_EPISODES:], known)
        plan.steps.append("distil")
    except XmError as error:
        plan.steps = [step for step in plan.steps if step != "compare"]
        plan.skipped.append(f"the steps that need a language model: {error.message}")
