"""Conversations with an assistant, and what stands behind a request."""

import pytest

from .memories import EVERYDAY, contents, found, note

ADVICE = (
    "A garden needs a plan. Garden beds want sun, and a garden on a slope wants terraces. " * 14
    + "For the slugs in your garden I recommend copper tape around each bed. "
    + "Water the garden early, and mulch the garden in autumn. " * 14
)


def talk(client, *turns):
    roles = ("user", "assistant") * len(turns)
    values = ({"role": role, "content": text} for role, text in zip(roles, turns, strict=False))
    client.apply([{"op": "put", "type": "message", "values": each, "session": "s"} for each in values])


def test_the_users_words_come_before_long_answers_which_are_found_when_asked_for(client):
    own = "I planted twelve tomatoes in my garden this spring"
    general = ADVICE.replace("slugs", "tomatoes").replace("copper tape", "a cane")
    talk(client, own, general, "Something is eating the lettuce", ADVICE, "Thanks", general + " Enjoy.")
    assert found(client, "What is growing in the garden?")[0] == own
    for question in ("What did you recommend against slugs?", "copper tape", "What stops slugs?"):
        first = client.search(question)["items"][0]
        assert first["properties"]["content"] == ADVICE and "copper tape" in first["passage"], question


def test_a_request_brings_the_standing_preferences(client):
    constraint, rule = "I am allergic to peanuts", "Always answer in British English"
    note(client, constraint, rule, *EVERYDAY)
    talk(client, "Hello", "Never skip breakfast, and always stretch.")
    pack = contents(client.context("Suggest a dinner recipe"))
    assert pack.index(constraint) < pack.index(rule) and EVERYDAY[0] not in pack
    assert constraint in contents(client.context("What should I cook?"))
    assert constraint in found(client, "Suggest a dinner recipe")
    assert rule not in found(client, "Suggest a dinner recipe")
    assert constraint in contents(client.context("Suggest a dinner recipe", without=["meaning"]))
    assert rule not in contents(client.context("Suggest a dinner recipe", without=["standing"]))


def test_standing_preferences_take_no_place_of_the_best_hits(client):
    note(client, *(f"I prefer colour number {n}" for n in range(30)), "The invoice is due in May")
    pack = client.context("When is the invoice due?", budget=120)
    assert contents(pack)[0] == "The invoice is due in May" and pack["full"]


def test_a_later_turn_needs_no_word_of_change(client):
    talk(client, "My dentist is Dr Silva")
    note(client, *EVERYDAY)
    client.create("message", {"role": "user", "content": "I see Dr Kim for my teeth"})
    assert "Dr Kim" in client.context("Who is my dentist?")["text"]


@pytest.mark.parametrize(
    ("question", "old", "new"),
    [
        ("Where do I live?", "The user lives in Porto", "Moved to Berlin"),
        ("Which editor do I use?", "My editor is Vim", "I switched to Zed"),
    ],
)
def test_the_later_statement_on_a_subject_comes_with_its_date(client, question, old, new):
    note(client, old, at="2024-01-10")
    note(client, *EVERYDAY, at="2024-06-01")
    note(client, new, at="2025-02-03")
    pack = client.context(question)
    assert set(contents(pack)[:2]) == {old, new} and f"2025-02-03,{new}" in pack["text"]
    assert new in contents(client.context(question, without=["meaning"]))
    assert new not in client.context(question, until="2024-12-31")["text"]
