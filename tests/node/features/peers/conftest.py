import pytest
from nodes import Node
from proxy import Proxy, port_of


@pytest.fixture(scope="session")
def reader_node(tmp_path_factory):
    """It does not listen, and no other tests use it, so its connections go where these tests send them."""
    node = Node(tmp_path_factory.mktemp("reader")).start()
    yield node
    node.stop()


@pytest.fixture
def reader(reader_node, node):
    """A fresh space on a second node, with no peers."""
    fresh = Node(reader_node.home, node.space)
    with fresh.client() as client:
        client.call("space.create", name=fresh.space)
        yield fresh
        for peer in client.call("peer.list")["items"]:
            client.call("peer.remove", name=peer["name"])
        for space in client.call("space.list")["items"]:
            if "mirror" in space:
                client.call("space.drop", name=space["name"])


@pytest.fixture
def me(reader, connect):
    return connect(reader)


@pytest.fixture
def source(node):
    with node.client() as client:
        yield client


@pytest.fixture
def befriend(node, me):
    """Adds the first node as a peer of the second, under a new link. Returns the capability's id."""

    def add(name="bob", permissions="read,query", **terms):
        link = node.share(permissions=permissions.split(","), **terms)
        me.call("peer.add", name=name, link=link)
        return me.call("cap.inspect", ref=link)["id"]

    return add


@pytest.fixture
def mirror(reader, connect):
    return connect(reader, space="bob")


@pytest.fixture
def proxy(node, me, befriend):
    """Carries the connection to the peer `bob`."""
    proxy = Proxy(port_of(node))
    befriend(permissions="read,query,write")
    me.call("peer.move", name="bob", address=f"127.0.0.1:{proxy.port}")
    yield proxy
    proxy.close()
