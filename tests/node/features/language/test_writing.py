import json

import pytest
from model_server import Raw

from xm.errors import InvalidInput, LimitExceeded

from .replies import configure, confirming, customer, known, link, reading, record, stored, texts


def actions(job):
    return [change["action"] for change in job["changes"]]


def test_the_commands_write_a_text_and_show_its_job_and_trace(node, shop, server):
    server.will_say(
        reading(
            customer("Ines", city="Porto"),
            record("n2", "Agent", "Tom", name="Tom"),
            link("Account", "Tom looks after", customer="n1", agent="n2"),
            {"unstored": [{"fact": "She sails.", "quote": "She sails"}]},
        )
    )
    job = node.json("write", "Tom looks after Ines in Porto. She sails.")
    assert (job["status"], actions(job)) == ("completed", ["created", "created", "linked"])
    assert stored(shop) == [{"name": "Ines", "city": "Porto"}]
    assert len(server.requests) == 1
    assert "no place in the schema: She sails" in node.run("job", "status", job["id"]).stdout
    assert "3 changes" in node.run("job", "list").stdout
    assert "1,000 tokens in, 100 out" in node.run("trace", job["id"]).stdout


@pytest.fixture(params=["fast", "deep"])
def write(request, shop, server):
    """Writes in either mode, with a model that gives each stage its share of one reading."""

    def run(text, make, **options):
        made = {}

        def reply(asked):
            if asked.stage == "confirm":
                return confirming(asked)
            if asked.stage == "find":
                return {"mentions": [{"type": "Customer", "quote": text}]}
            made.update(made or make(asked))
            return made | {"stated": made["values"]}

        server.will_say(reply)
        return shop.write(text, mode=request.param, **options)

    return run


def test_a_text_updates_and_clears_fields_and_history_cites_it(shop, write):
    shop.create("Customer", {"name": "Ines Falk", "city": "Porto", "seats": 2, "current_plan": "Pro"})
    text = "Ines now has five seats and no fixed address."

    def make(asked):
        ines = known(asked, "Ines Falk")
        cleared = {"cleared": [{"id": ines, "field": "city", "quote": "no fixed address"}]}
        return reading(customer("Ines", ines, seats=(5, "five seats")), cleared)

    assert actions(write(text, make)) == ["updated"]
    assert stored(shop) == [{"name": "Ines Falk", "seats": 5, "current_plan": "Pro"}]
    last = shop.history("Ines Falk")["items"][-1]
    assert (last["source"], last["quotes"]) == (text, {"seats": "five seats", "city": "no fixed address"})


def test_a_rename_keeps_links_and_frees_the_old_name(shop, write):
    old = shop.create("Customer", {"name": "Nordlys"})
    shop.create("Agent", {"name": "Tom"})
    shop.link("Nordlys", "Tom", "Account")
    write(
        "Nordlys is now called Aurora. A new Nordlys opened in Bodø.",
        lambda asked: reading(
            record(known(asked, "Nordlys"), "Customer", "Nordlys", "rename", name="Aurora"),
            customer("Nordlys", city="Bodø"),
        ),
    )
    assert stored(shop) == [{"name": "Aurora"}, {"name": "Nordlys", "city": "Bodø"}]
    assert shop.get("Aurora")["id"] == old["id"]
    assert shop.links("Aurora")["total"] == 1


def test_a_text_deletes_unlinks_and_links_in_one_batch(shop, write):
    for type_, name in (("Customer", "Ines"), ("Customer", "Olaf"), ("Agent", "Tom"), ("Agent", "Uma")):
        shop.create(type_, {"name": name})
    shop.link("Ines", "Tom", "Account")

    def make(asked):
        ines, olaf, tom, uma = (known(asked, name) for name in ("Ines", "Olaf", "Tom", "Uma"))
        return reading(
            record(olaf, "Customer", "Forget Olaf", "delete"),
            link("Account", "from Tom", "unlink", customer=ines, agent=tom),
            link("Account", "Uma takes", customer=ines, agent=uma),
        )

    assert sorted(actions(write("Uma takes Ines over from Tom. Forget Olaf.", make))) == [
        "deleted",
        "linked",
        "unlinked",
    ]
    assert [each["target"]["label"] for each in shop.links("Ines")["items"]] == ["Uma"]
    shop.call("undo")
    assert [each["target"]["label"] for each in shop.links("Ines")["items"]] == ["Tom"]
    assert len(stored(shop)) == 2


