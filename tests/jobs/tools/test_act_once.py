"""Unknown outcomes, undo, the barrier, approval and time travel."""

import threading

import pytest
from scripted import Scripted, choosing, in_turn, objecting

from tachava import Illegal, InputError

REFUND = "r = refund(order_id='a', amount=5)"
ASK_FIRST = {"refund": {"approve": True, "require": "amount <= 100"}}


class Crash(BaseException):
    """Stops a run as a kill would, with nothing more written."""


def crash():
    raise Crash


@pytest.mark.parametrize(
    "fault",
    [
        TimeoutError(),
        ConnectionResetError(),
        "Error: the gateway timed out",
        "x" * 11_000_000,
        RuntimeError("Lost connection to MySQL server during query"),
        RuntimeError("server closed the connection unexpectedly"),
        RuntimeError("504 Deadline Exceeded"),
    ],
    ids=lambda fault: str(fault)[:20],
)
def test_an_unknown_outcome_pauses_until_the_user_says_what_happened(run, shop, fault):
    shop.faults["refund"] = [fault]
    job = run([REFUND])
    assert job.status == "paused" and "is unknown" in job.reason
    assert job.request["replies"] == ["happened", "retry"]
    assert job.resume().status == job.resume({"approve": True}).status == "paused"
    job.resume({"happened": {"status": "late"}})
    assert (job.output["result"], len(shop.keys)) == ({"r": {"status": "late"}}, 1)


def test_a_retry_has_the_same_key_and_any_other_call_has_another(run, shop):
    shop.faults["refund"] = [TimeoutError()]
    assert run([REFUND, REFUND]).resume("retry").status == "succeeded"
    run([REFUND])
    assert shop.keys[0] == shop.keys[1] and len(set(shop.keys)) == 3


def test_a_crash_during_a_retry_does_not_retry_again(run, shop):
    shop.faults["refund"] = [TimeoutError(), crash]
    job = run([REFUND])
    with pytest.raises(Crash):
        job.resume({"retry": True})
    assert job.solver.invoke(None, job.thread)["status"] == "paused"
    assert len(shop.keys) == 2


def test_a_hang_ends_at_the_timeout_and_is_retried_only_where_that_is_safe(run, shop):
    release = threading.Event()
    shop.faults["label"] = shop.faults["refund"] = hangs = [release.wait]
    quick = {"label": {"timeout": 0.2}, "refund": {"timeout": 0.2}}
    assert run(["label(box=1, text='a')"], policy=quick).status == "succeeded"
    hangs.append(release.wait)
    job = run([REFUND], policy=quick)
    release.set()
    assert job.status == "paused" and "no reply within 0.2 s" in job.reason


def test_an_oversized_read_gets_a_clear_message(run, shop):
    shop.faults["order"] = ["x" * 50_000_000] * 4
    job = run(["order(customer='Kim')"])
    assert job.status == "paused" and "too large" in job.reason
    assert job.resume().status == "succeeded"


def test_a_failed_ensure_undoes_a_reversible_call_and_pauses_an_irreversible_one(run, shop):
    run(["reserve(item='a')"], policy={"reserve": {"ensure": "result['id'] > 1"}})
    assert shop.log == ["reserve a", "release a", "reserve a"]
    shop.faults["refund"] = [{"status": "pending"}]
    job = run([REFUND], policy={"refund": {"ensure": "result['status'] == 'ok'"}})
    assert job.status == "paused" and "'pending'" in job.reason and len(shop.keys) == 1


def test_repair_goes_forward_with_the_checks_output_before_it_undoes_anything(run, shop):
    shop.faults["label"] = ["lost"]

    def labels():
        return shop.labels

    def worker(call):
        return "label(box=1, text='fragile')" if "labels() -> {}" in call.last else None

    steps = ["reserve(item='a')", {"do": "label(1, 'fragile')", "check": "len(labels()) == 1"}]
    policy = {"labels": {"effect": "read"}, "label": {"effect": "idempotent"}}
    job = run(steps, Scripted(worker=worker), tools=[*shop.tools, labels], policy=policy)
    assert (job.status, job.output["rollbacks"], job.output["step_count"]) == ("succeeded", 0, 2)
    assert shop.log == ["reserve a", "label 1 fragile"]
    assert not job.told("== 1")


def gives_up(call):
    return "done()" if "A check then failed" in call.last else None


def test_forward_repair_does_not_repeat_an_irreversible_call_unasked(run, shop):
    job = run([{"do": REFUND, "check": "held() == ['a']"}], Scripted(worker=REFUND))
    assert job.status == "paused" and "just been made" in job.request["objections"][0]
    assert shop.log == ["refund a 5"]


