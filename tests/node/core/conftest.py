import pytest

import xm.node.daemon.table  # noqa: F401 - fills the table
from xm.node.daemon.node import Node


@pytest.fixture
async def here(tmp_path, monkeypatch):
    """A node in this process."""
    # A node would otherwise keep this process's temporary files in its home from now on.
    monkeypatch.setattr("xm.node.core.core.keep_temporary_files_in", lambda folder: None)
    node = Node(tmp_path)
    yield node
    await node.close()
