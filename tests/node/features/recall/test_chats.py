"""The data exports of ChatGPT and Claude. The files are written here, in their forms."""

import json
import zipfile

import pytest

import xm
from xm.chats import archive, importing

AWS = "AKIA" + "Q3EGRTZ7KXW4MN2B"
START = 1_700_000_000
ROOT = "00000000-0000-4000-8000-000000000000"


def turn(id_, parent, role, *parts, kind="text", at=None, **more):
    content = {"content_type": kind, "parts": list(parts)}
    message = {"id": id_, "author": {"role": role}, "create_time": at, "content": content, **more}
    return {id_: {"id": id_, "message": message, "parent": parent}}


def chatgpt(*texts, id_="c1", title="Ledgers"):
    """Prompts and answers in turn."""
    mapping = {"0": {"id": "0", "message": None, "parent": None}}
    for n, text in enumerate(texts, start=1):
        mapping |= turn(str(n), str(n - 1), "user" if n % 2 else "assistant", text, at=START + n)
    return {
        "title": title,
        "create_time": START,
        "mapping": mapping,
        "current_node": str(len(texts)),
        "id": id_,
    }


def claude(id_, parent, sender, text, second, **more):
    message = {
        "uuid": id_,
        "sender": sender,
        "text": text,
        "created_at": f"2025-01-02T03:04:{second:02}+01:00",
    }
    return message | ({"parent_message_uuid": parent} if parent else {}) | more


@pytest.fixture
def load(home, connect, tmp_path):
    def run(*conversations, **options):
        (file := tmp_path / "conversations.json").write_text(json.dumps(conversations))
        return connect(home).import_file(file, **options)

    return run


@pytest.fixture
def stored(home, connect):
    return lambda: connect(home, space="default.conversations").nodes(limit=1000)["items"]


def contents(records):
    return [each["properties"].get("content") for each in records]


@pytest.mark.parametrize("current", ["last", None])
def test_only_what_was_said_on_the_kept_branch_of_chatgpt(load, stored, current):
    mapping = (
        turn("sys", None, "system", "SYSTEM")
        | turn("about", "sys", "user", "PROFILE", metadata={"is_visually_hidden_from_conversation": True})
        | turn("old", "about", "user", "EDITED AWAY", at=START + 1)
        | turn(
            "ask",
            "about",
            "user",
            {"asset_pointer": "x"},
            {"text": "Where?"},
            kind="multimodal_text",
            at=START + 2,
        )
        | turn("think", "ask", "assistant", "THOUGHT", kind="thoughts")
        | turn("call", "think", "assistant", "TOOL CALL", recipient="web")
        | turn("page", "call", "tool", "FETCHED PAGE")
        | turn(
            "say",
            "page",
            "assistant",
            'In \ue200entity\ue202["city","Oslo"]\ue201.\ue200cite\ue202turn0\ue201',
        )
        | turn("last", "say", "user", "Thanks \ud83d", at=(START + 9) * 1000)
    )
    load(
        {
            "title": "Trip",
            "create_time": START,
            "conversation_id": "c",
            "mapping": mapping,
            "current_node": current,
        }
    )
    assert [(e["properties"]["role"], e["properties"]["content"], e["at"]) for e in stored()] == [
        ("user", "Where?", "2023-11-14T22:13:22Z"),
        ("assistant", "In Oslo.", "2023-11-14T22:13:22Z"),
        ("user", "Thanks ?", "2023-11-14T22:13:29Z"),
    ]
    assert {(e["type"], e["session"], e["properties"]["title"]) for e in stored()} == {
        ("message", "c", "Trip")
    }


def test_claudes_branches_blocks_and_older_flat_form(load, stored):
    blocks = [{"type": "thinking", "thinking": "THOUGHT"}, {"type": "tool_result", "text": "PAGE"}]
    pasted = [
        {"file_name": "", "extracted_content": "My log"},
        {"file_name": "a.pdf", "extracted_content": "PDF"},
    ]
    tree = [
        claude("a", ROOT, "human", "Why?", 1, attachments=pasted),
        claude("b", "a", "assistant", "RETRIED", 2),
        claude(
            "c",
            "a",
            "assistant",
            "THOUGHT Because.",
            3,
            content=[*blocks, {"type": "text", "text": "Because."}],
        ),
    ]
    unsupported = "```\nThis block is not supported on your current device yet.\n```\n"
    flat = [claude("a", None, "human", "Hello", 4), claude("b", None, "assistant", f"{unsupported}Hi", 5)]
    load(
        {"uuid": "1", "name": "Tree", "chat_messages": tree}, {"uuid": "2", "name": "", "chat_messages": flat}
    )
    assert contents(stored()) == ["Why?\n\nMy log", "Because.", "Hello", "Hi"]
    first = stored()[0]
    assert (first["at"], first["properties"]["role"]) == ("2025-01-02T02:04:01Z", "user")
    assert first["properties"]["files"] == ["a.pdf"]


