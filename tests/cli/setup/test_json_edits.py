import json

from hypothesis import given, settings
from hypothesis import strategies as st

from xm.cli.setup.json_edits import parse, put, remove

WORDS = st.text('ab"\\/*,]} é\n', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n  ", "\r\n\t", ' // "note", }\n', " /* note,\n] */ "])


@st.composite
def untidy_objects(draw):
    data = draw(st.dictionaries(WORDS, VALUES, min_size=1, max_size=3))
    members = [
        draw(GAPS).join(["", json.dumps(key), ":", json.dumps(value), ""]) for key, value in data.items()
    ]
    return data, "{" + ",".join(members) + draw(st.sampled_from(["", ","])) + draw(GAPS) + "}"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(untidy_objects())
def test_an_edit_changes_one_value_and_keeps_every_comment(case):
    data, text = case
    edited = put(text, ["servers", "xm", 0], {"args": ["//", "é"]})
    assert parse(edited) == data | {"servers": {"xm": [{"args": ["//", "é"]}]}}
    undone = remove(edited, ["servers", "xm", 0])
    assert parse(undone) == data
    assert edited.count("note") == undone.count("note") == text.count("note")
    for key in data:
        assert parse(remove(edited, [key])) == {k: v for k, v in parse(edited).items() if k != key}
