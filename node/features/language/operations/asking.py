"""Questions in plain language."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from xm.errors import LimitExceeded
from xm.node.core.access import Access
from xm.node.core.common import checked_text
from xm.node.core.interfaces import Peers, Retrieval
from xm.node.core.table import operation
from xm.node.features.language.answering import Question, with_links
from xm.node.features.language.caveats import caveats_for
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Unusable
from xm.store.read.listing import fill_page
from xm.store.read.serialize import Json
from xm.store.read.view import View
from xm.types.language import Answer, Ask

if TYPE_CHECKING:
    from xm.store.search.hit import Hit

# A peer may ask a model too.
_PEER_SECONDS = 30
_EVIDENCE = 10


@operation("ask", "query")
async def ask(access: Access, args: Ask, calls: Calls, retrieval: Retrieval, peers: Peers) -> Answer:
    """The answer, the query that gave it, and the records behind it. Without a model, the records alone."""
    text = checked_text(args["question"])
    if args["peers"] is None:
        reply = await _ask_here(calls, retrieval, text, args)
    else:
        reply = await _ask_across(calls, retrieval, peers, text, args)
    if reply["note"]:
        access.notices.append(reply["note"])
    return cast(Answer, reply)


async def _ask_across(calls: Calls, retrieval: Retrieval, peers: Peers, text: str, args: Ask) -> Json:
    """Each node answers for itself. Where ours cannot, its model reads the evidence of all."""
    limit = args["limit"] or _EVIDENCE
    question: Json = {"question": text, "limit": limit, "as_of": args["as_of"]}
    question |= {
        "types": args["types"] or None,
        "filters": args["filters"] or None,
        "in_session": args["in_session"],
    }
    seconds = args["peer_timeout"] or _PEER_SECONDS
    own, answers = await peers.ask_beside(
        lambda: _ask_here(calls, retrieval, text, args), args["peers"] or [], "ask", question, seconds
    )
    fused = await calls.access.in_thread(lambda: answers.fuse_items(text, own["evidence"], {"links": []}))
    best: list[Any] = fused[:limit]
    reply: Json = {**own, "evidence": best, **answers.summary()}
    if own["answer"] is None and calls.obstacle is None and any(item["peer"] for item in best):
        with suppress(Unusable, LimitExceeded):  # the evidence stands
            async with calls.traced("ask") as trace:
                if found := await Question(calls, text, args["as_of"], limit).from_text(best):
                    note = "the answer may rest on what peers report; the evidence names each node"
                    reply |= found | {"mode": "text", "outcome": "answered", "note": note, "trace": trace.id}
    return reply


async def _ask_here(calls: Calls, retrieval: Retrieval, text: str, args: Ask) -> Json:
    note, limit = calls.obstacle, args["limit"] or _EVIDENCE

    def shown(view: View, hits: list["Hit"]) -> list[Json]:
        def item(hit: "Hit") -> Json:
            source = hit.joined or view
            return with_links(source, hit.record) | hit.to_json(source) | {"passage": hit.excerpt(source)}

        return fill_page(hits, item, limit)[0]

    # A model asks the history graph instead.
    past = note is not None and calls.access.permits("history")
    evidence = await retrieval.best_evidence(text, limit, args, shown, past=past)
    reply: Json = {"answer": None, "mode": "search", "outcome": "unanswered", "sparql": None, "rows": []}
    reply |= {"evidence": evidence, "caveats": [], "note": note, "trace": None}
    question = Question(calls, text, args["as_of"], limit)
    if reply["note"] is None:
        try:
            async with calls.traced("ask") as trace:
                reply["trace"] = trace.id
                # A model's query would range over all of the space, whatever the filters, and over no other.
                is_narrowed = bool(args["types"] or args["filters"] or args["in_session"] or args["join"])
                reply |= await (question.from_evidence if is_narrowed else question.answer)(evidence)
                trace.gaps += [text] if reply["outcome"] == "not_expressible" else []
        except (Unusable, LimitExceeded) as error:
            reply["note"] = error.message
    if reply["mode"] != "search":  # whose evidence has the texts themselves
        reply["caveats"] = await calls.access.read(
            lambda view: caveats_for(view, reply, text, question.record_ids), args["as_of"]
        )
    return reply
