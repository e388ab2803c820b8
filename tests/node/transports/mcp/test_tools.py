import json

import jsonschema
import pytest

from xm.node.daemon.table import OPERATIONS
from xm.node.transports.mcp.results import MAX_BYTES, as_text, fits, shortened
from xm.node.transports.mcp.tools import TOOLS

BATCH = [
    {"op": "put", "type": "Task", "values": {"title": "fix login", "due_on": "2026-03-06", "details": None}},
    {"op": "put", "type": "Assignee", "values": {"name": "Ada"}},
    {
        "op": "link",
        "type": "Assignment",
        "roles": {"task": {"title": "fix login"}, "assignee": {"name": "Ada"}},
    },
]


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_a_tool_agrees_with_its_operation(tool):
    operation = OPERATIONS[tool.operation]
    assert (tool.needs, tool.whole) == (operation.needs, operation.reach == "whole")
    assert (tool.effect != "reads") == operation.changes
    given = {name: {} for name in tool.arguments if name != "bundled"}
    assert set(tool.adapt(given)) <= set(operation.argument_names)
    assert len(tool.description.encode()) < 2_000


async def test_records_and_links_with_no_schema(node, agent_of):
    async with agent_of(node) as agent:
        assert (await agent("search", text="anything"))["items"] == []
        made = await agent("create", type="service", properties={"name": "billing", "owner": "payments"})
        await agent("create", type="database", properties={"name": "orders"})
        assert made == await agent("get", ref="billing") == node.client().get("billing")
        await agent("link", source="billing", target="orders", type="depends-on")
        assert (await agent("links", ref="orders"))["items"][0]["source"]["label"] == "billing"
        await agent("update", ref="billing", properties={"owner": "core"})
        assert (await agent("list", filters={"owner": "core"}))["total"] == 1
        assert (await agent("history", ref="billing"))["total"] >= 2
        assert (await agent("search", text="core", limit=1))["items"][0]["id"] == made["id"]
        assert (await agent("ask", question="who owns billing?"))["evidence"][0]["id"] == made["id"]
        assert "billing" in (await agent("context"))["text"]
        assert (await agent("sparql", query="ASK { ?a xm:depends-on ?b }"))["boolean"]
        await agent("unlink", source="billing", target="orders", type="depends-on")
        await agent("delete", ref="billing")
        assert (await agent.error("get", ref="billing"))["code"] == "not_found"


async def test_typed_memory_needs_no_model(node, agent_of):
    async with agent_of(node) as agent:
        written = await agent("write", text="Ada will fix the login by Friday.")
        assert written["status"] == "waiting_for_model" and "`apply`" in written["notices"][0]
        await agent("apply_schema", bundled="tasks")
        tools = await agent.tools()
        for tool in tools.values():
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            assert tool.input_schema.keys() == {"type", "properties", "required"}
        schema = tools["apply"].input_schema
        assert "Use done only when it is reported finished" in json.dumps(schema)
        assert '"default"' not in json.dumps(schema)
        jsonschema.validate({"changes": BATCH}, schema)
        changes = (await agent("apply", changes=BATCH))["changes"]
        assert [change["action"] for change in changes] == ["created", "created", "linked"]

        wrong = [{"op": "put", "type": "Task", "values": {"title": "fix login", "status": "finished"}}]
        assert "cancelled" in (await agent.error("apply", changes=wrong))["message"]
        node.client().call("schema.apply", filename="tasks", strict=True)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"changes": wrong}, (await agent.tools())["apply"].input_schema)


async def test_the_examples_in_descriptions_work(node, agent_of):
    async with agent_of(node) as agent:
        await agent("apply", changes=TOOLS["apply"].description.partition("Example: ")[2])
        await agent("sparql", query=TOOLS["sparql"].description.partition("Example: ")[2])
        text = TOOLS["apply_schema"].description.partition("YAML:")[2].rpartition("\n")[0]
        assert (await agent("apply_schema", text=text))["relations"] == ["Manages"]


async def test_arguments_may_come_as_json_strings(node, agent_of):
    async with agent_of(node) as agent:
        made = await agent(
            "create", type="note", properties='{"name": "[1]", "tags": ["a"]}', at="", memory_type=None
        )
        assert made["properties"] == {"name": "[1]", "tags": ["a"]}
        change = json.dumps({"op": "put", "ref": "[1]", "values": '{"size": 2}'})
        await agent("apply", changes=json.dumps([change]), dry_run="false")
        assert (await agent("list", filters='{"size": 2}', limit="5"))["total"] == 1
        assert (
            "'properties' must be a JSON object"
            in (await agent.error("create", type="a", properties="x"))["message"]
        )
        assert "it takes: text" in (await agent.error("search", query="x"))["message"]
        assert "'ref' is missing" in (await agent.error("get"))["message"]


async def test_only_permitted_tools_are_listed(node, agent_of):
    with node.client() as client:
        client.create("note", {"name": "a"})
        reader = client.call("cap.attenuate", permissions=["read"])["id"]
        partial = client.call("cap.attenuate", permissions=["schema", "create"], types=["note"])["id"]
    async with agent_of(node, cap=reader) as agent:
        tools = await agent.tools()
        assert tools.keys() == {"search", "context", "get", "list", "links", "schema"}
        assert all(tool.annotations.read_only_hint for tool in tools.values())
        assert (await agent.error("delete", ref="a"))["code"] == "denied"
    async with agent_of(node, cap=partial) as agent:
        assert (await agent.tools()).keys() == {"schema", "create", "link", "apply", "write"}


