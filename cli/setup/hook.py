"""Prints the context pack for an agent's start hook. It always ends quickly, and with exit code 0."""

import json
import os
import select
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from xm.api import Json
from xm.cli import output
from xm.cli.command import Invocation
from xm.cli.output import plain
from xm.errors import XmError

PATIENCE_SECONDS = 4

# Past this, Claude Code keeps only a preview.
MAX_CHARACTERS = 10_000


_BUDGET = 2_000

_HEADING = "From xm, the long-term memory. Its MCP tools find more, and store what is worth keeping."


def print_context(cli: Invocation, arguments: Json) -> NoReturn:
    outcome: list[str | Exception] = []

    def work() -> None:
        try:
            outcome.append(_pack(cli, arguments))
        except Exception as error:
            outcome.append(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(PATIENCE_SECONDS)
    pack = outcome[0] if outcome else XmError(f"no answer within {PATIENCE_SECONDS} s")
    with suppress(OSError):
        if isinstance(pack, str):
            sys.stdout.buffer.write(pack.encode(errors="replace"))
            sys.stdout.flush()
        else:
            cause = pack.message if isinstance(pack, XmError) else type(pack).__name__
            print(f"xm gave no context: {plain(cause)}", file=sys.stderr, flush=True)
    # Exit at once, since the worker may still be waiting for the daemon.
    os._exit(0)


def _pack(cli: Invocation, arguments: Json) -> str:
    client, budget = cli.client(), arguments["budget"] or _BUDGET
    arguments = arguments | {"project": arguments["project"] or _project()}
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


def _project() -> str | None:
    """The name of the repository, or else of the folder, in which the agent works."""
    folder = Path.cwd()
    with suppress(OSError, ValueError, LookupError, TypeError):
        if not sys.stdin.isatty() and select.select([sys.stdin], [], [], 0.5)[0]:
            folder = Path(json.loads(os.read(sys.stdin.fileno(), 2**16))["cwd"])
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder).name or None
