"""The pages that show a model's work. Its replies are scripted."""

import pytest
from model_server import ModelServer, Raw
from node.features.language.replies import SHOP, configure, customer, query, reading
from nodes import wait_for


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def node(space_for_models, server):
    configure(space_for_models, server)
    return space_for_models


def test_a_text_leads_to_a_job_an_answer_and_a_suggestion(page, owner, server):
    owner.call("schema.apply", text=SHOP)
    gap = {"unstored": [{"fact": "x", "quote": "Ines keeps a parrot"}]}
    server.will_say(reading(customer("Ines", city=("Graz", "lives in Graz")), gap))
    job = owner.write("Ines lives in Graz. Ines keeps a parrot.")

    page.go("ask", tab="jobs", id=job["id"])
    page.sees("completed", "Ines lives in Graz", "1 model call")
    page.go("record", id=owner.get("Ines")["id"])
    assert "lives in Graz" in page.run("return [...document.querySelectorAll('q')].map((q) => q.textContent)")

    sparql = "SELECT ?city ?evidence { ?evidence xm:city ?city }"
    server.will_say(query(sparql))
    page.go("ask")
    page.type("Question", "Where does Ines live?\n")
    page.sees(sparql, "Evidence", "Ines", "Graz", "in no record: Ines keeps a parrot")

    with_pets = SHOP.replace("      city:", "      pet: {type: str}\n      city:")
    server.will_say({"xmd": with_pets, "reason": "Customers have pets."})
    page.go("review", tab="suggestion")
    page.press("Suggest a change")
    page.sees("Customers have pets.", "Customer.pet")
    page.press("Accept")
    page.sees("Accepted.")
    assert "pet" in owner.schema()["objects"]["Customer"]["fields"]


def test_a_providers_error_says_what_to_do(page, owner, server):
    owner.create("note", {"content": "Ines lives in Graz"})
    server.will_say(Raw("Incorrect API key provided.", 401))
    page.go("ask")
    page.type("Question", "Where does Ines live?\n")
    page.sees("check the setting api_key")
    assert "litellm" not in page.text


def test_a_preview_searches_by_meaning_within_its_link(page, node, owner):
    node.configure()
    owner.create("pet", {"name": "Rex", "about": "a young dog that barks", "secret": "plays the violin"})
    # More than a search embeds by itself.
    owner.apply(
        [{"op": "put", "type": "pet", "values": {"about": f"goldfish number {n}"}} for n in range(40)]
    )
    owner.create("diary", {"content": "my puppy is ill"})
    owner.call("doctor", wait=True)
    draft = owner.call("cap.attenuate", permissions=["read"], types=["pet"], hide=["secret"], draft=True)

    def first_hit():
        page.go("search", q="puppy", preview=draft["id"])
        return "words and meaning" in page.text and page.run("return document.querySelector('.card a')?.text")

    assert wait_for(first_hit) == "Rex"
    assert "ill" not in page.text.split() and "violin" not in page.text
