from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client


@pytest.fixture
def bearer(node, attach):
    """An agent on HTTP with a new token, and the name that its writes go by."""

    @asynccontextmanager
    async def connect(*permissions, **options):
        with node.client() as owner:
            url = owner.call("daemon.listen", http="127.0.0.1:0")["http"]
            made = owner.call("cap.attenuate", permissions=permissions)
            token = owner.call("cap.export", ref=made["id"], format="token")["token"]
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
            ) as http,
            attach(streamable_http_client(f"{url}/mcp", http_client=http), **options) as agent,
        ):
            yield agent, f"http:{made['id']}"

    return connect


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_token_sets_the_tools(bearer, mode):
    async with bearer("read", "create", mode=mode) as (agent, _):
        assert {"create", "delete"} & (await agent.tools()).keys() == {"create"}
        made = await agent("create", type="note", properties={"name": "a"})
        assert (await agent("get", ref="a"))["id"] == made["id"]
        assert (await agent.error("delete", ref="a"))["code"] == "denied"


async def test_only_the_writes_of_other_guests_are_marked(node, bearer):
    node.client().create("note", {"name": "the owner's"})
    async with bearer("read", "create") as (agent, _), bearer("create") as (other, other_name):
        await agent("create", type="note", properties={"name": "its own"})
        await other("create", type="note", properties={"name": "another's"})
        marks = {
            item["properties"]["name"]: item.get("reported_by") for item in (await agent("list"))["items"]
        }
    assert marks == {"the owner's": None, "its own": None, "another's": other_name}


async def test_a_bearer_never_reaches_the_peers(bearer):
    async with bearer("read", "peers") as (agent, _):
        assert "peers" not in (await agent.tools())["search"].input_schema["properties"]
        assert (await agent.error("search", text="a", peers=["all"]))["code"] == "denied"
