import pytest

import xm


def store(client, *texts):
    for text in texts:
        client.create("note", {"content": text})


def found(client, text, **options):
    return [record["properties"]["content"] for record in client.search(text, **options)["items"]]


def test_more_and_rarer_words_rank_first_and_pages_continue_the_ranking(client):
    store(client, "deploy on friday", "friday lunch", "deploy staging", "deploy docs", *["filler"] * 6)

    ranked = found(client, "When do we deploy on Friday?")

    assert ranked[:2] == ["deploy on friday", "friday lunch"]
    first = client.search("deploy friday", limit=3)
    rest = client.search("deploy friday", cursor=first["next"])
    items = first["items"] + rest["items"]
    assert [item["properties"]["content"] for item in items] == ranked
    assert [item["score"] for item in items] == sorted({item["score"] for item in items}, reverse=True)
    assert (first["total"], rest["next"]) == (4, None)


@pytest.mark.parametrize(
    ("stored", "sought"),
    [
        ("She deployed it", "deploying"),
        ("项目下周发布", "项目发布"),
        ("我的猫很可爱", "猫"),
        ("東京で会議があります", "会議"),
        ("서울에서 만나요", "서울"),
        ("ฉันชอบกาแฟมาก", "กาแฟ"),
        ("ПРИВЕТ, мир", "привет"),
        ("ΟΔΟΣ", "οδος"),
        ("مرحبا بالعالم", "مرحبا"),
        ("मुझे किताब पसंद है", "किताब"),
        ("Café in İstanbul", "cafe"),
        ("Café in İstanbul", "istanbul"),
        ("cafe\u0301", "CAFÉ"),
        ("Straße", "strasse"),
        ("ＡＢＣ１２３", "abc123"),
        ("✔\ufe0fdone", "done"),
        ("Donau\u00addampfer", "Donaudampfer"),
        ("before\0after", "after"),
        ("see billing-api", "billing_api"),
        ("in src/orders/models.py", "models.py"),
        ("raises ERR_CONN_RESET", "err_conn_reset"),
        ("calls parseHTTPHeader", "parsehttpheader"),
        ("calls parseHTTPHeader", "http"),
        ("使用getUserName函数", "user"),
        ("The Who", "the who"),
    ],
)
def test_words_are_found_in_other_forms_and_scripts(client, stored, sought):
    store(client, "unrelated 无关 कोई", stored)
    assert found(client, sought) == [stored]


def test_types_numbers_and_nested_values_are_searched(client):
    client.create("invoice", {"total": 4711, "lines": [{"item": "widget"}]})
    assert [client.search(word)["total"] for word in ("invoices", "4711", "widget")] == [1, 1, 1]


@pytest.mark.parametrize(
    "text",
    ['"alpha', "alpha AND", "NOT alpha", "-alpha", "alpha*", "id:alpha", "NEAR(alpha", "^alpha' \u0301 --"],
)
def test_query_syntax_is_only_text(client, text):
    store(client, "alpha", "alphabet")
    assert found(client, text) == ["alpha"]


def test_no_words_find_nothing_and_no_text_is_an_error(client):
    store(client, "alpha")
    assert found(client, "*") == []
    with pytest.raises(xm.InvalidInput, match="empty"):
        client.search(" ")
    with pytest.raises(xm.LimitExceeded):
        client.search("a" * 10_001)


def test_every_write_is_seen_at_once(client):
    assert found(client, "sugar") == []
    record = client.create("note", {"content": "takes sugar"})
    assert found(client, "sugar") == ["takes sugar"]
    client.update(record["id"], {"content": "takes milk"})
    assert (found(client, "sugar"), found(client, "milk")) == ([], ["takes milk"])
    assert found(client, "sugar", as_of=record["at"]) == ["takes sugar"]
    client.delete(record["id"])
    assert client.search("milk")["total"] == 0


def test_a_damaged_index_is_rebuilt(new_node):
    node = new_node().start()
    with node.client() as client:
        store(client, "alpha")
        assert found(client, "alpha") == ["alpha"]
        (index,) = node.home.rglob("*.search-2")
        for damage in (lambda data: b"junk" * 4096, lambda data: data[:8192]):
            node.stop()
            index.write_bytes(damage(index.read_bytes()))
            node.start()
            assert found(client, "alpha") == ["alpha"]


def test_with_no_model_ask_gives_the_best_records_with_their_links(node, client):
    api = client.create("service", {"name": "billing-api"})
    client.create("database", {"name": "orders-db"})
    client.link("billing-api", "orders-db", "depends-on")

    result = node.json("ask", "What does billing-api need?")

    assert (result["answer"], result["mode"], result["sparql"]) == (None, "search", None)
    record, linked = result["evidence"]
    assert linked["properties"] == {"name": "orders-db"}
    assert (record["id"], record["links"][0]["target"]["label"]) == (api["id"], "orders-db")
    shown = node.run("ask", "What does billing-api need?")
    assert "billing-api -depends-on-> orders-db" in shown.stdout
    assert "XM_MODEL" in shown.stderr
    assert client.ask("zebras?")["evidence"] == []
