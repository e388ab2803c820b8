import json
import os
from contextlib import AsyncExitStack

import pytest
import trio.testing
from mcp import MCPError, StdioServerParameters
from mcp_types import ToolListChangedNotification
from nodes import ENDLESS_QUERY


def stdio(node, *options):
    program, *arguments = node.command("mcp", *options)
    return StdioServerParameters(command=program, args=arguments, env=dict(os.environ))


async def test_three_clients_and_the_command_line_share_a_new_home_across_a_crash(new_node, attach):
    node = new_node(space="work")

    async def remember(agent, name):
        await agent("create", type="note", properties={"name": name})

    async with AsyncExitStack() as stack:
        agents = [await stack.enter_async_context(attach(stdio(node, "--session", s))) for s in "abc"]
        assert (await agents[0]("search", text="anything"))["items"] == []
        async with trio.open_nursery() as nursery:
            for number in range(21):
                nursery.start_soon(remember, agents[number % 3], f"n{number}")
            await trio.to_thread.run_sync(node.run, "node", "create", "-t", "note", "-p", "name=typed")
        node.kill()
        for agent in agents:
            assert (await agent("list"))["total"] == 22
        assert (await agents[0]("get", ref="n2"))["session"] == "c"


async def test_a_slow_call_holds_up_no_other_and_a_new_schema_is_announced(node, attach):
    changed = trio.Event()

    async def on_message(message):
        if isinstance(message, ToolListChangedNotification):
            changed.set()

    async def endless():
        await agent("sparql", query=ENDLESS_QUERY)

    async with attach(stdio(node), mode="legacy", message_handler=on_message) as agent:
        assert "due_on" not in json.dumps((await agent.tools())["apply"].input_schema)
        await agent("create", type="note", properties={"name": "a"})
        async with trio.open_nursery() as nursery:
            nursery.start_soon(endless)
            await trio.testing.wait_all_tasks_blocked()
            await agent("get", ref="a")
            nursery.cancel_scope.cancel()
        await agent("apply_schema", bundled="tasks")
        await changed.wait()
        assert "due_on" in json.dumps((await agent.tools())["apply"].input_schema)
        assert "notices" in await agent("create", type="undeclared", properties={"name": "b"})


async def test_another_nodes_memory_is_mounted_until_its_link_is_revoked(node, peer, attach, tmp_path):
    owner = node.client()
    owner.create("note", {"name": "a"})
    (tmp_path / "link").write_text(link := node.share(permissions=["read", "create"]))
    async with attach(stdio(peer, "--remote", f"@{tmp_path / 'link'}")) as agent:
        assert "sparql" not in await agent.tools()
        assert (await agent("list"))["reported_by"] == node.status["node_id"]
        async with agent.client.listen(tools_list_changed=True) as events:
            owner.call("schema.apply", filename="tasks")
            await agent.error("create", type="Task", properties={"unknown": 1})
            await anext(events)
        assert "due_on" in json.dumps((await agent.tools())["apply"].input_schema)
        owner.call("cap.revoke", ref=link)
        assert (await agent.error("get", ref="a"))["code"] == "denied"
        with pytest.raises(MCPError, match="revoked"):
            await agent.tools()
