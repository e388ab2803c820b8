import pytest


@pytest.fixture(scope="session")
def embedding_node(node_for_models):
    """The node, once it has the default embedder."""
    node_for_models.configure()
    node_for_models.run("doctor", "--wait")
    return node_for_models


@pytest.fixture
def node(embedding_node, space_for_models):
    space_for_models.configure()
    return space_for_models
