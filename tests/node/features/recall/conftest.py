import uuid

import pytest
from repositories import repository


@pytest.fixture
def home(new_node):
    """Projects and the user's own space belong to a whole node, so the shared one will not do."""
    return new_node().start()


@pytest.fixture
def at(home, connect):
    """Makes clients that work in a folder."""
    return lambda folder, **options: connect(home, folder=folder, **options)


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop", "git@example.com:acme/shop.git")


@pytest.fixture
def blog(tmp_path):
    return repository(tmp_path / "blog")


@pytest.fixture
def said():
    """Captures one exchange, and returns its id."""

    def capture(client, prompt, answer="Understood.", **more):
        exchange = {"key": uuid.uuid4().hex, "prompt": prompt, "answer": answer, "client": "codex", **more}
        return next(iter(client.call("capture", exchanges=[exchange])["ids"]), None)

    return capture
