"""Upgrades, and platforms that lack something."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from nodes import Node, wait_for

from xm import wire
from xm.store.search import meaning

ROOT = Path(__file__).parents[2]
PACKAGES = ("captp", "cli", "node", "schemas", "store")
TEA = ("node", "create", "-t", "note", "-p", "content=Tea is at four")


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    """The variables under which `xm` is a later installation."""
    folder = tmp_path_factory.mktemp("later")
    shutil.copytree(ROOT / "client", folder / "xm")
    for name in PACKAGES:
        (folder / "xm" / name).symlink_to(ROOT / name)
    os.utime(folder / "xm" / "wire.py", (time.time(), time.time()))
    return {"PYTHONPATH": str(folder)}


def test_the_first_commands_after_an_upgrade_replace_the_daemon_once(new_node, upgrade):
    old = new_node(env={"XM_MODEL": "openai/kept"})
    # The first command starts it as a user's would be, with variables that another process can read.
    subprocess.run(old.command(*TEA), env=os.environ | old.env, check=True)
    before, new = old.json("daemon", "status"), Node(old.home, env=upgrade)
    assert new.json("daemon", "status")["pid"] == before["pid"]
    event = json.dumps({"session_id": "s", "cwd": str(old.home), "prompt": "When is tea?"})
    with ThreadPoolExecutor() as pool:
        writes = [pool.submit(new.run, "node", "create", "-t", "note", "-p", f"n={n}") for n in range(3)]
        assert all(each.result() for each in writes)
    assert "at four" in new.run("hook", "start", "gemini", input=event).stdout
    after = old.json("daemon", "status")
    assert after["build"] > before["build"] == wire.BUILD and after["model"] == "openai/kept"
    # The earlier installation uses the newer daemon, and does not fight over it.
    assert old.json("query", "nodes")["total"] == 4
    assert old.json("daemon", "status")["pid"] == after["pid"]


def test_a_daemon_in_the_foreground_is_left_to_its_manager(new_node, upgrade):
    node = new_node()
    with subprocess.Popen(
        node.command("daemon", "start", "--foreground"), stdout=subprocess.DEVNULL
    ) as daemon:
        try:
            wait_for(lambda: node.json("daemon", "status")["running"])
            Node(node.home, env=upgrade).run(*TEA)
            assert node.json("daemon", "status")["pid"] == daemon.pid
        finally:
            psutil.Process(daemon.pid).terminate()


def test_without_onnxruntime_search_is_by_keywords(new_node, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(onnxruntime=None, simsimd=None, Stemmer=None)\n"
    )
    node = new_node(env={"PYTHONPATH": str(tmp_path), "XM_EMBEDDER": ""})
    node.run(*TEA)
    found = node.run("search", "teas")
    assert "at four" in found.stdout and found.stderr == ""
    assert "onnxruntime is not installed" in node.run("doctor").stderr


@pytest.mark.parametrize("command", [["search", "tea"], ["daemon", "status"], ["setup", "codex"], ["demo"]])
def test_windows_is_told_in_one_line(tmp_path, command):
    program = (
        "import socket, sys, click; from xm.cli.main import main; sys.platform = 'win32'; del socket.AF_UNIX;"
        "sys.modules.update(fcntl=None, resource=None); main()"
    )
    env = os.environ | {"HOME": str(tmp_path), "CODEX_HOME": ""}
    done = subprocess.run([sys.executable, "-c", program, *command], capture_output=True, text=True, env=env)
    assert done.returncode == 1 and "needs WSL" in done.stderr and done.stderr.count("\n") == 1


def test_a_backup_asks_for_a_full_sync_where_there_is_one(owner, tmp_path, monkeypatch):
    import fcntl

    asked, real = [], fcntl.fcntl
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", fcntl.F_GETFD, raising=False)
    monkeypatch.setattr(
        fcntl, "fcntl", lambda *given: asked.append(os.fstat(given[0]).st_ino) or real(*given)
    )
    owner.backup(tmp_path / "backup")
    assert asked == [(tmp_path / "backup").stat().st_ino, tmp_path.stat().st_ino]


def test_the_downloader_takes_a_socks_proxy():
    program = "from huggingface_hub import get_session; get_session()"
    env = os.environ | dict.fromkeys(("ALL_PROXY", "https_proxy", "HTTPS_PROXY"), "socks5://127.0.0.1:1080")
    # It only makes the client, and connects to nothing.
    subprocess.run([sys.executable, "-c", program], env=env, check=True)


def test_numpy_gives_the_products_that_simsimd_does(monkeypatch):
    rows = np.random.default_rng(1).integers(-127, 128, (50, 384), dtype=np.int8)
    quick = meaning.dot_products(rows, rows[0])
    monkeypatch.setattr(meaning, "_HAS_SIMSIMD", False)
    assert meaning.dot_products(rows, rows[0]).tolist() == quick.tolist()
