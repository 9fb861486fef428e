"""Requests that are too large for a server or an account, through the real clients."""

import re

import pytest
from loopback import Fault

from tachava import Rows, create_solver
from tachava.state.errors import PauseRun

GOOD = '{"x": 12}'
PER_MINUTE = (
    "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit {most}, "
    "Requested {total}. The input or output tokens must be reduced in order to run successfully."
)
REFUSALS = [
    ("openai", 429, PER_MINUTE),
    (
        "openai",
        413,
        "Request too large on tokens per minute (TPM): Limit {most}, Requested {total}",
    ),
    (
        "openai",
        400,
        "This model's maximum context length is {most} tokens. However, you requested {total} "
        "tokens ({read} in the messages, {limit} in the completion).",
    ),
    ("openai", 422, "`inputs` tokens + `max_new_tokens` must be <= {most}. Given: {read}"),
    (
        "anthropic",
        400,
        "input length and `max_tokens` exceed context limit: {read} + {limit} > {most}",
    ),
]


def allowing(most, status, text):
    def gate(seen):
        read = sum(len(message["content"]) for message in seen.messages) // 4
        said = text.format(most=most, total=read + seen.limit, read=read, limit=seen.limit)
        return Fault("error", said, status=status) if read + seen.limit > most else None

    return gate


@pytest.mark.parametrize(("wire", "status", "text"), REFUSALS)
def test_the_room_for_the_reply_gives_way_to_a_prompt_that_fits(wire, status, text, serve, start):
    server = serve(GOOD, gate=allowing(8000, status, text))
    run = start(server.model(wire), retries=0)
    assert all(run.ask(text="one " * count).data for count in (6000, 6500, 10))
    assert (len(server.requests), server.requests[-1].limit) == (4, 4096)


@pytest.mark.parametrize(("wire", "status", "text"), REFUSALS)
def test_a_prompt_that_can_never_fit_costs_no_wait_and_no_other(wire, status, text, serve, start):
    server = serve(GOOD, gate=allowing(8000, status, text))
    run = start(server.model(wire), retries=0)
    assert run.ask(text="one " * 9000).overrun == "prompt"
    assert len(server.requests) <= 2
    assert run.ask().data and server.requests[-1].limit == 4096


def test_a_prompt_above_a_whole_minutes_tokens_ends_as_too_large(serve, start):
    text = "This request would exceed the rate limit of 20,000 input tokens per minute."
    run = start(serve(Fault("error", text, status=429)).model("anthropic"), retries=0)
    assert run.ask(text="one " * 21_000).overrun == "prompt"
    with pytest.raises(PauseRun, match="no reply"):
        run.ask()


def test_a_row_that_is_too_large_for_the_account_costs_that_row_alone(serve, tmp_path):
    def script(messages, schema):
        keys = [key for key in schema["properties"] if key.startswith("row_")]
        return {key: {"kind": "letter"} for key in keys} or {"objections": []}

    server, path = serve(script, gate=allowing(2500, 429, PER_MINUTE)), tmp_path / "out.csv"
    rows = [{"text": f"Dear {n}, " + "one " * (2600 if n == 1 else 1)} for n in range(4)]
    outputs = {"kind": ["letter", "bill"]}
    domain = Rows(rows, outputs=outputs, save_as=str(path), on_unresolved="flag")
    result = create_solver(server.model("openai"), domain=domain).invoke({"task": "Sort them."})
    assert result["status"] != "paused" and len(server.requests) <= 30
    assert re.findall(r'Dear (\d)[^"]*",letter', path.read_text("utf-8")) == ["0", "2", "3"]


@pytest.mark.parametrize(
    ("wire", "status", "text"),
    [
        ("anthropic", 400, "You have reached your specified API usage limits. You will regain"),
        ("anthropic", 400, "You have reached your specified workspace API usage limits."),
        ("openai", 403, "Key limit exceeded (monthly limit)."),
    ],
)
def test_a_spent_usage_limit_pauses_at_once(wire, status, text, serve, start):
    server = serve(Fault("error", text, status=status))
    with pytest.raises(PauseRun, match=r"The quota for .* is spent"):
        start(server.model(wire)).ask()
    assert len(server.requests) == 1
