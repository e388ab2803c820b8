import html
import os
import sys
import webbrowser
from pathlib import Path

import click

from xm.cli.command import Command, Invocation
from xm.files import read_text
from xm.home import home_path
from xm.wire import SCRATCH


def _open_in_browser(url: str, home: str) -> None:
    """The link goes through a private file, since other users can read a command's arguments."""
    page = Path(home, SCRATCH, "sign-in.html")
    page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">', encoding="utf-8")
    webbrowser.open(page.as_uri())


def _has_desktop() -> bool:
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


@click.command(cls=Command, in_project=True)
@click.option("--port", type=click.IntRange(1, 65535), help="Serve it on this loopback port (any free one).")
@click.option("--no-browser", is_flag=True, help="Only print the sign-in link.")
def ui(cli: Invocation, port: int | None, no_browser: bool) -> None:
    """Open the console in a browser. Its sign-in link works once.

    xm ui
    xm ui --cap for-b --no-browser
    xm --remote LINK ui
    """
    os.environ.pop("XM_REMOTE", None)
    cap, remote, cli.cap, cli.remote = cli.cap, cli.remote, None, None
    if remote and (remote == "-" or remote.startswith("@")):
        remote = read_text(os.path.expanduser(remote.removeprefix("@")))
    opened = cli.client().call("console.open", cap=cap, port=port, remote=remote and remote.strip())
    if not cli.json:
        cli.notice(f"this sign-in link works once, within {opened['expires_in'] // 60} minutes")
    cli.show(opened, lambda result: str(result["url"]))
    if sys.stdout.isatty() and _has_desktop() and not (no_browser or cli.json):
        _open_in_browser(opened["url"], home_path(cli.home))
