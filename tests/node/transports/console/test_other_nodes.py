"""The pages about peers and devices, and the console for a link that another node has shared."""

import pytest
from node.features.peers.apart.rig import Household, apart, together
from nodes import wait_for


@pytest.fixture
def house(new_node):
    made = Household(new_node, None)
    yield made
    made.close()


def test_a_teammate_browses_what_was_shared(console_of, node, owner, peer, ada):
    link = node.share(permissions=["read", "query", "update", "history"], hide=["salary"])
    page = console_of(peer, "--remote", link)
    page.sees("Shared with you", node.space, "Oslo")
    assert not any(each in page.text for each in ("Sharing", "Review", "Devices", "9000"))
    page.space = node.space
    page.go("graph", id=ada)
    page.sees("Core")
    page.go("record", id=ada)
    page.press("Edit")
    page.type("city", "Rome")
    page.press("Save")
    page.sees("By you with node.update", "By the owner on node")
    assert owner.get(ada)["properties"]["city"] == "Rome" and "Delete" not in page.text
    node.run("cap", "revoke", link)
    page.go("browse")
    page.sees("revoked")
    assert "revoked" in peer.error(3, "ui", "--remote", link)


def test_a_peers_card_follows_the_peer_and_spends_nothing_of_its_link(console_of, house):
    bo = house.node("bo")
    house.lend(bo, "bo")
    page = console_of(bo)
    page.go("sharing", tab="peers")
    page.sees("active")

    def uses():
        return sum(each["count"] for each in house.home.db.call("audit", capability="bo")["items"])

    before = uses()
    apart(bo)
    page.sees("unreachable")
    bo.line.refusing = False
    page.sees("active")
    assert uses() == before


def test_a_device_shows_its_writes_that_wait_and_those_set_aside(console_of, house):
    home = house.home
    note = home.db.create("note", {"name": "n", "town": "Oslo"})
    laptop = house.device("laptop")
    apart(laptop)
    wait_for(lambda: laptop.json("space", "list")["items"][0]["mirror"]["state"] == "stale")
    home.db.update("n", {"town": "Bern"})
    page = console_of(laptop)
    page.go("record", id=note["id"])
    page.press("Edit")
    page.type("town", "Rome")
    page.press("Save")
    page.sees("Writes that wait for their home node: 1.")
    together(laptop)
    page.go("home")
    page.press("See them")
    page.sees("set aside", "Rome")
    page.press("Overwrite")
    page.confirm("Overwrite", "Rome")
    page.sees("Written again.")
    wait_for(lambda: home.db.get("n")["properties"]["town"] == "Rome")
    page = console_of(home)
    page.go("devices")
    page.press("Remove", beside="laptop")
    page.confirm("Remove")
    page.sees("This is your only device")


def test_a_relay_and_its_user_are_shown(console_of, new_node):
    relay, user = new_node().start(), new_node().start()
    relay.run("relay", "serve", "--listen", "127.0.0.1:0")
    user.run("relay", "use", relay.run("relay", "grant", "ada").stdout.strip())
    for node, words in ((user, ["registered"]), (relay, ["This node is a relay", "ada", "registered"])):
        page = console_of(node)
        page.go("devices", tab="relays")
        page.sees(*words)
