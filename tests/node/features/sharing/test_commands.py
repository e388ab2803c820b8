"""Sharing between two nodes, through the installed command line."""

import json
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

from nodes import Node, wait_for

from xm.captp import Identity

JOIN = "SELECT ?n ?t { ?topic xm:name ?n ; xm:cites ?source . ?source xm:title ?t }"


def export(node, name):
    return node.run("cap", "export", name, "--format", "sturdyref").stdout.removesuffix("\n")


def test_a_second_node_queries_writes_and_keeps_a_link(node, peer):
    node.run("node", "create", "-t", "topic", "-p", "name=ocap")
    node.run("node", "create", "-t", "source", "-p", "title=Robust Composition")
    node.run("link", "create", "ocap", "Robust Composition", "-t", "cites")
    node.run("cap", "create", "--permissions", "read,query", "--name", "for-b")
    link = export(node, "for-b")
    assert re.fullmatch(r"ocapn://tcp-tls/127\.0\.0\.1:\d+/s/[\w-]+", link)

    (row,) = peer.json("--remote", link, "query", "sparql", JOIN)["results"]["bindings"]
    assert (row["n"]["value"], row["t"]["value"]) == ("ocap", "Robust Composition")

    create = ("node", "create", "-t", "note", "-p", "name=from-b")
    refused = peer.run("--remote", link, *create, code=3)
    assert refused.stderr == "Error: capability does not permit 'create' operation\n"
    writer = node.json("cap", "create", "--permissions", "create")["id"]
    peer.run("--remote", export(node, writer), *create)
    record, b = node.json("node", "get", "from-b"), peer.status["node_id"]
    assert (record["origin"], record["updated_by"]) == (b, {"node": b, "capability": writer})

    local = Node(peer.home, f"notes-{node.space}")
    note = local.json("node", "create", "-t", "note", "-p", f"references={link}")
    rdf = local.run("query", "sparql", "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }", "--json")
    assert node.status["node_id"] in rdf.stdout
    assert link.rpartition("/")[2][:20] not in rdf.stdout
    assert peer.json("--remote", note["properties"]["references"], "node", "get", "ocap")["type"] == "topic"


def test_an_expired_revoked_or_altered_link_is_denied(node, peer):
    made = node.json("cap", "attenuate", "root-cap", "--permissions", "read", "--ttl", "7d")
    assert made["permissions"] == ["read"] and made["expires_at"]
    link = export(node, made["id"])
    assert peer.json("--remote", link, "query", "nodes")["total"] == 0

    altered = link[:-100] + ("B" if link[-100] == "A" else "A") + link[-99:]
    assert "altered" in peer.error(3, "--remote", altered, "query", "nodes")
    assert "cut short" in peer.error(3, "--remote", link[:-1], "query", "nodes")

    node.run("cap", "revoke", made["id"])
    assert peer.error(3, "--remote", link, "query", "nodes") == "capability was revoked"

    brief = node.share(permissions=["read"], ttl="1s")
    wait_for(lambda: peer.run("--remote", brief, "query", "nodes", code=None).returncode)
    assert peer.error(3, "--remote", brief, "query", "nodes") == "capability has expired"


def test_a_server_with_another_key_never_receives_the_token(node, new_node, tmp_path):
    pem = tmp_path / "other.pem"
    pem.write_bytes(Identity.generate().to_pem())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    tls.num_tickets = 0

    def record(listener):
        received = b""
        with tls.wrap_socket(listener.accept()[0], server_side=True) as stream:
            try:
                stream.sendall(b"xm-tls/1" + bytes(32))
                while data := stream.recv(4096):
                    received += data
            except OSError:
                pass
        return received

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        received = pool.submit(record, listener)
        link = re.sub(r":\d+/", f":{listener.getsockname()[1]}/", node.share(permissions=["read"]))
        assert "another key" in new_node().start().error(3, "--remote", link, "query", "nodes")
        assert received.result() == b""


def test_a_link_to_one_space_shows_nothing_of_another(node, peer):
    other = Node(node.home, f"{node.space}-private")
    node.run("node", "create", "-t", "supplier", "-p", "name=Acme", "-p", "terms=open")
    hidden = other.json("node", "create", "-t", "supplier", "-p", "name=Acme", "-p", "terms=kickback")
    remote = ("--remote", node.share(permissions=["read", "query", "history"]))
    for command in (
        ("query", "nodes"),
        ("search", "Acme kickback"),
        ("space", "list"),
        ("query", "sparql", "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"),
    ):
        output = peer.run(*remote, *command, "--json").stdout
        assert not any(text in output for text in ("kickback", other.space, hidden["id"]))
    peer.error(4, *remote, "node", "get", hidden["id"])
    existing, absent = (peer.error(3, *remote, "--space", s, "query", "nodes") for s in (other.space, "none"))
    assert existing.replace(other.space, "none") == absent


