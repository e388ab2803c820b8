"""The pages that show a model's work. Its replies are scripted."""

import pytest
from model_server import ModelServer
from node.features.language.replies import SHOP, configure, customer, query, reading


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
    gap = {"unstored": [{"fact": "x", "quote": "keeps a parrot"}]}
    server.will_say(reading(customer("Ines", city=("Graz", "lives in Graz")), gap))
    job = owner.write("Ines lives in Graz and keeps a parrot.")

    page.go("ask", tab="jobs", id=job["id"])
    page.sees("completed", "Ines lives in Graz", "1 model call")
    page.go("record", id=owner.get("Ines")["id"])
    assert "lives in Graz" in page.run("return [...document.querySelectorAll('q')].map((q) => q.textContent)")

    sparql = "SELECT ?city ?evidence { ?evidence xm:city ?city }"
    server.will_say(query(sparql))
    page.go("ask")
    page.type("Question", "Where does Ines live?\n")
    page.sees(sparql, "Evidence", "Ines", "Graz")

    with_pets = SHOP.replace("      city:", "      pet: {type: str}\n      city:")
    server.will_say({"xmd": with_pets, "reason": "Customers have pets."})
    page.go("review", tab="suggestion")
    page.press("Suggest a change")
    page.sees("Customers have pets.", "Customer.pet")
    page.press("Accept")
    page.sees("Accepted.")
    assert "pet" in owner.schema()["objects"]["Customer"]["fields"]
