"""Who can use the console's routes, and for what."""

import random
import re
from pathlib import Path
from urllib.parse import parse_qs

import httpx
import pytest
import trio
from nodes import Node, wait_for

from xm.errors import Denied, NotFound
from xm.node.daemon.table import OPERATIONS
from xm.node.transports.console import app
from xm.node.transports.console.sessions import Passes


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def ticket_of(node, *options):
    origin, _, fragment = node.json("ui", *options)["url"].partition("/#/browse?")
    return origin, parse_qs(fragment)["ticket"][0]


@pytest.fixture
def sign_in(node):
    with httpx.Client(params={"space": node.space}, trust_env=False, timeout=60) as web:

        def make(*options):
            web.base_url, ticket = ticket_of(node, *options)
            web.headers.update(bearer(web.post("/sign-in", headers=bearer(ticket)).json()["session"]))
            return web

        yield make


def test_only_a_session_gets_in(node, sign_in):
    web = sign_in()
    token = node.share(permissions=["read"]).rpartition("/")[2]
    for secret in ("none", token, ticket_of(node)[1]):
        assert web.post("/v1/query.nodes", headers=bearer(secret)).status_code == 401
    assert web.post("/v1/query.nodes").status_code == 200
    assert web.post("/sign-in").status_code == 401
    assert node.files_holding(web.headers["Authorization"].split()[1]) == []
    web.post("/sign-out")
    assert web.post("/v1/query.nodes").status_code == 401


