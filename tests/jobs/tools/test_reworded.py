"""An irreversible call is not made again because its wording, or that of its result, differs."""

import pytest
from scripted import Scripted


@pytest.fixture
def paid():
    return []


def refunding(paid, result):
    def refund(order_id: str, note: str):
        paid.append(note)
        return result

    return refund


def total():
    return 7


def reworded(paid):
    return Scripted(worker=lambda call: f"refund(order_id='A-17', note='try {len(paid)}')")


def test_repair_asks_before_it_calls_the_tool_with_other_words(run, paid):
    step = {"do": "Refund order A-17", "check": "total() == 41"}
    tools, policy = [refunding(paid, "sent"), total], {"total": {"effect": "read"}}
    job = run([step], reworded(paid), tools=tools, policy=policy)
    assert (len(paid), job.request["kind"]) == (1, "approval")


def test_so_does_an_open_job_after_a_result_that_looked_wrong(run, paid):
    job = run("Refund order A-17", reworded(paid), tools=[refunding(paid, {})])
    assert (len(paid), job.request["kind"]) == (1, "approval")


@pytest.mark.parametrize(
    "result", ["Payment gateway timed out", "Timeout", {"status": "timeout"}, {"status": "unknown"}]
)
def test_a_result_that_tells_of_no_outcome_is_put_to_the_user(run, paid, result):
    job = run(["Refund order A-17"], reworded(paid), tools=[refunding(paid, result)])
    assert (len(paid), job.request["kind"]) == (1, "outcome")


def test_a_result_that_only_mentions_a_timeout_is_a_success(run, paid):
    job = run(["Refund order A-17"], reworded(paid), tools=[refunding(paid, "Set timeout to 30")])
    assert job.status == "succeeded"
