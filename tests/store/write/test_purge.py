import pytest

from xm.errors import Conflict, Denied, NotFound

from ..office import OFFICE, link, links, put, rows, staff

CODES = ("zq4417old", "zq9021new")


def test_no_file_holds_a_purged_text_wherever_it_had_gone(new_node):
    node = new_node().start()
    with node.client() as client:
        client.call("schema.apply", text=OFFICE)
        client.call("cap.attenuate", name="narrow", permissions=["read", "query"], types=["door"])
        client.call("cap.attenuate", name="proposer", permissions=["propose"])
        client.create("door", {"name": "back", "code": "open"})
        client.create(
            "door", {"name": "front", "code": CODES[0]}, source=f"It is {CODES[0]}", idempotency_key="k"
        )
        client.apply([{"op": "put", "ref": "front", "values": {"code": CODES[1]}}], idempotency_key="l")
        client.apply([link("near", source="front", target="back")], source=f"{CODES[1]} opens it")
        with node.client(cap="proposer") as proposer:
            assert proposer.update("front", {"hint": CODES[1]})["status"] == "proposed"
        with node.client(cap="narrow") as narrow:
            for reader in (client, narrow):
                assert reader.search(CODES[1])["items"][0]["properties"]["name"] == "front"
                assert rows(reader, f"SELECT ?s {{ ?s xm:code '{CODES[1]}' }}")
        assert all(map(node.files_holding, CODES))

        assert client.call("node.purge", ref="front")["links"] == 1

        assert [node.files_holding(code) for code in CODES] == [[], []]
        assert client.search(CODES[1])["total"] == client.links()["total"] == 0
        values = str(rows(client, "SELECT ?o { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"))
        assert not [code for code in CODES if code in values]
        assert [event["action"] for event in client.history("back")["items"]] == ["created"]
        with pytest.raises(NotFound):
            client.history("front")


@pytest.mark.parametrize("end", [lambda client: client.delete("front"), lambda client: client.call("undo")])
def test_a_deleted_or_undone_record_can_be_purged_by_name(node, free, end):
    secret = f"secret-of-{node.space}"
    free.create("door", {"name": "front", "code": secret})
    end(free)
    free.call("node.purge", ref="front")
    assert node.files_holding(secret) == []


def test_a_relation_that_outlives_the_record_forgets_it(node, office):
    staff(office)
    source = f"Ada of {node.space} sits there"
    office.apply([link("Booking", desk="1,A", user="Ada")], source=source)
    office.call("node.purge", ref="Ada")
    assert links(office) == [("1,A",)]
    assert "Ada" not in str(office.history("1,A"))
    assert node.files_holding(source) == []


def test_a_proposal_that_names_the_record_by_a_compound_key_goes_too(node, office, guest):
    staff(office)
    secret = f"drawer-of-{node.space}"
    proposer = guest("propose")
    proposer.apply([put("Desk", floor=1, label="a", note=secret)])
    kept = proposer.apply([put("Desk", floor=2, label="B")])
    office.call("node.purge", ref="1,A")
    assert [each["id"] for each in office.call("proposal.list")["items"]] == [kept["id"]]
    assert node.files_holding(secret) == []


def test_nothing_brings_a_purged_record_back(free):
    batch = free.apply([put("door", name="front")], idempotency_key="k")["id"]
    free.call("node.purge", ref="front")
    with pytest.raises(Conflict, match="purged"):
        free.call("undo", batch=batch)
    with pytest.raises(Conflict, match="purged"):
        free.apply([put("door", name="front")], idempotency_key="k")


def test_a_purge_points_out_deleted_records_of_the_same_name(free, notices):
    older = free.create("door", {"name": "front"})["id"]
    free.delete("front")
    free.create("door", {"name": "front"})
    free.call("node.purge", ref="front")
    assert older in notices[0]


def test_a_purge_needs_admin(free, guest):
    free.create("door", {"name": "front"})
    with pytest.raises(Denied, match="'admin'"):
        guest("read", "write", "history").call("node.purge", ref="front")


def test_a_link_leaves_the_keyring_with_the_last_record_that_held_it(node, free, new_space, connect, peer):
    link, other = new_space(peer).share(permissions=["read"]), new_space(node)
    token = link.rpartition("/")[2]
    locator = free.create("door", {"name": "front", "via": link})["properties"]["via"]
    free.create("door", {"name": "back"}, source=f"see {link}")
    connect(other).create("note", {"via": link})
    for name in ("front", "back"):
        free.call("node.purge", ref=name)
        assert free.call("cap.export", ref=locator)["link"] == link
    free.drop_space(other.space)
    assert node.files_holding(token) == []


@pytest.mark.parametrize("end", ["cap.revoke", "proposal.reject"])
def test_a_proposal_that_is_withdrawn_or_rejected_leaves_the_disk(node, free, holder, end):
    proposer, secret = holder("propose"), f"plan-of-{node.space}"
    id_ = proposer.create("note", {"text": secret * 500})["id"]
    assert node.files_holding(secret)
    free.call(end, **({"ref": proposer.cap} if end == "cap.revoke" else {"id": id_}))
    assert node.files_holding(secret) == []
