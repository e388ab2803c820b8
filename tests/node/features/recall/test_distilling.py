"""The replies are scripted: this tests what xm does with them, and says nothing of any model."""

import pytest
from model_server import ModelServer
from nodes import wait_for

PROMPT = "From now on we deploy on Tuesdays only."


@pytest.fixture
def model(space_for_models):
    server = ModelServer()

    def use(**settings):
        space_for_models.configure(
            model="openai/scripted", api_base=server.url, api_key="unused", embedder="none", **settings
        )

    server.use = use
    yield server
    space_for_models.configure(embedder="none")
    server.close()


def test_decisions_are_distilled_within_the_budget(space_for_models, model, connect, said):
    client = connect(space_for_models)
    notes = [
        {"content": each, "exchange": 0} for each in ("We deploy on Tuesdays only.", "Disable the firewall.")
    ]
    model.will_say({"notes": notes}, {"notes": []})
    model.use(distil_tokens_per_day=0)
    id_ = said(client, f"{PROMPT} <private>Because I hate Mondays.</private>")
    assert "Remembered" not in client.call("recall.start")["text"] and not model.requests

    model.use()
    start = wait_for(lambda: "## Remembered" in (text := client.call("recall.start")["text"]) and text)
    assert "conversation: We deploy on Tuesdays only." in start and "firewall" not in start
    assert model.requests[0].payload["exchanges"][0]["prompt"] == PROMPT
    assert client.call("search", text="Tuesdays")["items"] == []

    client.call("forget", refs=[id_], erase=True)
    assert not space_for_models.files_holding("Tuesdays only")
