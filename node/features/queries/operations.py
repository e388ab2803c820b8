"""Structured reads, and SPARQL."""

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.access import Access
from xm.node.core.common import checked_text, paging
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.store.rdf.limits import MAX_QUERY_CHARACTERS
from xm.store.read import queries, shapes
from xm.store.read.filters import pairs_of
from xm.store.read.lookup import resolve
from xm.store.read.view import View
from xm.types.common import Page
from xm.types.queries import (
    Backlink,
    Backlinks,
    Graph,
    ListDeleted,
    ListTypes,
    Neighbourhood,
    Nodes,
    Path,
    Route,
    Solutions,
    Sparql,
    Types,
)
from xm.types.records import Record

DEFAULT_SECONDS = 10
OWNER_SECONDS, GUEST_SECONDS = 3600, 60
OWNER_BYTES, GUEST_BYTES = 64 * 2**20, 8 * 2**20


@operation("query.nodes", "read")
async def nodes(access: Access, args: Nodes) -> Page[Record]:
    columns = {"session": args["in_session"], "memory_type": args["memory_type"]}
    return await access.read(
        lambda view: queries.list_records(
            view, args["type"], pairs_of(args["filters"]), paging(args), columns
        ),
        args["as_of"],
    )


@operation("query.deleted", "history")
async def deleted(access: Access, args: ListDeleted) -> Page[Record]:
    """Deleted records with their last values, the last deleted first. Undoing its deletion restores one."""
    text = checked_text(args["text"]) if args["text"] else ""
    return await access.read(lambda view: queries.deleted_records(view, text, paging(args)))


@operation("query.backlinks", "read")
async def backlinks(access: Access, args: Backlinks, peers: Peers) -> Page[Backlink]:
    remote = await peers.locate(args["ref"])

    def page(view: View) -> Page[Backlink]:
        if remote and view.get(remote.id) is None:
            return {"items": [], "total": 0, "next": None}
        return queries.backlinks(view, resolve(view, remote.id if remote else args["ref"]), paging(args))

    return await access.read(page, args["as_of"])


@operation("query.path", "read")
async def path(access: Access, args: Path, peers: Peers) -> Route:
    source, target = await peers.local_name(args["source"]), await peers.local_name(args["target"])
    return await access.read(
        lambda view: queries.shortest_path(view, resolve(view, source), resolve(view, target)), args["as_of"]
    )


@operation("query.types", "read")
async def types(access: Access, args: ListTypes) -> Types:
    """Each type with its fields and its count of records, and under `links` how the types are linked."""
    return await access.read(
        lambda view: shapes.list_types(view, paging(args), sampled=not args["all_fields"])
    )


@operation("query.graph", "read")
async def graph(access: Access, args: Graph, peers: Peers) -> Neighbourhood:
    """A record, the nearest records within `depth` links of it, and those links."""
    ref = await peers.local_name(args["ref"])
    return await access.read(
        lambda view: shapes.neighbourhood(view, resolve(view, ref), args["depth"] or 1, args["limit"] or 50),
        args["as_of"],
    )


@operation("query.sparql", "query")
async def sparql(access: Access, args: Sparql) -> Solutions:
    """A read-only SPARQL 1.1 query, answered as W3C results JSON."""
    if not args["query"].strip():
        raise InvalidInput("the query is empty")
    if len(args["query"]) > MAX_QUERY_CHARACTERS:
        raise LimitExceeded(f"a query holds at most {MAX_QUERY_CHARACTERS:,} characters")
    seconds, size = (OWNER_SECONDS, OWNER_BYTES) if access.is_owner else (GUEST_SECONDS, GUEST_BYTES)
    timeout = args["timeout"] or DEFAULT_SECONDS
    if timeout > seconds:
        access.notices.append(f"the timeout is cut to this capability's limit of {seconds} s")
    if "xmh:" in args["query"] and not access.permits("history"):
        access.notices.append("the history graph is empty without the 'history' permission")
    if args["join"] and (args["as_of"] or "xmh:" in args["query"]):
        raise InvalidInput("spaces are joined as they are now; ask one space at a time for its past")
    return await access.sparql(
        args["query"],
        args["as_of"],
        seconds=min(timeout, seconds),
        max_bytes=size,
        join=args["join"] or (),
        is_result=True,
    )
