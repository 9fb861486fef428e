"""Cached tokens and the flex tier, through the real clients on loopback."""

import json

import loopback as faults
import pytest
from langchain.chat_models import init_chat_model

from tachava import Settings, create_solver
from tachava.models import gateway, service_tier
from tachava.models.meter import Meter
from tachava.models.prices import Tokens, price_named
from tachava.state.errors import InputError, PauseRun

GOOD = '{"x": 12}'
NAMES = {"gemini": "gemini-3.5-flash-lite", "openai": "gpt-5-mini"}
MILLIONS = {"input_tokens": 3_000_000, "cached_tokens": 2_000_000, "output_tokens": 1_000_000}
# Of a million fresh tokens, two million cached, and a million written.
STANDARD = {"gemini": 0.30 + 2 * 0.03 + 2.50, "openai": 0.25 + 2 * 0.025 + 2}
FLEX = {"gemini": 0.15 + 2 * 0.02 + 1.25, "openai": 0.125 + 2 * 0.0125 + 1}

hosted = pytest.mark.parametrize("wire", ["gemini", "openai"])


@hosted
@pytest.mark.parametrize(
    ("asked", "served", "costs"),
    [("standard", None, STANDARD), ("flex", None, FLEX), ("flex", "standard", STANDARD)],
)
def test_a_reply_costs_what_its_cached_tokens_and_its_own_tier_cost(
    wire, asked, served, costs, serve, start, caplog
):
    server = serve(GOOD, tier=served, **MILLIONS)
    run = start(server.model(wire, NAMES[wire]), service_tier=asked)
    assert [reply.data for reply in run.gateway.gather([run.ask] * 4)] == [{"x": 12}] * 4
    assert {seen.tier for seen in server.requests} == {"flex" if asked == "flex" else None}
    usage = run.meter.usage()
    assert (usage["input_tokens"], usage["cached_tokens"]) == (12_000_000, 8_000_000)
    assert usage["cost_usd"] == pytest.approx(4 * costs[wire])
    assert caplog.text.count("did not answer on the flex tier") == (served == "standard")


@hosted
def test_a_model_object_keeps_its_own_tier_and_its_own_client(wire, serve, start):
    server = serve(GOOD, **MILLIONS)
    name, _, url = server.model(wire, NAMES[wire]).partition("@")
    model = init_chat_model(name, base_url=url, api_key="made-up", service_tier="flex")
    client, run = model.client, start(model)
    run.ask()
    assert run.meter.cost == pytest.approx(FLEX[wire])
    assert model.client is client


@pytest.mark.parametrize(
    ("usage", "headers"),
    [({}, {"x-gemini-service-tier": "flex"}), ({"traffic_type": "ON_DEMAND_FLEX"}, {})],
)
def test_gemini_may_name_its_tier_in_other_places(usage, headers):
    from google.genai.types import GenerateContentResponse

    response = GenerateContentResponse(usage_metadata=usage, sdk_http_response={"headers": headers})
    assert service_tier._tier_of(response) == "flex"


def test_max_cost_goes_further_on_cached_tokens(serve, start):
    server = serve(GOOD, input_tokens=1_000_000, cached_tokens=1_000_000, output_tokens=0)
    run = start(server.model("gemini"), max_cost=0.1)
    with pytest.raises(PauseRun, match="cost budget"):
        for _ in range(9):
            run.ask()
    assert len(server.requests) == 4  # at 3 cents each, where one fresh call costs 30


def test_more_cached_tokens_than_were_read_earn_no_refund(serve, start):
    run = start(serve(GOOD, cached_tokens=900, output_tokens=0).model("openai", "gpt-5-mini"))
    run.ask()
    assert run.meter.cost == pytest.approx(100 * 0.025e-6)


def test_other_rates_of_the_tables():
    claude = price_named("anthropic", "claude-haiku-4-5")
    assert claude.cost(Tokens(10**6, 0, cache_write=10**6)) == pytest.approx(1.25)
    no_cache = price_named("openai", "gpt-3.5-turbo")
    assert no_cache.cache_read == no_cache.input > 0
    assert price_named("openai", "gpt-4o-mini", flex=True) == price_named("openai", "gpt-4o-mini")