def test_a_newer_export_adds_only_what_is_new_and_brings_back_nothing(home, connect, load, stored):
    assert load(chatgpt("One", "Two"), dry_run=True)["created"] == 2
    assert load(chatgpt("One", "Two"))["created"] == 2
    connect(home).call("forget", refs=[stored()[0]["id"]], erase=True)
    result = load(chatgpt("One", "Two", "Three"), chatgpt("Other", id_="c2"), {"title": "Damaged"})
    assert (result["created"], result["unchanged"]) == (2, 2) and contents(stored()) == [
        "Two",
        "Three",
        "Other",
    ]


def test_chats_are_as_private_as_captured_conversation(home, connect, peer, load, stored):
    home.listen()
    link = home.share(permissions=["read", "query", "history"], all_spaces=True)
    said = [f"My password is tr0ub4dor3 and {link}", "Noted: tr0ub4dor3", "<private>I quit", "Sorry you quit"]
    load(chatgpt(*said, "Ledgers <private>my salary</private>", "On my salary", title=f"Key {AWS}"))
    assert len(stored()) == 4 and "Ledgers" in connect(home).call("recall", text="ledgers")["text"]
    for secret in (AWS, "tr0ub4dor3", "quit", "salary"):
        assert not home.files_holding(secret), secret
    with peer.client(remote=link) as holder:
        assert [each["name"] for each in holder.call("space.list")["items"]] == ["default"]
        assert holder.call("recall", text="ledgers")["items"] == []


def test_what_is_private_stays_out_of_titles_file_names_and_later_messages(home, load, stored):
    files = [{"file_name": "Xk29fjQ8zzP1.txt"}, {"file_name": "", "extracted_content": "PASTED"}]
    messages = [
        claude("a", None, "human", "<private>Zanzibar merger</private>", 1, attachments=files[1:]),
        claude("b", None, "assistant", "ANSWER", 2),
        claude("c", None, "human", "On the Zanzibar merger, password: Xk29fjQ8zzP1", 3, files=files[:1]),
    ]
    load({"uuid": "1", "name": "Plans for Zanzibar", "chat_messages": messages})
    assert len(stored()) == 1
    assert not any(map(home.files_holding, ("Zanzibar", "Xk29fjQ8zzP1", "PASTED", "ANSWER")))


def test_a_long_chat_is_sent_in_parts_and_a_private_prompt_still_covers_its_answers(
    load, stored, monkeypatch
):
    monkeypatch.setattr(importing, "_A_PART", 2_000)
    result = load(chatgpt(f"<private>{'x ' * 900}", "SORRY " * 100, *(f"Said {n}" for n in range(20))))
    assert (result["created"], result["unchanged"]) == (20, 0) and contents(stored())[0] == "Said 0"


def test_a_reply_that_was_under_way_is_completed(load, stored):
    for answer in ("Because", "Because of the auditors", "Because"):
        load(chatgpt("Why?", answer))
    assert contents(stored()) == ["Why?", "Because of the auditors"]


def test_an_export_is_not_stored_unmasked_and_other_json_is_not_taken_for_one(node, owner, tmp_path):
    assert "chat export" in node.error(2, "import", "-", "-t", "x", input=json.dumps([chatgpt("Hi")]))
    (file := tmp_path / "a.json").write_text(json.dumps([{"current_node": "n", "in": {"chat_messages": []}}]))
    assert owner.import_file(file, type="job")["created"] == 1


def test_a_zip_may_hold_several_parts_and_a_damaged_one_stores_nothing(home, connect, stored, tmp_path):
    def export(second):
        with zipfile.ZipFile(file := tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as packed:
            packed.writestr(
                "data/conversations-000.json", "\ufeff" + json.dumps([chatgpt("x " * 190_000)] * 3)
            )
            packed.writestr("data/conversations-001.json", second)
            packed.writestr("__MACOSX/data/conversations.json", "\0")
        return file

    whole = json.dumps([chatgpt("Two", id_="c2")])
    assert "conversations-001.json, line 1: not valid JSON" in home.error(2, "import", export(whole[:-9]))
    assert not home.files_holding("x x x")
    assert "default.conversations search" in home.run("import", export(whole)).stdout and len(stored()) == 2


def test_an_archive_that_is_no_export_or_unpacks_too_far_is_refused(node, tmp_path, monkeypatch):
    def packed(name, text, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(file := tmp_path / "a.zip", "w", method) as out:
            out.writestr(name, text)
        return file

    with node.client() as client:
        with pytest.raises(xm.LimitExceeded, match="500 times its size"):
            client.import_file(packed("conversations.json", " " * 2**25))
        with pytest.raises(xm.InvalidInput, match="the zip within it"):
            client.import_file(packed("Conversations.zip", ""))
        with pytest.raises(xm.InvalidInput, match="unusual way"):
            client.import_file(packed("conversations.json", "[]", zipfile.ZIP_BZIP2))
        cut = packed("conversations.json", "[]")
        cut.write_bytes(cut.read_bytes()[:40])
        with pytest.raises(xm.InvalidInput, match="damaged or unfinished"):
            client.import_file(cut)
        monkeypatch.setattr(archive, "MAX_BYTES", 10)
        with pytest.raises(xm.LimitExceeded, match="more than the limit"):
            client.import_file(packed("conversations.json", " " * 11))
