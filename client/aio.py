"""The client for asyncio and trio. Each call is the blocking client's, with its own thread and socket."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

import anyio
from anyio.lowlevel import RunVar, checkpoint_if_cancelled

from xm.api import Client, Json, connect, ignore
from xm.connection import Connections
from xm.files import PathName
from xm.types.common import Page

P = ParamSpec("P")
T = TypeVar("T")

# Well under the 256 descriptors that macOS gives a process.
MAX_CALLS_AT_ONCE = 100

_threads = RunVar[anyio.CapacityLimiter]("xm threads")


def _limiter() -> anyio.CapacityLimiter:
    """Not anyio's own, or slow calls would hold up the application's other threads."""
    if (limiter := _threads.get(None)) is None:
        _threads.set(limiter := anyio.CapacityLimiter(MAX_CALLS_AT_ONCE))
    return limiter


def _awaitable(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def run(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(lambda client: method(client, *args, **kwargs))

    return run


class AsyncClient:
    """Made by `connect_async`. It has the methods of `Client`, and tasks may share one.

    Cancelling a call stops its request in the daemon. A write is then applied whole or not at all.
    """

    def __init__(self, template: Client) -> None:
        self._template = template

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Drop the connections. Calls under way finish, and a later call connects again."""
        self._template.close()

    def in_space(self, name: str, *, session: str | None = None, missing_ok: bool = True) -> "AsyncClient":
        """As `Client.in_space`. It sends no request, so it is not awaited."""
        return AsyncClient(self._template.in_space(name, session=session, missing_ok=missing_ok))

    async def _run(self, work: Callable[[Client], T], message: Json | None = None) -> T:
        """If `work` sends just this `message`, a quick answer is spared the way through a thread."""
        connections = self._template._connection
        assert isinstance(connections, Connections)
        with connections.borrowed() as connection:
            client = self._template._over(connection)
            try:
                if message and (link := connection.send_ahead(message)):
                    await anyio.wait_readable(link)
                    if connection.has_plain_reply():
                        return work(client)
                return await anyio.to_thread.run_sync(
                    work, client, abandon_on_cancel=True, limiter=_limiter()
                )
            except anyio.get_cancelled_exc_class():
                connection.abandon()
                raise

    async def call(self, operation: str, /, **arguments: Any) -> Json:
        """As `Client.call`."""
        # A call that is cancelled already must not be sent.
        await checkpoint_if_cancelled()
        message = self._template._message(operation, arguments)
        return await self._run(lambda client: client.call(operation, **arguments), message)

    @overload
    def each(
        self, listing: Callable[P, Awaitable[Page[T]]], /, *args: P.args, **options: P.kwargs
    ) -> AsyncIterator[T]: ...
    @overload
    def each(
        self, listing: Callable[P, Awaitable[Json]], /, *args: P.args, **options: P.kwargs
    ) -> AsyncIterator[Json]: ...
    async def each(self, listing: Any, /, *args: Any, **options: Any) -> AsyncIterator[Any]:
        """The items of every page, fetched as they are needed: `each(memory.nodes, "note")`."""
        while True:
            page = await listing(*args, **options)
            for item in page["items"]:
                yield item
            if not page["next"]:
                return
            options["cursor"] = page["next"]

    create = _awaitable(Client.create)
    get = _awaitable(Client.get)
    update = _awaitable(Client.update)
    delete = _awaitable(Client.delete)
    add = _awaitable(Client.add)
    delete_all = _awaitable(Client.delete_all)
    archive_all = _awaitable(Client.archive_all)
    purge_all = _awaitable(Client.purge_all)
    merge = _awaitable(Client.merge)
    history = _awaitable(Client.history)
    save = _awaitable(Client.save)
    load = _awaitable(Client.load)
    load_all = _awaitable(Client.load_all)
    link = _awaitable(Client.link)
    unlink = _awaitable(Client.unlink)
    links = _awaitable(Client.links)
    apply = _awaitable(Client.apply)
    undo = _awaitable(Client.undo)
    nodes = _awaitable(Client.nodes)
    backlinks = _awaitable(Client.backlinks)
    path = _awaitable(Client.path)
    sparql = _awaitable(Client.sparql)
    graph = _awaitable(Client.graph)
    search = _awaitable(Client.search)
    context = _awaitable(Client.context)
    write = _awaitable(Client.write)
    ask = _awaitable(Client.ask)
    job = _awaitable(Client.job)
    jobs = _awaitable(Client.jobs)
    feedback = _awaitable(Client.feedback)
    instruct = _awaitable(Client.instruct)
    instructions = _awaitable(Client.instructions)
    share = _awaitable(Client.share)
    capabilities = _awaitable(Client.capabilities)
    revoke = _awaitable(Client.revoke)
    spaces = _awaitable(Client.spaces)
    drop_space = _awaitable(Client.drop_space)
    schema = _awaitable(Client.schema)
    apply_schema = _awaitable(Client.apply_schema)
    import_file = _awaitable(Client.import_file)
    export_file = _awaitable(Client.export_file)
    backup = _awaitable(Client.backup)


def connect_async(
    home: PathName | None = None,
    *,
    space: str | None = None,
    remote: str | None = None,
    cap: str | None = None,
    session: str | None = None,
    folder: PathName | None = None,
    missing_ok: bool = False,
    on_notice: Callable[[str], None] = ignore,
    on_progress: Callable[[str], None] = ignore,
) -> AsyncClient:
    """`connect` for asyncio and trio. The callbacks run in the event loop."""
    return AsyncClient(
        connect(
            home,
            space=space,
            remote=remote,
            cap=cap,
            session=session,
            folder=folder,
            missing_ok=missing_ok,
            on_notice=lambda text: anyio.from_thread.run_sync(on_notice, text),
            on_progress=lambda text: anyio.from_thread.run_sync(on_progress, text),
        )
    )
