import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from tachava.models import replies
from tachava.models.replies import parse, read_reply

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
texts = st.text(max_size=8) | st.sampled_from(["<think>", "</think>", "```", '{"a": 1}', "}", "[{"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(texts, values, min_size=1, max_size=3)
WRAPPINGS = [
    "@",
    "```json\n@\n```",
    "OK\n@",
    "@\nHope that helps!",
    '@ {"x": ',
    "@}",
    "Using {braces} and [1]: @",
    '<think>perhaps {"x": 0}</think>@',
    '<think>perhaps {"x": </think>\n```\n@\n```',
    'perhaps {"x": 0} or {"x": </think>@',
    "@\n@",
]


@seeded
@given(objects, st.sampled_from([None, 2]))
def test_one_object_is_unwrapped_whatever_surrounds_it(data, indent):
    for wrapping in WRAPPINGS:
        assert parse(wrapping.replace("@", json.dumps(data, indent=indent))).data == data


@seeded
@given(objects)
@example({"</think>": {}})
def test_no_part_of_a_cut_off_object_is_accepted(data):
    text = json.dumps(data)
    assert all(parse(text[:end]).flag for end in range(len(text)))


@seeded
@given(st.lists(texts).map("".join))
def test_any_text_gives_either_an_object_or_a_flag(text):
    reply = parse(text)
    assert (reply.data is None) != (reply.flag is None)


@pytest.mark.parametrize(
    "text",
    [
        "15",
        '[{"x": 1}]',
        "{'x': 1}",
        '{"x": 1,}',
        '{outer: {"x": 1}}',
        '{"x": 1, "x": 2}',
        '{"x": NaN}',
        '{"x": 1e999}',
        '{"x": "\\ud800"}',
        '{"x": 1 oops} {"x": 2}',
        '<think>{"x": 1}</think>',
        pytest.param('{"x":' * 5000, id="deep"),
    ],
)
def test_a_broken_reply_is_never_mended(text):
    assert parse(text).flag == replies.MALFORMED


def test_a_draft_in_an_unfinished_thought_is_not_the_answer():
    assert parse('<think>{"x": 1}').flag == replies.CUT_OFF


@pytest.mark.parametrize("second", ['{"x": 2}', '{"x": true}'])
def test_two_different_objects_are_a_red_flag(second):
    assert parse('{"x": 1} or ' + second).flag == replies.AMBIGUOUS


def test_a_long_reply_is_flagged_even_if_no_tokens_are_reported():
    assert read_reply(AIMessage(json.dumps({"x": "word " * 100})), 16).flag == replies.TOO_LONG


def test_hidden_thinking_does_not_make_a_reply_too_long():
    text = json.dumps({"x": "word " * 8})
    usage = {"input_tokens": 1, "output_tokens": 500, "total_tokens": 501}
    assert read_reply(AIMessage(text, usage_metadata=usage), 16).flag == replies.TOO_LONG
    usage["output_token_details"] = {"reasoning": 490}
    assert read_reply(AIMessage(text, usage_metadata=usage), 16).data