def test_keyless_records_repeat_and_can_be_corrected(shop, write):
    for _ in range(2):
        write(
            "Paid $4.50 for tape.", lambda _: reading(record("n1", "Payment", "Paid", amount=(4.5, "$4.50")))
        )
    write(
        "That tape was 5.40.", lambda asked: reading(record(known(asked, 4.5), "Payment", "tape", amount=5.4))
    )
    assert sorted(each["amount"] for each in stored(shop, "Payment")) == [4.5, 5.4]


def test_the_same_fact_twice_makes_one_record(shop, write):
    jobs = [
        write("Ines lives in Porto.", lambda _: reading(customer("Ines", city="Porto"))) for _ in range(2)
    ]
    assert [actions(job) for job in jobs] == [["created"], ["unchanged"]]
    assert shop.get("Ines")["version"] == 1


def test_relative_dates_count_from_the_given_time(shop, server):
    wrong, right = (
        reading(customer("Ines", since=(day, "yesterday"))) for day in ("2024-03-10", "2024-03-09")
    )
    server.will_say(wrong, right)
    assert shop.write("Ines signed yesterday.", at="2024-03-10")["dropped"] == []
    assert server.requests[0].payload["written_at"].startswith("Sunday 2024-03-10")
    assert (shop.get("Ines")["at"], stored(shop)[0]["since"]) == ("2024-03-10T00:00:00Z", "2024-03-09")


@pytest.mark.parametrize("supported", [True, False])
def test_a_date_that_cannot_be_checked_needs_the_second_call(shop, server, supported):
    server.will_say(
        reading(customer("Ines", since=("2024-03-09", "three days after the launch"))),
        {"verdicts": [{"number": 0, "supported": supported}]},
    )
    job = shop.write("Ines signed three days after the launch.")
    assert [each.stage for each in server.requests] == ["extract", "confirm"]
    assert ("since" in stored(shop)[0], not job["dropped"]) == (supported, supported)


def test_a_new_fact_joins_a_stored_one_only_if_they_are_the_same(owner, server):
    for text in ("The upload limit is 100 MB", "The upload limit is 100 Mb", "the upload limit is 100 MB."):
        server.will_say(reading(record("n1", "fact", text, content=text)))
        owner.write(text)
    assert [each["content"].rstrip(".")[-2:] for each in stored(owner, "fact")] == ["MB", "Mb"]


def test_an_older_text_does_not_displace_a_newer_fact(shop, write):
    shop.create("Customer", {"name": "Ines", "city": "Porto"})
    write("Ines lives in Graz.", lambda _: reading(customer("Ines", city="Graz")), at="2020-01-01")
    assert stored(shop)[0]["city"] == "Porto"
    assert shop.get("Ines", as_of="2021-01-01")["properties"]["city"] == "Graz"


def test_a_dry_run_shows_the_diff_and_stores_nothing(node, shop, server):
    server.will_say(reading(customer("Ines", city="Porto")))
    assert "Porto" in node.run("write", "Ines lives in Porto.", "--dry-run").stdout
    assert (stored(shop), texts(shop, "Porto"), shop.call("job.list")["total"]) == ([], [], 0)


def test_a_judge_decides_on_wording_but_cannot_vouch_for_a_figure(node, shop, server):
    configure(node, server, judge_model="openai/judge")
    made = reading(customer("Ines", city=("Lisbon", "the capital"), current_plan="Pro", seats=(9, "Ines")))

    def reply(asked):
        if asked["model"] == "judge":
            claims = asked.payload["claims"]
            return {"verdicts": [{"number": c["number"], "supported": c["value"] != "Pro"} for c in claims]}
        return made | {"stated": made["values"], "mentions": [{"type": "Customer", "quote": "Ines"}]}

    server.will_say(reply)
    job = shop.write("Ines, of the capital of Portugal, wants Pro.", mode="deep")
    assert stored(shop) == [{"name": "Ines", "city": "Lisbon"}]
    assert len(job["dropped"]) == 2
    stages = [step["stage"] for step in shop.call("trace", id=job["id"])["steps"]]
    assert stages == ["find", "resolve", "fields", "values", "values_repair", "links", "judge"]


