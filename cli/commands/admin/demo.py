import os
import shlex
import signal
import subprocess
import sys
import tempfile

import click

from xm.cli.command import Command, Invocation
from xm.errors import Denied, XmError

_JOIN = "SELECT ?topic ?source WHERE { ?t xm:name ?topic ; xm:cites ?s . ?s xm:title ?source }"


class _Stage:
    """Runs real commands in two homes and shows them."""

    def __init__(self, folder: str, *, quiet: bool) -> None:
        self._folder = folder
        self._quiet = quiet
        self.link = ""
        self.steps: list[dict[str, object]] = []

    def say(self, text: str) -> None:
        if not self._quiet:
            click.secho(f"\n# {text}", bold=True)

    def xm(self, node: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("XM_")}
        # The demo downloads nothing.
        environment["XM_EMBEDDER"] = "none"
        home = os.path.join(self._folder, node)
        command = [sys.executable, "-P", "-m", "xm.cli", "--home", home, *arguments]
        return subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        )

    def run(self, node: str, line: str, expect: int = 0) -> str:
        result = self.xm(node, *(word.replace("$LINK", self.link) for word in shlex.split(line)))
        self.steps.append(
            {"node": node, "command": f"xm {line}", "exit_code": result.returncode, "output": result.stdout}
        )
        if not self._quiet:
            click.secho(f"{node}$ xm {line}", fg="cyan")
            click.echo(result.stdout, nl=False)
        if result.returncode != expect:
            raise XmError(f"the demo failed at 'xm {line}' with exit code {result.returncode}")
        return result.stdout.strip()


def _play(stage: _Stage) -> None:
    run = stage.run
    stage.say("Node A remembers typed records and links them.")
    run("A", "daemon start --listen tcp://127.0.0.1:0")
    run("A", 'node create -t topic -p name="Capability security" -p budget=1200')
    run("A", 'node create -t source -p title="Notes on sturdyrefs" -p year=2026')
    run("A", 'link create "Capability security" "Notes on sturdyrefs" -t cites')
    run("A", "search sturdyrefs")
    stage.say("A lets B read for a week, all but the budget.")
    run("A", "cap create --permissions read,query --hide budget --ttl 7d --name for-b")
    # After the link comes a note that a loopback address works on this machine alone.
    stage.link = run("A", "cap export for-b --format sturdyref").splitlines()[0]
    stage.say("Node B uses that share link over TLS.")
    run("B", f'--remote $LINK query sparql "{_JOIN}"')
    run("B", '--remote $LINK ask "What do we know about capability security?"')
    run("B", "--remote $LINK node create -t note -p content=Hello", expect=Denied.exit_code)
    stage.say("B notes the share link. Its record gets a locator; the token goes to B's keyring.")
    run("B", "node create -t note -p references=$LINK")
    stage.say("A takes the access back, and can see what was done with it.")
    run("A", "cap revoke for-b")
    run("B", "--remote $LINK search sturdyrefs", expect=Denied.exit_code)
    run("A", "audit --capability for-b")


@click.command(cls=Command)
def demo(cli: Invocation) -> None:
    """Watch two real nodes share memory, in temporary homes.

    xm demo
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="xm-demo-") as folder:
        stage = _Stage(folder, quiet=cli.json)
        try:
            _play(stage)
        finally:
            for node in "AB":
                stage.xm(node, "daemon", "stop")
    cli.show({"steps": stage.steps}, lambda _: "\nBoth nodes are stopped and their homes removed.")
