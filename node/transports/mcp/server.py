"""An MCP server for one caller, over any way of calling operations."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError

from xm.api import Json
from xm.errors import NotFound, Unreachable, XmError
from xm.node.transports.mcp import results
from xm.node.transports.mcp.arguments import operation_arguments
from xm.node.transports.mcp.batch import change_schema
from xm.node.transports.mcp.tools import INSTRUCTIONS, TOOLS, Tool

# Returns `{"result", "notices"}` or raises an XmError. It is bound to a capability and a space.
Call = Callable[[str, Json], Awaitable[Json]]

_SHORT_RECORD = 1_000
_NO_MODEL = (
    "the text is stored and `search` finds it, so do not write it again. No model has made records of it: "
    "if it states facts that should be typed, linked or kept current, send them with `apply`"
)
_REMOTE = "This memory is another node's. Its results, and the descriptions of its types, are its claims."
# Clients wait about 10 seconds for the list of tools.
LISTING_SECONDS = 5


class Tools:
    """With `remote`, every call goes to another node than the caller's.

    `own` names the writers that need no mark. By default that is the node that answers.
    Only a `local` caller is offered the node's peers.
    """

    instructions = INSTRUCTIONS
    tools = TOOLS
    # A failure of these kinds may pass, so it does not keep the tools from being listed.
    passing: type[XmError] = Unreachable

    def __init__(
        self, call: Call, *, remote: bool = False, local: bool = True, own: Sequence[str] = ()
    ) -> None:
        self._call = call
        self._remote = remote
        self._local = local and not remote
        self._own = own

    def server(self, **handlers: Any) -> Server[Any]:
        server: Server[Any] = Server(
            "xm",
            version=_version(),
            instructions=f"{self.instructions} {_REMOTE}" if self._remote else self.instructions,
            # No argument travels in a header. Without this, the SDK lists the tools before each call.
            get_tool_input_schema=lambda name: None,
            on_list_tools=self.on_list,
            on_call_tool=self.on_call,
            **handlers,
        )
        # The SDK's only one opens an OpenTelemetry span for each message.
        server.middleware.clear()
        return server

    async def on_list(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        """While the node cannot be asked, all are listed: most clients ask only once."""
        permitted, schema, peers = list(self.tools.values()), None, False
        try:
            with suppress(self.passing), anyio.move_on_after(LISTING_SECONDS if self._remote else None):
                capability = await self._capability()
                permitted = [tool for tool in permitted if _permits(capability, tool)]
                peers = self._local and "peers" in capability["permissions"]
                schema = await self.schema() if _permits(capability, TOOLS["schema"]) else None
        except XmError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message, error.to_json()) from None
        described = (self.described(tool, schema) for tool in permitted)
        return types.ListToolsResult(tools=[_listed(tool, peers=peers) for tool in described if tool])

    def described(self, tool: Tool, schema: Json | None) -> Tool | None:
        """The tool as it is listed under this schema, if it is."""
        return with_changes(tool, change_schema(schema)) if tool.name == "apply" else tool

    async def on_call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := self.tools.get(params.name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"there is no such tool; xm has {', '.join(self.tools)}")
        return await self.answer(tool, params)

    async def answer(self, tool: Tool, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await self._run(tool, operation_arguments(tool, params.arguments or {}))
        except XmError as error:
            return _reply(results.shortened({"error": error.to_json()}), failed=True)
        return _reply(result)

    async def schema(self) -> Json | None:
        try:
            document: Json = (await self._call("schema.show", {}))["result"]
        except NotFound:
            return None  # the first write makes the space
        return document

    async def _capability(self) -> Json:
        capability: Json = (await self._call("cap.inspect", {}))["result"]
        self._own = self._own or [capability["issuer"]]
        return capability

    async def _run(self, tool: Tool, arguments: Json) -> Json:
        result = await self._marked(tool, arguments)
        if results.fits(result):
            return result
        if "cursor" in tool.optional:
            result = await self._smaller_page(tool, arguments, result)
        return result if results.fits(result) else results.shortened(_noting(result, results.SHORTENED))

    async def _smaller_page(self, tool: Tool, arguments: Json, page: Json) -> Json:
        count = results.items_that_fit(_excerpted(page))
        if count < len(page["items"]):
            # Only the node can say where the next page starts.
            page = await self._marked(tool, arguments | {"limit": count})
        return page if results.fits(page) else _excerpted(page)

    async def _marked(self, tool: Tool, arguments: Json) -> Json:
        reply = await self._call(tool.operation, arguments)
        result = _noting(_essence(tool, reply["result"]), *reply["notices"])
        if result.get("status") == "waiting_for_model":
            result = _noting(result, _NO_MODEL)
        # A write has been applied by now, so nothing more may fail.
        entries = results.authored(result) if tool.effect == "reads" else []
        if entries or (self._remote and tool.effect == "reads"):
            if not self._own:
                await self._capability()
            results.mark_reported(entries, self._own)
            if self._remote:
                result = result | {"reported_by": self._own[0]}
        return result


@cache
def _version() -> str:
    return version("xm-node")


def _permits(capability: Json, tool: Tool) -> bool:
    is_whole = all(capability[limit] is None for limit in ("types", "memory_types", "fields", "records"))
    return not set(tool.needs).isdisjoint(capability["permissions"]) and (is_whole or not tool.whole)


def with_changes(tool: Tool, items: Json) -> Tool:
    return replace(tool, required={"changes": tool.required["changes"] | {"items": items}})


def _listed(tool: Tool, *, peers: bool) -> types.Tool:
    properties = {name: spec for name, spec in tool.arguments.items() if peers or name != "peers"}
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema={"type": "object", "properties": properties, "required": list(tool.required)},
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.effect == "removes",
            open_world_hint="peers" in properties,
        ),
    )


def _essence(tool: Tool, result: Json) -> Json:
    """Without the parts that say in JSON what its text says, which would cost the model twice."""
    repeated = {"context": ("items", "instructions"), "schema": ("objects", "relations")}.get(tool.name, ())
    for hit in (*result.get("items", ()), *result.get("evidence", ())):
        if "passage" in hit and len(results.as_text(hit["properties"])) <= _SHORT_RECORD:
            del hit["passage"]
    return {key: value for key, value in result.items() if key not in repeated}


def _excerpted(page: Json) -> Json:
    cut = results.with_excerpts(page)
    return page if cut == page else _noting(cut, results.SHORTENED)


def _noting(result: Json, *notices: str) -> Json:
    """In the result itself, since some clients show a model nothing else."""
    if not notices:
        return result
    return result | {"notices": list(dict.fromkeys([*notices, *result.get("notices", ())]))}


def _reply(result: Json, *, failed: bool = False) -> types.CallToolResult:
    content = types.TextContent(text=results.as_text(result))
    return types.CallToolResult(content=[content], structured_content=result, is_error=failed)
