"""Real nodes for tests, driven through the installed `xm` script and the Python client."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import pytest
import tomlkit

import xm
from xm import wire
from xm.home import make_private
from xm.launch import is_locked

XM = str(Path(sys.executable).with_name("xm"))

# On a space with any record, this runs until it is stopped.
ENDLESS_QUERY = "SELECT (COUNT(*) AS ?n) { " + " ".join(f"?s{i} ?p{i} ?o{i} ." for i in range(20)) + " }"

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


def find_program(name):
    names = {"chromium": ("chromium", "chromium-browser", "google-chrome")}.get(name, [name])
    return next(
        filter(None, (shutil.which(each, path=f"{os.environ['PATH']}:/usr/sbin") for each in names)), None
    )


def require(*programs):
    if missing := [name for name in programs if not find_program(name)]:
        refuse = pytest.fail if os.environ.get("ALL_TESTS") else pytest.skip
        refuse(f"needs {' and '.join(missing)}, which 'make test' installs only as root on Debian")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return outcome


@cache
def _fork_server(module, settings):
    """One for each choice of the settings that Python reads as it starts. It ends with this process."""
    ours, theirs = socket.socketpair()
    with theirs:
        subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("forks.py"), module, str(theirs.fileno())],
            env={k: v for k, v in os.environ.items() if not k.startswith(_READ_AT_START)} | dict(settings),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    return ours


def _forked(module, command, env, input="", log=None):
    """As `subprocess.run` would, but with `module` already imported. See forks.py."""
    settings = frozenset(each for each in env.items() if each[0].startswith(_READ_AT_START))
    (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
    ours, theirs = socket.socketpair()
    with theirs:
        descriptors = [theirs.fileno(), stdin, stdout, log or stderr]
        socket.send_fds(_fork_server(module, settings), [b"!"], descriptors)
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)

    def read(descriptor):
        with open(descriptor, encoding="utf-8") as stream:
            return stream.read()

    with ThreadPoolExecutor() as pool, ours, ours.makefile("rb") as replies:
        texts = pool.map(read, (output, errors))
        ours.sendall(json.dumps({"command": command, "env": env, "folder": os.getcwd()}).encode() + b"\n")
        pid = int(replies.readline())
        try:
            with suppress(BrokenPipeError), open(feed, "w", encoding="utf-8") as stream:
                stream.write(input or "")
            status = int(replies.readline())
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        return subprocess.CompletedProcess(command, status, *texts)


class Node:
    """One home. `space`, if set, is used by every command and client."""

    def __init__(self, home, space=None, env=None):
        self.home = Path(home)
        self.space = space
        self.env = env or {}

    def command(self, *arguments):
        return [
            XM,
            "--home",
            str(self.home),
            *(["--space", self.space] if self.space else []),
            *map(str, arguments),
        ]

    def run(self, *arguments, input="", code=0):
        """The finished process. `code=None` accepts any exit code."""
        command, env = self.command(*arguments), os.environ | self.env
        # With a clock, the search path only adds the module that sets it.
        if "CLOCK_OFFSET" not in self.env and any(name.startswith(_READ_AT_START) for name in self.env):
            done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", env=env)
        else:
            done = _forked("xm.cli.main", command, env, input)
        assert code in (None, done.returncode), f"exit {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def error(self, code, *arguments, **options):
        """The message of a command that must fail with this exit code."""
        done = self.run(*arguments, "--json", code=code, **options)
        assert done.stdout == ""
        return json.loads(done.stderr)["error"]["message"]

    def client(self, **options):
        return xm.connect(self.home, **{"space": None if "remote" in options else self.space, **options})

    def start(self):
        """A quicker start than the first request would make, for tests that are not about starting."""
        make_private(str(self.home))
        if not is_locked(str(self.home)):
            with open(self.home / wire.LOG, "ab", opener=lambda *how: os.open(*how, 0o600)) as log:
                command = ["-m", "xm.node", str(self.home)]
                done = _forked("xm.node.daemon.process", command, os.environ | self.env, log=log.fileno())
            assert json.loads(done.stdout) == {"ready": True}
        return self

    def restart(self):
        self.stop()
        return self.start()

    def configure(self, **settings):
        """Replaces config.toml in one step. A setting of None is left out."""
        draft = self.home / "config.new"
        draft.write_text(tomlkit.dumps({k: v for k, v in settings.items() if v is not None}))
        draft.replace(self.home / "config.toml")

    def listen(self):
        self.start()
        return self.json("daemon", "start", "--listen", "tcp://127.0.0.1:0")

    def share(self, **terms):
        """A link to a new capability, made with the arguments of `cap.attenuate`."""
        with self.client() as client:
            return client.call("cap.export", ref=client.call("cap.attenuate", **terms)["id"])["link"]

    @property
    def status(self):
        with self.client() as client:
            return client.call("daemon.status")

    def kill(self):
        os.kill(self.status["pid"], signal.SIGKILL)
        wait_for(lambda: not is_locked(str(self.home)))

    def stop(self):
        if self.home.is_dir() and is_locked(str(self.home)):
            self.run("daemon", "stop")

    def files_holding(self, text):
        found = []
        # The daemon may remove a file or a folder meanwhile, which `os.walk` allows.
        for path in (Path(folder, name) for folder, _, names in os.walk(self.home) for name in names):
            with suppress(FileNotFoundError):
                if path.is_file() and text.encode() in path.read_bytes():
                    found.append(path)
        return found

    def workers(self):
        return psutil.Process(self.status["pid"]).children()
