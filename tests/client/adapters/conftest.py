import asyncio
import socket

import pytest

import xm


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Each framework can send traces. The daemon is on a Unix socket, so nothing needs an address."""
    tried = []
    connect = socket.socket.connect

    def refuse(*address, **_):
        tried.append(address)
        raise OSError("these tests use no network")

    def connect_locally(self, address):
        return connect(self, address) if self.family == socket.AF_UNIX else refuse(address)

    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")
    monkeypatch.setattr(socket.socket, "connect", connect_locally)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert tried == []


@pytest.fixture
def run():
    """Runs a coroutine. The frameworks need asyncio, and an async test would get trio."""
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def connect_async(node, run):
    made = []

    def make(**options):
        made.append(xm.connect_async(node.home, **{"space": node.space, **options}))
        return made[-1]

    yield make
    for client in made:
        run(client.aclose())


@pytest.fixture
def memory(connect_async):
    return connect_async()
