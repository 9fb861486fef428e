"""An error does not prove that an irreversible call did nothing."""

from datetime import date
from functools import partial

import pytest
from langchain_core.tools import ToolException, tool
from pydantic import TypeAdapter
from scripted import Scripted

from tachava import Illegal
from tachava.jobs.tools import provenance

REFUND = "r = refund(order_id='a', amount=5)"
ERRORS = [
    KeyError("email"),
    ConnectionRefusedError("connection refused"),
    "Could not email the receipt. The refund was paid.",
    "Error: could not connect to the mail server",
    {"error": "no receipt"},
    {"status": "declined"},
]


@pytest.mark.parametrize("error", ERRORS, ids=str)
@pytest.mark.parametrize("job", [[REFUND], "Refund a"], ids=["listed", "open"])
def test_an_error_pauses_after_one_call_and_a_retry_makes_one_more(run, shop, job, error):
    shop.faults["refund"] = [error] * 9
    job = run(job, Scripted(worker=REFUND))
    assert job.resume().request["replies"] == ["happened", "retry", "reject"]
    assert len(shop.keys) == 1
    assert (job.resume("retry").status, shop.keys) == ("paused", [shop.keys[0]] * 2)


@pytest.mark.parametrize("strategy", ["debate", "vote", "single"])
def test_every_strategy_pauses_at_an_error(run, shop, strategy):
    shop.faults["refund"] = [KeyError("email")]
    job = run([REFUND], settings={"strategy": strategy})
    assert (job.resume({"happened": "paid"}).output["result"], len(shop.keys)) == ({"r": "paid"}, 1)


def test_an_error_in_forward_repair_pauses(run, shop):
    shop.faults["refund"] = [KeyError("email")] * 9
    model = Scripted(worker=lambda call: REFUND if "A check then failed" in call.last else None)
    job = run([{"do": "n = 1", "check": "held() == ['a']"}], model, state={"order_id": "a"})
    assert (job.request["kind"], len(shop.keys)) == ("outcome", 1)


@pytest.mark.parametrize("error", [ValueError("declined"), {"status": "declined"}], ids=str)
def test_a_rejected_error_has_the_step_decided_again(run, shop, error):
    shop.faults["refund"] = [error]
    model = Scripted(worker=lambda call: "refund('a', 2)" if "declined" in call.last else REFUND)
    job = run(["Refund a"], model).resume({"reject": "too much"})
    assert (job.status, shop.log) == ("succeeded", ["refund a 2"]) and job.told("too much")


def test_a_lost_reply_cannot_be_rejected_even_after_an_error(run, shop):
    shop.faults["refund"] = [KeyError("email"), TimeoutError()]
    job = run([REFUND]).resume("retry").resume("reject")
    assert (job.request["replies"], len(shop.keys)) == (["happened", "retry"], 2)


def test_a_tool_that_raises_illegal_is_tried_again_whatever_its_message(run, shop):
    shop.faults["refund"] = [Illegal("the network is down")]
    job = run([REFUND])
    assert (job.status, shop.log) == ("succeeded", ["refund a 5"]) and job.told("is down")


@pytest.mark.parametrize("form", ["function", "partial", "async", "langchain"])
def test_validation_shows_that_nothing_was_done_only_before_the_body_runs(run, form):
    booked = []

    def book(day: date, room: int = 1):
        """Books a room."""
        booked.append(day)
        return TypeAdapter(int).validate_python("no receipt")

    async def later(day: date):
        return book(day)

    later.__name__ = "book"
    forms = {"function": book, "partial": partial(book, room=2), "async": later}

    def worker(call):
        return "book('2030-01-02')" if "valid date" in call.last else "book('soon')"

    job = run(["Book 2030-01-02"], Scripted(worker=worker), tools=[forms.get(form) or tool(book)])
    assert (job.request["kind"], booked) == ("outcome", [date(2030, 1, 2)])


