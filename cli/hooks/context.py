"""The context pack of `xm context --hook`, the start hook that earlier setups wrote."""

import os
from pathlib import Path
from typing import NoReturn

from xm.api import Json
from xm.checkouts import repository_at
from xm.cli import output
from xm.cli.command import Invocation
from xm.cli.hooks.running import PATIENCE_SECONDS, print_or_give_up, read_event

# Past this, Claude Code keeps only a preview.
MAX_CHARACTERS = 10_000
_BUDGET = 2_000
_HEADING = "From xm, the long-term memory. Its MCP tools find more, and store what is worth keeping."


def print_context(cli: Invocation, arguments: Json) -> NoReturn:
    print_or_give_up(
        lambda: _pack(cli, arguments), PATIENCE_SECONDS["start"], lambda cause: f"xm gave no context: {cause}"
    )


def _pack(cli: Invocation, arguments: Json) -> str:
    given = read_event().get("cwd")
    cli.folder = folder = given if isinstance(given, str) else os.getcwd()
    client, budget = cli.client(), arguments["budget"] or _BUDGET
    if not (arguments["project"] or (repository_at(folder) and not cli.is_remote)):
        path = Path(folder)
        root = next((each for each in (path, *path.parents) if (each / ".git").exists()), path)
        arguments = arguments | {"project": root.name or None}
    while True:
        pack = client.call("context", **arguments | {"budget": budget})
        lines = [output.lines(pack["text"])] if pack["text"] else []
        if left_out := pack["instructions_left_out"]:
            lines.append(f"{left_out:,} more instructions did not fit: call `context` with a larger budget.")
        printed = "\n".join([_HEADING, *lines, ""]) if lines else ""
        # JavaScript counts UTF-16 units.
        length = len(printed.encode("utf-16-le", errors="replace")) // 2
        if length <= MAX_CHARACTERS:
            return printed
        budget = min(budget, pack["tokens"]) * MAX_CHARACTERS * 9 // (length * 10)
