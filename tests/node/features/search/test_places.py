"""The asker's own days, and the asker's language."""

import pytest

from .memories import EVERYDAY, contents, found, note

GERMAN = ("Der Hund hat das Sofa zerbissen", "Die Rechnung ist im Mai fällig", "Wir fliegen mit der Familie")


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "XYZ8"])
def test_days_are_the_askers(node, client, peer, zone):
    note(client, "dinner", at="2025-03-05T18:00-08:00")
    note(client, "late snack", at="2025-03-04T20:00-08:00")
    note(client, "holiday", at="2025-03-05")
    link = node.share(permissions=["read", "history"])
    for asker, options in ((node, ()), (peer, ("--remote", link))):
        there = type(asker)(asker.home, None if options else node.space, {"TZ": zone})
        for asked in (("5 March 2025",), ("yesterday", "--as-of", "2025-03-06T19:00-08:00")):
            result = there.json(*options, "search", *asked, "--without", "meaning")
            assert set(contents(result)) == {"dinner", "holiday"}
        for command in ("search", "context"):
            assert "2025-03-05" in there.run(*options, command, "dinner", "--without", "meaning").stdout
    in_utc = type(node)(node.home, node.space, {"TZ": "UTC"})
    assert set(contents(in_utc.json("search", "5 March 2025", "--without", "meaning"))) == {
        "late snack",
        "holiday",
    }


def test_what_is_from_a_period_beats_what_only_names_it(client):
    note(client, "Yesterday I went hiking, as I did last week", at="2025-01-20T12:00")
    note(client, "Fixed the login bug", at="2025-03-02T12:00")
    for asked in ("yesterday", "what did I do yesterday", "last week"):
        assert found(client, asked, as_of="2025-03-03T12:00")[0] == "Fixed the login bug"


def test_the_multilingual_embedder_is_suggested_for_a_space_in_another_language(client, holder, notices):
    note(client, *EVERYDAY)
    client.call("doctor")
    found(client, "Hund")
    assert notices == []
    note(client, *GERMAN)
    found(holder(), "Hund")
    assert notices == []
    client.call("doctor")
    found(client, "Hund")
    assert [each.endswith("'xm config set embedder multilingual'") for each in notices] == [True, True]
