"""Two nodes, each behind its own NAT, and a relay between them, in network namespaces of this test's own.

It needs root, iproute2 and nftables, and runs with `make faults`, which prints how long each recovery took.
"""

import ctypes
import os
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from node.transports.console.browser import Browser
from nodes import XM, Node, wait_for

import xm

pytestmark = pytest.mark.skipif(
    not os.environ.get("FAULT_NETWORKS"), reason="runs with 'make faults', as root"
)

RELAY = "198.51.100.1"


class Networks:
    """No namespace has a way to the machine's own network."""

    def __init__(self):
        self._prefix = f"xm{os.getpid()}-"
        self._made = []

    def run(self, name, *command, **options):
        return subprocess.run(["ip", "netns", "exec", self._prefix + name, *command], check=True, **options)

    def script(self, name, *lines):
        self.run(name, "sh", "-ec", "\n".join(lines))

    def add(self, name):
        subprocess.run(["ip", "netns", "add", self._prefix + name], check=True)
        self._made.append(name)
        self.script(name, "ip link set lo up", "echo 1 > /proc/sys/net/ipv4/ip_forward")

    def wire(self, one, its_end, other, other_end):
        self.script(one, f"ip link add {its_end} type veth peer name {other_end} netns {self._prefix}{other}")
        for name, end in ((one, its_end), (other, other_end)):
            self.script(name, f"ip link set {end} up")

    def add_home(self, name, number):
        """Both homes have the same private addresses, and nothing gets in unasked."""
        router = f"{name}-router"
        self.add(router), self.add(name)
        self.wire("internet", name, router, "wan"), self.wire(router, "lan", name, "eth")
        self.script("internet", f"ip addr add 10.{number}.0.1/24 dev {name}")
        self.script(
            router,
            f"ip addr add 10.{number}.0.2/24 dev wan; ip route add default via 10.{number}.0.1",
            "ip addr add 192.168.1.1/24 dev lan",
            "nft add table ip home",
            "nft add chain ip home out '{ type nat hook postrouting priority 100; }'",
            "nft add rule ip home out oifname wan masquerade",
            "nft add chain ip home through '{ type filter hook forward priority 0; }'",
            "nft add chain ip home faults '{ type filter hook forward priority -1; }'",
            "nft add rule ip home through iifname wan ct state new drop",
            "nft add chain ip home own '{ type filter hook input priority 0; policy drop; }'",
        )
        self.script(name, "ip addr add 192.168.1.2/24 dev eth; ip route add default via 192.168.1.1")

    def fault(self, name, rule):
        self.script(
            f"{name}-router", "nft flush chain ip home faults", rule and f"nft add rule ip home faults {rule}"
        )

    def start(self, name, home):
        self.run(name, XM, "--home", home, "daemon", "start", stdout=subprocess.DEVNULL)
        return Node(home)

    @contextmanager
    def entered(self, name):
        """This thread, and the programs that it starts, are in that namespace meanwhile."""
        setns = ctypes.CDLL(None).setns
        with open("/proc/thread-self/ns/net") as own, open(f"/run/netns/{self._prefix}{name}") as other:
            assert setns(other.fileno(), 0) == 0
            try:
                yield
            finally:
                assert setns(own.fileno(), 0) == 0

    def remove(self):
        for name in self._made:
            subprocess.run(["ip", "netns", "del", self._prefix + name], check=False)


@pytest.fixture
def networks():
    made = Networks()
    try:
        made.add("internet")
        made.script("internet", f"ip addr add {RELAY}/32 dev lo")
        made.add_home("ada", 1), made.add_home("bo", 2)
        yield made
    finally:
        made.remove()


def test_sharing_comes_through_new_addresses_a_partition_and_loss(networks, new_node, connect):
    relay, ada, bo = (new_node(name) for name in ("internet", "ada", "bo"))
    for node in (relay, ada, bo):
        networks.start(node.home.name, node.home)
    relay.run("relay", "serve", "--listen", f"{RELAY}:8557")
    # Its own address is in its links, and at the other home leads to the wrong machine.
    ada.run("daemon", "start", "--listen", "tcp://0.0.0.0:8555")
    ada.run("relay", "use", relay.run("relay", "grant", "ada").stdout)
    link = ada.share(permissions=["read", "write"], claim=True)
    owner, remote, mirror = connect(ada), connect(bo, remote=link), connect(bo, space="ada")
    peer = bo.json("peer", "add", "ada", link)
    assert peer["way"] == "relay" and "192.168.1.2:8555" in [each["hint"] for each in peer["hints"]]
    bo.run("peer", "follow", "ada")
    bo.run("peer", "sync", "ada")

    def recovers(what):
        started, count = time.monotonic(), owner.nodes()["total"] + 1
        owner.create("note", {"after": what})
        wait_for(lambda: mirror.nodes()["total"] == count)
        assert remote.nodes()["total"] == count
        print(f"\nback {time.monotonic() - started:.1f} s after {what}", end="")

    recovers("nothing")
    for number, name in enumerate(("ada", "bo"), start=1):
        wan = f"ip addr flush dev wan; ip addr add 10.{number}.0.3/24 dev wan"
        networks.script(f"{name}-router", wan, f"ip route add default via 10.{number}.0.1")
        recovers(f"a new public address for {name}")
        own = (
            "ip addr flush dev eth; ip addr add 192.168.1.3/24 dev eth; ip route add default via 192.168.1.1"
        )
        networks.script(name, own)
        recovers(f"a new private address for {name}")
        for seconds in (9, 22):
            networks.fault(name, "drop")
            time.sleep(seconds)
            assert bo.json("peer", "list")["items"][0]["status"] == "unreachable"
            networks.fault(name, "")
            recovers(f"{seconds} s in which {name} was cut off")
    relay.kill()
    networks.start("internet", relay.home)
    recovers("a restart of the relay")

    for name in ("ada", "bo"):
        networks.fault(name, "numgen random mod 100 '<' 5 drop")
    for number in range(100):
        while True:
            with suppress(xm.Unreachable):
                remote.create("lossy", {"number": number, "text": "x" * 5_000}, idempotency_key=str(number))
                break
    recovers("100 writes with 5% of packets lost at each router, and still losing them")
    for client in (owner, mirror):
        assert [each["properties"]["number"] for each in client.nodes("lossy")["items"]] == list(range(100))


def test_the_console_sees_a_peer_go_away_and_come_back(networks, new_node):
    ada, bo = (networks.start(name, new_node(name).home) for name in ("internet", "bo"))
    ada.run("daemon", "start", "--listen", f"tcp://{RELAY}:8555")
    ada.run("node", "create", "-t", "note", "-p", "name=n")
    bo.run("peer", "add", "ada", ada.share(permissions=["read"]))
    bo.run("peer", "follow", "ada")
    with networks.entered("bo"):
        page = Browser()
        try:
            page.open(bo.json("ui")["url"])
            page.go("sharing", tab="peers")
            page.sees("active", "current")
            for rule, state in (("drop", "unreachable"), ("", "active")):
                networks.fault("bo", rule)
                started = time.monotonic()
                page.sees(state)
                assert rule == "" or "current" not in page.text
                print(f"\nthe card said {state} after {time.monotonic() - started:.1f} s", end="")
            page.sees("current")
        finally:
            page.driver.quit()
