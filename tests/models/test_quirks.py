"""Servers that refuse an option, think unasked or filter a text, through the real clients."""

import json
import threading

import pytest
from langchain.chat_models import init_chat_model
from loopback import Fault

from tachava.models import replies
from tachava.state.errors import InputError, PauseRun

GOOD = '{"x": 12}'
LIMITS = {"max_tokens", "max_completion_tokens"}
TOO_MANY_STATES = "The specified schema produces a constraint that has too many states for serving."
NO_REASON = "Request contains an invalid argument."


def error(text, status=400, code=None):
    return Fault("error", text, status=status, code=code)


def refusing(is_refused, text, status=400):
    return lambda seen: error(text, status) if is_refused(seen.body) else None


def form(body):
    return body.get("response_format", {}).get("type")


def choosing(count):
    values = {"type": "string", "enum": [f"kind {n}" for n in range(count)]}
    return {"type": "object", "properties": {"x": values, "enum": {"enum": [1, 2]}}}


@pytest.mark.parametrize(
    ("refused", "text", "kept"),
    [
        (LIMITS, "max_tokens and max_completion_tokens cannot both be set", "max_tokens"),
        (LIMITS, "Give at most one of max_completion_tokens, max_tokens", "max_tokens"),
        ({"max_completion_tokens"}, "Unknown argument: max_completion_tokens", "max_tokens"),
        ({"max_tokens"}, "No 'max_tokens'. Use 'max_completion_tokens'.", "max_completion_tokens"),
        ({"max_tokens"}, "max_tokens is not allowed here", "max_completion_tokens"),
    ],
)
def test_a_server_gets_the_one_name_of_the_limit_that_it_takes(refused, text, kept, serve, start):
    server = serve(GOOD, gate=refusing(lambda body: refused <= body.keys(), text))
    run = start(server.model("openai"))
    assert run.ask().data == run.ask().data == {"x": 12}
    sent = [{name: seen.body[name] for name in LIMITS & {*seen.body}} for seen in server.requests]
    assert sent[1:] == [{kept: 4096}] * 2


@pytest.mark.parametrize("status", [400, 422])
@pytest.mark.parametrize("taken", ["json_object", None])
def test_a_refused_schema_goes_in_the_prompt(status, taken, serve, start):
    gate = refusing(lambda body: form(body) not in (taken, None), "Bad response_format", status)
    server = serve(GOOD, '{"x": 12', gate=gate)
    run = start(server.model("openai"))
    assert (run.ask().data, run.ask().flag) == ({"x": 12}, replies.MALFORMED)
    refused = ["json_schema"] if taken else ["json_schema", "json_object"]
    assert [form(seen.body) for seen in server.requests] == [*refused, taken, taken]
    assert '"required":["x"]' in server.requests[-1].messages[0]["content"]


def test_a_refusal_that_quotes_the_request_costs_no_other_option(serve, start):
    def gate(seen):
        said = [{"loc": ["body", "seed"], "msg": "Extra inputs are forbidden", "input": seen.body}]
        return error(str(said)) if "seed" in seen.body else None

    server = serve(GOOD, gate=gate)
    assert start(server.model("openai")).ask(text="Our content policy", seed=1).data
    first, second = server.requests
    assert {**first.body, "messages": 0} == {**second.body, "seed": 1, "messages": 0}


def test_requests_that_are_refused_together_make_every_adaptation(serve, start):
    together = threading.Barrier(20, timeout=60)

    def gate(seen):
        if "max_tokens" in seen.body:
            together.wait()
            return error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if "temperature" in seen.body:
            return error("'temperature' does not support 0.7 with this model.")
        if form(seen.body) == "json_schema":
            return error("This response_format type is unavailable", 422)
        return Fault("cut_off", tokens=(100, 750, 0, 750)) if seen.limit < 2000 else None

    server = serve(GOOD, gate=gate)
    run = start(server.model("openai", "prod-east"), retries=0, max_reply_tokens=750)
    assert [reply.data for reply in run.gateway.gather([run.ask] * 20)] == [{"x": 12}] * 20
    server.requests.clear()
    assert start(run.role_models, max_reply_tokens=750).ask().data
    [seen] = server.requests
    assert (form(seen.body), seen.limit) == ("json_object", 750 + 8192)


@pytest.mark.parametrize(
    ("wire", "text", "requests"),
    [
        ("openai", "Your region is not served", 1),
        ("openai", "Bad temperature", 2),
        ("openai", "Bad response_format", 3),
        ("openai", "max_tokens is too large: at most 100", 5),
        ("gemini", NO_REASON, 2),
        ("ollama", "cannot think", 2),
        ("anthropic", "Bad request", 1),
    ],
)
def test_a_400_that_nothing_cures_is_bad_input(wire, text, requests, serve, start):
    server = serve(error(text))
    with pytest.raises(InputError, match=text):
        start(server.model(wire)).ask(schema=choosing(300))
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    "fault",
    [
        error("litellm.ContentPolicyViolationError: the prompt was stopped", code="400"),
        error("Rejected.", code="content_policy_violation"),
        error("Rejected.", code="data_inspection_failed"),
        error("Rejected.", code="content_filter"),
        error("Content Exists Risk"),
        error("Content violates usage guidelines", 403),
    ],
)
def test_a_filters_error_is_a_refusal(fault, serve, start):
    server = serve(fault)
    assert start(server.model("openai")).ask().flag == replies.REFUSED
    assert len(server.requests) == 1


def test_a_rejection_in_unknown_words_is_a_refusal_only_while_other_texts_pass(serve, start):
    server = serve(lambda messages, schema: error("E1301") if "rude" in str(messages) else GOOD)
    run = start(server.model("openai"))
    assert run.ask().data
    assert run.ask(text="rude").flag == replies.REFUSED
    server.gate = lambda seen: error("E1301")
    with pytest.raises(InputError, match="E1301"):
        run.ask()


@pytest.mark.parametrize("wire", ["openai", "ollama", "anthropic"])
@pytest.mark.parametrize(("text", "listed"), [("", 750), ("", 0), ('{"x', 0)])
def test_a_model_that_thinks_unasked_is_given_room(wire, text, listed, serve, start):
    def gate(seen):
        return Fault("cut_off", text, tokens=(9, 750, 0, listed)) if seen.limit < 3000 else None

    long = {"x": "word " * 200}
    server = serve(long, gate=gate, output_tokens=3000)
    run = start(server.model(wire), max_reply_tokens=750)
    assert run.ask().data == run.ask().data == long
    assert [seen.limit for seen in server.requests] == [750, 8942, 8942]
    assert run.meter.usage()["output_tokens"] == 6750


def test_thinking_that_outlasts_its_room_is_a_red_flag(serve, start):
    server = serve(Fault("cut_off"))
    run = start(server.model("openai"), max_reply_tokens=750)
    assert all(run.ask().flag.startswith(replies.CUT_OFF) for _ in range(2))
    assert len(server.requests) == 3


@pytest.mark.parametrize("text", ["word " * 700, " " * 750])
def test_a_runaway_reply_earns_no_room_to_think(text, serve, start):
    server = serve(Fault("cut_off", text), output_tokens=750)
    assert (
        start(server.model("openai"), max_reply_tokens=750).ask().flag.startswith(replies.CUT_OFF)
    )
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("max_tokens of gpt-x-2024-08 must be in the range 1 to 8193 (exclusive)", 8192),
        ("max_tokens is too large", 6144),
    ],
)
def test_room_beyond_the_servers_own_limit_is_lowered_for_good(text, taken, serve, start):
    server = serve(GOOD, gate=refusing(lambda body: body["max_tokens"] > 8192, text))
    run = start(server.model("openai", "o3"))
    assert run.ask().data and run.ask().data
    assert [seen.limit for seen in server.requests] == [12_288, taken, taken]


def test_ollama_is_told_not_to_think(serve, start):
    server = serve(GOOD)
    start(server.model("ollama")).ask()
    assert (server.requests[0].body["think"], server.requests[0].limit) == (False, 4096)


def test_an_ollama_model_that_cannot_think_is_not_told_to(serve, start):
    gate = refusing(lambda body: body.get("think"), '"small" does not support thinking')
    server = serve(GOOD, gate=gate)
    run = start(init_chat_model("ollama:small", base_url=server.url, reasoning=True))
    assert run.ask().data and run.ask().data
    assert [seen.body.get("think") for seen in server.requests] == [True, None, None]


@pytest.mark.parametrize(
    ("name", "options", "limit"),
    [
        ("claude-haiku-4-5", {}, 4096),
        ("claude-haiku-4-5", {"thinking": {"type": "enabled", "budget_tokens": 2000}}, 6096),
        ("claude-sonnet-5", {}, 12_288),
        ("claude-sonnet-5", {"thinking": {"type": "disabled"}}, 4096),
    ],
)
def test_anthropic_gets_the_reply_limit_with_room_to_think(name, options, limit, serve, start):
    server = serve(GOOD)
    own = init_chat_model(f"anthropic:{name}", base_url=server.url, api_key="none", **options)
    assert start(own if options else server.model("anthropic", name)).ask().data == {"x": 12}
    [seen] = server.requests
    assert seen.body["max_tokens"] == limit
    assert '"required":["x"]' in seen.messages[0]["content"]


def test_a_499_is_retried(serve, start):
    server = serve(error("The operation was cancelled.", 499), GOOD)
    assert start(server.model("gemini")).ask().data == {"x": 12}


@pytest.mark.parametrize("text", [TOO_MANY_STATES, NO_REASON])
def test_only_the_long_lists_of_a_refused_schema_move_to_the_prompt(text, serve, start):
    server = serve(GOOD, gate=lambda s: error(text) if len(json.dumps(s.schema)) > 999 else None)
    run = start(server.model("gemini"))
    assert all(run.ask(schema=choosing(count)).data for count in (300, 280, 3))
    _, loose, again, small = server.requests
    assert loose.schema["properties"] == {"x": {"type": "string"}, "enum": {"enum": [1, 2]}}
    assert "kind 299" in loose.messages[0]["content"]
    assert (again.schema, small.schema) == (loose.schema, choosing(3))


def test_a_guess_that_did_not_help_is_forgotten(serve, start):
    server = serve(error(NO_REASON), error(NO_REASON), GOOD)
    run = start(server.model("gemini"))
    with pytest.raises(InputError):
        run.ask(schema=choosing(300))
    assert run.ask(schema=choosing(300)).data
    assert server.requests[-1].schema == choosing(300)


def level_of(body):
    config = body["generationConfig"].get("thinkingConfig", {})
    return next((level.lower() for level in config.values()), None)


@pytest.mark.parametrize(
    ("level", "room"), [("minimal", 1024), ("low", 4096), ("medium", 8192), ("high", 16_384)]
)
def test_the_room_follows_the_thinking_level(level, room, serve, start):
    server = serve(GOOD)
    start(server.model("gemini"), thinking_level=level).ask()
    [seen] = server.requests
    assert (level_of(seen.body), seen.limit) == (level, 4096 + room)


@pytest.mark.parametrize(
    ("refused", "text", "taken"),
    [
        ({"minimal"}, "Thinking level MINIMAL is not supported for this model.", "low"),
        ({"minimal", "low"}, "Thinking level is not supported for this model.", None),
    ],
)
def test_a_refused_thinking_level_gives_way(refused, text, taken, serve, start):
    server = serve(GOOD, gate=refusing(lambda body: level_of(body) in refused, text))
    run = start(server.model("gemini", "gemini-3.8-flash"), thinking_level="minimal")
    assert run.ask().data and run.ask().data
    assert [level_of(seen.body) for seen in server.requests] == ["minimal", taken, taken]


@pytest.mark.parametrize(
    ("wire", "fault"),
    [
        ("gemini", error("Your prepayment credits are depleted. See your billing page.", 429)),
        ("gemini", error("Your project has exceeded its monthly spending cap.", 429)),
        ("openai", error("Insufficient Balance", 402)),
        ("anthropic", error("Your credit balance is too low to use the API.")),
    ],
)
def test_spent_credit_pauses_at_once_and_says_so(wire, fault, serve, start):
    server = serve(fault)
    with pytest.raises(PauseRun, match=r"The credit for .* is spent"):
        start(server.model(wire)).ask()
    assert len(server.requests) == 1


def test_a_rate_limit_that_mentions_billing_is_retried(serve, start):
    text = "You exceeded your current quota, please check your plan and billing details."
    assert start(serve(error(text, 429), GOOD).model("gemini")).ask().data == {"x": 12}
