"""A space for each user, and a shared one beside it."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import xm


@pytest.fixture
def docs(node, owner):
    shared = owner.in_space(f"{node.space}-docs")
    shared.create("article", {"content": "The gym opens at six on weekdays"})
    shared.create("article", {"content": "Towels are free"})
    owner.add("I go to the gym before work")
    return f"{node.space}-docs"


def sockets():
    return len(psutil.Process().net_connections("unix"))


def test_one_client_serves_many_users_over_few_connections(node, owner):
    def use(number):
        user = owner.in_space(f"{node.space}/{number}")
        user.add(f"My locker is number {number}")
        return [hit["properties"]["content"] for hit in user.search("locker")["items"]]

    before = sockets()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(use, range(30))) == [[f"My locker is number {n}"] for n in range(30)]
    assert sockets() <= before + 4


@pytest.mark.parametrize("name", ["", " ", None, 7])
def test_a_missing_user_id_does_not_lead_to_the_owners_memory(owner, name):
    with pytest.raises(xm.InvalidInput, match="name of a space"):
        owner.in_space(name)


def test_a_user_without_a_space_reads_as_empty_and_gets_none(node, owner, peer):
    name, link = f"{node.space}-new", node.share(permissions=["read", "query", "delete"], all_spaces=True)
    for user in (owner.in_space(name), peer.client(remote=link).in_space(name)):
        assert (user.search("tea")["items"], user.nodes()["total"], user.context("tea")["text"]) == (
            [],
            0,
            "",
        )
        assert user.ask("tea?")["evidence"] == user.call("recall", text="tea")["items"] == []
        assert user.sparql("ASK { ?s ?p ?o }")["boolean"] is False
        assert user.delete_all({"role": "user"})["count"] == 0
    assert node.json("--space", name, "--missing-ok", "search", "tea")["total"] == 0
    for refused in (lambda: owner.in_space(name, missing_ok=False).search("tea"), owner.in_space(name).undo):
        with pytest.raises(xm.NotFound, match="no space"):
            refused()
    assert name not in [each["name"] for each in owner.each(owner.spaces, counts=False)]


def test_a_link_for_one_user_reaches_no_other_whether_it_exists_or_not(docs, guest):
    for name in (docs, "nobody"):
        with pytest.raises(xm.Denied, match="does not cover"):
            guest("read").in_space(name).search("gym")
        with pytest.raises(xm.Denied, match="does not cover"):
            guest("read").search("gym", join=[name])


def test_a_joined_space_is_ranked_with_the_users_own(node, owner, docs):
    found = owner.search("when does the gym open", join=[docs, node.space, docs])
    assert [hit["space"] for hit in found["items"]] == [docs, node.space] and found["total"] == 2
    assert owner.search("gym before work", join=[docs])["items"][0]["space"] == node.space
    pack = owner.context("gym", join=[docs])["text"]
    assert "opens at six" in pack and "before work" in pack
    assert {each["space"] for each in owner.ask("gym?", join=[docs])["evidence"]} == {docs, node.space}
    assert owner.in_space("somebody new").search("towels", join=[docs])["total"] == 1
    assert "Towels" in node.run("search", "towels", "--join", docs).stdout
    with pytest.raises(xm.NotFound, match="no space 'typo'"):
        owner.in_space(node.space).search("gym", join=["typo"])


def test_the_pages_of_a_joined_search_agree(owner, docs):
    for client, word in ((owner, "mine"), (owner.in_space(docs), "ours")):
        texts = (f"gym {word} {'rope ' * (n % 3)}{n}" for n in range(45))
        client.apply([{"op": "put", "type": "note", "values": {"content": text}} for text in texts])
    paged = [hit["id"] for hit in owner.each(owner.search, "gym rope", join=[docs], limit=7)]
    assert paged == [hit["id"] for hit in owner.search("gym rope", join=[docs])["items"]]
    assert len(set(paged)) == 92


def test_a_users_link_may_be_given_the_shared_space_to_search_and_no_more(owner, docs, guest, use):
    user = guest("read,write,query,history", join=[docs])
    assert user.call("cap.inspect")["join"] == [docs]
    assert user.search("towels", join=[docs])["total"] == 1
    assert "Towels" in use(user.share("read")["link"]).context("towels", join=[docs])["text"]
    for refused in (
        lambda: user.in_space(docs).add("Towels cost 5"),
        lambda: user.in_space(docs).nodes(),
        lambda: user.sparql("ASK { ?s ?p ?o }", join=[docs]),
        lambda: user.search("towels", join=[docs], as_of="2030-01-01"),
        lambda: use(user.share("read", types=["message"])["link"]).search("towels", join=[docs]),
        lambda: use(user.share("read", join=[])["link"]).search("towels", join=[docs]),
        lambda: guest("read").share("read", join=[docs]),
    ):
        with pytest.raises(xm.Denied):
            refused()
    owner.drop_space(docs)
    owner.in_space(docs).add("Another space of that name")
    with pytest.raises(xm.Denied):
        user.search("space", join=[docs])
