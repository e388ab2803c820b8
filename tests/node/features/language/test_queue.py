from contextlib import suppress

import pytest
from model_server import Held
from nodes import wait_for

from xm.errors import Conflict, Denied, NotFound

from .replies import SHOP, SLOW_DOWN, configure, customer, reading, record, stored, texts


def finished(client, job):
    return client.call("job.status", id=job["id"], wait=True)


def payment(asked):
    return reading(record("n1", "Payment", "Paid", amount=asked.payload["text"].split()[1]))


@pytest.fixture
def start(server):
    """Starts a write and returns, while the model still reads it, the job and what lets the model reply."""

    def run(client, text, reply, *later):
        server.will_say(held := Held(reply), *later)
        job = client.write(text, wait=False)
        assert held.asked.wait(60)
        return job, held.release

    return run


def test_texts_are_searchable_at_once_and_apply_in_order(node, shop, start):
    first, release = start(shop, "Paid 1", reading(record("n1", "Payment", "Paid", amount=1)), payment)
    jobs = [node.json("write", "--async", "Paid 2"), *(shop.write(f"Paid {n}", wait=False) for n in (3, 4))]
    assert [job["status"] for job in (shop.call("job.status", id=first["id"]), *jobs)] == [
        "running",
        *["queued"] * 3,
    ]
    assert (len(texts(shop, "paid")), stored(shop, "Payment")) == (4, [])
    release()
    finished(shop, jobs[-1])
    assert [each["amount"] for each in stored(shop, "Payment")] == [1, 2, 3, 4]


def test_the_owners_job_does_not_wait_for_all_of_a_links(shop, start, holder):
    link = holder("read,write")
    _, release = start(link, "Paid 1", reading(record("n1", "Payment", "Paid", amount=1)), payment)
    jobs = [client.write(f"Paid {n}", wait=False) for n, client in ((2, link), (3, link), (4, shop))]
    release()
    finished(shop, jobs[1])
    assert [each["amount"] for each in stored(shop, "Payment")] == [1, 4, 2, 3]


def test_a_job_that_backs_off_keeps_its_place(shop, server):
    server.will_say(SLOW_DOWN, payment)
    shop.write("Paid 1", wait=False)
    shop.write("Paid 2")
    assert [each["amount"] for each in stored(shop, "Payment")] == [1, 2]


def test_a_job_waits_for_a_model_and_runs_once_one_is_set(node, shop, server):
    configure(node, server, model=None)
    server.will_say(payment)
    done = node.run("write", "Paid 7")
    assert "waiting_for_model" in done.stdout and "xm config set model" in done.stderr
    configure(node, server)
    assert wait_for(lambda: stored(shop, "Payment")) == [{"amount": 7}]


def test_jobs_apply_exactly_once_across_a_kill(node, shop, server, start):
    server.will_say(payment)
    shop.write("Paid 1")
    _, release = start(shop, "Paid 2", reading(record("n1", "Payment", "Paid", amount=2)), payment)
    last = shop.write("Paid 3", wait=False)
    node.kill()
    release()
    node.start()
    finished(shop, last)
    assert [each["amount"] for each in stored(shop, "Payment")] == [1, 2, 3]


def test_a_revocation_stops_a_running_job_and_those_behind_it(shop, holder, start):
    guest = holder("read,write")
    running, release = start(guest, "Ines signed.", reading(customer("Ines")))
    queued = guest.write("Ines signed again.", wait=False)
    shop.call("cap.revoke", ref=guest.cap)
    release()
    for job in (running, queued):
        with pytest.raises(Denied):
            finished(shop, job)
    with pytest.raises(Denied):
        shop.call("job.retry", id=running["id"], wait=True)
    assert stored(shop) == []


def test_a_job_that_waits_for_a_budget_fails_once_its_capability_expires(shop, server, holder):
    def written_in_time():
        guest = holder("read,write", model_budget=0, ttl="1s")
        with suppress(Denied):
            return guest, guest.write("Ines signed.")

    guest, job = wait_for(written_in_time)
    wait_for(lambda: shop.call("cap.inspect", ref=guest.cap)["status"] == "expired")
    with pytest.raises(Denied):
        finished(shop, job)
    assert server.requests == []


def test_a_missing_required_field_is_named_and_a_retry_can_succeed(node, shop, server):
    server.will_say(reading(record("n1", "Payment", "Paid", purpose="tape")))
    assert "amount" in node.error(2, "write", "Paid 3 for tape.")
    (job,) = shop.call("job.list", status="failed")["items"]
    assert job["error"]["missing"] == ["amount"]
    server.will_say(payment)
    assert node.json("job", "retry", job["id"])["status"] == "completed"
    assert {step["run"] for step in shop.call("trace", id=job["id"])["steps"]} == {1, 2}
    with pytest.raises(Conflict):
        shop.call("job.retry", id=job["id"])


def test_a_job_does_not_follow_the_name_of_a_dropped_space(node, shop, server, start):
    _, release = start(shop, "Quillon signed.", reading(customer("Quillon")), payment)
    shop.call("space.drop", name=node.space)
    shop.call("schema.apply", text=SHOP)
    release()
    shop.write("Paid 1")
    assert (stored(shop), shop.call("job.list")["total"]) == ([], 1)
    assert node.files_holding("Quillon") == []


def test_a_text_is_read_again_if_the_schema_changes_meanwhile(shop, start):
    again = reading(customer("Ines", town="Porto"))
    job, release = start(shop, "Ines lives in Porto.", reading(customer("Ines", city="Porto")), again)
    shop.call("schema.apply", text=SHOP.replace("city:", "town:"), allow_loss=True)
    release()
    finished(shop, job)
    assert stored(shop) == [{"name": "Ines", "town": "Porto"}]


def test_a_text_deleted_while_it_is_read_stores_nothing(shop, start):
    job, release = start(shop, "Ines signed.", reading(customer("Ines")))
    shop.delete(job["text"])
    release()
    with pytest.raises(NotFound, match=r"text was deleted$"):
        finished(shop, job)
    assert stored(shop) == []


@pytest.mark.parametrize(
    "reply", [customer("Zanzibar"), record("n1", "Customer", "is", name=("Ola", "Zanzibar"))]
)
def test_a_text_purged_while_it_is_read_leaves_its_words_in_no_file(node, shop, start, reply):
    job, release = start(shop, "The word is Zanzibar.", reading(reply))
    shop.call("node.purge", ref=job["text"])
    release()
    with pytest.raises(NotFound):
        finished(shop, job)
    assert node.files_holding("Zanzibar") == []


def test_purging_a_record_takes_its_texts_quotes_traces_and_gaps(node, shop, server):
    aside = {"unstored": [{"fact": "x", "quote": "keeps axolotls"}]}
    server.will_say(reading(customer("Xanthe", seats=(3, "Xanthe")), customer("Olaf", "n2"), aside))
    job = shop.write("Xanthe, who keeps axolotls, signed with Olaf.", idempotency_key="k", source="axolotls")
    server.will_say({"kind": "inexpressible", "missing": "Xanthe's pets", "answer": None, "quotes": []})
    shop.ask("What pets has Xanthe?")
    shop.call("node.purge", ref="Xanthe")
    assert [node.files_holding(word) for word in ("Xanthe", "xanthe", "axolotl")] == [[], [], []]
    assert stored(shop) == [{"name": "Olaf"}]
    assert shop.call("job.status", id=job["id"])["changes"] == []
