import gc
import itertools
import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings
from nodes import Node, require

for name in [name for name in os.environ if name.startswith("XM_")]:
    del os.environ[name]
# Tests of embeddings ask for them.
os.environ["XM_EMBEDDER"] = "none"

# The same examples in every run, however slow the machine is.
settings.register_profile(
    "steady", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")

_numbers = itertools.count()


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    # One more, since each often waits for a daemon.
    return (yield) + 1


def pytest_runtest_setup(item):
    programs = [name for mark in item.iter_markers("needs") for name in mark.args]
    programs += ["chromium", "chromedriver"] if "browser" in item.fixturenames else []
    require(*programs)


def pytest_collection_finish():
    # Spares every later collection the modules and tests, which all stay.
    gc.freeze()


@pytest.fixture
def new_node(tmp_path):
    """Makes nodes with homes of their own, for tests that start, stop or break a daemon."""
    made = []

    def make(name=None, **options):
        made.append(Node(tmp_path / (name or f"home{len(made)}"), **options))
        return made[-1]

    yield make
    for node in made:
        node.stop()


def _shared(tmp_path_factory, **options):
    node = Node(tmp_path_factory.mktemp("home"), **options)
    node.listen()
    yield node
    node.stop()


@pytest.fixture(scope="session")
def shared_node(tmp_path_factory):
    yield from _shared(tmp_path_factory)


@pytest.fixture(scope="session")
def peer(tmp_path_factory):
    """A second node, from which tests use links."""
    yield from _shared(tmp_path_factory)


@pytest.fixture(scope="session")
def node_for_models(tmp_path_factory):
    """One for all tests, because litellm and ONNX are slow to load. Its config.toml chooses the models."""
    yield from _shared(tmp_path_factory, env={"XM_EMBEDDER": ""})


@pytest.fixture
def new_space():
    """Makes a fresh space on a running node."""

    def make(running):
        fresh = Node(running.home, f"space{next(_numbers)}", running.env)
        with fresh.client() as client:
            client.call("space.create", name=fresh.space)
        return fresh

    return make


@pytest.fixture
def node(shared_node, new_space):
    """A fresh space on a running, listening node that tests share."""
    return new_space(shared_node)


@pytest.fixture
def space_for_models(node_for_models, new_space):
    """The only space in use on its node, which has no model yet."""
    node_for_models.configure(embedder="none")
    fresh = new_space(node_for_models)
    yield fresh
    # Or its jobs and texts would go to the next test's models.
    with fresh.client() as client:
        for space in client.call("space.list")["items"]:
            if space["name"] == fresh.space:
                client.call("space.drop", name=fresh.space)


@pytest.fixture
def notices():
    """What the clients below have been told."""
    return []


@pytest.fixture
def connect(notices):
    """Makes clients of a node, and closes them after the test."""
    with ExitStack() as clients:
        yield lambda node, **options: clients.enter_context(
            node.client(**{"on_notice": notices.append, **options})
        )


@pytest.fixture
def owner(node, connect):
    return connect(node)


@pytest.fixture
def client(owner):
    return owner


@pytest.fixture
def holder(node, owner, connect):
    """Makes local clients that each act under a new capability, whose id is their `cap`."""

    def make(permissions="read", **terms):
        made = owner.call("cap.attenuate", permissions=permissions.split(","), **terms)
        client = connect(node, cap=made["id"])
        client.cap = made["id"]
        return client

    return make


@pytest.fixture
def use(peer, connect):
    """Makes clients that use a link from the second node."""
    return lambda link, **options: connect(peer, remote=link, **options)


@pytest.fixture
def guest(node, peer, connect):
    """Makes clients on the second node, each with a new link."""

    def make(*permissions, session=None, **terms):
        link = node.share(permissions=",".join(permissions).split(","), **terms)
        return connect(peer, remote=link, session=session)

    return make
