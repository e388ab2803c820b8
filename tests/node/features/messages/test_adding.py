import json
import os
import random

import pytest
from pydantic import BaseModel

import xm


def user(text):
    return {"role": "user", "content": text}


def bot(text):
    return {"role": "assistant", "content": text}


def turns(*texts):
    return [(bot if n % 2 else user)(text) for n, text in enumerate(texts)]


def said(client, **options):
    return [each["properties"].get("content") for each in client.each(client.nodes, "message", **options)]


SESSIONS = pytest.mark.parametrize("session", ["chat", None])


def test_messages_are_records_that_a_search_and_a_link_find_at_once(owner, guest):
    added = owner.add(
        turns("I squat on Mondays", "Noted"), metadata={"app": "gym"}, session="s", at="2024-03-01"
    )
    owner.add("I eat on Mondays", metadata={"app": "food"})
    assert [(each["role"], each["new"]) for each in added["items"]] == [("user", True), ("assistant", True)]
    (hit,) = guest("read").search("squat Mondays", filters={"metadata.app": "gym", "role": "user"})["items"]
    assert (hit["id"], hit["type"], hit["session"]) == (added["items"][0]["id"], "message", "s")
    assert hit["properties"] == {"role": "user", "content": "I squat on Mondays", "metadata": {"app": "gym"}}
    assert hit["at"] == "2024-03-01T00:00:00Z"
    assert {each["session"] for each in owner.search("Mondays", in_session="s")["items"]} == {"s"}
    assert added["jobs"] == [] and owner.jobs()["total"] == 0


def test_parts_tool_calls_and_the_replies_of_an_sdk_are_kept(owner, notices):
    class Reply(BaseModel):
        role: str = "assistant"
        content: str | None = None
        refusal: str | None = None
        tool_calls: list = [{"id": "1", "function": {"name": "look", "arguments": "{}"}}]

    photo = {"type": "image_url", "image_url": {"url": "https://example.org/cat.png"}}
    inline = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 2_000_000}}
    parts = [{"type": "text", "text": "My cat"}, photo, inline, {"type": "input_text", "text": "Her name?"}]
    result = {"role": "tool", "tool_call_id": "1", "content": "Mia"}
    owner.add([{"role": "User", "name": "Ada", "content": parts}, Reply(), result, bot(" "), "Thanks"])
    first, call, answer, thanks = (each["properties"] for each in owner.nodes("message")["items"])
    assert (first["role"], first["speaker"], first["content"]) == ("user", "Ada", "My cat\nHer name?")
    assert first["attachments"][0] == photo and first["attachments"][1]["image_url"]["url"][:7] == "sha256:"
    assert call == {"role": "assistant", "tool_calls": Reply().tool_calls}
    assert (answer, thanks) == (result, user("Thanks"))
    assert any("not stored" in each for each in notices)


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "nothing to add"),
        (" ", "nothing to add"),
        ([user("a"), {"content": "b"}], "message 2: it needs a 'role'"),
        ([user("a"), {"role": "user", "text": "b"}], "message 2: it needs a 'content'"),
        ([user(3)], "'content' must be a text"),
        ([user("a"), 3], "takes a text, an object"),
    ],
)
def test_bad_messages_are_named_and_nothing_is_stored(owner, messages, cause):
    with pytest.raises(xm.InvalidInput, match=cause):
        owner.add(messages)
    assert said(owner) == []