def test_undo_runs_newest_first_and_never_past_an_irreversible_call(run, shop):
    steps = ["reserve(item='a')", REFUND, "reserve(item='b')", "reserve(item='c')"]
    job = run(steps, Scripted(worker=gives_up), goal="'z' in held()")
    assert shop.log[4:] == ["release c", "release b", "reserve b", "reserve c"]
    assert job.status == "paused" and "cannot be undone" in job.reason
    shop.holds[99] = "z"
    assert job.resume().status == "succeeded"


def test_a_wrong_step_is_undone_and_taken_again(run, shop):
    model = Scripted(
        sample=lambda call: gives_up(call) or "reserve(item='b')", proposal="reserve('a')"
    )
    job = run(["Reserve a"], model, goal="held() == ['a']")
    assert (job.status, shop.log) == ("succeeded", ["reserve b", "release b", "reserve a"])


@pytest.mark.parametrize(
    ("fault", "plain_resume"),
    [
        (Illegal("locked"), "failed"),
        (RuntimeError("locked"), "paused"),
        ("Error: locked", "paused"),
        (TimeoutError(), "paused"),
    ],
)
def test_a_failed_undo_pauses(run, shop, fault, plain_resume):
    shop.faults["release"] = [fault]
    job = run(["reserve(item='a')"], Scripted(worker=gives_up), goal="held() == ['z']")
    assert job.status == "paused" and "The undo of `reserve(item='a')`" in job.reason
    assert job.resume().status == plain_resume
    if plain_resume == "paused":
        job.resume({"retry": True})
    assert shop.log == ["reserve a", "release a", "reserve a"]


def test_an_undo_is_checked_by_its_own_ensure_and_can_be_done_by_hand(run, shop):
    shop.faults["release"] = ["ok"]
    policy = {"release": {"ensure": "held() == []"}}
    job = run(
        ["reserve(item='a')"], Scripted(worker=gives_up), goal="held() == ['z']", policy=policy
    )
    assert job.status == "paused" and "held() == []" in job.reason
    job.resume({"happened": None})
    assert shop.log == ["reserve a", "reserve a"]


def test_a_step_that_review_overturns_too_late_pauses_and_stays_on_record(run, shop):
    right = "refund(order_id='a', amount=50)"
    model = Scripted(
        review=objecting(alternative=right),
        ruling=lambda call: choosing(right)(call) if "=50" in call.last else None,
    )
    job = run([REFUND], model)
    assert job.status == "paused" and "should have been" in job.reason
    assert "should have been" in job.resume().output["assumptions"][0]
    assert shop.log == ["refund a 5"]


def test_approval_shows_the_action_the_prediction_and_the_objections(run, shop):
    job = run([REFUND], Scripted(critique=objecting(flaw="It is a lot.")), policy=ASK_FIRST)
    assert job.request["action"] == REFUND and "cannot be undone" in job.request["prediction"]
    assert job.request["objections"] == ["It is a lot."] * 3
    for vague in (
        True,
        "maybe",
        {"approve": "no"},
        {"approve": True, "reject": "x"},
        {"retry": True},
    ):
        assert job.resume(vague).status == "paused"
    assert shop.log == []
    assert (job.resume({"approve": True}).status, shop.log) == ("succeeded", ["refund a 5"])


def test_one_approval_is_for_one_call(run, shop):
    job = run([REFUND, REFUND], policy=ASK_FIRST).resume("approve")
    assert (job.status, shop.log) == ("paused", ["refund a 5"])


def test_a_rejected_call_cannot_be_proposed_again_and_workers_hear_why(run, shop):
    def worker(call):
        return "refund('a', 2)" if "too much" in call.last else REFUND

    job = run(["Refund a"], Scripted(worker=worker), policy=ASK_FIRST).resume(
        {"reject": "too much"}
    )
    assert job.request["call"] == "refund(order_id='a', amount=2)"
    job.resume({"reject": "too much"})
    assert job.status == "paused" and "replies" not in job.request and shop.log == []


def test_a_replaced_action_is_verified_and_is_the_only_one_that_runs(run, shop):
    model = Scripted(review=objecting(alternative=REFUND), ruling=choosing(REFUND))
    job = run([REFUND], model, policy=ASK_FIRST)
    for bad, why in (("refund('a', 500)", "amount <= 100"), ("refund(", "not Python")):
        assert why in job.resume({"action": bad}).reason
    shop.faults["refund"] = [Illegal("declined")]
    assert "declined" in job.resume({"action": "refund('a', 3)"}).reason
    assert job.resume({"action": "refund('a', 3)"}).status == "succeeded"
    assert shop.log == ["refund a 3"]


def test_a_replay_across_an_effect_is_refused_and_no_replay_acts_twice(run, shop):
    job = run(["reserve(item='a')", REFUND])
    outcomes = []
    for state in list(job.solver.get_state_history(job.thread))[1:]:
        try:
            outcomes.append(job.solver.invoke(None, state.config)["status"])
        except InputError as error:
            outcomes.append("not been undone" in str(error) or "its calls again" in str(error))
    assert set(outcomes) == {"succeeded", True} and outcomes[-1] is True
    assert shop.log == ["reserve a", "refund a 5"]


