"""A link that binds itself to the first node that uses it."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from nodes import Node

import xm


@pytest.fixture(scope="module")
def third(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("third")).start()
    yield node
    node.stop()


def test_the_first_node_gets_it_and_the_owner_sees_which(node, peer, third):
    made = node.json("cap", "create", "--permissions", "read", "--claim", "--name", f"{node.space}-chat")
    link = node.run("cap", "export", made["id"]).stdout.strip()
    assert "the first node that uses it" in node.run("cap", "inspect", made["id"]).stdout
    # Looking at it, and the owner's own trials, claim nothing.
    third.run("cap", "inspect", link)
    node.run("--cap", made["id"], "query", "nodes")
    node.client(remote=link).nodes()
    peer.run("peer", "add", node.space, link)
    peer.run("peer", "remove", node.space)
    assert "claimed by another node" in third.error(3, "--remote", link, "query", "nodes")
    claimed, holder = node.json("cap", "inspect", made["id"]), peer.status["node_id"]
    assert claimed["holder"] == holder and claimed["claimed_at"]
    assert f"{holder}, which claimed it" in node.run("cap", "list", "--limit", "10000").stdout
    log = node.json("audit", "--capability", made["id"])["items"]
    assert [each["node"] for each in log if each["operation"] == "claim"] == [holder]


def test_of_two_at_once_exactly_one_gets_it(node, peer, third):
    for _ in range(5):
        link = node.share(permissions=["read"], claim=True)
        with ThreadPoolExecutor() as both:
            done = both.map(
                lambda each, link=link: each.run("--remote", link, "space", "list", code=None), (peer, third)
            )
        assert sorted(each.returncode for each in done) == [0, 3]


def test_a_bearer_cannot_use_or_claim_it(node, owner, use):
    url = owner.call("daemon.listen", http="127.0.0.1:0")["http"]
    made = owner.share("read", claim=True)
    reply = httpx.post(
        f"{url}/v1/query.nodes", json={}, headers={"Authorization": f"Bearer {made['link']}"}, trust_env=False
    )
    assert reply.status_code == 401 and use(made["link"]).nodes()["total"] == 0
    with pytest.raises(xm.Denied, match="bearer"):
        owner.call("cap.export", ref=owner.share("read", claim=True)["id"], format="token")


def test_a_child_stays_with_the_claimant_unless_it_may_reshare(node, owner, guest, third):
    claimant = guest("read", claim=True)
    assert third.error(3, "--remote", claimant.share("read")["link"], "query", "nodes")
    with pytest.raises(xm.Denied, match="reshare"):
        claimant.share("read", claim=True)
    third.run(
        "--remote", guest("read,reshare", claim=True).share("read", claim=True)["link"], "query", "nodes"
    )
    assert owner.share("read", parent=owner.share("read", claim=True)["id"])["claim"]
    with pytest.raises(xm.InvalidInput, match="not both"):
        owner.share("read", claim=True, holder=third.status["node_id"])


def test_a_claim_outlasts_a_kill_and_a_restore(new_node, peer, third, tmp_path):
    node = new_node()
    node.listen()
    link = node.share(permissions=["read"], claim=True)
    node.run("backup", tmp_path / "before")
    peer.run("--remote", link, "query", "nodes")
    node.kill()
    node.start()
    assert third.error(3, "--remote", link, "query", "nodes")
    node.run("restore", tmp_path / "before", "--yes")
    node.start()
    assert "claimed by another node" in third.error(3, "--remote", link, "query", "nodes")
    peer.run("--remote", link, "query", "nodes")
