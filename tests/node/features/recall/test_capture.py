"""What is kept of a conversation, and who sees it."""

import json

import pytest

from xm.errors import Denied, InvalidInput, XmError

AWS = "AKIA" + "Q3EGRTZ7KXW4MN2B"
MONDAY = {
    "key": "turn-1",
    "prompt": "Why do ledgers close on Fridays?",
    "answer": "The auditors read them on Saturdays.",
    "files": ["ledger.py"],
    "branch": "main",
    "at": "2026-03-02T09:00:00Z",
    "session": "monday",
    "client": "codex",
}


def test_an_exchange_is_stored_whole_and_once(at, shop):
    client = at(shop)
    first, again = (client.call("capture", exchanges=[MONDAY, MONDAY]) for _ in range(2))
    assert (first["added"], again["added"], again["ids"]) == (1, 0, first["ids"])
    [record] = at(shop, space="project-shop.conversations").nodes()["items"]
    assert record["properties"] == {k: MONDAY[k] for k in ("prompt", "answer", "files", "branch", "client")}
    assert "monday" in json.dumps(record) and "2026-03-02T09:00:00" in json.dumps(record)


def test_a_turn_that_goes_on_grows_and_never_shrinks(at, shop):
    client = at(shop)
    for answer in ("The auditors", MONDAY["answer"], "The"):
        [id_] = client.call("capture", exchanges=[MONDAY | {"answer": answer}])["ids"]
    assert MONDAY["answer"] in client.call("recall.get", ref=id_)["text"]


@pytest.mark.parametrize("erase", [False, True])
def test_what_was_forgotten_is_not_captured_again(home, at, shop, erase):
    client = at(shop)
    client.call("forget", refs=client.call("capture", exchanges=[MONDAY])["ids"], erase=erase)
    assert client.call("capture", exchanges=[MONDAY | {"answer": MONDAY["answer"] * 2}])["added"] == 0
    assert client.call("recall", text="ledgers")["items"] == []
    assert bool(home.files_holding("auditors")) != erase


def test_conversation_ranks_below_what_was_remembered(at, shop, blog, said):
    client = at(shop)
    client.call("remember", text="Ledgers close at the end of the week.")
    said(client, "When do ledgers close?", "Ledgers close on Fridays.")
    found = client.call("recall", text="When do ledgers close?")["items"]
    assert [each["source"] for each in found] == ["project", "conversation"]
    assert at(blog).call("recall", text="ledgers")["items"] == []


def test_what_was_said_outside_any_project_stays_out_of_projects(at, shop, tmp_path, said):
    said(at(tmp_path), "Draft my resignation letter.")
    assert at(tmp_path).call("recall", text="resignation")["items"]
    assert not at(shop).call("recall", text="resignation")["items"]


def test_secrets_and_private_spans_reach_no_file(home, at, shop, said):
    client, link = at(shop), home.listen() and home.share(permissions=["read"])
    prompt = (
        f"Deploy with {AWS} to postgres://app:tr0ub4dor@db/x. <private>My salary is low.</private> {link}"
    )
    id_ = said(client, prompt, "Done, with tr0ub4dor. My salary is low.")
    client.call("recall.prompt", text=prompt)
    text = client.call("recall.get", ref=id_)["text"]
    assert "Deploy with [masked" in text and "[masked link]" in text
    assert said(client, "<PRIVATE>I am leaving the company.", "Sorry that you are leaving.") is None
    for secret in (AWS, "tr0ub4dor", "salary", "leaving"):
        assert not home.files_holding(secret), secret


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("remember", {"text": f"The key is {AWS}."}),
        ("node.create", {"type": "note", "properties": {"content": f"The key is {AWS}."}}),
        ("apply", {"changes": [{"op": "put", "type": "note", "values": {"content": f"The key is {AWS}."}}]}),
    ],
)
def test_a_deliberate_write_keeps_its_secret_and_warns(owner, notices, operation, arguments):
    owner.call(operation, **arguments)
    assert AWS in owner.nodes()["items"][0]["properties"]["content"]
    assert [each for each in notices if "AWS" in each and AWS not in each]


def test_only_a_link_that_was_made_to_shows_conversation(home, at, shop, said, use):
    home.listen()
    older = home.share(permissions=["read", "write", "query", "history", "admin"], all_spaces=True)
    at(shop).call("remember", text="Ledgers are kept in euros.")
    id_ = said(at(shop), MONDAY["prompt"], MONDAY["answer"])

    def link(*permissions, **terms):
        owner = at(shop, space="project-shop")
        made = owner.call("cap.attenuate", permissions=list(permissions), **terms)
        return owner.call("cap.export", ref=made["id"])["link"]

    for each in (older, link("read", "query", "history")):
        assert "conversations" not in json.dumps(use(each).call("space.list"))
        holder = use(each, space="project-shop")
        for operation in ("recall", "recall.prompt", "recall.match", "search", "context"):
            reply = json.dumps(holder.call(operation, text="ledgers"))
            assert "euros" in reply and "Fridays" not in reply
        assert "Fridays" not in holder.call("recall.start")["text"]
        for client in (holder, use(each, space="project-shop.conversations")):
            with pytest.raises(XmError):
                client.call("recall.get", ref=id_)
        with pytest.raises(Denied):
            holder.call("capture", exchanges=[MONDAY])
        with pytest.raises(Denied):
            holder.call("cap.attenuate", permissions=["read", "conversations"])
    assert "Fridays" in use(link("read", "conversations")).call("recall", text="ledgers")["text"]
    with pytest.raises(InvalidInput, match="conversations"):
        at(shop, space="project-shop.conversations").call("cap.attenuate", permissions=["read"])
