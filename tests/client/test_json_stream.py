import io
import json
import random

import pytest

from xm import json_stream
from xm.errors import InvalidInput, LimitExceeded


def objects(text, longest=10_000):
    return list(json_stream.JsonStream(io.StringIO(text).read, json.JSONDecoder(), longest).objects(["in"]))


@pytest.fixture(autouse=True)
def small_buffer(monkeypatch):
    monkeypatch.setattr(json_stream, "_AHEAD", 16)


def test_the_buffer_may_end_anywhere_in_a_value():
    rng = random.Random(1)
    values = ["🎉" * 9, "x" * 70, -1.5e-30, None, False, [[], {"a": "\\"}], "\n"]
    for _ in range(200):
        listed = [{"k" * rng.randrange(20): rng.sample(values, 3)} for _ in range(3)]
        assert (
            objects(json.dumps(rng.choice([listed, {"in": listed}]), indent=rng.choice([None, 1]))) == listed
        )


def test_a_mistake_is_told_from_a_value_that_is_too_long():
    with pytest.raises(InvalidInput, match="not valid JSON"):
        objects('[{"a": nope, "b": "' + "x" * 500 + '"}]', longest=100)
    with pytest.raises(LimitExceeded, match="at most 100"):
        objects('[{"b": "' + "x" * 500 + '"}]', longest=100)
