"""A relay behind a real nginx with TLS, and nodes behind a real tinyproxy."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from manual.reader import blocks, free_port
from nodes import find_program, wait_for

from xm.node.transports.web.site import self_signed_pem

GUIDE = Path(__file__).parents[4] / "docs/guides/share-with-a-team.md"
NGINX, TINYPROXY = map(find_program, ("nginx", "tinyproxy"))

pytestmark = pytest.mark.needs("nginx", "tinyproxy")


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(port, *command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: answers(port))
            yield
        finally:
            process.terminate()


@pytest.fixture
def trusted(relay, tmp_path):
    """Puts the guide's nginx before the relay. Returns the variable that makes a node trust it."""
    port, pem = free_port(), tmp_path / "site.pem"
    pem.write_text(self_signed_pem("localhost"))
    (site,) = blocks(GUIDE, "nginx")
    site = re.sub(r"/etc/\S+pem", str(pem), site.replace("443", f"127.0.0.1:{port}")).replace(
        "8557", str(relay.port)
    )
    paths = "".join(
        f"{name}_temp_path {tmp_path};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config = tmp_path / "nginx.conf"
    config.write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} "
        f"http {{ access_log off; {paths} {site} }}"
    )
    relay.run("relay", "serve", "--url", f"https://localhost:{port}")
    with running(port, NGINX, "-e", tmp_path / "error.log", "-c", config):
        yield {"SSL_CERT_FILE": str(pem), "no_proxy": "", "NO_PROXY": ""}


@pytest.fixture
def web_proxy(tmp_path):
    port, config = free_port(), tmp_path / "tinyproxy.conf"
    config.write_text(
        f"Port {port}\nListen 127.0.0.1\nBasicAuth ada okapi\n"
        f'LogFile "{tmp_path}/proxy.log"\nLogLevel Connect\n'
    )
    with running(port, TINYPROXY, "-d", "-c", config):
        yield f"127.0.0.1:{port}"


def test_nodes_reach_a_relay_behind_nginx_through_https_proxy(
    relay, trusted, web_proxy, join, new_node, tmp_path
):
    env = trusted | {"HTTPS_PROXY": f"http://ada:okapi@{web_proxy}"}
    ada, bo = join(env=env), new_node("bo", env=env).start()
    with bo.client(remote=ada.link) as remote:
        assert len(remote.create("note", {"text": "x" * 900_000})["properties"]["text"]) == 900_000
    # To register, to dial, and to take the dialler.
    assert (tmp_path / "proxy.log").read_text().count("CONNECT localhost:") == 3
    assert (
        "plan of ada"
        in new_node("cy", env=trusted).start().run("--remote", ada.link, "search", "quagga").stdout
    )

    refused = new_node("refused", env=trusted | {"HTTPS_PROXY": f"http://ada:zebra@{web_proxy}"}).start()
    message = refused.error(6, "--remote", ada.link, "search", "quagga")
    assert "the proxy refused with status 40" in message and "zebra" not in message
    assert "certificate is not trusted" in new_node("wary").start().error(
        6, "--remote", ada.link, "search", "quagga"
    )
    relay.stop()
    assert "down behind its proxy" in bo.error(6, "--remote", ada.link, "search", "quagga")