def test_every_read_and_write_command_works_remotely(node, peer, owner):
    link = node.share(permissions=["read", "query", "write", "history", "schema", "admin"])

    def remote(*arguments, **options):
        return peer.json("--remote", link, *arguments, **options)

    assert remote("schema", "validate", "tasks")["valid"]
    remote("schema", "apply", "tasks")
    remote("schema", "rollback", "--allow-loss")
    remote("node", "create", "-t", "service", "-p", "name=api")
    remote("import", "-", input=json.dumps({"type": "service", "properties": {"name": "db"}}))
    remote("apply", "-", input=json.dumps([{"op": "put", "type": "service", "values": {"name": "old"}}]))
    assert remote("node", "update", "api", "-p", "port=80")["properties"] == {"name": "api", "port": "80"}
    remote("link", "create", "api", "db", "-t", "uses")
    for read in (
        ("node", "get", "api"),
        ("node", "history", "api"),
        ("link", "list"),
        ("query", "nodes", "--type", "service", "--filter", "name=db"),
        ("query", "backlinks", "db"),
        ("query", "path", "api", "db"),
        ("query", "sparql", "SELECT ?n { ?s xm:uses/xm:name ?n }"),
        ("search", "api"),
        ("schema", "show"),
        ("schema", "history"),
        ("proposal", "list"),
    ):
        assert remote(*read) == node.json(*read), read
    assert remote("ask", "what is db?") == node.json("ask", "what is db?")
    remote("link", "delete", "api", "db", "-t", "uses")
    remote("node", "delete", "db")
    remote("undo")
    remote("node", "purge", "old", "--yes")
    assert [record["properties"]["name"] for record in owner.nodes()["items"]] == ["api", "db"]
    assert owner.links()["total"] == 0
    assert [space["name"] for space in remote("space", "list")["items"]] == [node.space]
    assert remote("audit")["items"][0]["operation"] == "space.list"
    remote("space", "drop", node.space, "--yes")
    assert "dropped" in peer.error(3, "--remote", link, "query", "nodes")


def test_a_holder_narrows_a_link_for_a_third_node(node, peer, new_node, staff):
    name = f"{node.space}-b"
    node.run(
        "cap", "create", "--permissions", "read,query", "--name", name, "-t", "Person", "--hide", "salary"
    )
    narrow = (
        "cap",
        "attenuate",
        "--permissions",
        "read",
        "--ttl",
        "1h",
        "--fields",
        "name",
        "--name",
        "for-c",
    )
    link = peer.json("--remote", export(node, name), *narrow)["link"]
    third = new_node().start()
    assert third.json("--remote", link, "node", "get", "Ada")["properties"] == {"name": "Ada"}
    assert third.json("cap", "inspect", link)["fields"] == {"Person": ["name"]}
    assert re.search(
        rf"^  {name} .*\n    {name}/for-c ", node.run("cap", "list", "--limit", 5000).stdout, re.M
    )
    node.run("cap", "revoke", name)
    third.error(3, "--remote", link, "node", "get", "Ada")
    assert f"{name}/for-c" in node.run("audit", "--capability", name, "--outcome", "denied").stdout


def test_inspecting_a_link_does_not_send_it_to_the_remote_node(node, peer, owner):
    bystander = owner.call("cap.attenuate", permissions=["read"])["id"]
    asker = Node(peer.home, env={"XM_REMOTE": export(node, bystander)})
    assert asker.json("cap", "inspect", node.share(permissions=["query"]))["permissions"] == ["query"]
    assert owner.call("audit", capability=bystander)["items"] == []


def test_the_owner_reviews_a_proposal_as_a_diff(node, peer, staff):
    remote = ("--remote", node.share(permissions=["propose"]))
    first = peer.json(*remote, "node", "update", "Ada", "-p", "city=Rome", "--source", "she said so")["id"]
    second = peer.json(*remote, "node", "delete", "Bo")["id"]
    listed = node.run("proposal", "list").stdout
    assert all(text in listed for text in (first, "Oslo", "Rome", "she said so", "deleted Person Bo"))
    node.run("proposal", "accept", first)
    node.run("proposal", "reject", second)
    assert [each["properties"]["city"] for each in staff.nodes("Person")["items"]] == ["Rome", "Lima"]
    assert node.run("proposal", "list").stdout == "No proposals.\n"
