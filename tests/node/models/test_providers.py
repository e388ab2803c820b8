"""Five providers, through real litellm. The replies are scripted, so nothing here speaks of accuracy."""

import os
import socket
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from model_server import Raw
from nodes import Node

from xm.errors import Unreachable, XmError

from ..features.language.replies import SHOP, customer, query, reading, record, stored
from .providers import KEY, Anthropic, Azure, Declined, Gemini, Ollama, OnlyThinking, OpenAI

TEXT = "Ines lives in Porto."
GOOD = reading(customer("Ines", city="Porto"))
CITY = query("SELECT ?city { ?who xm:city ?city }")
MODELS = {
    "openai/gpt-5": OpenAI,
    "openai/not-in-any-table": OpenAI,
    "azure/memory": Azure,
    "anthropic/claude-sonnet-4-5": Anthropic,
    "gemini/gemini-3-pro-preview": Gemini,
    "ollama_chat/qwen3:8b": Ollama,
    "ollama/qwen3:8b": Ollama,
}
OPENAI, _, AZURE, ANTHROPIC, GEMINI, OLLAMA, _ = MODELS


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    """A node that may connect to one address only."""
    folder = tmp_path_factory.mktemp("watched")
    env = {"PYTHONPATH": str(Path(__file__).with_name("refusing"))}
    for name in ("ALLOWED", "REFUSED"):
        (folder / name).touch()
        env[name] = str(folder / name)
    # A proxy would hide where a request goes.
    env |= {name: "" for name in os.environ if name.lower().endswith(("_proxy", "_api_key"))}
    node = Node(folder / "home", env=env).start()
    yield node
    node.stop()


class Rig:
    def __init__(self, node, shop):
        self.node, self.shop, self.servers = node, shop, []

    def use(self, model, *replies, **settings):
        self.servers.append(server := MODELS[model]())
        server.will_say(*replies)
        self.point_at(server.url, model=model, **settings)
        return server

    def point_at(self, url, **settings):
        Path(self.node.env["ALLOWED"]).write_text(urlsplit(url).netloc)
        self.node.configure(**{"api_base": url, "api_key": KEY} | settings)

    def failure(self, text=TEXT):
        with pytest.raises(XmError) as caught:
            self.shop.write(text)
        assert "litellm" not in caught.value.message and KEY not in caught.value.message
        return caught.value.message


@pytest.fixture
def rig(watched, new_space):
    node = new_space(watched)
    (refused := Path(node.env["REFUSED"])).write_text("")
    with node.client() as shop:
        shop.call("schema.apply", text=SHOP)
        yield (made := Rig(node, shop))
    for server in made.servers:
        server.close()
    assert refused.read_text() == ""


@pytest.mark.parametrize("model", MODELS)
def test_a_write_and_a_question_keep_the_providers_rules_and_connect_to_nothing_else(rig, model):
    server = rig.use(model, GOOD, CITY)
    rig.shop.write(TEXT)
    assert rig.shop.ask("Where does Ines live?")["answer"] == "Porto"
    assert (server.broken, len(server.requests)) == ([], 2)


@pytest.mark.parametrize("model", MODELS)
def test_thinking_that_uses_up_the_limit_costs_one_call_and_a_long_answer_divides_the_text(rig, model):
    long = f"{TEXT} {'It rained all day. ' * 60}"
    server = rig.use(model, OnlyThinking())
    assert "on thinking" in rig.failure(long)
    assert len(server.requests) == 1
    server.will_say(Raw('{"records": [{"id": "n1", "type": "Cus', finish_reason="length"), GOOD, reading())
    rig.shop.write(long)
    assert stored(rig.shop) == [{"name": "Ines", "city": "Porto"}]


@pytest.mark.parametrize("model", [OPENAI, AZURE, ANTHROPIC, GEMINI])
def test_a_refusal_is_shown_and_not_asked_again(rig, model):
    server = rig.use(model, Declined("I cannot help with that."))
    message = rig.failure()
    assert "declined" in message and ("cannot help" in message or "PROHIBITED_CONTENT" in message)
    assert len(server.requests) == 1


@pytest.mark.parametrize("model", [OPENAI, AZURE, ANTHROPIC, GEMINI])
def test_a_wrong_key_names_the_setting(rig, model):
    rig.use(model, GOOD, api_key="another-made-up-key")
    assert "check the setting api_key" in rig.failure()


@pytest.mark.parametrize("model", MODELS)
def test_a_server_that_is_down_is_called_so(rig, model):
    with closing(socket.socket()) as unheard:
        unheard.bind(("127.0.0.1", 0))
        rig.point_at(f"http://127.0.0.1:{unheard.getsockname()[1]}", model=model)
        assert "could not be reached" in rig.failure()


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (OPENAI, OpenAI.fault("You exceeded your current quota.", 429, code="insufficient_quota")),
        (ANTHROPIC, Anthropic.fault("Your credit balance is too low to access the Anthropic API.")),
        (GEMINI, Gemini.fault("Quota", 429, details=[{"violations": [{"quotaId": "RequestsPerDay"}]}])),
    ],
)
def test_a_spent_quota_is_not_retried(rig, model, fault):
    server = rig.use(model, fault, GOOD)
    assert "used up" in rig.failure()
    assert len(server.requests) == 1