@SESSIONS
@pytest.mark.parametrize("style", ["whole", "window", "turn", "message"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ADD_SEEDS", 2))))
def test_however_a_conversation_is_sent_each_message_is_stored_once(owner, session, style, seed):
    rng = random.Random(seed)
    # The user often says the same again.
    texts = [f"answer {n}" if n % 2 else rng.choice(["yes", "yes", "go on", f"ask {n}"]) for n in range(24)]
    chat, sent = turns(*texts), 0
    while sent < len(chat):
        start, sent = sent, sent + {"turn": 2, "message": 1}.get(style, rng.choice([1, 2]))
        part = {"whole": chat[:sent], "window": chat[:sent][-5:]}.get(style, chat[start:sent])
        prompt = [{"role": "system", "content": f"Known so far: {sent // 8}"}] * (style == "whole")
        owner.add([*prompt, *part], session=session, metadata={"turn": sent})
        if rng.random() < 0.3:
            assert owner.add([*prompt, *part], session=session, metadata={"turn": sent})["added"] == 0
    assert said(owner, filters={"role": {"ne": "system"}}) == texts
    assert len(prompts := said(owner, filters={"role": "system"})) == len(set(prompts))


@SESSIONS
def test_equal_turns_of_one_conversation_are_all_kept(owner, session):
    chat = turns(*["go on", "done"] * 4)
    for end in range(2, 9, 2):
        assert owner.add(chat[:end], session=session)["added"] == 2


@SESSIONS
def test_conversations_that_take_turns_do_not_mix(owner, session):
    chats = [turns(*(f"{who} {n}" for n in range(7))) for who in "ab"]
    for end in (1, 3, 5, 7):
        for number, chat in enumerate(chats):
            owner.add(chat[:end], session=session and f"{session}{number}")
    assert sorted(said(owner)) == sorted(each["content"] for chat in chats for each in chat)


@SESSIONS
def test_a_new_answer_an_edit_or_a_summary_adds_only_itself(owner, session):
    owner.add(turns("a", "b", "c", "d"), session=session)
    for texts, added in [("abcD", 1), ("abcDef", 2), ("aBcDefgh", 3), ("Sfghij", 3), ("Sfghijkl", 2)]:
        assert owner.add(turns(*texts), session=session)["added"] == added, texts


def test_the_same_words_on_another_occasion_are_another_message(owner):
    for options in ({"session": "a"}, {"session": "b"}, {"at": "2024-01-01"}, {"at": "2024-01-02"}):
        assert [owner.add("I ran", **options)["added"] for _ in range(2)] == [1, 0]
    days = ("2024-01-01", "2024-01-02", "2024-01-02")
    assert [owner.add(turns("Pill taken", "Logged"), session="p", at=day)["added"] for day in days] == [
        2,
        2,
        0,
    ]
    for app in ("gym", "food", "gym"):
        owner.add(turns("Hi", "Hello"), metadata={"app": app})
    assert [said(owner, filters={"metadata.app": app}) for app in ("gym", "food")] == [["Hi", "Hello"]] * 2


@SESSIONS
def test_the_next_turn_does_not_bring_back_what_was_deleted_or_corrected(owner, session):
    chat = turns("hi", "hello", "my card is 4111", "noted", "bye", "see you")
    first, _, card, _ = (each["id"] for each in owner.add(chat[:4], session=session)["items"])
    owner.delete(card)
    owner.update(first, {"content": "Hi!"})
    assert owner.add(chat, session=session)["added"] == 2
    assert said(owner) == ["Hi!", "hello", "noted", "bye", "see you"]


@SESSIONS
@pytest.mark.parametrize("place", range(4))
def test_a_purged_message_that_is_sent_again_duplicates_no_other(owner, session, place):
    chat = turns(*"abcdefghij")
    owner.call("node.purge", ref=owner.add(chat[:6], session=session)["items"][place]["id"])
    for end in (8, 8, 10):
        owner.add(chat[:end], session=session)
    assert sorted(said(owner)) == list("abcdefghij")


@SESSIONS
def test_an_edit_that_is_sent_twice_duplicates_nothing(owner, session):
    counts = [
        owner.add(turns(*each), session=session)["added"]
        for each in ("abcdef", "abCdef", "abCdef", "abCdefgh")
    ]
    assert counts == [6, 1, 0, 2]


@SESSIONS
def test_the_same_prompt_before_other_tool_calls_is_another_turn(owner, session):
    for n in range(3):
        call = {"role": "assistant", "tool_calls": [{"id": str(n)}]}
        result = {"role": "tool", "tool_call_id": str(n), "content": "ok"}
        assert owner.add([user("run the tests"), call, result, bot("done")], session=session)["added"] == 4


@SESSIONS
def test_what_was_undone_or_deleted_whole_can_be_added_again(owner, session):
    for messages in (turns("a", "b"), "alone"):
        added = owner.add(messages, session=session)["added"]
        owner.undo()
        assert owner.add(messages, session=session)["added"] == added
        owner.delete_all({"role": {"exists": True}})
        assert owner.add(messages, session=session)["added"] == added


def test_without_read_nobody_can_test_what_others_have_said(owner, holder):
    chat, blind = turns("The code is 7", "Noted"), holder("create")
    owner.add(chat, session="s")
    assert [blind.add(chat, session="s")["added"] for _ in range(2)] == [2, 0]
    owner.update(blind.add(chat, session="s")["items"][0]["id"], {"content": "The code is 8"})
    assert blind.add([*chat, user("Thanks")], session="s")["added"] == 1
    assert blind.add(turns("The code is 8", "Noted"), session="s")["items"][0]["new"]


async def test_the_async_client_adds_too(node):
    async with xm.connect_async(node.home) as memory:
        ada = memory.in_space(node.space, session="s")
        await ada.add("I like tea")
        assert (await ada.search("tea"))["items"][0]["session"] == "s"


def test_the_command_takes_a_text_or_a_file_as_people_save_it(node, owner, tmp_path):
    assert "Added 1 message" in node.run("add", "I", "like tea", "-m", "app=gym", "--expires", "3d").stdout
    assert owner.nodes("message", {"metadata.app": "gym"})["items"][0]["expires_at"]
    file = tmp_path / "chat.json"
    file.write_text(json.dumps({"messages": turns("å", "b")}, indent=1), "utf-8-sig", newline="\r\n")
    assert node.json("--session", "s", "add", "--messages", file, "--dry-run")["added"] == 2
    assert node.json("--session", "s", "add", "--messages", file)["added"] == 2
    again = node.run("--session", "s", "add", "--messages", "-", input=json.dumps(turns("å", "b", "c")))
    assert "Added 1 message; 2 stored before" in again.stdout
    assert "either a TEXT" in node.error(2, "add")
