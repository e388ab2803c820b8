import pytest
from model_server import Held, Raw
from nodes import wait_for
from tokenizers import Tokenizer, models, pre_tokenizers

from .encoder_server import EncoderServer
from .memories import EVERYDAY, contents, found, note, unembedded

TICKETS = ("ticket", "ticket one", "ticket one two", "an urgent ticket that has waited for long")
PARCELS = [f"parcel {n}" for n in range(40)]


@pytest.fixture(scope="module")
def running_server():
    server = EncoderServer()
    yield server
    server.close()


@pytest.fixture
def server(running_server):
    running_server.reset()
    return running_server


@pytest.fixture
def use(node, server):
    """Configures models, all on the loopback server."""
    bases = dict.fromkeys(("api_base", "embedder_api_base", "reranker_api_base"), server.url)
    return lambda **settings: node.configure(**bases, **{"embedder": "openai/topics", **settings})


def test_a_changed_embedder_is_noticed_and_keywords_work_meanwhile(node, client, server, use, notices):
    note(client, *EVERYDAY, *PARCELS)
    client.call("doctor", wait=True)
    (old,) = node.home.rglob("*.plain-1")
    held = Held(None)
    server.before_embedding = lambda texts: len(texts) > 1 and held(texts)

    use()

    assert held.asked.wait(60)
    assert found(client, "puppy") == [EVERYDAY[1]]
    assert "45 passages are not embedded yet" in notices[-1]
    held.release()
    wait_for(lambda: not old.exists())
    assert found(client, "hound") == [EVERYDAY[1]]


def test_another_model_under_the_same_name_is_noticed_by_its_size(client, server, use, notices):
    use()
    note(client, *EVERYDAY)
    assert found(client, "hound") == [EVERYDAY[1]]
    server.size = 16
    assert found(client, "puppy") == [EVERYDAY[1]]
    assert "embedder has changed" in notices[0]
    assert found(client, "hound") == [EVERYDAY[1]]


def test_a_rerank_endpoint_lifts_what_it_prefers(client, use):
    note(client, *TICKETS)
    use(embedder="none")
    assert found(client, "ticket")[-1] == TICKETS[-1]
    use(embedder="none", reranker="hosted_vllm/judge")
    result = client.search("ticket", explain=True)
    place = contents(result).index(TICKETS[-1])
    assert place < 2
    assert result["items"][place]["explain"]["rerank"] == 1


def test_failing_endpoints_leave_keyword_search_and_tell_only_the_owner_why(client, holder, use, notices):
    note(client, *TICKETS)
    use(embedder="openai/broken", reranker="hosted_vllm/broken")
    assert found(client, "ticket") == list(TICKETS)
    assert [("keywords only" in each, "out of memory" in each) for each in notices] == [
        (True, True),
        (False, True),
    ]
    notices.clear()
    assert found(holder(model_budget=10**6), "ticket") == list(TICKETS)
    assert ["not available" in each for each in notices] == [True, True]


def test_a_guest_reaches_no_endpoint_without_a_budget(client, holder, server, use, notices):
    use(reranker="hosted_vllm/judge", model="openai/scripted")
    note(client, *TICKETS, EVERYDAY[1])
    guest = holder()
    assert found(guest, "ticket hound", expand="hyde") == list(TICKETS)
    assert ["budget" in each for each in notices] == [True] * 3
    assert not guest.call("doctor", wait=True)["caught_up"]
    assert server.embedded == server.reranked == server.requests == []
    assert found(holder(model_budget=10**6), "hound") == [EVERYDAY[1]]


@pytest.mark.parametrize("expansion", ["queries", "hyde"])
def test_an_expanded_question_finds_other_words(client, server, use, notices, expansion):
    use(embedder="none", model="openai/scripted")
    note(client, *EVERYDAY)
    assert (found(client, "pet"), server.requests) == ([], [])
    server.will_say({"lines": ["a puppy"]})
    assert found(client, "pet", expand=expansion) == [EVERYDAY[1]]
    assert [request.stage for request in server.requests] == [expansion]
    server.will_say(Raw("no", status=401))
    assert found(client, "violin", expand=expansion) == [EVERYDAY[3]]
    assert "not expanded" in notices[-1]


def test_a_line_of_context_is_embedded_for_the_whole_view_only(client, holder, server, use):
    def lines(request):
        memories = request.payload["memories"]
        return {"lines": ["About the puppy" if "puppy" in str(each) else "Other" for each in memories]}

    server.will_say(lines)
    use(model="openai/scripted", contextualize=True)
    client.apply([{"op": "put", "type": "diary", "values": {"content": "I got a puppy"}, "session": "s"}])
    note(client, "He sleeps a lot", session="s")
    note(client, EVERYDAY[0])
    client.search("hound")
    wait_for(lambda: unembedded(client) == 0)
    assert set(found(client, "hound")) == {"I got a puppy", "He sleeps a lot"}
    assert "About" not in client.context("hound")["text"]
    assert found(holder(types=["note"], model_budget=10**6), "hound") == []


def test_a_text_whose_facts_no_longer_hold_goes_last_and_is_marked(client, server, use):
    use(embedder="none", model="openai/scripted")
    schema = '{"objects": {"Person": {"fields": {"name": {"type": "str"}, "city": {"type": "str"}}, '
    client.call("schema.apply", text=schema + '"primary_key": ["name"]}}, "relations": {}}')
    server.will_say(
        {
            "records": [{"id": "n1", "type": "Person", "action": "keep", "quote": "Ada"}],
            "values": [
                {"id": "n1", "field": field, "value": value, "quote": value}
                for field, value in (("name", "Ada"), ("city", "Oslo"))
            ],
            **{name: [] for name in ("cleared", "links", "unstored")},
        }
    )
    assert client.write("Ada lives in Oslo")["status"] == "completed"
    client.update("Ada", {"city": "Lima"})
    items = client.search("Ada lives in")["items"]
    assert [(item["type"], item.get("superseded")) for item in items] == [("Person", None), ("text", True)]
    assert "(superseded)" in client.context("Ada")["text"]


def _message(*fields):
    """Protocol Buffers, for numbers and lengths below 128."""
    return b"".join(
        bytes([number << 3, value])
        if isinstance(value, int)
        else bytes([number << 3 | 2, len(value)]) + value
        for number, value in fields
    )


def test_a_local_cross_encoder_is_read_from_a_folder(node, client, notices, tmp_path):
    # An ONNX graph that scores a pair by its highest token id.
    int64 = _message((1, _message((1, 7))))
    graph = _message(
        (1, _message((1, b"input_ids"), (2, b"logits"), (4, b"ReduceMax"))),
        (2, b"highest"),
        (11, _message((1, b"input_ids"), (2, int64))),
        (12, _message((1, b"logits"), (2, int64))),
    )
    (tmp_path / "model.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13)))))
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "urgent": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    note(client, *TICKETS)

    node.configure(embedder="none", reranker=f"local:{tmp_path}")
    assert (found(client, "ticket").index(TICKETS[-1]), notices) == (1, [])

    node.configure(embedder="none", reranker=f"local:{tmp_path}/absent")
    assert found(client, "ticket") == list(TICKETS)
    assert "not reranked" in notices[0]
