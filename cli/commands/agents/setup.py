import json
import os
import re
import sys
from pathlib import Path

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput
from xm.files import read_text
from xm.home import default_home, home_path, make_private

_CLIENTS = ("claude-code", "codex", "gemini", "opencode", "cursor", "claude-desktop")
_CAPTURE = """\
From now on, xm stores each exchange with {client}: your prompt, its answer, the names of the files that it
edited, the branch, the time and the session's id. It stores no tool output, and nothing between <private> and
</private>. Keys and passwords that it recognises are masked. All of it goes to {home}.
If you set a language model or a hosted embedder in xm, that is sent the stored text too.
'xm forget TEXT --erase' erases an exchange, and setting up again with --no-capture stops this."""


def _program(scope: str) -> list[str]:
    """By its full path, since desktop clients lack the shell's PATH. A project's file is for any machine."""
    if scope == "project":
        return ["xm"]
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


def _global_options(cli: Invocation, scope: str, remote: str | None) -> list[str]:
    """Clients pass on few environment variables, so the values of xm's are written out as options."""
    home = home_path(cli.home)
    if scope == "project":
        remote = remote and re.sub(f"^@{re.escape(str(Path.home()))}/", "@~/", remote)
        if home != default_home():
            cli.notice(f"a project's file names no home; to use {home}, set XM_HOME for the client")
    values = {
        "--home": home if scope == "user" else None,
        "--space": cli.space or os.environ.get("XM_SPACE"),
        "--remote": remote,
        "--cap": cli.cap,
        "--session": cli.session,
    }
    return [word for option, value in values.items() if value for word in (option, value)]


def _show_with_history(
    cli: Invocation, result: Json, folders: list[Path], *, wanted: bool, asks: bool
) -> None:
    """Offer to capture the past conversations. They are not read unless the user says so."""
    from xm.cli.hooks.history import import_history, transcripts_in

    files, client = transcripts_in(*folders), result["client"]
    offer = f"{client} has {len(files):,} past transcripts"
    is_attended = sys.stdin.isatty() and sys.stdout.isatty() and not (cli.json or result["dry_run"])
    if files and asks and is_attended and not wanted:
        cli.show(result, _summary)
        if click.confirm(f"\n{offer}. Capture them in the same way, each into its project?", err=True):
            cli.show(import_history(cli, files), _captured)
        else:
            click.echo(f"'xm setup {client} --history' does that later.", err=True)
        return
    if wanted:
        result["history"] = import_history(cli, files, dry_run=result["dry_run"])
    elif files:
        cli.notice(f"{offer}; to import that history too, each into its project, add --history")
    cli.show(result, _summary)


def _captured(history: Json) -> str:
    verb = "Would capture" if history.get("dry_run") else "Captured"
    return f"{verb} {history['created']:,} new exchanges from {history['transcripts']:,} past transcripts."


def _summary(result: Json) -> str:
    lines = []
    for change in result["changes"]:
        lines.append(f"{plain(change['path'])}: {change['what']} {change['action']}")
        if (entry := change["entry"]) and (result["dry_run"] or change["what"].startswith("MCP")):
            lines.append(f"  {json.dumps(entry)}")
    lines += [f"\n{output.lines(result['stores'])}"] if result["stores"] else []
    return "\n".join(lines + ([f"\n{_captured(result['history'])}"] if "history" in result else []))


def _listing(page: Json) -> str:
    def row(item: Json) -> list[object]:
        memory = "another node's" if item["remote"] else item["space"] or "by project"
        memory = "default" if memory == "by project" and item["tools"] == "all" else memory
        hooks = ", ".join(item["hooks"]) or "none"
        return [item["client"], item["scope"], item["name"], memory, item["tools"], hooks, item["path"]]

    header = ["CLIENT", "SCOPE", "NAME", "MEMORY", "TOOLS", "HOOKS", "FILE"]
    return output.table(header, map(row, page["items"])) if page["items"] else "No client is set up."


