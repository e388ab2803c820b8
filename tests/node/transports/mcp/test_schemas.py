"""The tools' schemas keep to what the model providers' libraries take."""

import pytest
from mcp import StdioServerParameters


def parts(schema):
    yield schema
    items = [schema["items"]] if "items" in schema else []
    for each in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items):
        yield from parts(each)


@pytest.mark.parametrize("schema", [None, "coding-project"])
@pytest.mark.parametrize("options", [[], ["--lean"]], ids=["all", "lean"])
async def test_an_object_declares_some_keys_and_is_silent_on_others(node, attach, schema, options):
    """google-genai fails on `additionalProperties: false`, and OpenAI's strict mode on `true` or no keys."""
    if schema:
        node.run("schema", "apply", schema)
    command, *arguments = node.command("mcp", *options)
    async with attach(StdioServerParameters(command=command, args=arguments)) as agent:
        tools = await agent.tools()
    found = [part for tool in tools.values() for part in parts(tool.input_schema)]
    assert len(found) > len(tools)
    assert [part for part in found if "additionalProperties" in part] == []
    empty = [part for part in found if part.get("type") == "object" and not part.get("properties")]
    assert empty == ([] if options else [tools["schema"].input_schema])
