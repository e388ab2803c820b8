"""Questions in plain language."""

from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import Field

from xm.errors import LimitExceeded
from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.node.core.writes import Across, Read
from xm.node.features.language.answering import Question, evidence_json
from xm.node.features.peers.asking import ask_beside, fuse_items, summary
from xm.node.features.search.operations import checked_text
from xm.node.features.search.searcher import best_evidence
from xm.node.models.calls import Calls, obstacle
from xm.node.models.dialogue import Unusable
from xm.node.models.tracing import traced
from xm.store.read.serialize import Json
from xm.store.read.view import View

if TYPE_CHECKING:
    from xm.store.search.hit import Hit

# A peer may ask a model too.
_PEER_SECONDS = 30


class Ask(Read, Across):
    question: str
    limit: int = Field(default=10, ge=1, le=100)


@operation("ask", "query")
async def ask(access: Access, args: Ask) -> Json:
    """The answer, the query that gave it, and the records behind it. Without a model, the records alone."""
    text = checked_text(args.question)
    if args.peers is None:
        reply = await _ask_here(access, text, args)
    else:
        reply = await _ask_across(access, text, args, args.peers)
    if reply["note"]:
        access.notices.append(reply["note"])
    return reply


async def _ask_across(access: Access, text: str, args: Ask, peers: list[str]) -> Json:
    """Each node answers for itself. Where ours cannot, its model reads the evidence of all."""
    question = {"question": text, "limit": args.limit, "as_of": args.as_of}
    seconds = args.peer_timeout or _PEER_SECONDS
    own, answers = await ask_beside(
        access, lambda: _ask_here(access, text, args), peers, "ask", question, seconds
    )
    best = (await access.in_thread(lambda: fuse_items(access, text, own["evidence"], answers)))[: args.limit]
    reply: Json = own | {"evidence": [{"links": []} | item for item in best]} | summary(answers)
    if own["answer"] is None and obstacle(access) is None and any(item["peer"] for item in best):
        calls = Calls(access)
        with suppress(Unusable, LimitExceeded):  # the evidence stands
            async with traced(calls, "ask") as trace:
                if found := await Question(calls, text, args.as_of, args.limit).from_text(best):
                    note = "the answer may rest on what peers report; the evidence names each node"
                    reply |= found | {"mode": "text", "outcome": "answered", "note": note, "trace": trace.id}
    return reply


async def _ask_here(access: Access, text: str, args: Ask) -> Json:
    note = obstacle(access)

    def shown(view: View, hits: list["Hit"]) -> list[Json]:
        items = evidence_json(view, [hit.record for hit in hits], args.limit)
        return [item | hit.to_json(view) for item, hit in zip(items, hits, strict=False)]

    # A model asks the history graph instead.
    past = note is not None and access.permits("history")
    evidence = await best_evidence(access, text, args.limit, args.as_of, shown, past=past)
    reply: Json = {"answer": None, "mode": "search", "outcome": "unanswered", "sparql": None, "rows": []}
    reply |= {"evidence": evidence, "note": note, "trace": None}
    if reply["note"] is None:
        calls = Calls(access)
        try:
            async with traced(calls, "ask") as trace:
                reply["trace"] = trace.id
                reply |= await Question(calls, text, args.as_of, args.limit).answer(evidence)
                trace.gaps += [text] if reply["outcome"] == "not_expressible" else []
        except (Unusable, LimitExceeded) as error:
            reply["note"] = error.message
    return reply
