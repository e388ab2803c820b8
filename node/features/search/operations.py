"""Ranked search and context packs."""

from typing import Any, cast

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.access import Access
from xm.node.core.common import checked_text, paging, setting_of
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.node.features.search.searcher import Searcher, narrowing
from xm.schemas.times import parse_end, parse_time
from xm.store.instructions.rules import applying
from xm.store.mirror.answers import MAX_ITEMS_A_PEER, Answers
from xm.store.read.listing import MAX_PAGE_ITEMS, page_from
from xm.store.read.lookup import resolve
from xm.store.read.serialize import Json, label
from xm.store.read.view import View
from xm.types.common import Waiting
from xm.types.search import Context, Hit, Hits, Indexing, Pack, Recall, Search

DEFAULT_BUDGET, MAX_BUDGET = 2_000, 200_000
MAX_RANKED = 100_000
PEER_SECONDS = 5

# Fewer than any entry of a pack has.
_TOKENS_AN_ENTRY = 20
_PASSED_ON = ("since", "until", "without", "memory_types", "archived", "as_of", "in_session")


def _for_peers(args: Recall, **more: object) -> Json:
    """Peers are asked for records as they are, and spend no model tokens on it."""
    passed_on = {name: value for name, value in args.items() if name in _PASSED_ON and value is not None}
    pools = [pool for pool in args["pools"] or () if pool != "transitions"]
    # A peer of an earlier release knows no filters, so empty ones are not sent.
    passed_on |= {name: value for name, value in args.items() if name in ("types", "filters") and value}
    return passed_on | {"pools": pools or ["events", "notes"], **more}


def _terms(args: Recall, *default_pools: str) -> dict[str, Any]:
    until = None if args["until"] is None else parse_end(args["until"])
    since = None if args["since"] is None else parse_time(args["since"])
    if since is not None and until is not None and since > until:
        raise InvalidInput("'since' is later than 'until', so nothing could match; swap them")
    return {
        "pools": args["pools"] or default_pools,
        "memory_types": args["memory_types"],
        "archived": bool(args["archived"]),
        "since": since,
        "until": until,
        "without": frozenset(args["without"] or ()),
        **narrowing(args),
    }


@operation("search", "read")
async def search(access: Access, args: Search, searcher: Searcher, peers: Peers) -> Hits:
    if args["peers"] is None:
        return await _search_here(searcher, args)
    if args["cursor"]:
        raise InvalidInput("a search across peers has one page; raise --limit")
    question = _for_peers(
        args, text=checked_text(args["text"]), limit=min(paging(args).limit, MAX_ITEMS_A_PEER)
    )
    own, answers = await peers.ask_beside(
        lambda: _search_here(searcher, args),
        args["peers"],
        "search",
        question,
        args["peer_timeout"] or PEER_SECONDS,
    )
    best = await access.in_thread(lambda: answers.fuse_items(args["text"], own["items"], {"score": 0}))
    items = [
        item | {"score": _score(place)} for place, item in enumerate(best[: paging(args).limit], start=1)
    ]
    total = own["total"] + sum(answer.total for answer in answers.each)
    return {**own, "items": items, "total": total, "next": None, **answers.summary()}


def _score(place: int) -> float:
    return round(1 / place, 9)


async def _search_here(searcher: Searcher, args: Search) -> Hits:
    offset = paging(args).offset
    if offset > MAX_RANKED:
        raise LimitExceeded(f"only the best {MAX_RANKED:,} matches can be listed")
    found = searcher.start_joined(
        args["join"], checked_text(args["text"]), args["as_of"], **_terms(args, "events", "notes")
    )
    await found.prepare(args["expand"])

    def page(view: View) -> Hits:
        ranking = found.rank(view, offset + min(paging(args).limit, MAX_PAGE_ITEMS))
        found.suggest_embedder(view)

        def shown(place: int) -> Hit:
            hit = ranking.hits[place]
            source = hit.joined or view
            item = cast(
                Hit, {**hit.to_json(source), "passage": hit.excerpt(source), "score": _score(place + 1)}
            )
            return item | {"explain": hit.signals} if args["explain"] else item

        places = range(offset, len(ranking.hits))
        return cast(Hits, {**page_from(places, ranking.total, shown, paging(args)), "mode": found.mode})

    return await found.read(page)


@operation("context", "read")
async def context(access: Access, args: Context, searcher: Searcher, peers: Peers) -> Pack:
    """What bears on a text or a record, or else what is newest, as a pack that fits a budget of tokens."""
    # Only here: it loads NumPy and a tokenizer.
    from xm.store.packs.packing import Packing, pack

    budget, asked = args["budget"] or DEFAULT_BUDGET, args["text"] or ""
    if budget > MAX_BUDGET:
        raise LimitExceeded(f"a pack holds at most {MAX_BUDGET:,} tokens")
    text, focus, ref = checked_text(asked) if asked.strip() else "", None, args["focus"]
    if ref is not None:
        focus, name = await access.read(
            lambda view: (record := resolve(view, ref), label(view, record)), args["as_of"]
        )
        text = text or name
    # Without a question, the latest changes would only repeat the latest records.
    pools = ("events", "notes", *(["transitions"] if text and access.permits("history") else []))
    found = searcher.start_joined(args["join"], text, args["as_of"], focus=focus, **_terms(args, *pools))

    async def prepare() -> None:
        if text:
            await found.prepare(args["expand"])

    answers = Answers(access.node_id, [])
    if args["peers"] is None:
        await prepare()
    else:
        question = _for_peers(args, text=text, budget=budget)
        seconds = args["peer_timeout"] or PEER_SECONDS
        _, answers = await peers.ask_beside(prepare, args["peers"], "context", question, seconds)
    setting = await setting_of(access, args)
    most = 20 + budget // _TOKENS_AN_ENTRY
    packing = Packing(
        budget,
        args["format"] or "toon",
        bool(args["compress"]),
        access.own_nodes,
        not access.is_local,
        access.zone,
    )

    def fill(view: View) -> Pack:
        hits = answers.fuse_hits(text, found.candidates(view, most))
        return pack(view, applying(view, setting), hits, packing)

    result = await found.read(fill)
    if args["peers"] is not None:
        result = {**result, "items": answers.as_ours(result["items"]), **answers.summary()}
    if left_out := result["instructions_left_out"]:
        access.notices.append(f"{left_out:,} instructions do not fit in {budget:,} tokens; raise the budget")
    elif result["full"] and not result["items"]:
        access.notices.append(f"nothing that was found fits in {budget:,} tokens; raise the budget")
    return result


@operation("doctor", "read", "query")
async def doctor(access: Access, args: Waiting, searcher: Searcher) -> Indexing:
    """Bring the caller's keyword indexes up to date, and say how far embedding has come."""
    return await searcher.catch_up(wait=bool(args["wait"]))
