"""What people really type: signs, versions, typos, short hashes and other languages. No embedder helps."""

import pytest

from .memories import found, note

COMMIT = "a1b2c3d4e5f60718293a4b5c6d7e8f9012345678"


@pytest.fixture
def node(shared_node, new_space):
    return new_space(shared_node)


@pytest.mark.parametrize(
    ("typed", "right", "wrong"),
    [
        ("C#", "The billing service is written in C# by the payments team", "The renderer is C++"),
        ("C++", "After a long debate the whole renderer was written in C++.", "Billing is C#"),
        ("who knows F#?", "Mira once gave a long talk on F# at the meetup", "Bo knows plan F"),
        ("blood group A-", "The card in her wallet says A- since 2019", "His blood group is A+"),
        (".NET", "The old reporting tool still runs on .NET somewhere", "The net is torn"),
        ("v2.10.1", "We upgraded the whole fleet to 2.10.1 on Monday", "Upgraded to 2.1.10"),
        ("upgraded to 3.1.12", "All of the hosts have been on v3.1.12 for a while", "Upgraded to 3.11.2"),
        ("python 3.11", "The long nightly build needs Python 3.11.4 and a compiler", "Python 3.1.1"),
        ("2.10", "Upgraded to 2.10.1", "Upgraded to 2.1.10"),
        ("v1.0.0", "We finally shipped 1.0.0 to everybody", "Shipped 1.0.0-rc1"),
        ("what is written in C?", "The old driver is written in C", "Billing is written in C#"),
        ("$50", "The lamp on the desk cost $50", "50 lamps"),
        ("--force", "Never push to the main branch with --force", "Use force"),
        ("kuberntes", "Somebody wrote kuberntes in the long title of the old ticket", "Kubernetes"),
    ],
)
def test_the_exact_name_comes_before_a_near_miss(client, typed, right, wrong):
    note(client, right)
    note(client, wrong)
    assert found(client, typed)[0] == right


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("kuberntes", "We run on Kubernetes"),
        ("cubernetes upgrade", "We run on Kubernetes"),
        ("recieve", "They receive it monthly"),
        ("postgres", "It is stored in PostgreSQL"),
        ("a1b2c3d", f"Fixed in {COMMIT}"),
        (COMMIT, "Fixed in a1b2c3d"),
        ("миграция", "Мы отложили миграцию"),
        ("اجتماع", "تأجل الاجتماع"),
        ("Datenbank", "Die Datenbanken sind voll"),
        ("Datenbanken", "Die Datenbank ist voll"),
        ("canción", "Me gustan las canciones de Ana"),
        ("talo", "Asun vanhassa talossa ja se on kylmä"),
        ("01ARZ3ND", "The order is 01ARZ3NDEKTSV4RRFFQ69G5FAV"),
        ("informação", "As informações não são para todos"),
        ("Helsinki", "Hän ei asu Helsingissä"),
        ("פגישה", "הפגישה נדחתה"),
        ("كتاب", "کتاب\u200cها"),
        ("345", "الغرفة ٣٤٥"),
        ("Tromso", "Flew to Tromsø"),
        ("Tromsø", "Flew to Tromso"),
        ("Lodzi", "Mieszkam w Łodzi"),
        ("strasse", "Die Straße ist zu"),
    ],
)
def test_another_spelling_is_found(client, typed, stored):
    note(client, stored, "Lunch is at noon")
    assert found(client, typed) == [stored]


def test_codes_and_short_names_are_not_mended(client):
    note(client, "Error E1042", f"Fixed in {COMMIT}", "Marie", "Maria", "The cart", "Order 123456")
    for typed in ("E1043", "a1b2c3e", "card", "123456789099"):
        assert found(client, typed) == []
    assert found(client, "Maria") == ["Maria"]


def test_a_deleted_word_mends_no_typo(client):
    (gone,) = note(client, "connecting")
    note(client, "connects")
    assert found(client, "conecting") == ["connects", "connecting"]
    client.delete(gone)
    assert found(client, "conecting") == []


def test_either_end_of_an_id_finds_the_record(client):
    first, _ = note(client, "kettle", "toaster")
    assert found(client, first) == found(client, first[-8:]) == ["kettle"]
    assert "kettle" in found(client, first[:8])


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("strasse", "Straße"),
        ("E1042", "E-1042"),
        ("profile", "getUserProfile"),
        ("die", "dying"),
        ("予約", "の予約が"),
    ],
)
def test_the_passage_holds_a_word_that_looks_unlike_the_typed_one(client, typed, stored):
    filler = "The committee went over routine matters. " * 60
    note(client, f"{filler}Then {stored} came up. {filler}")
    (hit,) = client.search(f"committee {typed}")["items"]
    assert stored in hit["passage"] and len(hit["passage"]) < 400


def test_each_hit_has_the_passage_that_matched(node, client):
    filler = "The minutes go on about nothing in particular. " * 150
    note(client, f"{filler}We meet in Tromsø to plan the Kubernetes move. {filler}")
    for typed in ("tromso", "kuberntes"):
        (hit,) = client.search(typed)["items"]
        assert "meet in Tromsø to plan the Kubernetes move" in hit["passage"] and len(hit["passage"]) < 400
        assert "Kubernetes move" in client.call("recall", text=typed)["text"]
        assert "Kubernetes move" in (shown := node.run("search", typed).stdout) and len(shown) < 600
