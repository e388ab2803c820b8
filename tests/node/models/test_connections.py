import os
from contextlib import closing
from pathlib import Path

from model_server import ModelServer


def test_a_call_to_anthropic_connects_to_nothing_else(new_node, tmp_path):
    (refused := tmp_path / "refused").touch()
    env = {"PYTHONPATH": str(Path(__file__).with_name("refusing")), "REFUSED_HOSTS": str(refused)}
    # A proxy on loopback would hide where a request goes.
    env |= {name: "" for name in os.environ if name.lower().endswith("_proxy")}
    node = new_node(env=env | {"ANTHROPIC_API_KEY": "made-up"}).start()
    with closing(ModelServer()) as server:
        node.configure(model="anthropic/claude-sonnet-4-5", api_base=server.url.removesuffix("/v1"))
        node.run("write", "Ada lives in London.", code=None)
        assert server.requests
    assert refused.read_text() == ""
