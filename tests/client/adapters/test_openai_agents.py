import asyncio
import copy
import random
from contextlib import closing

import pytest
from agents import Agent, Model, ModelResponse, RunConfig, Runner, SQLiteSession, Usage, function_tool
from agents.memory import Session
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseReasoningItem

import xm
from xm.adapters.openai_agents import XmSession


def said(text, role="user"):
    return {"role": role, "content": text}


def answer(*texts):
    parts = [{"type": "output_text", "text": text, "annotations": []} for text in texts]
    return {"id": "m1", "type": "message", "role": "assistant", "status": "completed", "content": parts}


THOUGHT = {"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "opaque"}
CALL = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"city": "Oslo"}'}
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "file_id": None}
ITEMS = [
    *map(said, ["yes", "yes", "", " ", " padded\n", "half \ud83d a pair \0", None, [], [IMAGE]]),
    said([{"type": "input_text", "text": "What is this?"}, IMAGE]),
    said("Be brief", "system"),
    answer("Green tea"),
    answer("One", "", "Two"),
    answer(""),
    THOUGHT,
    CALL,
    {"type": "function_call_output", "call_id": "c1", "output": "drizzle", "status": None},
]


class Scripted(Model):
    def __init__(self):
        self.inputs = []
        self._outputs = [
            [ResponseReasoningItem(**THOUGHT), ResponseFunctionToolCall(**CALL)],
            [ResponseOutputMessage(**answer("Take an umbrella"))],
            [ResponseOutputMessage(**answer("Still an umbrella") | {"id": "m2"})],
        ]

    async def get_response(self, system_instructions, input, *_, **__):
        self.inputs.append(copy.deepcopy(input))
        return ModelResponse(output=self._outputs.pop(0), usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise AssertionError("these runs do not stream")


@function_tool
def weather(city: str) -> str:
    return f"drizzle in {city}"


@pytest.fixture
def session(memory):
    return XmSession("chat", memory)


@pytest.mark.parametrize("settings", [None, {"limit": 2}])
def test_a_runner_gives_the_model_what_it_would_with_sqlite(memory, run, settings):
    def converse(session):
        agent = Agent(name="guide", model=Scripted(), tools=[weather])
        for _ in range(2):
            config = RunConfig(tracing_disabled=True)
            run(Runner.run(agent, "What do I need?", session=session, run_config=config))
        return agent.model.inputs, run(session.get_items(99))

    inputs, items = converse(XmSession("chat", memory, session_settings=settings))
    with closing(SQLiteSession("chat", session_settings=settings)) as theirs:
        assert (inputs, items) == converse(theirs)
    assert len(items) == 7 and "Take an umbrella" in repr(inputs[-1])


def test_items_come_back_exactly_and_in_order(session, run):
    sent = copy.deepcopy(ITEMS)
    run(session.add_items(sent))
    assert isinstance(session, Session)
    assert repr(run(session.get_items())) == repr(sent) == repr(ITEMS)


def test_search_finds_what_was_said_and_nothing_else(session, owner, run):
    run(session.add_items(ITEMS))
    hit = owner.search("green tea")["items"][0]
    assert (hit["type"], hit["session"]) == ("message", "chat")
    assert (hit["properties"]["role"], hit["properties"]["content"]) == ("assistant", "Green tea")
    assert owner.context("green tea")["text"].count("Green tea") == 1
    assert owner.search("drizzle opaque weather")["items"] == []


def test_consolidation_leaves_the_conversation_whole(session, owner, run):
    run(session.add_items([said("I like green tea")] * 3 + [CALL] * 2))
    owner.call("consolidate")
    assert run(session.get_items()) == [said("I like green tea")] * 3 + [CALL] * 2


def test_other_records_of_the_session_are_left_alone(session, owner, run):
    owner.add("Added by the application", session="chat")
    run(session.add_items([said("Hi"), CALL]))
    assert len(run(session.get_items())) == 2
    run(session.clear_session())
    assert run(session.pop_item()) is None and owner.nodes()["total"] == 1


def test_callers_at_once_neither_mix_their_items_nor_pop_the_same(session, run):
    async def together(calls):
        return await asyncio.gather(*calls)

    run(together(session.add_items([said(f"{n}"), said(f"{n}!")]) for n in range(5)))
    texts = [item["content"] for item in run(session.get_items())]
    assert [f"{text}!" for text in texts[::2]] == texts[1::2]
    popped = run(together(session.pop_item() for _ in range(12)))
    assert sorted(item["content"] for item in popped if item) == sorted(texts)


def test_a_cancelled_addition_is_finished_first(session, run):
    async def cancel():
        adding = asyncio.create_task(session.add_items([said("Hi")]))
        await asyncio.sleep(0)
        adding.cancel()
        with pytest.raises(asyncio.CancelledError):
            await adding
        return await session.get_items()

    assert run(cancel()) == [said("Hi")]


def test_a_long_conversation_keeps_its_order(session, run):
    items = [said(str(n)) for n in range(1_005)]
    run(session.add_items(items))
    assert run(session.get_items()) == items and run(session.pop_item()) == items[-1]


def test_a_space_that_does_not_exist_yet_is_empty(node, connect_async, run):
    session = XmSession("chat", connect_async(space=f"{node.space}-new"))
    assert run(session.get_items()) == [] and run(session.pop_item()) is None
    run(session.clear_session())


def test_it_needs_an_id_and_an_async_client(memory, owner):
    for id_ in ("", None):
        with pytest.raises(xm.InvalidInput):
            XmSession(id_, memory)
    with pytest.raises(TypeError, match="connect_async"):
        XmSession("chat", owner)


@pytest.mark.parametrize("seed", range(2))
def test_it_answers_as_the_session_of_the_sdk_does(memory, run, seed):
    chance = random.Random(seed)
    pairs = [(XmSession(id_, memory), SQLiteSession(id_)) for id_ in ("chat", "Chat", " chat")]
    for _ in range(150):
        method, *arguments = chance.choice(
            [
                *[("add_items", chance.choices(ITEMS, k=chance.randint(0, 4)))] * 4,
                *[("get_items", chance.choice([None, None, -1, 0, 1, 3, 99]))] * 4,
                *[("pop_item",)] * 2,
                ("clear_session",),
            ]
        )
        ours, theirs = (run(getattr(each, method)(*arguments)) for each in chance.choice(pairs))
        assert repr(ours) == repr(theirs)
    for _, theirs in pairs:
        theirs.close()
