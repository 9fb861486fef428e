"""Ollama's context window, against a server that cuts long prompts as it does."""

import pytest
from langchain.chat_models import init_chat_model
from loopback import Fault

from tachava.models import ollama_window, replies

WHOLE, TAIL = '{"x": 1}', '{"x": 0}'
CUTS = {
    "to the window": lambda size: Fault("reply", TAIL, tokens=(size, 5, 0, 0)),
    "to leave room": lambda size: Fault("reply", TAIL, tokens=(size - 8, 5, 0, 0)),
    "to half": lambda size: Fault("reply", TAIL, tokens=(size // 2 + 2, 5, 0, 0)),
    "with an error": lambda size: Fault("error", "exceed_context_size_error", status=400),
}
every_cut = pytest.mark.parametrize("cut", CUTS)


def words(count):
    return "one " * count


@pytest.fixture
def ollama(serve):
    def ollama(limit, cut="to the window", characters=4, is_shown=True):
        def gate(seen):
            size = min(seen.body["options"].get("num_ctx", 4096), limit)
            read = int(sum(len(message["content"]) for message in seen.messages) / characters)
            return CUTS[cut](size) if read > size else Fault("reply", WHOLE, tokens=(read, 5, 0, 0))

        return serve(WHOLE, gate=gate, context_length=limit if is_shown else None)

    return ollama


def sizes(server):
    return [seen.body["options"]["num_ctx"] for seen in server.requests]


def test_the_window_doubles_to_fit_up_to_the_limit_and_does_not_shrink_at_once(ollama, start):
    server = ollama(40_000)
    run = start(server.model("ollama"), max_reply_tokens=750)
    for count in (10, 6000, 9000, 10, 12_000, 35_000):
        assert run.ask(text=words(count)).data == {"x": 1}
    assert (sizes(server), server.shown) == ([8192, 8192, 16_384, 16_384, 16_384, 40_000], 1)


@every_cut
def test_a_prompt_with_more_tokens_than_it_seemed_is_asked_again(cut, ollama, start):
    server = ollama(40_000, cut, characters=1.5)
    assert start(server.model("ollama")).ask(text=words(5000), max_tokens=750).data == {"x": 1}
    assert sizes(server) == [8192, 16_384]


@every_cut
@pytest.mark.parametrize(("count", "requests"), [(9000, 1), (50_000, 0)])
def test_a_prompt_beyond_the_limit_is_a_red_flag(cut, count, requests, ollama, start):
    server = ollama(8192, cut)
    run = start(server.model("ollama"))
    assert run.ask(text=words(count)).flag == replies.OVERFLOW
    assert len(server.requests) == run.meter.usage()["calls"] == requests


def test_a_prompt_that_only_seems_too_long_is_answered(ollama, start):
    assert start(ollama(8192).model("ollama")).ask(text="four " * 5000).data == {"x": 1}


def test_a_limit_that_is_not_shown_is_told_by_the_count(ollama, start):
    run = start(ollama(4096, is_shown=False).model("ollama"))
    assert run.ask(text=words(3000)).data == {"x": 1}
    assert run.ask(text=words(9000)).flag == replies.OVERFLOW


def test_an_objects_own_window_is_its_limit(ollama, start):
    server = ollama(40_000)
    run = start(init_chat_model("ollama:small", base_url=server.url, num_ctx=2048))
    assert run.ask().data and run.ask(text=words(2500)).flag == replies.OVERFLOW
    assert {*sizes(server)} == {2048}


def test_one_long_call_does_not_keep_the_window_wide_for_good(ollama, start, monkeypatch):
    monkeypatch.setattr(ollama_window, "RECENT_CALLS", 3)
    server = ollama(40_000)
    run = start(server.model("ollama"))
    assert all(run.ask(text=words(count)).data for count in (20_000, 10, 10, 10))
    assert sizes(server) == [32_768, 32_768, 32_768, 8192]


def test_the_profile_is_what_the_server_says_of_the_model(serve, start):
    server = serve(WHOLE, context_length=40_960, capabilities=("completion",))
    profile = start(server.model("ollama")).gateway.profile()
    assert (profile.max_input_tokens, profile.max_output_tokens) == (40_960, 20_480)
    assert not (profile.image_inputs or profile.pdf_inputs)
    silent = start(serve(WHOLE, context_length=None).model("ollama")).gateway.profile()
    assert (silent.max_input_tokens, silent.image_inputs) == (128_000, True)
