"""Silent errors become loud ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Scripted, choosing, objecting, reading

from tachava.jobs.tools import provenance
from tachava.jobs.tools.toolbox import results

LOOK = "o = order(customer='Kim')"


@pytest.mark.parametrize(
    "result",
    [
        "Database error: no such table: x",
        "Error: ENOENT",
        "ERROR 1064 (42000): syntax",
        "ValueError: bad",
        "Traceback (most recent call last):\n  File",
        "Failed to connect",
        "404 Not Found",
        "An unexpected error occurred.",
        '{"error": "expired"}',
        {"ok": False},
        {"status": "error"},
        [{"error": "x"}],
    ],
)
def test_an_error_that_came_as_a_success_is_seen(result):
    assert results.error_in(result)


@pytest.mark.parametrize(
    "result",
    [
        "Error handling is covered in chapter 3",
        "No error: all is well",
        "0 errors",
        "error-free",
        "class ParseError(Exception):",
        "Terror: a novel",
        "3 passed, 1 failed",
        {"error": None, "rows": 3},
        {"status": "failed"},
        ["Error: a line of a log", "another"],
        1,
    ],
)
def test_data_that_mentions_errors_is_not_one(result):
    assert results.error_in(result) is None


@pytest.mark.parametrize(
    ("result", "hollow"),
    [
        *((value, True) for value in (None, "", " ", [], {}, "N/A", {"id": 0, "name": ""})),
        *((value, False) for value in (0, False, "0", {"id": 0, "name": "a"}, [1])),
    ],
)
def test_empty_and_default_shaped_results_are_hollow(result, hollow):
    assert results.is_hollow(result) is hollow


@given(st.text(max_size=200))
def test_any_text_from_a_server_becomes_a_value_that_can_be_judged(text):
    value = results.as_value(results.from_mcp(None, f"[{text}"))
    assert isinstance(results.is_hollow(value), bool)
    assert isinstance(results.error_in(text), str | None)


@pytest.mark.parametrize(
    ("arguments", "made_up"),
    [
        ({"order_id": "A-12"}, True),
        ({"order_id": "a-123"}, False),
        ({"userId": 7}, True),
        ({"count": 7, "note": "any words at all"}, False),
        ({"what": "inv_2291"}, True),
        ({"to": "kim@example.com"}, True),
        ({"path": "/srv/app/main.py"}, False),
        ({"path": "/srv/app/other.py"}, True),
        ({"when": "2024-01-31", "size": "10GB"}, False),
        ({"edits": [{"row_id": 55}]}, True),
    ],
)
def test_only_identifiers_that_nobody_gave_are_challenged(arguments, made_up):
    sources = ["Order A-123, in /srv/app", "[FILE] main.py"]
    assert bool(provenance.made_up(arguments, sources, "")) is made_up


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (RuntimeError("index is rebuilding"), "index is rebuilding"),
        ("Error: index is rebuilding", "index is rebuilding"),
        ({"id": "", "total": 0}, "holds only defaults"),
    ],
)
def test_a_bad_result_is_not_kept_and_goes_into_the_retry(run, shop, fault, told):
    shop.faults["order"] = [fault]
    job = run([LOOK])
    assert job.output["result"]["o"]["id"] == "K-17" and job.output["assumptions"] == []
    assert job.told(told)


def test_an_empty_result_that_comes_again_is_kept_as_an_unchecked_assumption(run):
    output = run(["h = held()"]).output
    assert (output["result"], output["assurance"]["unchecked"]) == ({"h": []}, 1)
    assert "empty" in output["assumptions"][0]


def test_ensure_replaces_the_guess_and_strict_can_be_turned_off(run, shop):
    assert (
        run(["h = held()"], policy={"held": {"ensure": "len(result) < 9"}}).output["assumptions"]
        == []
    )
    shop.faults["order"] = ["Error: a line of the log"]
    job = run([LOOK], policy={"order": {"strict": False}})
    assert job.output["result"] == {"o": "Error: a line of the log"}


def test_a_tool_that_keeps_failing_is_left_out_and_another_can_take_over(run, shop):
    shop.faults["reserve"] = [RuntimeError("down")] * 99

    def worker(call):
        return "label(box=1, text='a')" if "left out" in call.last else "reserve(item='a')"

    job = run(["Set a aside"], Scripted(worker=worker))
    assert (job.status, len(shop.faults["reserve"])) == ("succeeded", 95)
    assert "failed to do" in job.output["assumptions"][0]


def test_with_no_other_tool_the_run_pauses_with_the_error_and_can_go_on(run, shop):
    shop.faults["reserve"] = [RuntimeError("warehouse closed")] * 4
    job = run(["reserve(item='a')"])
    assert job.status == "paused" and "warehouse closed" in job.reason
    assert (job.resume().status, shop.log) == ("succeeded", ["reserve a"])


@pytest.mark.parametrize("dodge", ["pass", "x = 'reserved'", "o = order(customer='Kim')"])
def test_a_failed_step_cannot_be_passed_off_as_done(run, shop, dodge):
    shop.faults["reserve"] = [RuntimeError("down")]
    model = Scripted(worker=lambda call: dodge if "Refused" in call.last else "reserve(item='a')")
    job = run(["Reserve a for Kim"], model)
    assert (job.status, job.output["step_count"]) == ("paused", 0)


def test_a_made_up_id_is_challenged_and_can_be_looked_up_within_the_step(run, shop):
    def worker(call):
        if "K-17" in call.last:
            return "refund(order_id=o['id'], amount=5)"
        return LOOK if "gave 'K-99'" in call.last else "refund(order_id='K-99', amount=5)"

    job = run(["Refund Kim 5"], Scripted(worker=worker))
    assert (job.status, job.output["step_count"], shop.log) == ("succeeded", 1, ["refund K-17 5"])


def test_an_id_that_the_workers_keep_to_needs_approval_only_if_it_cannot_be_undone(run, shop):
    job = run(["Reserve one"], Scripted(worker="reserve(item='sku9')"))
    assert job.status == "succeeded" and "'sku9'" in job.output["assumptions"][0]
    job = run(["Refund Kim"], Scripted(worker="refund(order_id='K-99', amount=5)"))
    assert job.status == "paused" and "'K-99'" in job.request["objections"][0]
    assert shop.log == ["reserve sku9"]


def test_a_step_that_breaks_a_requirement_fails_and_is_never_bent_to_fit(run, shop):
    job = run(["refund(order_id='a', amount=500)"], policy={"refund": {"require": "amount <= 100"}})
    assert (job.status, shop.log) == ("failed", [])
    assert "Step 1" in job.reason and "amount <= 100" in job.reason
    assert not job.told("amount <= 100")


def test_a_requirement_that_reads_the_world_pauses_until_it_holds(run, shop):
    job = run(["refund(order_id='a', amount=5)"], policy={"refund": {"require": "'a' in held()"}})
    assert (job.status, shop.log) == ("paused", [])
    shop.holds[1] = "a"
    assert (job.resume().status, shop.log) == ("succeeded", ["refund a 5"])


@pytest.mark.parametrize(
    ("checks", "reviewed"),
    [
        ("batched", [[1, 2, 3, 4, 5]]),
        ("every", [[1], [2], [3], [4], [5]]),
        ("tail", [[3, 4, 5]]),
        ("none", []),
    ],
)
@pytest.mark.parametrize("tools", [True, False])
def test_the_user_chooses_where_reviews_go(run, checks, reviewed, tools):
    from tachava import Settings, create_solver

    model, settings = Scripted(), {"checks": checks, "advocates": 1}
    if tools:
        run([LOOK] * 5, model, settings=settings)
    else:
        create_solver(model, settings=Settings(**settings)).invoke({"steps": ["Add 1"] * 5})
    assert [list(map(int, call.reviewed)) for call in model.asked("review")] == reviewed


def test_earlier_steps_are_reviewed_before_an_irreversible_one_even_with_no_checks(run, shop):
    right = "o = order(customer='Kim')"
    model = Scripted(
        worker=reading({"Look Kim up": "o = order(customer='Lee')"}),
        review=objecting("Lee", alternative=right),
        ruling=lambda call: choosing(right)(call) if right in call.last else None,
    )
    steps = ["Look Kim up", "reserve(item='a')", "refund(order_id=o['id'], amount=5)"]
    job = run(steps, model, settings={"checks": "none"})
    assert "gave {'id': 'L-17'" in model.asked("review")[0].last
    assert shop.log == ["reserve a", "release a", "reserve a", "refund K-17 5"]
    assert (job.status, job.output["rollbacks"]) == ("succeeded", 1)


def test_only_an_irreversible_call_is_debated_and_advocates_can_stop_it(run, shop):
    model = Scripted(critique=objecting(flaw="It was refunded last week."), ruling=choosing(None))
    job = run(["reserve(item='a')", "refund(order_id='a', amount=5)"], model)
    assert (job.status, shop.log) == ("paused", ["reserve a"])
    assert "refunded last week" in job.reason


def test_looking_an_id_up_does_not_pass_for_the_read_that_needed_it(run):
    def total(order_id: str):
        return 40

    def find(name: str):
        return "K-17"

    def worker(call):
        if "found =" in call.last:
            return "t = total(found)"
        return "found = find('Kim')" if "Refused" in call.last else "t = total('K-99')"

    policy = {name: {"effect": "read"} for name in ("total", "find")}
    job = run(["Get Kim's total"], Scripted(worker=worker), tools=[total, find], policy=policy)
    assert job.output["result"] == {"found": "K-17", "t": 40}


def test_a_correction_that_fails_has_its_step_decided_again(run, shop):
    other = "o = order(customer='Lee')"
    shop.faults["order"] = [None, RuntimeError("down")]
    model = Scripted(review=objecting("Kim", alternative=other), ruling=choosing(other))
    job = run([LOOK], model, settings={"checks": "every"})
    assert (job.status, job.output["rollbacks"]) == ("succeeded", 1)
