import json
import shutil
import signal
import stat
import subprocess

import psutil
import pytest
from nodes import ENDLESS_QUERY, wait_for

from xm.launch import is_locked


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def create_at_once(node, count):
    commands = [
        subprocess.Popen(node.command("node", "create", "-t", "note", "--json"), stdout=subprocess.PIPE)
        for _ in range(count)
    ]
    return {json.loads(command.communicate()[0])["id"] for command in commands}


def test_twenty_commands_at_once_share_one_daemon_on_a_new_home_and_after_a_crash(new_node):
    node = new_node()
    ids = create_at_once(node, 20)
    node.kill()
    ids |= create_at_once(node, 20)

    daemons = [p for p in psutil.process_iter(["cmdline"]) if str(node.home) in (p.info["cmdline"] or ())]
    assert [daemon.pid for daemon in daemons] == [node.status["pid"]]
    node.run("daemon", "restart")
    assert {record["id"] for record in node.json("query", "nodes")["items"]} == ids
    assert len(ids) == 40


@pytest.mark.parametrize(
    "name", ["/".join(["long" * 20] * 4), "my home's ?mode=ro #1 100%41 [a]* 家"], ids=["long", "odd"]
)
def test_any_path_will_do_as_a_home(new_node, name):
    node = new_node(name)
    lines = '{"type": "note", "properties": {"content": "hello"}}\n' * 1000
    node.run("import", "-", input=lines)
    node.kill()
    assert node.json("search", "hello", "--limit", 1)["total"] == 1000
    assert node.json("query", "sparql", "ASK { ?s a xm:note }")["boolean"]
    assert list(node.home.parent.iterdir()) == [node.home]


def test_the_home_and_all_in_it_is_private(new_node):
    node = new_node()
    node.home.mkdir()
    node.home.chmod(0o755)
    subprocess.run(node.command("node", "create", "-t", "note"), umask=0, check=True, capture_output=True)
    node.run("search", "note")
    node.run("query", "sparql", "ASK {}")
    assert not [
        path for path in (node.home, *node.home.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077
    ]


def test_the_users_own_files_in_a_home_are_left_alone(new_node):
    node = new_node()
    files = [node.home / folder / "mine.txt" for folder in ("scratch", "tmp", "spaces")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text("mine")
    node.run("daemon", "start")
    node.stop()
    assert [file.read_text() for file in files] == ["mine"] * 3


def test_a_home_that_is_a_file_is_refused(new_node):
    node = new_node()
    node.home.write_text("")
    assert "cannot use" in node.error(2, "query", "nodes")


def test_status_and_stop_never_start_a_daemon(new_node):
    node = new_node()
    for command in ("status", "stop"):
        status = node.json("daemon", command)
        assert (status["running"], status["pid"], status["listen"]) == (False, None, [])
    assert not node.home.exists()


def test_a_restart_changes_the_process_and_keeps_the_identity(new_node):
    node = new_node()
    first = node.json("daemon", "start")
    assert node.json("daemon", "start") == node.json("daemon", "status") == first

    second = node.json("daemon", "restart")

    assert second["pid"] != first["pid"]
    assert second["node_id"] == first["node_id"]
    node.run("daemon", "stop")
    assert not is_locked(str(node.home))
    assert node.run("daemon", "status").stdout == "The daemon is not running.\n"


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_daemon_in_the_foreground_serves_until_a_signal(new_node, signal_number):
    node = new_node()
    command = node.command("daemon", "start", "--foreground", "--listen", "tcp://127.0.0.1:0", "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        try:
            status = json.loads(daemon.stdout.readline())
            assert (status["pid"], len(status["listen"])) == (daemon.pid, 1)
            assert node.status == status
            assert "already runs" in node.error(5, "daemon", "start", "--foreground")
        finally:
            daemon.send_signal(signal_number)
    assert daemon.returncode == 0


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_busy_worker_ends_with_the_daemon(new_node, ending):
    node = new_node().start()
    node.run("node", "create", "-t", "note")
    node.run("query", "sparql", "ASK {}")
    (worker,) = node.workers()
    idle = worker.cpu_times().user
    command = node.command("query", "sparql", ENDLESS_QUERY, "--timeout", 60)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as query:
        wait_for(lambda: worker.cpu_times().user > idle + 0.1)
        getattr(node, ending)()
        assert "the daemon ended" in query.stderr.read()
    wait_for(lambda: has_ended(worker))


def test_a_daemon_ends_when_its_home_or_socket_is_gone(new_node, tmp_path):
    nodes = deleted, moved, cut_off = [new_node().start() for _ in range(3)]
    daemons = [psutil.Process(node.status["pid"]) for node in nodes]
    record = moved.json("node", "create", "-t", "note")

    shutil.rmtree(deleted.home)
    moved.home = moved.home.rename(tmp_path / "elsewhere")
    (cut_off.home / "daemon.sock").unlink()

    assert cut_off.status["pid"] != daemons[2].pid
    wait_for(lambda: all(map(has_ended, daemons)))
    assert moved.json("node", "get", record["id"]) == record
    assert not deleted.home.exists()
