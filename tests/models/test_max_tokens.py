"""A reply that is cut off gets more room, within bounds."""

import json
import re
import time
from typing import Any, ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from loopback import Fault, cut_off, ended

from tachava import Rows, Settings, create_solver
from tachava.models import gateway, replies, timeouts
from tachava.models.max_tokens import MOST_PROMPTS, MOST_TRIES, TRIALS, bounds, larger
from tachava.models.simulated.chat_model import ErrorRates, SimulatedModel
from tachava.state.profile import Profile

GOOD = '{"x": 12}'
ENDLESS = 10**6


def reply_of(tokens):
    return json.dumps({"x": "abc " * (tokens - 3)})


def writing(tokens):
    """A gate that cuts off a reply of so many tokens where the request leaves it less."""
    return lambda seen: cut_off('{"x": "abc') if seen.limit < tokens else None


class Writer(BaseChatModel):
    """Writes as many tokens as its prompt names."""

    accepts_request_options: ClassVar[bool] = True
    limits: Any

    @property
    def _llm_type(self):
        return "writer"

    def _generate(self, messages, stop=None, run_manager=None, max_tokens=None, **options):
        self.limits.append(max_tokens)
        tokens = int(messages[-1].text.split()[0])
        is_whole = tokens <= max_tokens
        ending = {"finish_reason": "stop" if is_whole else "length"}
        message = AIMessage(reply_of(tokens) if is_whole else '{"x', response_metadata=ending)
        return ChatResult(generations=[ChatGeneration(message=message)])


class Other(Writer):
    accepts_request_options: ClassVar[bool] = False
    max_tokens: int | None = None


@pytest.mark.parametrize("wire", ["gemini", "openai", "ollama", "anthropic"])
def test_a_long_reply_is_cut_off_once_and_then_has_room(wire, serve, start):
    server = serve(reply_of(14_000), gate=writing(14_000))
    run = start(server.model(wire))
    assert all(run.ask(text=f"Translate {n}.").data for n in range(4))
    first, *rest = (seen.limit for seen in server.requests)
    assert first < 14_000 and len(rest) == 4


@pytest.mark.parametrize(
    ("options", "settings", "limits", "advice"),
    [
        ({}, {}, [4096, 16_384, 32_000], "set a higher max_reply_tokens"),
        ({}, {"max_reply_tokens": 9000}, [4096, 9000], "raise max_reply_tokens from 9000"),
        ({}, {"max_reply_tokens": 50_000}, [4096, 16_384, 50_000], "from 50000"),
        ({}, {"max_reply_tokens": 100}, [100], "from 100"),
        ({}, {"profile": {"max_output_tokens": 5000}}, [4096, 5000], "ask for less"),
        ({"profile": {"max_output_tokens": 2000}}, {"max_reply_tokens": 9000}, [2000], "for less"),
    ],
)
@pytest.mark.parametrize("kind", [Writer, Other])
def test_room_grows_to_the_limit_and_no_further(kind, options, settings, limits, advice, start):
    model = kind(limits=[], **options)
    reply = start(model, **settings).ask(text=str(ENDLESS))
    assert (model.limits, reply.overrun) == (limits, "reply")
    assert advice in reply.flag


def test_an_objects_own_larger_limit_is_not_lowered_and_not_repeated(start):
    model = Other(limits=[], max_tokens=20_000)
    assert start(model).ask(text="25000").data
    assert model.limits == [20_000, 32_000]


def test_a_whole_reply_is_kept_however_long_unless_the_user_set_a_limit(serve, start):
    server = serve(reply_of(50_000), output_tokens=50_000)
    assert start(server.model("openai")).ask(max_tokens=20).data
    assert start(server.model("openai"), max_reply_tokens=900).ask().overrun == "reply"


def test_a_runaway_is_drawn_afresh_and_leaves_later_calls_as_they_were(serve, start):
    server = serve(cut_off('{"x": 1111'), GOOD)
    run = start(server.model("openai"))
    assert run.ask(seed=1).data and run.ask(seed=2).data
    assert [seen.limit for seen in server.requests] == [4096, 16_384, 4096]
    assert len({seen.body["seed"] for seen in server.requests}) == 3


def test_the_room_that_one_long_reply_needed_fades(start):
    model = Writer(limits=[])
    run = start(model)
    assert all(run.ask(text=str(tokens)).data for tokens in [10_000] + [10] * 15)
    assert (model.limits[2], model.limits[-1]) == (16_384, 4096)


def test_a_model_that_always_rambles_is_soon_refused_more_room(start):
    model = Writer(limits=[])
    run = start(model)
    jobs = [lambda n=n: run.ask(text=f"{ENDLESS} {n}") for n in range(60)]
    assert {reply.overrun for reply in run.gateway.gather(jobs)} == {"reply"}
    assert model.limits.count(32_000) < MOST_PROMPTS + TRIALS
    assert run.ask(text="10").data and run.ask(text="10000").data


def test_one_endless_prompt_does_not_cost_the_others_their_room(start):
    model = Writer(limits=[])
    run = start(model)
    assert all(run.ask(text=str(ENDLESS)).overrun for _ in range(9))
    assert model.limits.count(32_000) == MOST_TRIES
    assert run.ask(text="10000").data