def test_another_site_cannot_drive_it(sign_in):
    web = sign_in()
    assert web.post("/v1/query.nodes", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert web.post("/v1/query.nodes", headers={"Host": "rebound.example"}).status_code == 421
    asked = web.options(
        "/v1/query.nodes", headers={"Origin": "null", "Access-Control-Request-Method": "POST"}
    )
    assert "access-control-allow-origin" not in asked.headers
    front = web.get("/")
    assert "frame-ancestors 'none'" in front.headers["content-security-policy"]
    assert "unsafe" not in front.headers["content-security-policy"] and not web.cookies


def test_it_offers_just_the_operations_that_its_pages_use(sign_in):
    scripts = "".join(path.read_text() for path in Path(app.__file__).parent.glob("static/**/*.js"))
    used = set(re.findall(r'call\("([\w.]+)"', scripts))
    assert used == set(app.OFFERED)
    # None of these hands out a secret or changes a setting.
    owners = {name.partition(".")[0] for name in app.OFFERED if OPERATIONS[name].reach == "owner"}
    assert owners == {"device", "relay"} and not {"device.invite", "relay.grant"} & used
    assert not any(OPERATIONS[name].changes for name in app.PREVIEWED)
    assert sign_in().post("/v1/config.list").status_code == 404


def test_a_session_has_only_its_capability_and_ends_with_it(owner, holder, sign_in):
    owner.create("note", {"name": "n"})
    narrow, other = holder("read", types=["task"]), holder("read")
    web = sign_in("--cap", narrow.cap)
    assert web.post("/v1/query.nodes").json()["result"]["total"] == 0
    assert web.post("/v1/query.nodes", params={"preview": other.cap}).status_code == 404
    assert web.post("/v1/query.nodes", params={"preview": "root-cap"}).status_code == 404
    assert web.post("/v1/device.list").status_code == 403
    owner.revoke(narrow.cap)
    assert web.post("/v1/query.nodes").status_code == 403


def test_a_preview_is_what_the_holder_gets_and_leaves_no_trace(owner, peer, use, sign_in):
    owner.create("person", {"name": "Ada", "salary": 9})
    owner.instruct("Use tabs", layer="local")
    owner.instruct("Be brief")
    web = sign_in()
    for terms in ({"hide": ["salary"]}, {}):
        shared = owner.share("read,query,write", holder=peer.status["node_id"], rate="5/day", **terms)
        requests = {"query.nodes": {}, "query.types": {}, "search": {"text": "Ada"}, "context": {}}
        preview = {"preview": shared["id"]}
        for _ in range(2):
            seen = {op: web.post(f"/v1/{op}", json=a, params=preview).json() for op, a in requests.items()}
        assert web.post("/v1/forget", json={"refs": ["Ada"]}, params=preview).status_code == 403
        assert owner.call("audit", capability=shared["id"])["items"] == []
        for op, arguments in requests.items():
            assert seen[op]["result"] == use(shared["link"]).call(op, **arguments)


def test_a_draft_grants_nothing_and_becomes_exactly_what_it_showed(owner, holder, guest, sign_in):
    owner.create("person", {"name": "Ada", "salary": 9})
    draft = owner.call("cap.attenuate", permissions=["read"], hide=["salary"], ttl="1h", draft=True)["id"]
    seen = sign_in().post("/v1/node.get", json={"ref": "Ada"}, params={"preview": draft}).json()["result"]
    assert seen["properties"] == {"name": "Ada"}
    for client, operation in ((owner, "cap.export"), (holder("read"), "cap.confirm")):
        with pytest.raises(NotFound):
            client.call(operation, ref=draft)
    with pytest.raises(Denied):
        guest("read").call("cap.attenuate", draft=True)
    owner.update("Ada", {"bonus": 1})
    made = owner.call("cap.confirm", ref=draft)
    assert (made["status"], made["fields"]) == ("active", {"person": ["name"]}) and made["expires_at"]
    with pytest.raises(NotFound):
        owner.call("cap.confirm", ref=draft)


def test_a_remote_session_reaches_only_the_other_node(node, owner, peer, sign_in):
    owner.create("note", {"name": "mine"})
    with Node(peer.home, node.space).client() as other:
        other.create("note", {"name": "theirs"})
        link = other.share("read")["link"]
    web = sign_in("--remote", link)
    assert [each["properties"] for each in web.post("/v1/query.nodes").json()["result"]["items"]] == [
        {"name": "theirs"}
    ]
    for operation in {*app.OFFERED} - {*app.FORWARDED}:
        assert web.post(f"/v1/{operation}").status_code == 403
    assert web.post("/v1/query.nodes", params={"preview": "root-cap"}).status_code == 403
    assert node.files_holding(link.rpartition("/")[2]) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_layout_gives_each_box_a_cell_of_its_own(sign_in, seed):
    rng, web = random.Random(seed), sign_in()
    boxes = rng.choice([1, 2, 3, 40])
    arrows = [[rng.randrange(boxes), rng.randrange(boxes + 1)] for _ in range(rng.choice([0, 2, 60]))]
    picture = {"boxes": boxes, "arrows": arrows, "cell": rng.uniform(0.1, 3)}
    places = web.post("/layout", json=picture).json()["places"]
    assert len(set(map(tuple, places))) == boxes
    assert web.post("/layout", json=picture | {"boxes": 1001}).status_code == 400
    assert web.post("/layout", json=picture, headers=bearer("none")).status_code == 401


def test_the_last_use_outlives_a_restart_and_a_session_does_not(new_node):
    node = new_node().start()
    node.json("cap", "create", "--permissions", "read", "--name", "reader")
    assert node.json("cap", "inspect", "reader")["last_used_at"] is None
    node.json("--cap", "reader", "query", "nodes")
    used = wait_for(lambda: node.json("cap", "inspect", "reader")["last_used_at"])
    _, ticket = ticket_of(node)
    node.restart()
    assert node.json("cap", "inspect", "reader")["last_used_at"] == used
    origin, _ = ticket_of(node)
    assert httpx.post(f"{origin}/sign-in", headers=bearer(ticket), trust_env=False).status_code == 401
    taken = node.listen()["listen"][0].rpartition(":")[2]
    assert f"port {taken}" in node.error(1, "ui", "--port", taken)


async def test_a_pass_expires(autojump_clock):
    passes, capability = Passes(300), object()
    secret = passes.issue(capability)
    await trio.sleep(299)
    assert passes.find(secret) is capability
    await trio.sleep(2)
    assert passes.find(secret) is None