def read_piece(asked):
    text = asked.payload["text"]
    if "Ines signed" in text:
        return reading(customer("Ines"))
    return (
        reading(record(known(asked, "Ines"), "Customer", "She", city="Porto"))
        if "Porto" in text
        else reading()
    )


def test_a_long_text_is_read_in_pieces_that_share_their_records(shop, server):
    text = f"Ines signed. {'Nothing more happened. ' * 700}She moved to Porto."
    server.will_say(read_piece)
    job = shop.write(text)
    assert len(server.requests) == 3
    assert "".join(each.payload["text"] for each in server.requests) == text
    assert job["changes"][0]["quotes"] == {"name": "Ines", "city": "Porto"}


def test_a_piece_whose_reply_is_cut_off_is_divided(shop, server):
    cut_off = Raw('{"records": [', finish_reason="length")
    server.will_say(lambda asked: cut_off if len(asked.payload["text"]) > 2_000 else read_piece(asked))
    shop.write(f"Ines signed. {'Nothing more happened. ' * 100}She moved to Porto.")
    assert stored(shop) == [{"name": "Ines", "city": "Porto"}]


def test_a_space_with_no_schema_gets_facts_and_entities_once(owner, server):
    server.will_say(
        reading(
            record("n1", "entity", "Ines", name="Ines", kind=("person", "Ines")),
            record("n2", "fact", "takes sugar", content=("Ines takes sugar.", "She takes sugar")),
            link("about", "She takes sugar", source="n2", target="n1"),
        )
    )
    for _ in range(2):
        owner.write("I met Ines. She takes sugar.")
    assert stored(owner, "fact") == [{"content": "Ines takes sugar."}]
    assert (len(stored(owner, "entity")), owner.links("Ines")["total"]) == (1, 1)
    content = ("Ines stopped taking sugar.", "stopped taking sugar")
    server.will_say(
        lambda asked: reading(record(known(asked, "Ines takes sugar."), "fact", "sugar", content=content))
    )
    owner.write("Ines stopped taking sugar.")
    assert stored(owner, "fact") == [{"content": content[0]}]


def test_an_idempotency_key_makes_one_job(shop, server):
    server.will_say(reading(record("n1", "Payment", "Paid", amount=7)))
    first, second = (shop.write("Paid 7.", idempotency_key="a") for _ in range(2))
    assert (first["id"], len(stored(shop, "Payment"))) == (second["id"], 1)


def test_an_empty_or_huge_text_is_refused(shop):
    with pytest.raises(InvalidInput):
        shop.write(" \n")
    with pytest.raises(LimitExceeded):
        shop.write("a" * 100_001)


def test_prompts_do_not_grow_with_the_store(shop, server):
    def sizes_after(numbers):
        lines = (
            {"type": type_, "properties": {"name": f"{type_} {n}"}}
            for n in numbers
            for type_ in ("Customer", "note")
        )
        shop.call("import", text="\n".join(map(json.dumps, lines)))
        server.will_say({"kind": "search", "answer": None, "quotes": [], "records": []})
        shop.ask("Which customer or note is it?")
        shop.write("A customer called.", dry_run=True)
        return [len(json.dumps(each["messages"])) for each in server.requests]

    small, large = sizes_after(range(1000, 1060)), sizes_after(range(2000, 3000))
    assert len(small) == 3
    assert all(after <= 1.1 * before for before, after in zip(small, large, strict=True))


def test_yesterday_counts_from_the_day_in_the_writers_zone(shop, server):
    server.will_say(reading(customer("Ines", since=("2024-03-09", "yesterday"))))
    shop.write("Ines signed yesterday.", at="2024-03-10T23:30:00-08:00")
    assert server.requests[0].payload["written_at"] == "Sunday 2024-03-10 23:30 UTC-08:00"
    assert stored(shop) == [{"name": "Ines", "since": "2024-03-09"}]
