import socket
import ssl
import subprocess
import sys

import httpx
import psutil
import pytest

from xm.node.transports.web.site import self_signed_pem


def health(url, verify=False, **headers):
    return httpx.get(f"{url}/healthz", verify=verify, headers=headers, trust_env=False).status_code


def test_the_daemon_loads_no_server_until_asked():
    servers = "{'starlette', 'h11', 'prometheus_client'}"
    code = f"import sys, xm.node.daemon.process; print({servers} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_http_is_remembered_until_it_is_turned_off_and_never_locks_the_owner_out(new_node):
    node = new_node().start()
    url = node.json("daemon", "start", "--http", "0")["http"]
    port = httpx.URL(url).port
    assert url == f"http://127.0.0.1:{port}"

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot serve HTTP" in node.error(1, "daemon", "start", "--http", taken.getsockname()[1])
    with socket.create_connection(("127.0.0.1", port)):
        assert url in node.run("daemon", "restart").stdout
    assert health(url) == 200

    node.stop()
    with socket.create_server(("127.0.0.1", port)):
        assert "cannot serve HTTP" in node.run("daemon", "start").stderr
        assert node.status["http"] is None
    assert node.json("daemon", "start", "--http", port)["http"] == url

    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.recv(4096).endswith(b"\r\n\r\n")
        status = node.json("daemon", "start", "--no-http")
        assert (status["http"], connection.recv(1)) == (None, b"")
    assert psutil.Process(status["pid"]).net_connections() == []


def test_beyond_loopback_there_is_only_tls(new_node, tmp_path):
    node = new_node().start()
    status = node.json("daemon", "start", "--http", "0.0.0.0:0", "--advertise", "memory.example")
    port = httpx.URL(status["http"]).port
    assert status["http"] == f"https://memory.example:{port}"
    url, pinned = f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=status["http_certificate"])

    assert health(url, pinned, host="memory.example", origin="https://memory.example") == 200
    assert health(url, pinned, host="rebound.example") == 421
    with pytest.raises(httpx.TransportError):
        health(f"http://127.0.0.1:{port}")
    node.restart()
    assert health(url, pinned) == 200

    own, other = tmp_path / "own.pem", tmp_path / "other.pem"
    own.write_text(self_signed_pem("*.team.example", "127.0.0.1"))
    other.write_text("-----BEGIN PRIVATE" + self_signed_pem("other").partition("-----BEGIN PRIVATE")[2])
    trusting = ssl.create_default_context(cafile=own)
    assert "PEM" in node.error(2, "daemon", "start", "--http-cert", other, "--http-key", other)
    assert health(url, pinned) == 200
    assert node.json("daemon", "start", "--http-cert", own, "--http-key", own)["http_certificate"] is None
    own.unlink()
    node.restart()
    assert health(url, trusting, host="xm.team.example") == 200
