from functools import partial

import pytest
from model_server import ModelServer

from .replies import SHOP, configure


@pytest.fixture(scope="session")
def server():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def node(space_for_models, server):
    configure(space_for_models, server)
    server.will_say("no reply was scripted")
    return space_for_models


@pytest.fixture
def shop(owner):
    owner.call("schema.apply", text=SHOP)
    return owner


@pytest.fixture
def holder(holder):
    return partial(holder, model_budget=10**6)
