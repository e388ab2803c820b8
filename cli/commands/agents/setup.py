import json
import os
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import click

from xm.api import Json
from xm.cli import options
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput, XmError
from xm.files import read_text
from xm.home import home_path, make_private

# The client's limit for the hook, which gives up sooner by itself.
_HOOK_SECONDS = 10


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _servers_file(client: str, scope: str) -> Path:
    user = Path.home()
    if scope == "project":
        names = {"claude-code": ".mcp.json", "codex": ".codex/config.toml", "cursor": ".cursor/mcp.json"}
        if client not in names:
            raise InvalidInput(f"{client} has no projects; leave out --scope")
        return Path.cwd() / names[client]
    applications = _folder("XDG_CONFIG_HOME", user / ".config")
    if sys.platform == "darwin":
        applications = user / "Library/Application Support"
    return {
        "claude-code": _folder("CLAUDE_CONFIG_DIR", user) / ".claude.json",
        "codex": _folder("CODEX_HOME", user / ".codex") / "config.toml",
        "cursor": user / ".cursor/mcp.json",
        "claude-desktop": applications / "Claude/claude_desktop_config.json",
    }[client]


def _hooks_file(scope: str) -> Path:
    if scope == "project":
        return Path.cwd() / ".claude/settings.local.json"
    return _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "settings.json"


def _program() -> list[str]:
    """The command that runs xm, by its full path, since desktop clients do not have the shell's PATH."""
    if os.path.basename(sys.argv[0]) == "xm":
        return [os.path.abspath(sys.argv[0])]
    return [sys.executable, "-P", "-m", "xm.cli"]


def _remote(cli: Invocation, link_file: Path) -> tuple[str | None, str | None]:
    """What to write for `--remote`, and the link that must then stand in `link_file`."""
    remote = read_text("-") if cli.remote == "-" else cli.remote or os.environ.get("XM_REMOTE")
    if remote and remote.startswith("@"):
        read_text(path := os.path.abspath(os.path.expanduser(remote[1:])))
        return f"@{path}", None
    return (f"@{link_file}", remote.strip()) if remote and "xm1_" in remote else (remote, None)


def _global_options(cli: Invocation, remote: str | None) -> list[str]:
    """Clients pass on few environment variables, so the values of xm's are written out as options."""
    values = {
        "--home": home_path(cli.home),
        "--space": cli.space or os.environ.get("XM_SPACE"),
        "--remote": remote,
        "--cap": cli.cap,
        "--session": cli.session,
    }
    return [word for option, value in values.items() if value for word in (option, value)]


def _summary(result: Json) -> str:
    lines = []
    for change in result["changes"]:
        lines.append(f"{plain(change['path'])}: {change['what']} {change['action']}")
        if change["entry"]:
            lines += [f"  {line}" for line in json.dumps(change["entry"], indent=2).splitlines()]
    return "\n".join(lines)


@click.command(cls=Command)
@click.argument(
    "client",
    type=click.Choice(["claude-code", "codex", "cursor", "claude-desktop"], case_sensitive=False),
    metavar="CLIENT",
)
@click.option(
    "--scope",
    type=click.Choice(["user", "project"]),
    default="user",
    help="Everywhere (user), or in this folder.",
)
@click.option("--name", default="xm", metavar="NAME", help="The server's name in the client (xm).")
@click.option("--no-hook", is_flag=True, help="For claude-code: no context at the start of a session.")
@click.option("--undo", is_flag=True, help="Take xm out of the client again. The memory stays.")
@options.dry_run
def setup(
    cli: Invocation, client: str, scope: str, name: str, no_hook: bool, undo: bool, dry_run: bool
) -> None:
    """Connect claude-code, codex, cursor or claude-desktop to this memory.

    The client gets the --home, --space, --cap and --remote that are given here.

    xm setup claude-code
    xm setup cursor --name team --remote @team.link
    """
    from xm.cli.setup import client_files as files  # only here: it would slow 'xm --help' down

    if not re.fullmatch(r"[\w-]{1,32}", name, re.ASCII):
        raise InvalidInput("--name takes up to 32 letters, digits, hyphens and underscores")
    servers_file, home = _servers_file(client, scope), home_path(cli.home)
    link_file = files.link_file(home, servers_file, name)
    remote, link = (None, None) if undo else _remote(cli, link_file.path)
    (program, *start), given = _program(), _global_options(cli, remote)
    server = {"command": program, "args": [*start, "mcp", *given]}
    if client in ("claude-code", "cursor"):
        server = {"type": "stdio"} | server
    command = shlex.join([program, *start, "context", "--hook", *given])
    hook = {
        "type": "command",
        "command": f"{command} || true{files.hook_mark(name)}",
        "timeout": _HOOK_SECONDS,
    }
    edited, changes = [], []

    def edit(
        path: Path, what: str, change: Callable[[str, str, Json | None], str], entry: Json | None
    ) -> None:
        edited.append(file := files.ClientFile(path))
        try:
            existed = change(file.text, name, None) != file.text
            file.text = change(file.text, name, entry)
        except XmError as error:
            raise error.within(f"{path} was left as it is") from None
        if file.is_changed:
            action = "removed" if entry is None else "updated" if existed else "added"
        else:
            action = "unchanged" if existed else "absent"
        changes.append({"path": str(path), "what": what, "action": action, "entry": entry})

    with_server = files.with_toml_server if client == "codex" else files.with_json_server
    edit(servers_file, f"MCP server '{name}'", with_server, None if undo else server)
    if client == "claude-code":
        edit(_hooks_file(scope), "SessionStart hook", files.with_hook, None if undo or no_hook else hook)
    if link:
        cli.notice(f"a link is a secret, so it goes to {link_file.path} and not into the client's file")
    if remote != f"@{link_file.path}" or link:
        link_file.text = f"{link}\n" if link else ""
    pending = [file for file in (link_file, *edited) if file.is_changed]
    if pending and not dry_run:
        if link:
            make_private(home)
        for file in pending:
            file.check_writable()
        for file in pending:
            file.save()
        cli.notice(f"restart {client} to apply this")
    cli.show({"client": client, "changes": changes, "dry_run": dry_run}, _summary)
