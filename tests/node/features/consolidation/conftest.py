import pytest
from nodes import Node

from .rig import Clock


@pytest.fixture(scope="session")
def clock(tmp_path_factory):
    """It only ever moves forward, so tests count from their own start."""
    return Clock(tmp_path_factory.mktemp("clock") / "offset")


@pytest.fixture(scope="session")
def clocked_node(tmp_path_factory, clock):
    node = Node(tmp_path_factory.mktemp("home"), env=clock.env)
    node.listen()
    yield node
    node.stop()


@pytest.fixture
def node(clocked_node, new_space):
    yield new_space(clocked_node)
    clocked_node.configure()