@click.command(cls=Command)
@click.argument("client", type=click.Choice(_CLIENTS, case_sensitive=False), required=False, metavar="CLIENT")
@click.option(
    "--scope",
    type=click.Choice(["user", "project"]),
    default="user",
    help="Everywhere (user), or in this folder, in files that can be committed.",
)
@click.option("--name", default="xm", metavar="NAME", help="The server's name in the client (xm).")
@click.option("--no-capture", is_flag=True, help="Do not store the conversation.")
@click.option("--no-hook", is_flag=True, help="Only the tools: nothing is recalled unasked, or captured.")
@click.option("--all-tools", is_flag=True, help="Offer every MCP tool, not the lean set. They use one space.")
@click.option(
    "--history", is_flag=True, help="Also capture the client's past conversations, in all projects."
)
@click.option("--undo", is_flag=True, help="Take xm out of the client again. The memory stays.")
@click.option("--list", "list_", is_flag=True, help="Show what is set up, for you and in this folder.")
@options.dry_run
def setup(
    cli: Invocation, client: str | None, scope: str, name: str, list_: bool, dry_run: bool, **flags: bool
) -> None:
    """Connect a client, such as Claude Code, to this memory.

    CLIENT is claude-code, codex, gemini, opencode, cursor or claude-desktop.
    It gets the --home, --space, --cap and --remote that are given here.

    xm setup claude-code
    xm setup cursor --name team --remote @team.link
    """
    from xm.cli.setup import client_files, clients, entries  # only here: they would slow 'xm --help' down

    if list_:
        items = [each for each in entries.listed(cli.notice) if client in (None, each["client"])]
        cli.show({"items": items, "total": len(items), "next": None}, _listing)
        return
    if client is None:
        raise InvalidInput(f"name a client ({', '.join(_CLIENTS)}), or give --list")
    if not re.fullmatch(r"[\w-]{1,32}", name, re.ASCII):
        raise InvalidInput("--name takes up to 32 letters, digits, hyphens and underscores")
    if (place := clients.places(scope).get(client)) is None:
        raise InvalidInput(f"{client} has no projects; leave out --scope")
    home, entry, remote, link = home_path(cli.home), None, None, None
    link_file = client_files.link_file(home, place.servers, name)
    if not flags["undo"]:
        remote, link = _remote(cli, link_file.path)
        # Another node is never told the prompts, and a narrowed agent's conversation is not the owner's.
        steps = [] if flags["no_hook"] or not place.hooks else ["start"] if remote else ["start", "prompt"]
        steps += ["edited", "capture"] if steps and not (flags["no_capture"] or remote or cli.cap) else []
        entry = entries.Entry(
            _program(scope), _global_options(cli, scope, remote), not flags["all_tools"], steps
        )
    captures, pasts = bool(entry and "capture" in entry.steps), clients.places("user")[client].transcripts
    if flags["history"] and not (captures and pasts):
        raise InvalidInput("--history needs claude-code or codex, set up to capture")
    edits = entries.Edits(place, name, entry)
    if link:
        cli.notice(f"a share link is secret, so it goes to {link_file.path} and not into the client's file")
    if remote != f"@{link_file.path}" or link:
        link_file.text = f"{link}\n" if link else ""
    pending = [file for file in (link_file, *edits.files.values()) if file.is_changed]
    if pending and not dry_run:
        if link:
            make_private(home)
        for file in pending:
            file.check_writable()
        for file in pending:
            file.save()
        cli.notice(f"restart {client} to apply this")
        if client == "codex" and entry and entry.steps:
            cli.notice("Codex runs a hook only once you trust it: review them with /hooks")
    stores = (
        entry and "No conversation is captured: xm stores only what you or the agent tell it to remember."
    )
    if captures:
        stores = _CAPTURE.format(client=client, home=home)
    result = {"client": client, "changes": edits.changes, "dry_run": dry_run, "stores": stores}
    _show_with_history(cli, result, pasts if captures else [], wanted=flags["history"], asks=bool(pending))