def test_geminis_delay_is_heeded(rig):
    def busy(delay):
        return Gemini.fault("Slow down.", 429, "RESOURCE_EXHAUSTED", [{"retryDelay": delay}])

    server = rig.use(GEMINI, busy("58s"), GOOD)
    assert "wait 58 s" in rig.failure()
    server.will_say(busy("0.1s"), GOOD)
    assert rig.shop.write(TEXT)["changes"]


@pytest.mark.parametrize("words", ["Unknown parameter: 'verbosity'.", "Something is amiss."])
def test_one_bad_request_does_not_switch_structured_output_off(rig, words):
    server = rig.use(OPENAI, OpenAI.fault(words), GOOD)
    for _ in range(2):
        rig.shop.write(TEXT)
    assert server.requests[-1]["response_format"]["type"] == "json_schema"


def test_a_refused_option_is_named_and_costs_one_call(rig):
    server = rig.use("openai/not-in-any-table", GOOD, model_options={"temperature": 0.2})
    message = rig.failure()
    assert "temperature" in message and "model_options" in message
    assert len(server.requests) == 1


def test_options_are_set_one_by_one_and_reach_a_model_that_no_table_knows(rig):
    server = rig.use("openai/not-in-any-table", GOOD)
    for name, value in {"reasoning_effort": "low", "seed": 7, "max_completion_tokens": 900}.items():
        rig.node.run("config", "set", f"model_options.{name}", value)
    rig.node.run("config", "unset", "model_options.seed")
    rig.shop.write(TEXT)
    (request,) = server.requests
    assert (request["reasoning_effort"], request["max_completion_tokens"]) == ("low", 900)
    assert "seed" not in request


def test_an_option_that_may_hold_a_secret_is_not_shown(rig):
    rig.use(OPENAI, model_options={"extra_headers": {"X-Team": "hush-hush"}, "seed": 7})
    shown = rig.node.json("config", "get", "model_options")["value"]
    assert shown == {"extra_headers": "***", "seed": 7}
    assert "xm sets 'messages'" in rig.node.error(2, "config", "set", "model_options.messages", "[]")


def test_a_limit_above_the_models_is_lowered_and_remembered(rig):
    server = rig.use(AZURE, GOOD)
    server.most = 4096
    for _ in range(2):
        rig.shop.write(TEXT)
    assert [each["max_completion_tokens"] for each in server.requests] == [8192, 4096, 4096]
    assert all(each["response_format"]["type"] == "json_schema" for each in server.requests)


def test_ollama_gets_room_for_the_prompt_and_does_not_think_unless_asked(rig):
    server = rig.use(OLLAMA, GOOD)
    rig.shop.write(TEXT)
    assert server.requests[0]["options"]["num_ctx"] >= 16_384 and server.requests[0]["think"] is False
    server = rig.use(OLLAMA, GOOD, model_options={"think": True, "num_ctx": 512})
    assert "does not fit" in rig.failure()
    assert server.requests[0]["think"] is True


def test_anthropic_is_told_to_cache_what_every_write_starts_with(rig):
    server = rig.use(ANTHROPIC, GOOD, reading(customer("Olaf")))
    rig.shop.write(TEXT)
    job = rig.shop.write("Olaf is a customer.")
    first, second = (each["messages"][0]["content"] for each in server.requests)
    assert first[0] == second[0] and "cache_control" in first[0] and "Payment" in first[0]["text"]
    assert rig.shop.call("trace", id=job["id"])["tokens_cached"] == 800


@pytest.mark.parametrize(("model", "is_known"), [(OPENAI, True), (AZURE, False), (OLLAMA, False)])
def test_an_unknown_cost_is_not_zero(rig, model, is_known):
    rig.use(model, GOOD)
    cost = rig.shop.call("trace", id=rig.shop.write(TEXT)["id"])["cost"]
    assert cost > 0 if is_known else cost is None


def test_a_holder_is_not_shown_the_providers_words(rig):
    rig.use(OPENAI, OpenAI.fault("Project acme-internal has no access.", 403))
    rig.shop.call("cap.attenuate", name="guest", permissions=["read", "create"], model_budget=10**6)
    with rig.node.client(cap="guest") as guest, pytest.raises(Unreachable) as caught:
        guest.write(TEXT)
    assert "acme-internal" not in caught.value.message


def test_doctor_tries_the_model_and_leaves_nothing_behind(rig):
    spaces = rig.node.json("space", "list")
    fig = reading(record("n1", "Plant", "Old Fig", name="Old Fig", height_cm=137))
    server = rig.use(OPENAI, fig, query("SELECT ?height { ?plant xm:height_cm ?height }"))
    assert "answered a question" in rig.node.run("doctor", "--model").stdout
    server.will_say(reading())
    assert "more capable model" in rig.node.error(1, "doctor", "--model")
    server.will_say(OpenAI.fault("No such model.", 404))
    assert "does not have this model" in rig.node.error(6, "doctor", "--model")
    rig.node.configure()
    assert "no language model is set" in rig.node.error(6, "doctor", "--model")
    assert rig.node.json("space", "list") == spaces