def test_an_open_goal_ends_when_its_check_holds(run, shop):
    def worker(call):
        return "reserve(item='b')" if "held() -> ['a']" in call.last else "reserve(item='a')"

    job = run("Reserve a and b", Scripted(worker=worker), goal="held() == ['a', 'b']")
    assert (job.status, shop.log) == ("succeeded", ["reserve a", "reserve b"])


@pytest.mark.parametrize("goal", [None, "len(held()) < 5"], ids=["no goal", "true at the start"])
def test_otherwise_it_ends_when_a_debate_agrees_that_it_is_done(run, shop, goal):
    model = Scripted(
        worker=lambda call: "done(r['id'])" if "Did:" in call.last else "r = reserve('a')"
    )
    job = run("Reserve a", model, goal=goal)
    assert (job.status, job.output["result"]["answer"], shop.log) == ("succeeded", 1, ["reserve a"])
    assert model.count("critique") == 3 and model.count("review") == 3


@pytest.mark.parametrize("worker", ["done()", "order(customer='Kim')"], ids=["done", "a loop"])
def test_a_goal_that_never_holds_is_never_a_success(run, worker):
    assert run("Reserve a", Scripted(worker=worker), goal="held() == ['a']").status == "failed"


def test_a_goal_on_variables_is_not_shown(run):
    job = run(
        "Find Kim's total", Scripted(worker="total = order('Kim')['total']"), goal="total == 40"
    )
    assert job.status == "succeeded" and job.told("total") and not job.told("40")


def test_an_open_job_pauses_at_its_step_budget(run):
    model = Scripted(sample=lambda call: f"n = {call.number // 3}")
    job = run("Count", model, settings={"checks": "none"})
    assert (job.status, job.output["step_count"]) == ("paused", 100)


def test_an_invariant_is_checked_against_the_world_after_each_call(run, shop):
    steps = ["reserve(item='a')", "reserve(item='b')", REFUND]
    job = run(steps, Scripted(worker=gives_up), invariants=["len(held()) < 2"])
    assert job.status == "failed" and "step 2" in job.reason
    assert "refund a 5" not in shop.log


def test_a_single_sample_still_retries_with_the_error(run, shop):
    shop.faults["reserve"] = [RuntimeError("busy")]
    model = Scripted(worker=in_turn("reserve(item='a')"))
    assert run(["Reserve a"], model, settings={"strategy": "single"}).status == "succeeded"
    assert len(model.calls) == 2


@pytest.mark.parametrize(
    "result", [False, {"status": "declined"}, {"errors": ["x"]}, {"status": 500}]
)
def test_an_irreversible_call_that_reports_a_failure_pauses_and_is_not_repeated(run, shop, result):
    shop.faults["refund"] = [result]
    assert (run([REFUND]).status, len(shop.keys)) == ("paused", 1)


def test_a_call_that_worked_is_not_repeated_for_looking_like_an_error(run):
    posts = []

    def post(text: str, from_: str):
        posts.append(text)
        return text if from_ == "echo" else "Error: but it was posted"

    def count():
        return len(posts)

    given = {"tools": [post, count]}
    assert run(["post(text='Cannot attend', from_='echo')"], **given).status == "succeeded"
    policy = {"count": {"effect": "read"}, "post": {"ensure": "count() == 2"}}
    assert "is unknown" in run(["post('Hi', from_='me')"], **given, policy=policy).reason
    assert posts == ["Cannot attend", "Hi"]


def test_a_failed_call_is_still_owed_after_a_resume_unless_the_user_answers(run, shop):
    shop.faults["refund"], dodging = [Illegal("declined")] * 4, []
    job = run(["Refund a"], Scripted(worker=lambda call: "paid = True" if dodging else REFUND))
    dodging.append(True)
    assert job.resume().status == "paused"
    assert "failed to do" in job.resume("Skip it").output["assumptions"][0]


def test_an_open_job_is_told_when_it_repeats_an_earlier_effect(run, shop):
    def worker(call):
        if "made earlier" in call.last:
            return "done()"
        return "reserve('a')" if call.last.count("Did:") == 1 else REFUND

    assert run("Refund a, and reserve a", Scripted(worker=worker)).status == "succeeded"
    assert shop.log == ["refund a 5", "reserve a"]


def test_repair_does_not_give_a_hidden_goal_away(run):
    job = run("Find the total", Scripted(worker="done()"), state={"total": 0}, goal="total == 4242")
    assert job.status == "failed" and job.told("gone wrong") and not job.told("4242")


def test_no_check_may_call_a_tool_that_needs_approval(run):
    with pytest.raises(InputError, match="needs approval"):
        run("Wait", policy={"held": {"approve": True}}, goal="held() == []")
