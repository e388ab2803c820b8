"""Whatever the server does, no wrong record is stored and no text is lost."""

import json

import pytest
from model_server import Held, Raw

from xm.errors import Unreachable, XmError

from .replies import API_KEY, SLOW_DOWN, configure, customer, known, link, reading, record, stored, texts

TEXT = "Ines lives in Porto and has 150 seats."
GOOD = reading(customer("Ines", city="Porto"))
INES = [{"name": "Ines", "city": "Porto"}]

UNUSABLE = {
    "prose": "Ines seems to live in Porto.",
    "nothing": "",
    "cut off": Raw(json.dumps(GOOD)[:150], finish_reason="length"),
    "cut off, and says not": json.dumps(GOOD)[:150],
    "another shape": {"Customer": {"name": "Ines"}},
    "a bare list": GOOD["records"],
    "no lists": {"records": "Ines"},
    "odd items": {"records": [None, 3, [], {"id": {}}], "values": ["x"]},
    "half a character": '{"records": [{"id": "\\ud800"}]}',
    "deep nesting": '{"records": ' + "[" * 5_000 + "]" * 5_000 + "}",
    "an invented type": reading(record("n1", "Alien", "Ines", name="Ines")),
    "an invented name": reading(record("n1", "Customer", "Ines", name=("Marta", "Ines"))),
    "an invented quote": reading(customer("Marta")),
    "an invented id": reading(customer("Ines", "k7")),
    "a refusal": Raw("no such key", 401),
    "a bad request": Raw("too long", 400),
}


@pytest.mark.parametrize("reply", UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_reply_fails_the_write_and_keeps_the_text(shop, server, reply):
    server.will_say(reply)
    with pytest.raises(XmError, match="the text is kept") as failure:
        shop.write(TEXT)
    assert "daemon.log" not in failure.value.message
    assert (stored(shop), texts(shop, "Porto")) == ([], [TEXT])
    server.will_say(GOOD)
    assert shop.call("job.retry", id=failure.value.details["job"], wait=True)["status"] == "completed"
    assert stored(shop) == INES


@pytest.mark.parametrize(
    "wrapping", ["```json\n%s\n```", "Sure! %s Anything else?", '<think>{"a": </think>%s']
)
def test_wrapped_json_is_read_without_a_retry(shop, server, wrapping):
    server.will_say(wrapping % json.dumps(GOOD))
    shop.write(TEXT)
    assert (stored(shop), len(server.requests)) == (INES, 1)


@pytest.mark.parametrize(
    "invention",
    [
        record("n1", "Customer", "Ines", shoe_size=(150, "150")),
        record("n1", "Customer", "Ines", seats=(15, "15")),
        record("n1", "Customer", "Ines", seats=("many", "seats")),
        record("n1", "Customer", "Ines", since=("2020-01-01", "lives in")),
        record("n1", "Customer", "Ines", current_plan=("Gold", "seats")),
        record("n1", "Customer", "Ines", current_plan=("Pro", "is on Pro")),
        link("Account", "Ines", customer="n1", agent="n9"),
        link("Account", "Ines", customer="n1", agent="n1"),
        {"cleared": [{"id": "n1", "field": "name", "quote": "Ines"}]},
    ],
)
def test_an_invention_is_dropped_and_reported_and_the_rest_is_kept(shop, server, invention):
    server.will_say(reading(GOOD, invention))
    assert len(shop.write(TEXT)["dropped"]) == 1
    assert (stored(shop), shop.links()["total"]) == (INES, 0)


def test_only_the_failed_part_is_asked_for_again(shop, server):
    server.will_say(
        reading(customer("Ines", city="Porto", seats=(15, "150 seats"))),
        {"values": customer("Ines", seats=150)["values"][1:]},
    )
    assert shop.write(TEXT)["dropped"] == []
    assert stored(shop) == [INES[0] | {"seats": 150}]
    complaint = server.requests[1]["messages"][-1]["content"]
    assert "does not state" in complaint and "Porto" not in complaint


def test_values_do_not_go_to_a_known_record_that_was_given_another_name(shop, server):
    shop.create("Customer", {"name": "Ines Falk"})
    server.will_say(
        lambda asked: reading(
            record(known(asked, "Ines Falk"), "Customer", "Ines", city="Porto", name="Ines Roth")
        ),
        reading(customer("Ines Roth", city="Porto")),
    )
    shop.write("Ines Roth lives in Porto.")
    assert stored(shop) == [{"name": "Ines Falk"}, {"name": "Ines Roth", "city": "Porto"}]


def test_a_record_that_the_text_does_not_name_is_not_deleted(shop, server):
    shop.create("Customer", {"name": "Olaf"})
    server.will_say(lambda asked: reading(GOOD, record(known(asked, "Olaf"), "Customer", "Ines", "delete")))
    assert "does not name" in shop.write(TEXT)["dropped"][0]["reason"]
    assert len(stored(shop)) == 2


@pytest.mark.parametrize("limit", [SLOW_DOWN, Raw("slow down", 429, headers={"Retry-After": 1})])
def test_a_rate_limit_is_waited_out(shop, server, limit):
    server.will_say(limit, GOOD)
    steps = shop.call("trace", id=shop.write(TEXT)["id"])["steps"]
    assert ["error" in step for step in steps] == [True, False]
    assert stored(shop) == INES


def test_a_caller_is_not_kept_waiting_through_a_long_retry_after(shop, server):
    server.will_say(Raw("slow down", 429, headers={"Retry-After": 600}), GOOD)
    with pytest.raises(Unreachable):
        shop.write(TEXT)
    assert (len(server.requests), texts(shop, "Porto")) == (1, [TEXT])


def test_a_hang_ends_at_the_timeout(node, shop, server):
    configure(node, server, model_timeout=0.3)
    server.will_say(held := Held(GOOD))
    assert "the text is kept" in node.error(6, "write", TEXT)
    held.release()
    assert (stored(shop), texts(shop, "Porto")) == ([], [TEXT])


def test_a_server_without_structured_output_is_asked_plainly_from_then_on(node, shop, server):
    configure(node, server, model="openai/plain")
    server.will_say(lambda asked: Raw("unknown parameter", 400) if asked.get("response_format") else GOOD)
    shop.write(TEXT)
    shop.write(TEXT)
    forms = [each.get("response_format", {}).get("type") for each in server.requests]
    assert (forms, stored(shop)) == (["json_schema", "json_object", None, None], INES)


def test_the_api_key_stands_only_in_the_config_file(node, shop, server):
    server.will_say(Raw(f"Incorrect API key: {API_KEY}", 401))
    with pytest.raises(Unreachable, match="Incorrect API key") as failure:
        shop.write(TEXT)
    shown = [
        failure.value.to_json(),
        shop.call("trace", id=failure.value.details["job"]),
        shop.call("job.list"),
    ]
    assert API_KEY not in json.dumps([*shown, node.status])
    assert node.files_holding(API_KEY) == [node.home / "config.toml"]
