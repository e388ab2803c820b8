"""MCP on standard input and output, in a process of its own that calls the daemon."""

import math
import os
import threading
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

import anyio
import mcp_types as types
from anyio.abc import TaskGroup
from mcp.server import NotificationOptions, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from xm.aio import connect_async
from xm.api import Json
from xm.errors import XmError
from xm.node.transports.mcp.lean import CallIn, LeanTools
from xm.node.transports.mcp.pipes import Pipe
from xm.node.transports.mcp.server import Tools

_LOOK_EVERY_SECONDS = 2

_notices = ContextVar[list[str]]("notices")


class _FollowingTools(Tools):
    """Tells the client when the schema is no longer the one that it has listed.

    It looks only after a call: polling would keep the daemon from ever being idle, or stopped.
    """

    def __init__(self, call: CallIn, tasks: TaskGroup, *, metered: bool, **options: bool) -> None:
        super().__init__(call, **options)  # type: ignore[arg-type]
        self.changes = InMemorySubscriptionBus()
        self._tasks = tasks
        self._metered = metered
        self._known: Json | None = None
        self._looked_at = math.inf

    async def schema(self) -> Json | None:
        self._looked_at = anyio.current_time()
        self._known = await super().schema()
        return self._known

    async def on_call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        result = await super().on_call(context, params)
        # A lean tool answers in text alone.
        error = result.is_error and (result.structured_content or {}).get("error")
        is_invalid = error["code"] == "invalid" if error else result.is_error and params.name == "apply"
        is_due = anyio.current_time() > self._looked_at + _LOOK_EVERY_SECONDS and not self._metered
        if self._looked_at < math.inf and (is_due or is_invalid or params.name in ("schema", "apply_schema")):
            self._tasks.start_soon(self._look, context.session, context.protocol_version)
        return result

    async def _look(self, session: ServerSession, protocol: str) -> None:
        known = self._known
        with suppress(XmError, anyio.ClosedResourceError, anyio.BrokenResourceError):
            if await self.schema() == known:
                return
            if protocol in MODERN_PROTOCOL_VERSIONS:
                await self.changes.publish(ToolsListChanged())
            else:
                await session.send_tool_list_changed()


class _FollowingLeanTools(_FollowingTools, LeanTools):
    pass


def serve(context: Json, starting: threading.Thread, *, remote: bool, lean: bool) -> NoReturn:
    """Until standard input ends. `context` holds the arguments of `connect`."""
    anyio.run(_serve, context, starting, remote, lean)
    # A thread may still wait for a daemon that does not start.
    os._exit(0)


async def _serve(context: Json, starting: threading.Thread, remote: bool, lean: bool) -> None:
    connect = partial(connect_async, **context, on_notice=lambda notice: _notices.get().append(notice))
    shared = None if lean else connect()

    async def call(operation: str, arguments: Json, /, **other: Any) -> Json:
        if starting.is_alive():
            await anyio.to_thread.run_sync(starting.join, abandon_on_cancel=True)
        _notices.set([])
        # The lean tools look for their project each time: the agent may just have run `git init`.
        async with nullcontext(shared) if shared else connect(**other) as client:
            return {"result": await client.call(operation, **arguments), "notices": _notices.get()}

    # A terminal must stay blocking for the shell that shares it.
    pipes: list[Any] = [None if os.isatty(number) else Pipe(number) for number in (0, 1)]
    async with anyio.create_task_group() as tasks, stdio_server(*pipes) as (requests, replies):
        # Each request of another capability than the owner's is logged, and counts against its rate.
        options = {"remote": remote, "metered": remote or context["cap"] is not None}
        tools = (
            _FollowingLeanTools(call, tasks, bound=bool(context["space"]), **options)
            if lean
            else _FollowingTools(call, tasks, **options)
        )
        server = tools.server(on_subscriptions_listen=ListenHandler(tools.changes))
        offered = server.create_initialization_options(NotificationOptions(tools_changed=True))
        await server.run(requests, replies, offered)
        tasks.cancel_scope.cancel()
