"""What a release offered is offered still. `public_surface.txt` may gain lines, and never loses one.

At a release, add the new lines with: RECORD_SURFACE=1 pytest tests/formats/test_public_surface.py
"""

import inspect
import os
import re
import typing
from pathlib import Path

import click
import httpx
import mcp

import xm
from xm.adapters.langgraph import XmStore
from xm.adapters.openai_agents import XmSession
from xm.adapters.pydantic_ai import XmToolset
from xm.cli import main

RECORDED = Path(__file__).with_name("public_surface.txt")
SPEC = Path(__file__).parents[2] / "SPEC.md"


def commands(command=main.xm, path="xm"):
    yield f"command {path}"
    for place, each in enumerate(each for each in command.params if isinstance(each, click.Argument)):
        yield from _named(f"command {path} argument {place}", each.required)
    for each in (each for each in command.params if isinstance(each, click.Option)):
        for spelling in (*each.opts, *each.secondary_opts):
            yield from _named(f"command {path} {spelling}{'' if each.is_flag else '='}", each.required)
        yield from (f"command {path} {each.opts[0]}={value}" for value in getattr(each.type, "choices", ()))
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(None, name), f"{path} {name}")


def _named(line, is_required):
    """Making something required takes a line away."""
    return [line] if is_required else [line, f"{line} optional"]


def python():
    for name in xm.__all__:
        yield f"python {name}"
        thing = getattr(xm, name)
        if isinstance(thing, type) and issubclass(thing, xm.XmError):
            yield f"python {name} has code {thing.code} and exit code {thing.exit_code}"
        elif hasattr(thing, "__required_keys__"):
            yield from (f"python {name}[{key}]" for key in thing.__annotations__)
        elif isinstance(thing, type):
            for method in (each for each in dir(thing) if not each.startswith("_")):
                yield f"python {name}.{method}"
                yield from _parameters(f"{name}.{method}", getattr(thing, method)) if name == "Client" else ()
        else:
            yield from _parameters(name, thing)


def adapters():
    """What they inherit is the framework's to keep."""
    for adapter in (XmStore, XmSession, XmToolset):
        name = f"{adapter.__module__}.{adapter.__name__}"
        yield from _parameters(name, adapter)
        yield from (f"python {name}.{each}" for each in vars(adapter) if not each.startswith("_"))


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_KEYWORD and str(each.annotation).startswith("Unpack["):
            (keywords,) = typing.get_args(eval(each.annotation, function.__globals__))
            yield from (f"python {name}({key}=) optional" for key in keywords.__annotations__)
        elif each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield from _named(f"python {name} argument {place}", each.default is each.empty)
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield from _named(f"python {name}({each.name}=)", each.default is each.empty)


def _properties(line, schema):
    for name in schema.get("properties", ()):
        yield from _named(f"{line} {name}", name in schema.get("required", ()))


def routes(document):
    yield from (f"schema {name}" for name in document["components"]["schemas"])
    for path, methods in document["paths"].items():
        for method in methods.keys() & {"get", "post"}:
            yield f"route {method} {path}"
            body = methods[method].get("requestBody", {}).get("content", {}).get("application/json", {})
            yield from _properties(f"route {method} {path}", body.get("schema", {}))


def owner_operations():
    """The others have routes. Another test holds this table to the code."""
    for names, arguments in re.findall(
        r"^\| (.*) \| the local owner \|(.*)\|$", SPEC.read_text(), re.MULTILINE
    ):
        for name in re.findall(r"`([\w.]+)`", names):
            yield f"operation {name}"
            yield from (f"operation {name} {each}" for each in re.findall(r"`(\w+)`", arguments))


async def test_nothing_public_has_gone(node, owner):
    url = owner.call("daemon.listen", http="127.0.0.1:0")["http"]
    offered = {*commands(), *python(), *adapters(), *owner_operations()}
    offered |= set(routes(httpx.get(f"{url}/openapi.json", trust_env=False, timeout=60).json()))
    offered |= {f"setting {each['name']}" for each in owner.call("config.list")["items"]}
    program, *arguments = node.command("mcp")
    async with mcp.Client(mcp.StdioServerParameters(command=program, args=arguments)) as agent:
        for tool in (await agent.list_tools()).tools:
            offered |= {f"tool {tool.name}", *_properties(f"tool {tool.name}", tool.input_schema)}

    recorded = set(RECORDED.read_text().splitlines())
    if os.environ.get("RECORD_SURFACE"):
        RECORDED.write_text("".join(f"{line}\n" for line in sorted(recorded | offered)))
    assert recorded and sorted(recorded - offered) == []
