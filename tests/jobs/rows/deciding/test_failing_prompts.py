"""A prompt on which the server always fails costs its own row, and an outage costs none."""

import itertools

import pytest
from langgraph.types import Command
from panels import THREAD, answering, build, saved, tickets
from scripted import Parallel, Scripted

from tachava.models import gateway

TASK, GO_ON = {"task": "Route it."}, Command(resume=True)
BAD = "'Ticket 30'"


class ServerError(Exception):
    status_code = 500


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(gateway, "FIRST_BACKOFF", 0.0001)


def serving(fails, kind=Parallel, error=ServerError):
    """A model that raises on the prompts that `fails` picks, and answers a probe otherwise."""

    def fault(call):
        if fails(call):
            raise error("The server had an error.")

    def sample(call):
        return fault(call) or {"row_1": {"team": "tech"}}

    return answering("tech", kind, sample=sample, together=fault, review=fault)


@pytest.mark.parametrize(
    ("kind", "error", "settings", "job"),
    [
        (Parallel, ServerError, {}, {}),
        (Parallel, TimeoutError, {"retries": 0}, {}),
        (Scripted, ServerError, {"retries": 1}, {}),
        (Parallel, ServerError, {"rows_per_call": 1}, {}),
        (Parallel, ServerError, {"strategy": "vote"}, {}),
        (Parallel, ServerError, {}, {"on_unresolved": "stop"}),
    ],
)
def test_a_row_that_the_server_always_fails_on_costs_that_row_alone(kind, error, settings, job):
    def calls(fails):
        model = serving(fails, kind, error)
        return build(model, tickets(36), settings, **job).invoke(TASK, THREAD), len(model.calls)

    _, usual = calls(lambda call: False)
    output, made = calls(lambda call: BAD in call.last)
    assert output["status"] == ("paused" if job else "failed")
    assert saved("team") == ["tech"] * 30 + [""] + ["tech"] * 5
    assert "although it answers others" in saved("problem")[30] and made - usual <= 30


def test_a_server_that_fails_on_the_harmless_probe_is_judged_by_the_rows_that_it_answers():
    model = serving(lambda call: BAD in call.last or "Ticket" not in call.last, Scripted)
    assert build(model, tickets(32)).invoke(TASK, THREAD)["status"] == "failed"
    assert saved("team") == ["tech"] * 30 + ["", "tech"]


def test_such_a_row_is_tried_again_on_resume():
    bad = [BAD]
    model = serving(lambda call: any(text in call.last for text in bad))
    solver = build(model, tickets(32), on_unresolved="stop")
    assert "Row 31 is unresolved" in solver.invoke(TASK, THREAD)["reason"]
    bad.clear()
    assert solver.invoke(GO_ON, THREAD)["status"] == "succeeded"
    assert saved("team") == ["tech"] * 32


@pytest.mark.parametrize("sharing", [1, 16])
@pytest.mark.parametrize("answered", [0, 12])
def test_an_outage_pauses_the_run_and_flags_no_row(answered, sharing):
    numbers, outage = itertools.count(), [True]
    model = serving(lambda call: next(numbers) >= answered and outage)
    solver = build(model, tickets(40), {"rows_per_call": sharing})
    output = solver.invoke(TASK, THREAD)
    assert "Resume when it is back" in output["reason"] and not output["flagged"]
    outage.clear()
    assert solver.invoke(GO_ON, THREAD)["status"] == "succeeded"
    assert saved("team") == ["tech"] * 40


def test_a_prompt_that_fails_on_all_but_its_last_retry_is_answered():
    numbers = itertools.count()
    model = serving(lambda call: "Ticket" in call.last and next(numbers) < 6, Scripted)
    assert build(model, tickets(1)).invoke(TASK, THREAD)["assurance"]["agreed"] == 1


def test_a_server_that_answers_nothing_but_probes_pauses_the_job():
    output = build(serving(lambda call: "Ticket" in call.last), tickets(100)).invoke(TASK, THREAD)
    assert output["status"] == "paused" and "HTTP 500" in output["reason"]
