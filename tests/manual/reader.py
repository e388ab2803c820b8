"""Someone who types a page of the manual into a shell, with a home and a folder of their own."""

import os
import re
import socket
import subprocess
import sys
from collections import defaultdict
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from nodes import XM, require

# They install or start other programs.
NOT_RUN = ("pip ", "uv ", "npm ", "npx ", "llama-server ")
# The real one asks a terminal for a passphrase.
GPG = 'gpg() { if [ "$1" = --decrypt ]; then cat "$2"; else cat > "$3"; fi; }'
PYTHON = """
import ast, asyncio, sys
code = compile(sys.stdin.read(), "the page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if waiting := eval(code, {"__name__": "__main__"}):
    asyncio.run(waiting)
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def steady(text):
    """The text without the ids and times that differ from run to run."""
    return re.sub(r"\b[0-9a-f]{8,}\b|\d{4}-\d\d-\d\d(?: [\d:]{8}Z)?", "…", text)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Reader:
    def __init__(self, page, folder, new_node):
        self.page, self.folder, self.new_node = page, folder, new_node
        self.working_folder = folder
        self.node = new_node("xm-home")
        self.env = {"HOME": str(folder), "XM_HOME": str(self.node.home), "TMPDIR": str(folder)}
        self.env |= dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"), "")
        self.env |= {"PATH": f"{Path(XM).parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
        # What the reader puts in place of a word of the page. A function is asked for each line.
        self.words = {"0.0.0.0": "127.0.0.1", "8555": "0", "8556": str(free_port())}

    @cached_property
    def client(self):
        return self.node.start().client()

    def has(self, **files):
        """A name's last underscore is its dot."""
        for name, text in files.items():
            (self.folder / ".".join(name.rsplit("_", 1))).write_text(text)

    def has_repository(self, name):
        self._run(["git", "init", "--quiet", name], "")

    def follow(self):
        """Returns what each command printed, in all its runs. Python examples in a row are one program."""
        printed = defaultdict(str)
        found = re.findall(r"^```(sh|python)\n(.*?)^```", self.page.read_text(), re.MULTILINE | re.DOTALL)
        for language, group in groupby(found, itemgetter(0)):
            text = "".join(block for _, block in group)
            if language == "python":
                printed["python"] += self._run([sys.executable, "-c", PYTHON], text)
                continue
            for line in text.replace("\\\n", "").splitlines():
                if line.startswith("cd "):
                    self.working_folder = self._type(f"{line}\npwd").strip()
                elif line and not line.startswith(("#", *NOT_RUN)):
                    printed[line] += self._type(line)
        return printed

    def _type(self, line):
        if "curl " in line:
            require("curl")
        for word, value in self.words.items():
            if re.search(pattern := rf"\b{re.escape(word)}\b", line):
                line = re.sub(pattern, value(line) if callable(value) else value, line)
        exported = re.findall(r"(\w+)=", line) if line.startswith("export ") else []
        script = "\n".join(
            [GPG, line.replace("curl ", "curl --fail "), *(f'echo "${name}"' for name in exported)]
        )
        output = self._run(["bash", "-eo", "pipefail", "-c", script], "")
        self.env |= dict(zip(exported, output.splitlines(), strict=False))
        assert all(self.env[name] for name in exported), line
        return output

    def _run(self, command, text):
        done = subprocess.run(
            command,
            input=text,
            env=os.environ | self.env,
            cwd=self.working_folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout
