"""The tools that setup registers, through the official client and a real `xm mcp --lean`."""

import json

from mcp import StdioServerParameters
from repositories import repository

from xm.store.text.tokens import count_tokens

FACT = "Invoices are rounded half to even."


def lean(node, folder, *options, **env):
    command, *arguments = node.command(*options, "mcp", "--lean")
    return StdioServerParameters(
        command=command, args=arguments, cwd=folder, env={"XM_EMBEDDER": "none", **env}
    )


async def said(agent, tool, /, **arguments):
    result = await agent.client.call_tool(tool, arguments)
    assert result.structured_content is None
    assert result.is_error == result.content[0].text.startswith("Error")
    return result.content[0].text


async def test_few_small_tools_remember_recall_and_forget(new_node, attach, tmp_path):
    node, shop = new_node().start(), repository(tmp_path / "shop")
    async with attach(lean(node, shop, CLAUDE_CODE_SESSION_ID="monday")) as agent:
        tools = await agent.tools()
        listing = [each.model_dump(by_alias=True, exclude_none=True) for each in tools.values()]
        assert count_tokens(json.dumps(listing)) < 1_200
        assert {name: each.annotations.read_only_hint for name, each in tools.items()} == {
            "remember": False,
            "recall": True,
            "get": True,
            "forget": False,
        }
        assert (
            tools["remember"].annotations.destructive_hint,
            tools["forget"].annotations.destructive_hint,
        ) == (False, True)

        confirmed = await said(agent, "remember", text=FACT)
        [record] = node.json("--space", "project-shop", "query", "nodes")["items"]
        assert confirmed == f"Remembered as [{record['id'][-8:]}] (project)."
        assert record["session"] == "monday"
        assert (await said(agent, "recall", text="invoices")).endswith(f"project: {FACT}")
        await said(agent, "forget", ref=record["id"][-8:])
        assert await said(agent, "recall", text="invoices") == "Nothing found."
        assert "not_found" in await said(agent, "get", ref="nothing")

        ref = (await said(agent, "remember", text="長い " * 4_000 + "The end.")).split("[")[1][:8]
        pages = [await said(agent, "get", ref=ref)]
        while "Cut at offset" in pages[-1]:
            pages.append(await said(agent, "get", ref=ref, offset=int(pages[-1].split()[-3])))
        assert "".join(pages).count("長") == 4_000 and all(len(each.encode()) < 12_000 for each in pages)


async def test_typed_records_of_two_projects_do_not_overwrite_each_other(new_node, attach, tmp_path):
    node = new_node().start()
    node.run("schema", "apply", "tasks")
    for name in ("shop", "blog"):
        async with attach(lean(node, repository(tmp_path / name))) as agent:
            assert "due_on" in json.dumps((await agent.tools())["apply"].input_schema)
            put = {"op": "put", "type": "Task", "values": {"title": "release", "details": name}}
            assert "\n" not in await said(agent, "apply", changes=[put])
    for name in ("shop", "blog"):
        assert (
            node.json("--space", f"project-{name}", "node", "get", "release")["properties"]["details"] == name
        )


async def test_the_tools_are_listed_while_a_remote_is_down(new_node, attach, tmp_path):
    issuer, holder = new_node(), new_node().start()
    issuer.listen()
    link = issuer.share(permissions=["read"])
    issuer.stop()
    async with attach(lean(holder, tmp_path, "--remote", link)) as agent:
        assert "recall" in await agent.tools()
        assert (await said(agent, "recall", text="invoices")).startswith("Error")
