"""Servers that limit a schema's size, or ignore it, through the real clients."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Fault

from tachava import Rows, create_solver
from tachava.engine.roles.prompts import TEXT, array, one_of, record
from tachava.models import schemas

GOOD = '{"x": 12}'
NO_REASON = Fault("error", "Request contains an invalid argument.", status=400)


def kinds(count):
    return one_of(f"kind {n}" for n in range(count))


def test_gemini_is_asked_again_without_large_bounds_and_keeps_the_values(serve, start):
    server = serve(
        GOOD, gate=lambda seen: NO_REASON if schemas.items_in(seen.schema) > 99 else None
    )
    run = start(server.model("gemini"))
    long, short = (record(x=array(kinds(40), most), maxItems=TEXT) for most in (500, 3))
    assert all(run.ask(schema=schema).data for schema in (long, long, short))
    _, light, again, small = server.requests
    assert light.schema == again.schema == record(x=array(kinds(40)), maxItems=TEXT)
    assert '"maxItems":500' in light.messages[0]["content"] and small.schema == short


@pytest.mark.parametrize(
    ("wire", "refusal"),
    [
        ("gemini", NO_REASON),
        ("anthropic", Fault("error", "Schema is too complex for compilation.", status=400)),
    ],
)
def test_a_schema_with_too_many_keys_moves_to_the_prompt_alone(wire, refusal, serve, start):
    server = serve(GOOD, gate=lambda seen: refusal if len(json.dumps(seen.schema)) > 999 else None)
    run = start(server.model(wire))
    assert run.ask(schema=record(x=TEXT, **{f"key_{n}": TEXT for n in range(60)})).data
    assert run.ask().data
    _, told, small = server.requests
    assert told.schema is None and "key_59" in told.messages[0]["content"]
    assert small.schema["required"] == ["x"]


def test_openais_limit_on_values_is_kept_in_advance_at_any_depth(serve, start):
    server = serve(GOOD)
    run = start(server.model("openai"))
    within = record(x=array(record(a=kinds(600))), y=kinds(400))
    beyond = record(x=array(record(a=kinds(601))), y=kinds(400))
    assert run.ask(schema=beyond).data and run.ask(schema=within).data
    light, whole = server.requests
    assert light.schema == record(x=array(record(a=TEXT)), y=kinds(400))
    assert "kind 600" in light.messages[0]["content"] and whole.schema == within


@given(st.lists(st.integers(1, 1200), max_size=5))
def test_what_is_left_for_openai_is_within_its_limit_and_whole_if_that_is(counts):
    schema = record(**{f"k{n}": array({"enum": [*range(c)]}) for n, c in enumerate(counts)})
    left = schemas.without_longer(schema, schemas.longest_for_openai(schema))
    assert schemas.values_in(left) <= schemas.MOST_VALUES
    assert (left == schema) == (sum(counts) <= schemas.MOST_VALUES)


def test_anthropic_gets_the_part_of_a_schema_that_it_can_enforce(serve, start):
    server = serve(GOOD)
    run = start(server.model("anthropic"))
    for x in (array(kinds(3), most=5), {"type": "object"}, {}):
        assert run.ask(schema=record(x=x)).data
    bounded, open_object, anything = (seen.schema for seen in server.requests)
    assert (schemas.items_in(bounded), schemas.values_in(bounded)) == (0, 3)
    assert open_object is anything is None


@pytest.mark.parametrize("wire", ["ollama", "openai"])
@pytest.mark.parametrize("untold", ["It is 12.", '{"answer": 12}', "Say {x} is 12"])
def test_a_server_that_ignores_the_schema_finds_it_in_the_prompt(wire, untold, serve, start):
    server = serve(lambda messages, _: GOOD if '["x"]' in messages[0]["content"] else untold)
    run = start(server.model(wire))
    assert run.ask().data == run.ask().data == {"x": 12}
    assert len(server.requests) == 3


def test_a_row_is_done_on_an_ollama_that_keeps_the_format_only_when_it_thinks(serve, tmp_path):
    server = serve(
        lambda _, schema: (
            {"row_1": {"kind": "bill"}} if "row_1" in schema["required"] else {"objections": []}
        ),
        gate=lambda seen: Fault("reply", "A bill.") if seen.body.get("think") is False else None,
    )
    path = tmp_path / "out.csv"
    domain = Rows([{"text": "Pay 5"}], outputs={"kind": ["letter", "bill"]}, save_as=str(path))
    result = create_solver(server.model("ollama"), domain=domain).invoke({"task": "Sort them."})
    assert result["status"] == "succeeded" and "Pay 5,bill" in path.read_text("utf-8")
    assert len(server.requests) <= 12
