import gc
import os
import sys
import threading
from contextlib import suppress

import click

from xm.api import Client
from xm.cli.command import Command, Invocation, follow_only_options
from xm.errors import InvalidInput, NotFound, XmError


def _prepare(client: Client, space: str | None) -> None:
    """Start the daemon. What fails here fails again in a request, which can tell the MCP client."""
    with client, suppress(XmError):
        try:
            client.call("schema.show")
        except NotFound:
            if space:
                # An agent searches before it writes, and should then find an empty memory.
                client.call("space.create", name=space)


@click.command(cls=Command, in_project=True)
@click.option("--lean", is_flag=True, help="Offer only remember, recall, get and forget, for this project.")
def mcp(cli: Invocation, lean: bool) -> None:
    """Serve the memory to an MCP client over stdio.

    'xm setup' tells a client to run this.

    xm mcp --space work
    xm mcp --remote @team.link
    """
    if cli.remote == "-":
        raise InvalidInput("standard input carries MCP here; give the share link as --remote @FILE")
    if sys.stdin.isatty():
        click.echo("Waiting for an MCP client; see 'xm setup --help'. Ctrl-D ends this.", err=True)
    if lean:
        follow_only_options()
        started_in = os.environ.get("CLAUDE_PROJECT_DIR", "")
        cli.folder = started_in if os.path.isdir(started_in) else cli.folder
        known = os.environ.get("XM_SESSION") or os.environ.get("CLAUDE_CODE_SESSION_ID")
        cli.session = cli.session or known or f"mcp-{os.urandom(8).hex()}"
    space = None if cli.is_remote else cli.space or os.environ.get("XM_SPACE")
    starting = threading.Thread(target=_prepare, args=(cli.client(), space), daemon=True)
    starting.start()
    # The daemon starts while the SDK is imported. The import leaves no garbage to collect.
    gc.disable()
    from pydantic import BaseModel

    # The SDK has hundreds of models and needs a few. Building them all takes a third of the start.
    BaseModel.model_config["defer_build"] = True
    from xm.node.transports.mcp.stdio import serve

    gc.freeze()
    gc.enable()
    context = {name: getattr(cli, name) for name in ("home", "space", "remote", "cap", "session", "folder")}
    serve(context, starting, remote=cli.is_remote, lean=lean)