def test_a_meter_from_before_cached_tokens_goes_on_counting():
    old = {"calls": 2, "input_tokens": 50, "output_tokens": 5, "cost_usd": 0.5, "unpriced": False}
    meter = Meter({"worker": {"vote": old}})
    meter.finish(("worker", "vote"), Tokens(30, 1, 20), 0.25)
    usage = Meter(json.loads(json.dumps(meter.snapshot()))).usage()
    assert (usage["input_tokens"], usage["cached_tokens"], usage["cost_usd"]) == (80, 20, 0.75)


@hosted
def test_thinking_on_the_flex_tier_does_not_count_as_a_long_reply(wire, serve, start):
    server = serve({"x": 12, "y": "a" * 40}, output_tokens=500, thinking_tokens=490)
    assert start(server.model(wire), service_tier="flex").ask(max_tokens=20).flag is None


@hosted
def test_no_capacity_is_retried_on_the_same_tier_and_then_pauses(wire, serve, start):
    server = serve(faults.NO_CAPACITY, faults.NO_CAPACITY, GOOD, faults.NO_CAPACITY)
    run = start(server.model(wire), service_tier="flex", retries=2)
    assert run.ask().data == {"x": 12}
    with pytest.raises(PauseRun, match="3 attempts on the flex tier"):
        run.ask()
    assert [seen.tier for seen in server.requests] == ["flex"] * 6


@hosted
def test_a_model_that_rejects_the_tier_is_asked_without_it_from_then_on(wire, serve, start, caplog):
    server = serve(faults.NO_FLEX, GOOD, GOOD, faults.NO_FLEX)
    run = start(server.model(wire), service_tier="flex", retries=0)
    assert run.ask().data == run.ask().data == {"x": 12}
    assert [seen.tier for seen in server.requests] == ["flex", None, None]
    assert caplog.text.count("did not answer on the flex tier") == 1
    with pytest.raises(InputError, match="rejected"):
        run.ask()


@pytest.mark.parametrize(
    ("wire", "settings", "seconds"),
    [
        ("openai", {}, 120),
        ("openai", {"service_tier": "flex"}, 900),
        ("gemini", {"service_tier": "flex"}, 900),
        ("gemini", {"service_tier": "flex", "timeout": 30}, 30),
        ("ollama", {"service_tier": "flex"}, 120),
    ],
)
def test_flex_is_waited_for_longer(wire, settings, seconds, serve, start, monkeypatch):
    waits = []
    monkeypatch.setattr(gateway, "watch", lambda call, wait, stop: waits.append(wait) or call())
    server = serve(GOOD)
    start(server.model(wire), **settings).ask()
    assert waits == [seconds]
    assert server.requests[0].deadline == (str(seconds) if wire == "gemini" else None)


def test_a_provider_with_no_tiers_is_called_as_usual_and_that_is_said(serve, start, caplog):
    server = serve(GOOD)
    run = start(server.model("ollama"), service_tier="flex")
    assert run.ask().data == run.ask().data == {"x": 12}
    assert "flex" not in json.dumps(server.requests[0].body)
    assert caplog.text.count("did not answer on the flex tier") == 1


def test_the_result_of_a_run_has_its_cached_tokens_and_their_cost(serve):
    server = serve({"actions": ["value = 1"]}, cached_tokens=80)
    settings = Settings(strategy="single", service_tier="flex")
    solver = create_solver(server.model("gemini"), settings=settings)
    usage = solver.invoke({"steps": ["Start with 1"]})["usage"]
    assert usage["cached_tokens"] == usage["by_role"]["worker"]["cached_tokens"] == 80
    assert usage["cost_usd"] == pytest.approx((20 * 0.15 + 80 * 0.02 + 10 * 1.25) / 1e6)