def test_an_error_that_a_langchain_tool_handles_pauses(run):
    paid = []

    @tool
    def pay(cents: int):
        """Pays."""
        paid.append(cents)
        raise ToolException("no receipt")

    pay.handle_tool_error = True
    assert (run(["pay(cents=1)"], tools=[pay]).status, paid) == ("paused", [1])


def test_a_listed_step_that_its_call_did_not_complete_does_not_repeat_it_unasked(run, shop):
    def worker(call):
        is_told = "X-99" in call.last or "Did:" in call.last
        return REFUND if is_told else "order(customer='X-99')"

    job = run(["Refund a"], Scripted(worker=worker))
    assert (job.request["kind"], shop.log) == ("approval", ["refund a 5"])


def refunding_twice(call):
    if "A check then failed" in call.last or call.last.count("Did:") > 2:
        return "done()"
    return "label(1, 'a')" if call.last.count("Did:") == 1 else "refund('a', 5)"


def test_an_open_job_needs_approval_to_repeat_a_call_whose_result_looked_wrong(run, shop):
    shop.faults["refund"] = [{}]
    job = run("Refund a", Scripted(worker=refunding_twice))
    assert (job.request["kind"], len(shop.keys)) == ("approval", 1)


def test_an_open_job_needs_approval_to_repeat_a_call_after_a_repair(run, shop):
    def worker(call):
        is_done = call.last.count("Did:") > 1 and "gone wrong" not in call.last
        if is_done or "A check then failed" in call.last:
            return "done()"
        return "label(1, 'a')" if call.last.count("Did:") == 1 else REFUND

    job = run("Refund a", Scripted(worker=worker), goal="held() == ['z']")
    assert (job.request["kind"], len(shop.keys)) == ("approval", 1)


def test_a_result_that_cannot_be_taken_in_does_not_repeat_its_call(run, shop):
    beliefs = {
        "hypotheses": {"paid": 0.5, "owed": 0.5},
        "probes": {"refund": {"result['late']": {"paid": 0.9, "owed": 0.1}}},
    }
    job = run([REFUND], beliefs=beliefs)
    assert (job.request["kind"], len(shop.keys)) == ("outcome", 1)


@pytest.mark.parametrize("is_returned", [True, False], ids=["returned", "raised"])
def test_only_a_result_that_was_taken_for_an_error_gets_the_hint_on_strict(run, is_returned):
    def log_line() -> str:
        if is_returned:
            return "Error: disk full"
        raise ValueError("it returned the error 'disk full'")

    job = run(["log_line()"], tools=[log_line], policy={"log_line": {"effect": "read"}})
    assert job.status == "paused" and "disk full" in job.reason
    assert ("strict: false" in job.reason) is is_returned


def test_a_challenge_that_was_answered_stays_answered_if_its_wording_changes(run, monkeypatch):
    deleted = []

    def delete(file_id: str) -> str:
        deleted.append(file_id)
        return "deleted"

    job = run(["Delete the old file"], Scripted(worker="delete(file_id='F-9')"), tools=[delete])
    assert job.request["kind"] == "approval" and job.told("gave 'F-9'")
    monkeypatch.setattr(provenance, "challenge", lambda names: "nobody gave this id")
    assert (job.resume("approve").status, deleted) == ("succeeded", ["F-9"])


@pytest.mark.parametrize(
    ("error", "ensure"), [(TimeoutError(), {}), (KeyError("email"), {"ensure": "count() == 1"})]
)
def test_a_reversible_call_that_may_have_failed_after_its_effect_pauses(run, error, ensure):
    holds = []

    def hold() -> None:
        holds.append("held")
        raise error

    def release() -> None:
        holds.pop()

    def count() -> int:
        return len(holds)

    policy = {"hold": {"undo": "release()", **ensure}, "count": {"effect": "read"}}
    job = run(["hold()"], tools=[hold, release, count], policy=policy)
    assert (job.request["kind"], holds) == ("outcome", ["held"])
