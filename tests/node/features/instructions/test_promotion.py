import pytest

from xm.errors import Conflict, Denied, InvalidInput


def praise(client, id_, times=3):
    for _ in range(times):
        client.call("feedback", ref=id_, helped=True)


def offered(client):
    return [item["id"] for item in client.call("instruction.offers")["items"]]


@pytest.fixture
def learning(owner):
    return owner.create("note", {"content": "Rebase before merging"})["id"]


def test_what_keeps_helping_is_offered_and_only_instruct_accepts(owner, guest, learning, notices, rules):
    writer = guest("read,write")
    praise(writer, learning, 2)
    assert offered(owner) == []
    praise(writer, learning, 1)
    assert (offered(writer), rules()) == ([learning], [])
    assert offered(guest("read", memory_types=["project"])) == []
    assert "instruction promote" in notices[-1]
    for refused in (writer, guest("instruct")):
        with pytest.raises(Denied):
            refused.call("instruction.promote", ref=learning)
    guest("read,instruct").call("instruction.promote", ref=learning)
    assert (offered(owner), rules()) == ([], ["Rebase before merging"])
    assert owner.context()["text"].count("Rebase") == 1


def test_a_declined_offer_returns_when_it_has_helped_again(owner, learning, rules):
    praise(owner, learning)
    owner.call("instruction.promote", ref=learning, decline=True)
    praise(owner, learning, 2)
    assert (offered(owner), rules()) == ([], [])
    praise(owner, learning, 1)
    assert offered(owner) == [learning]


def test_undo_takes_back_the_rule_and_restores_the_record(owner, learning, rules):
    owner.call("instruction.promote", ref=learning, layer="user")
    owner.call("undo")
    assert (rules(), [item["id"] for item in owner.context()["items"]]) == ([], [learning])


def test_a_record_of_several_values_needs_words(owner):
    id_ = owner.create("tip", {"when": "merging", "do": "rebase"})["id"]
    with pytest.raises(Conflict, match="--text"):
        owner.call("instruction.promote", ref=id_)
    with pytest.raises(InvalidInput, match="empty"):
        owner.call("instruction.promote", ref=id_, text="")
    assert owner.call("instruction.promote", ref=id_, text="Rebase")["content"] == "Rebase"
