"""A word or a phrase finds what holds it."""

from .memories import contents, note


def test_one_word_matches_neither_a_neighbour_nor_another_name(client):
    for turn in ("Good morning", "We flew to Sweden", "See you"):
        note(client, turn, session="s")
    client.create("Person", {"name": "Al"})
    assert contents(client.search("Sweden")) == ["We flew to Sweden"]
    assert client.search("Sam")["total"] == 0


def test_the_phrase_itself_comes_before_its_scattered_words(client):
    note(client, "After a long week and two late trains I finally went to the support group in town")
    note(client, "The group gives support")
    assert "support group" in contents(client.search("support group"))[0]


def test_ask_gives_changes_as_evidence_and_no_repeats(node, client, holder):
    for _ in range(2):
        note(client, "Ada likes the city of Lund")
    client.create("person", {"name": "Ada", "city": "Oslo"})
    client.update("Ada", {"city": "Bergen"})
    question = "Which city did Ada live in before?"
    evidence = client.ask(question)["evidence"]
    assert [each["transition"]["from"] for each in evidence if "transition" in each] == ["Oslo"]
    assert sum(each["type"] == "note" for each in evidence) == 1
    assert '"Oslo" -> "Bergen"' in node.run("ask", question).stdout
    assert "Oslo" not in repr(holder("query").ask(question))
