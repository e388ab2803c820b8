"""Runs the speed benchmarks, one after another, and writes their table into docs/benchmarks.md.

Name scripts to renew only their rows. After one name, further arguments go to that script.
The scripts that have no rows in the table, such as `locomo`, run only when they are named.
"""

import json
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

import psutil
from harness import MEMORY_SERVER, PEERS

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
START, END = "<!-- benchmarks/run.py writes from here -->\n", "<!-- to here -->\n"
SCRIPTS = {
    "mem0_speed": "Beside mem0",
    "many_users": "A space for each of 10,000 users",
    "mcp_speed": "Over MCP, beside the memory server",
    "growth": "As a space grows",
    "long_histories": "Long histories and hubs",
    "sparql_speed": "SPARQL, beside raw pyoxigraph",
    "import_speed": "Import, beside pyoxigraph's bulk load",
    "vault_speed": "A vault of Markdown notes",
    "chat_speed": "A chat export",
    "search_speed": "Search",
    "embedding_speed": "Embedding a backlog, beside bare ONNX Runtime",
    "node_speed": "One node",
    "hook_speed": "Hooks",
    "sharing_speed": "Sharing",
    "many_links": "Many narrow share links",
    "peers_speed": "Peers and mirrors",
    "relay_speed": "Through a relay",
    "device_speed": "Devices",
    "http_speed": "HTTP",
    "fairness": "The owner beside a share link that does its worst",
    "consolidation_speed": "Consolidation",
    "backup_speed": "Backup",
    "language_overhead": "Plain language, with a model that answers at once",
}
WITHOUT_ROWS = (
    "soak",
    "locomo",
    "beam",
    "prompt_recall",
    "consolidation",
    "expressiveness",
    "language_accuracy",
)


def setting() -> str:
    cpu = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists() and (
        name := re.search(r"model name\s*: (.*)", info.read_text())
    ):
        cpu = name[1]
    mem0 = next(PEERS.glob("venv/lib/*/site-packages/mem0ai-*.dist-info")).stem.partition("-")[2]
    server = json.loads((MEMORY_SERVER / "package.json").read_text())["version"]
    return (
        f"{psutil.cpu_count()} logical cores of an {cpu}, {psutil.virtual_memory().total >> 30} GiB, "
        f"{platform.system()}, Python {platform.python_version()}; pyoxigraph {version('pyoxigraph')}, "
        f"mem0 {mem0}, server-memory {server}."
    )


def heading(name: str) -> str:
    return f"| **{SCRIPTS[name]}**: `{name}` | | |\n"


def write(name: str, rows: str) -> None:
    before, _, rest = PAGE.read_text().partition(START)
    table, _, after = rest.partition(END)
    old = {each: re.search(rf"{re.escape(heading(each))}((?:\| [^*].*\n)*)", table) for each in SCRIPTS}
    parts = {each: found[1] if found else "" for each, found in old.items()} | {name: rows}
    body = "".join(heading(each) + text for each, text in parts.items() if text)
    table = f"{setting()}\n\n| What | Figure | Target |\n|---|---|---|\n{body}"
    PAGE.write_text(before + START + table + END + after)


def main() -> None:
    known = [*SCRIPTS, *WITHOUT_ROWS]
    names = list(takewhile(known.__contains__, sys.argv[1:]))
    passed_on = sys.argv[1 + len(names) :]
    if passed_on and len(names) != 1:
        sys.exit(f"{__doc__}\nThe scripts: {', '.join(known)}")
    env = os.environ | {"PYTHONPATH": str(FOLDER)}  # where the scripts find harness.py
    for name in names or SCRIPTS:
        command = [sys.executable, next(FOLDER.glob(f"*/{name}.py")), *passed_on]
        if name in WITHOUT_ROWS:
            subprocess.run(command, check=True, env=env)
            continue
        rows = subprocess.run(command, check=True, env=env, stdout=subprocess.PIPE, text=True).stdout
        print(heading(name) + rows, end="", flush=True)
        write(name, rows)


if __name__ == "__main__":
    main()
