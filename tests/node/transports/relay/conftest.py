import pytest
from proxy import Proxy


@pytest.fixture
def relay(new_node):
    node = new_node("relay").start()
    node.run("relay", "serve", "--listen", "127.0.0.1:0")
    node.port = int(node.json("relay", "status")["serving"]["listen"].rpartition(":")[2])
    return node


@pytest.fixture
def join(relay, new_node):
    """Makes a node with a record and no listener, which waits at the relay."""

    def make(name="ada", *terms, **options):
        node = new_node(name, **options).start()
        node.run("relay", "use", relay.run("relay", "grant", name, *terms).stdout.strip())
        node.run("node", "create", "-t", "note", "-p", f"name=plan of {name}", "-p", "text=quagga")
        node.link = node.share(permissions=["read", "query", "write"])
        return node

    return make


@pytest.fixture
def front(relay):
    """A proxy before the relay, which grants and links then name."""
    proxy = Proxy(relay.port)
    relay.run("relay", "serve", "--url", f"ws://127.0.0.1:{proxy.port}")
    yield proxy
    proxy.close()


@pytest.fixture
def bo(new_node):
    return new_node("bo").start()
