"""xm daemon"""

import os
import signal
from typing import Any

import click

from xm.api import Json
from xm.cli import base, text
from xm.cli.base import Options
from xm.connection import Connection
from xm.errors import XmError
from xm.files import read_text
from xm.launch import wait_until_stopped

_CONTROLS = "controls a daemon"


@click.group("daemon", cls=base.Group)
def daemon() -> None:
    """Control the process that owns the home. Any command starts it on demand."""


def _is_running(home: str) -> bool:
    connection = Connection(home)
    try:
        return connection.attach()
    finally:
        connection.close()


def _status(result: Json) -> str:
    if not result["running"]:
        return "The daemon is not running."
    listen = ", ".join(result["listen"]) or "no (see --listen)"
    rows = [
        ("pid", result["pid"]),
        ("node id", result["node_id"]),
        ("home", result["home"]),
        ("listening", listen),
        ("links name", result["listen"] and result["advertise"]),
        ("http", result.get("http") or "no (see --http)"),
        ("certificate", result.get("http_certificate")),
    ]
    return text.table((), [row for row in rows if row[1]])


def _stopped(home: str) -> Json:
    return {"running": False, "pid": None, "node_id": None, "listen": [], "http": None, "home": home}


_network = base.together(
    click.option("--listen", metavar="tcp://HOST:PORT", help="Accept other nodes here, from now on."),
    click.option("--advertise", metavar="HOST[:PORT]", help="The address to put in links."),
    click.option("--no-listen", "stop", is_flag=True, help="Stop listening for other nodes."),
    click.option(
        "--http", metavar="[HOST:]PORT", help="Serve HTTP here, from now on; off loopback, with TLS."
    ),
    click.option("--http-cert", metavar="FILE", help="Your own certificate chain for HTTP, as PEM."),
    click.option("--http-key", metavar="FILE", help="Its private key, as PEM."),
    click.option("--no-http", "stop_http", is_flag=True, help="Stop serving HTTP."),
)


def _changes(network: Json) -> Json:
    """The arguments of `daemon.listen`. Only those given, which a daemon of an older xm knows too."""
    return {
        name: read_text(value) if name in ("http_cert", "http_key") else value
        for name, value in network.items()
        if value not in (None, False)
    }


def _start(options: Options, changes: Json) -> None:
    options.run("daemon.listen" if changes else "daemon.status", _status, **changes)


def _stop(options: Options, home: str) -> None:
    if _is_running(home):
        options.client().call("daemon.stop")
        wait_until_stopped(home)


@daemon.command()
@_network
@click.option("--foreground", is_flag=True, help="Run in this process, as a service manager wants it.")
def start(options: Options, foreground: bool, **network: Any) -> None:
    """Start the daemon, or change where the running one listens.

    \b
    xm daemon start --listen tcp://0.0.0.0:8555
    xm daemon start --http 127.0.0.1:8556
    """
    home, changes = base.local_home(options, _CONTROLS), _changes(network)
    if not foreground:
        _start(options, changes)
        return
    from xm.node.daemon.process import serve

    failures: list[XmError] = []

    def configure() -> None:
        try:
            _start(options, changes)
        except XmError as error:
            failures.append(error)
            os.kill(os.getpid(), signal.SIGTERM)

    serve(home, configure)
    if failures:
        raise failures[0]


@daemon.command()
def stop(options: Options) -> None:
    """Stop the daemon.

    \b
    xm daemon stop
    """
    home = base.local_home(options, _CONTROLS)
    was_running = _is_running(home)
    _stop(options, home)
    options.show(_stopped(home), (lambda _: "Stopped the daemon.") if was_running else _status)


@daemon.command()
@_network
def restart(options: Options, **network: Any) -> None:
    """Stop the daemon and start it again, as after an upgrade.

    \b
    xm daemon restart
    """
    home, changes = base.local_home(options, _CONTROLS), _changes(network)
    _stop(options, home)
    _start(options, changes)


@daemon.command()
def status(options: Options) -> None:
    """Say whether the daemon runs, without starting it.

    \b
    xm daemon status --json
    """
    home = base.local_home(options, _CONTROLS)
    options.show(options.client().call("daemon.status") if _is_running(home) else _stopped(home), _status)