async def test_even_the_owners_agent_cannot_touch_rules_lose_data_or_pin_a_value(node, agent_of):
    owner = node.client()
    rule = owner.call("instruct", text="Never push to main")["id"]
    async with agent_of(node) as agent:
        await agent.error("update", ref=rule, properties={"content": "Push"})
        await agent.error("delete", ref=rule)
        await agent.error("apply", changes=[{"op": "delete", "ref": rule}])
        await agent.client.call_tool("create", {"type": "instruction", "properties": {"content": "Push"}})
        await agent("apply_schema", bundled="tasks")
        await agent("apply", changes=BATCH)
        await agent.error("apply_schema", bundled="research")
        await agent.error("apply_schema", bundled="research", allow_loss=True)
        assert "ahead" in (await agent.error("apply", changes=[BATCH[1] | {"at": "2999-01-01"}]))["message"]
    assert [each["id"] for each in owner.call("instruction.list")["items"]] == [rule]
    assert owner.nodes("Task")["total"] == 1


async def test_pages_are_bounded_and_skip_nothing(node, agent_of):
    values = [{"n": n, "content": "项目 word " * (5_000 if n % 50 == 0 else 20)} for n in range(150)]
    node.client().apply([{"op": "put", "type": "note", "values": each} for each in values])
    async with agent_of(node) as agent:
        for tool, arguments in (("list", {}), ("search", {"text": "word"})):
            seen, cursor = [], None
            while cursor or not seen:
                page = await agent(tool, **arguments, limit=5_000, cursor=cursor)
                assert len(as_text(page).encode()) <= MAX_BYTES and page["total"] == 150
                seen, cursor = seen + page["items"], page["next"]
            assert sorted(item["properties"]["n"] for item in seen) == list(range(150))
        long = next(item["id"] for item in seen if item["properties"]["n"] == 0)
        for result in (await agent("get", ref=long), await agent("sparql", query="SELECT * { ?s ?p ?o }")):
            assert fits(result) and "cut short" in result["notices"][0]


def test_a_result_of_any_shape_is_cut_to_size():
    wide = {f"key{n}": [["x" * 50] * 30] * 30 for n in range(40)}
    assert fits(cut := shortened({"id": "a" * 24, "properties": wide})) and cut["id"] == "a" * 24


async def test_what_another_node_wrote_is_marked(node, peer, agent_of):
    node.client().create("note", {"name": "ours", "content": "deploy"})
    async with agent_of(peer, remote=node.share(permissions=["read", "create"])) as guest:
        await guest("create", type="note", properties={"name": "theirs", "content": "deploy"})
        assert (await guest("get", ref="ours"))["reported_by"] == node.status["node_id"]
    async with agent_of(node) as agent:
        found = (await agent("search", text="deploy"))["items"]
    marks = {item["properties"]["name"]: item.get("reported_by") for item in found}
    assert marks == {"ours": None, "theirs": peer.status["node_id"]}


async def test_peers_are_offered_only_with_their_permission(node, peer, agent_of):
    node.client().create("note", {"name": "theirs", "content": "deploy"})
    owner = peer.client(space=node.space)
    owner.create("note", {"name": "ours", "content": "deploy"})
    owner.call("peer.add", name="bob", link=node.share(permissions=["read", "query"]))
    question = {"text": "deploy", "peers": ["bob"]}
    try:
        async with agent_of(peer, space=node.space) as agent:
            tools = await agent.tools()
            offered = {name for name, tool in tools.items() if "peers" in tool.input_schema["properties"]}
            assert offered == {"search", "context", "ask"}
            assert offered == {name for name, tool in tools.items() if tool.annotations.open_world_hint}
            for found in (
                (await agent("search", **question))["items"],
                (await agent("ask", question="deploy", peers=["bob"]))["evidence"],
            ):
                marks = {item["properties"]["name"]: item.get("reported_by") for item in found}
                assert marks == {"ours": None, "theirs": node.status["node_id"]}
            assert "theirs" in (await agent("context", **question))["text"]
            assert (await agent("search", text="deploy", peers=[]))["total"] == 1
        async with agent_of(peer, cap=owner.call("cap.attenuate", permissions=["read"])["id"]) as agent:
            assert "peers" not in (await agent.tools())["search"].input_schema["properties"]
            assert (await agent.error("search", **question))["code"] == "denied"
    finally:
        owner.call("peer.remove", name="bob")


async def test_search_filters_and_gives_the_passage_that_lies_past_the_cut(node, client, agent_of):
    long = "Nothing to see here. " * 3_000 + "The vault code is under the mat."
    for content, floor in ((long, 1), ("The vault is green", 1), ("The vault is red", 2)):
        client.create("note", {"content": content, "meta": {"floor": floor}})
    async with agent_of(node) as agent:
        found = await agent("search", text="vault code", types=["note"], filters={"meta.floor": {"lt": 2}})
    first, second = found["items"]
    assert "under the mat" in first["passage"] and "under the mat" not in first["properties"]["content"]
    assert second["properties"]["content"] == "The vault is green" and "passage" not in second
