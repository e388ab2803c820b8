import socket

import psutil
import pytest

ANY_PORT = "tcp://127.0.0.1:0"


def listeners(node):
    connections = psutil.Process(node.status["pid"]).net_connections()
    return [f"tcp://{c.laddr.ip}:{c.laddr.port}" for c in connections if c.status == psutil.CONN_LISTEN]


@pytest.fixture
def taken():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"


def test_a_daemon_listens_only_between_listen_and_no_listen(new_node):
    node = new_node().start()
    before = node.json("daemon", "start")
    assert psutil.Process(before["pid"]).net_connections() == before["listen"] == []

    status = node.json("daemon", "start", "--listen", ANY_PORT)
    assert (status["pid"], status["listen"]) == (before["pid"], listeners(node))
    assert len(status["listen"]) == 1

    assert node.json("daemon", "restart")["listen"] == status["listen"]
    node.kill()
    node.start()
    assert listeners(node) == status["listen"]

    node.run("daemon", "start", "--no-listen")
    assert listeners(node) == []
    assert node.json("daemon", "restart")["listen"] == []


def test_the_port_changes_while_the_daemon_runs(new_node):
    node = new_node()
    pid = node.listen()["pid"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"

    status = node.json("daemon", "start", "--listen", address, "--advertise", "localhost")

    assert (status["pid"], listeners(node)) == (pid, [address])
    assert f"/localhost:{address.rpartition(':')[2]}/" in node.share(permissions=["read"])


def test_a_refused_change_changes_nothing(new_node, taken):
    node = new_node()
    before = node.listen()

    assert "in use" in node.error(1, "daemon", "start", "--listen", taken, "--advertise", "localhost")
    assert "HOST:PORT" in node.error(2, "daemon", "start", "--listen", "http://127.0.0.1:1")
    assert "HOST:PORT" in node.error(2, "daemon", "start", "--listen", "tcp://127.0.0.1:99999")
    assert "HOST:PORT" in node.error(2, "daemon", "start", "--no-listen", "--advertise", "a b")
    assert "not both" in node.error(2, "daemon", "start", "--no-listen", "--listen", ANY_PORT)

    assert node.status == before
    assert listeners(node) == before["listen"]


def test_a_daemon_in_the_foreground_fails_if_it_cannot_listen(new_node, taken):
    node = new_node()
    assert "in use" in node.error(1, "daemon", "start", "--foreground", "--listen", taken)
    assert not node.json("daemon", "status")["running"]


def test_a_remembered_port_in_use_does_not_lock_the_owner_out(new_node):
    node = new_node()
    (address,) = node.listen()["listen"]
    node.stop()
    with socket.create_server(("127.0.0.1", int(address.rpartition(":")[2]))):
        node.run("node", "create", "-t", "note")
        assert "in use" in node.run("daemon", "status").stderr
        assert listeners(node) == []
    assert node.json("daemon", "restart")["listen"] == [address]