def test_a_server_that_allows_no_more_is_not_asked_the_same_again(serve, start):
    def gate(seen):
        refusal = Fault("error", "max_tokens is too large: at most 4096", status=400)
        return refusal if seen.limit > 4096 else cut_off('{"x')

    server = serve(GOOD, gate=gate)
    assert start(server.model("openai")).ask().overrun == "reply"
    assert [seen.limit for seen in server.requests] == [4096, 16_384]


@pytest.mark.parametrize(("tokens", "overrun"), [(7000, None), (9000, "reply")])
def test_more_room_that_is_refused_for_no_reason_is_halved(tokens, overrun, serve, start):
    refusal = Fault("error", "Bad request", status=400)
    server = serve(GOOD, gate=lambda seen: refusal if seen.limit > 8192 else writing(tokens)(seen))
    assert start(server.model("openai")).ask().overrun == overrun
    assert [seen.limit for seen in server.requests] == [4096, 16_384, 8192]


@pytest.mark.parametrize(
    ("wire", "ending", "flag"),
    [
        ("anthropic", "model_context_window_exceeded", replies.CUT_OFF),
        ("anthropic", "pause_turn", replies.CUT_OFF),
        ("anthropic", "schema_enforcement_failed", replies.FAILED),
        ("gemini", "CONTINUATION", replies.CUT_OFF),
        ("gemini", "OTHER", replies.FAILED),
        ("openai", "model_length", replies.CUT_OFF),
    ],
)
def test_a_reply_that_did_not_end_by_itself_is_not_taken(wire, ending, flag, serve, start):
    reply = start(serve(ended(GOOD, ending)).model(wire)).ask()
    assert reply.data is None and reply.flag.startswith(flag)


def test_an_ending_that_langchain_does_not_know_is_no_fault(serve, start):
    assert start(serve(ended(GOOD, "eos")).model("openai")).ask().data


@given(
    st.integers(1, 10**6) | st.none(), st.integers(256, 10**6), st.integers(16, 10**6) | st.none()
)
def test_the_rooms_rise_to_a_limit_that_the_model_allows(guess, output, limit):
    profile = Profile(max_output_tokens=output)
    first, most = bounds(guess, profile, limit)
    rooms = [first, *larger(first, most, profile)]
    assert rooms == sorted(rooms) and len(rooms) <= 3
    assert rooms[-1] == most <= min(output, max(limit or output, guess or 0))


def test_30_long_translations_take_few_calls(serve, tmp_path):
    def translate(messages, schema):
        found = re.findall(r"(?m)^(row_\d+): .*?Letter (\d+)", messages[-1]["content"])
        done = {key: {"french": f"Lettre {n}. " + "Bien à vous. " * 390} for key, n in found}
        return done if "row_1" in schema["properties"] else {"objections": []}

    def gate(seen):
        text = json.dumps(translate(seen.messages, seen.schema), ensure_ascii=False)
        return writing(len(text) // 4)(seen)

    server, path = serve(translate, gate=gate), tmp_path / "out.csv"
    rows = [{"text": f"Letter {n}. " + "Yours truly. " * 353} for n in range(30)]
    domain = Rows(rows, outputs={"french": "str"}, save_as=str(path))
    result = create_solver(server.model("openai"), domain=domain).invoke({"task": "Translate."})
    assert result["status"] == "succeeded" and len(server.requests) <= 150
    assert re.findall(r"Lettre (\d+)", path.read_text("utf-8")) == [str(n) for n in range(30)]


@pytest.mark.parametrize(
    ("wire", "name", "limits"),
    [
        ("gemini", "gemini-3.5-flash-lite", (1_048_576, 65_536)),
        ("openai", "gpt-4o", (128_000, 16_384)),
        ("openai", "unheard-of", (128_000, 32_000)),
        ("anthropic", "claude-haiku-4-5", (200_000, 64_000)),
    ],
)
def test_a_models_limits_come_from_its_client(wire, name, limits, serve, start):
    profile = start(serve(GOOD).model(wire, name)).gateway.profile()
    assert (profile.max_input_tokens, profile.max_output_tokens) == limits


def test_the_simulated_model_is_not_taken_for_a_small_one(start):
    profile = start(SimulatedModel(rates=ErrorRates(), key=print)).gateway.profile()
    assert (profile.max_input_tokens, profile.one_row_per_call) == (1_000_000, False)


@pytest.fixture
def slow(monkeypatch):
    """Each reply takes 300 s by the gateway's clock. Gives the timeouts that were used."""
    waits, now = [], [0.0]

    def watch(call, timeout, stop):
        waits.append(round(timeout))
        now[0] += min(timeout, 300)
        if timeout < 300:
            raise TimeoutError
        return call()

    monkeypatch.setattr(gateway, "watch", watch)
    monkeypatch.setattr(gateway, "time", type(time)("clock"))
    gateway.time.monotonic = lambda: now[0]
    return waits


def test_the_default_timeout_grows_for_slow_replies_and_stays_so(slow, start):
    run = start(Writer(limits=[]))
    assert run.ask(text="10").data and run.ask(text="10").data
    assert slow == [120, 240, 480, 600]


def test_more_room_brings_more_time_but_not_past_the_users_timeout():
    long = {"flex": False, "tokens": 30_000, "slowest": 0, "late": 0}
    assert timeouts.for_attempt(Settings(), **long) == 1000
    assert timeouts.for_attempt(Settings(timeout=5), **long | {"late": 3}) == 5
