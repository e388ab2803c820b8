import os
import signal
from contextlib import closing
from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.connection import Connection
from xm.errors import XmError
from xm.files import read_text
from xm.launch import wait_until_stopped

_CONTROLS = "controls a daemon"


@click.group(cls=Group)
def daemon() -> None:
    """Control the process that owns the home. Any command starts it on demand."""


def _is_running(home: str) -> bool:
    with closing(Connection(home)) as connection:
        return connection.attach()


def _status(result: Json) -> str:
    if not result["running"]:
        return "The daemon is not running."
    listen = ", ".join(result["listen"]) or "no (see --listen)"
    rows = [
        ("pid", result["pid"]),
        ("node id", result["node_id"]),
        ("home", result["home"]),
        ("listening", listen),
        ("share links name", ", ".join(result.get("hints", ()))),
        ("http", result.get("http") or "no (see --http)"),
        ("certificate", result.get("http_certificate")),
        ("websocket", result.get("websocket")),
    ]
    return output.table((), [row for row in rows if row[1]])


def _stopped(home: str) -> Json:
    return {"running": False, "pid": None, "node_id": None, "listen": [], "http": None, "home": home}


_network = options.together(
    click.option("--listen", metavar="tcp://HOST:PORT", help="Accept other nodes here, from now on."),
    click.option("--advertise", metavar="HOST[:PORT],…", help="The addresses to put in share links."),
    click.option("--no-listen", "stop", is_flag=True, help="Stop listening for other nodes."),
    click.option(
        "--http", metavar="[HOST:]PORT", help="Serve HTTP here, from now on; off loopback, with TLS."
    ),
    click.option("--http-cert", metavar="FILE", help="Your own certificate chain for HTTP, as PEM."),
    click.option("--http-key", metavar="FILE", help="Its private key, as PEM."),
    click.option("--no-http", "stop_http", is_flag=True, help="Stop serving HTTP."),
    click.option("--websocket", metavar="[HOST:]PORT", help="Serve other OCapN implementations here."),
    click.option("--websocket-url", metavar="URL", help="Its wss:// URL, behind a proxy with TLS."),
    click.option("--no-websocket", "stop_websocket", is_flag=True, help="Stop serving them."),
)


def _changes(network: Json) -> Json:
    """The arguments of `daemon.listen`. Options that were not given are left out, for older daemons."""
    return {
        name: read_text(value) if name in ("http_cert", "http_key") else value
        for name, value in network.items()
        if value not in (None, False)
    }


def _start(cli: Invocation, changes: Json) -> None:
    cli.run("daemon.listen" if changes else "daemon.status", _status, **changes)


def _stop(cli: Invocation, home: str) -> bool:
    """Whether the daemon was running."""
    if was_running := _is_running(home):
        cli.client().call("daemon.stop")
        wait_until_stopped(home)
    return was_running


@daemon.command()
@_network
@click.option("--foreground", is_flag=True, help="Run in this process, as a service manager wants it.")
def start(cli: Invocation, foreground: bool, **network: Any) -> None:
    """Start the daemon, or change where the running one listens.

    xm daemon start --listen tcp://0.0.0.0:8555
    xm daemon start --http 127.0.0.1:8556
    """
    home, changes = cli.local_home(_CONTROLS), _changes(network)
    if not foreground:
        _start(cli, changes)
        return
    from xm.node.daemon.process import serve

    failures: list[XmError] = []

    def configure() -> None:
        try:
            _start(cli, changes)
        except XmError as error:
            failures.append(error)
            os.kill(os.getpid(), signal.SIGTERM)

    serve(home, configure)
    if failures:
        raise failures[0]


@daemon.command()
def stop(cli: Invocation) -> None:
    """Stop the daemon.

    xm daemon stop
    """
    home = cli.local_home(_CONTROLS)
    was_running = _stop(cli, home)
    cli.show(_stopped(home), (lambda _: "Stopped the daemon.") if was_running else _status)


@daemon.command()
@_network
def restart(cli: Invocation, **network: Any) -> None:
    """Stop the daemon and start it again.

    xm daemon restart
    """
    home, changes = cli.local_home(_CONTROLS), _changes(network)
    _stop(cli, home)
    _start(cli, changes)


@daemon.command()
def status(cli: Invocation) -> None:
    """Say whether the daemon runs, without starting it.

    xm daemon status --json
    """
    home = cli.local_home(_CONTROLS)
    cli.show(cli.client().call("daemon.status") if _is_running(home) else _stopped(home), _status)
