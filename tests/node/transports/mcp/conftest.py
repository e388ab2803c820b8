import json
from contextlib import asynccontextmanager

import pytest
from mcp import Client

from xm.node.transports.mcp.server import Tools


class Agent:
    """The official client, with results unwrapped."""

    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def __call__(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def error(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.structured_content["error"]


@pytest.fixture
def attach():
    """Connects to whatever the official client can."""

    @asynccontextmanager
    async def connect(server, **options):
        async with Client(server, **options) as client:
            yield Agent(client)

    return connect


@pytest.fixture
def agent_of(attach):
    """The tools in this process, on a real daemon. It spares a test the SDK's import."""

    @asynccontextmanager
    async def connect(node, **options):
        notices = []
        with node.client(on_notice=notices.append, **options) as client:

            async def call(operation, arguments):
                notices.clear()
                return {"result": client.call(operation, **arguments), "notices": notices}

            async with attach(Tools(call, remote="remote" in options).server()) as agent:
                yield agent

    return connect
