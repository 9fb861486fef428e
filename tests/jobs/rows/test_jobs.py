import csv
import threading
from itertools import count

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Parallel, Scripted, choosing, objecting
from shop import POLICY, Shop

from tachava import Illegal, InputError, Rows, Settings, Tools, create_solver
from tachava.jobs.rows.deciding.batch_assignment import AUDITS

KINDS = {"kind": ["odd", "even"]}
THREAD = {"configurable": {"thread_id": "1"}}
ADD = "; total = total + row['n']"


def numbers(count):
    return [{"n": n} for n in range(1, count + 1)]


def sorter(more="", **special):
    """A worker who gets each row right, except those that `special` names as n3 and so on."""

    def worker(call):
        n = call.row["n"]
        return special.get(f"n{n}", f"kind = '{'odd' if n % 2 else 'even'}'{more}")

    return worker


def coin(call):
    return f"kind = '{('odd', 'even')[call.number % 2]}'"


def build(model, rows, settings=None, **domain):
    problem = Rows(rows, **{"outputs": KINDS, "save_as": "out.csv", **domain})
    stored = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    return create_solver(model, domain=problem, settings=Settings(**settings or {}), **stored)


def run(model, rows, settings=None, **domain):
    return build(model, rows, settings, **domain).invoke({"task": "Sort it."}, THREAD)


def saved(column=None):
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        return [row[column] if column else row for row in csv.DictReader(file)]


def test_outputs_are_set_afresh_and_the_state_runs_on_to_the_goal():
    model = Scripted(worker=sorter(ADD + "; scratch = 1"))
    output = run(model, numbers(25), state={"total": 0}, goal="total == 325")
    assert (output["status"], output["result"]) == ("succeeded", {"total": 325})
    assert saved()[2] == {
        "n": "3",
        "kind": "odd",
        "assurance": "agreed",
        "margin": "4",
        "votes": "4 of 4",
        "decided_by": "vote",
        "confidence": "",
    }
    # The goal says nothing of the kinds, so every row is voted on and reviewed.
    assert output["assurance"]["agreed"] == 25 and model.count("review") == 6
    assert not any("325" in call.text for call in model.asked("sample"))


@pytest.mark.parametrize(
    ("spec", "bad", "good", "cell"),
    [
        (["Odd", "Even"], "'big'", "'odd'", "Odd"),
        ([1, 2], "True", "2", "2"),
        ("int", "1.5", "row['N'] + 1", "2"),
        (float, "'1.5'", "-1 / 8", "-0.125"),
        ("bool", "1", "True", "true"),
        ("date", "'31/01/2024'", "'2024-01-31'", "2024-01-31"),
        (str | None, "3", "None", ""),
        (str, "None", "'=SUM(A1)'", "'=SUM(A1)"),
        (str, "[]", "' @x;=1'", "' @x;'=1"),
    ],
)
def test_an_output_outside_its_type_is_refused_and_text_never_becomes_a_formula(
    spec, bad, good, cell
):
    model = Scripted(worker=lambda call: f"x = {good if 'x must be' in call.last else bad}")
    assert run(model, numbers(1), outputs={"x": spec})["status"] == "succeeded"
    assert saved("x") == [cell]


def test_a_table_can_be_looked_up_by_code_and_stays_out_of_prompts():
    model = Scripted(worker="who = next(a['name'] for a in people if a['n'] == row['n'])")
    people = [{"N": 1, "Name": "Kim"}, {"N": 2, "Name": "Lee"}]
    run(model, numbers(2), outputs={"who": str}, data={"people": people})
    assert saved("who") == ["Kim", "Lee"]
    assert not any("Lee" in call.text for call in model.calls)


def test_a_row_with_no_quorum_is_flagged_with_its_votes_and_objections():
    model = Scripted(worker=sorter(n2=coin), critique=objecting(flaw="Who can say?"))
    output = run(model, numbers(3), on_unresolved="flag")
    assert (output["status"], output["reason"]) == (
        "failed",
        "1 of 3 rows was flagged and set aside: 2.",
    )
    assert saved("kind") == ["odd", "", "odd"] and saved("assurance")[1] == "flagged"
    assert "for `kind = 'even'`" in saved("problem")[1] and "Who can say?" in saved("problem")[1]


def test_by_default_it_pauses_instead_and_takes_an_answer():
    model = Scripted(worker=sorter(n2=lambda call: "kind = 'even'" if "Two" in call.last else coin))
    solver = build(model, numbers(3))
    assert "Row 2 is unresolved" in solver.invoke({"task": "Sort it."}, THREAD)["reason"]
    assert saved("assurance") == ["agreed", "flagged", "agreed"]
    assert solver.invoke(Command(resume="Two is even"), THREAD)["status"] == "succeeded"


@pytest.mark.parametrize(("policy", "steps", "total"), [("stop", 2, 3), ("flag", 4, 7)])
def test_a_row_that_breaks_an_invariant_is_reported_and_never_bent(policy, steps, total):
    model = Scripted(worker=sorter(ADD))
    output = run(
        model, numbers(4), state={"total": 0}, invariants=["row['N'] != 3"], on_unresolved=policy
    )
    assert (output["status"], output["step_count"], output["result"]) == (
        "failed",
        steps,
        {"total": total},
    )
    assert not any("!= 3" in call.text for call in model.calls)


def test_a_discrepancy_in_the_data_fails_the_run_and_changes_no_value():
    output = run(Scripted(worker=sorter(ADD)), numbers(4), state={"total": 0}, goal="total == 11")
    assert (output["status"], output["result"], output["rollbacks"]) == ("failed", {"total": 10}, 0)
    assert "`total == 11`, does not hold: {'total': 10}" in output["reason"]


def test_a_failed_goal_finds_a_row_that_fooled_the_vote():
    model = Scripted(sample=sorter(ADD, n2="kind = 'even'"), proposal=sorter(ADD))
    output = run(model, numbers(4), state={"total": 0}, goal="total == 10")
    assert (output["status"], output["rollbacks"]) == ("succeeded", 1)


@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_review_corrects_a_row_and_later_ones_are_not_paid_for_again(kind):
    right = "kind = 'even'"
    model = kind(
        worker=sorter(n22="kind = 'odd'"),
        review=objecting("22} => kind = 'odd'", alternative=right),
        ruling=choosing(right),
    )
    assert run(model, numbers(45), {"margin": 3}, independent=True)["status"] == "succeeded"
    assert saved("kind") == ["odd", "even"] * 22 + ["odd"]
    asked = [row["n"] for call in model.asked("sample") for row in call.rows]
    assert len(asked) - asked.count(22) <= 44 * 3 + AUDITS


def test_free_wording_does_not_stop_a_vote_on_the_rest():
    model = Scripted(worker=lambda call: f"kind = 'odd'; note = 'wording {'x' * call.number}'")
    run(model, numbers(1), outputs={**KINDS, "note": str})
    assert (saved("kind"), saved("assurance"), model.count("proposal")) == (
        ["odd"],
        ["unchecked"],
        0,
    )


def test_independent_rows_run_at_once_and_keep_their_order():
    last_began = threading.Event()

    def worker(call):
        n = call.row["n"]
        if n == 30:
            last_began.set()
        assert n != 1 or last_began.wait(30)
        return "x = row['n'] * 2"

    run(Parallel(worker=worker), numbers(30), outputs={"x": int}, independent=True)
    assert saved("x") == [str(2 * n) for n in range(1, 31)]


def test_rows_that_were_wrongly_called_independent_still_add_up():
    output = run(Parallel(worker=sorter(ADD)), numbers(9), state={"total": 0}, independent=True)
    assert output["result"] == {"total": 45}


@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_a_spent_budget_loses_no_reply(kind):
    model = kind(worker=sorter())
    solver = build(model, numbers(40), {"margin": 3, "max_calls": 50, "rows_per_call": 1})
    assert solver.invoke({"task": "Sort it."}, THREAD)["status"] == "paused"
    output = solver.invoke(Command(resume=True), THREAD, context=Settings(max_calls=999))
    assert (output["status"], output["usage"]["calls"]) == ("succeeded", 40 * 3 + 2 * 3)


def refunder(call):
    if "Did: o =" not in call.last:
        return "o = order(customer=row['name'])"
    if "Did: refund" not in call.last:
        return "refund(order_id=o['id'], amount=row['amount'])"
    return "done(order_id=o['id'], paid=paid + row['amount'])"


def with_tools(shop, **policy):
    rows = [
        {"name": "Kim", "amount": 5},
        {"name": "Lee", "amount": 500},
        {"name": "Ann", "amount": 7},
    ]
    tools = Tools(shop.tools, policy=POLICY | policy)
    job = {"outputs": {"order_id": str}, "state": {"paid": 0}, "on_unresolved": "flag"}
    return build(Scripted(worker=refunder), rows, tools=tools, **job)


def test_each_row_makes_its_own_calls_and_one_that_the_policy_forbids_is_flagged():
    shop = Shop()
    output = with_tools(shop, refund={"require": "amount <= 100"}).invoke(
        {"task": "Refund."}, THREAD
    )
    assert (output["result"], shop.log) == ({"paid": 12}, ["refund K-17 5", "refund A-17 7"])
    assert saved("order_id") == ["K-17", "", "A-17"] and "amount <= 100" in saved("problem")[1]


def test_a_rows_unknown_outcome_pauses_and_a_tool_that_keeps_failing_flags_its_row():
    shop = Shop()
    shop.faults["refund"] = [TimeoutError(), *[Illegal("declined")] * 4]
    solver = with_tools(shop)
    assert "is unknown" in solver.invoke({"task": "Refund."}, THREAD)["reason"]
    solver.invoke(Command(resume={"happened": "ok"}), THREAD)
    assert (
        saved("assurance") == ["agreed", "flagged", "agreed"] and "declined" in saved("problem")[1]
    )
    assert shop.log == ["refund A-17 7"]


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ({"outputs": {"x": "flaot"}}, "Did you mean float"),
        ({"outputs": {"x": []}}, "allows no value"),
        ({"outputs": {"row": str}}, "is taken"),
        ({"outputs": {}}, "would change nothing"),
        ({"state": {"total": 0}, "goal": "totl == 1"}, "Did you mean total"),
        ({"invariants": ["row['m'] > 0"]}, "which is no column"),
        ({"data": {"t": "gone.csv"}}, "no such file"),
        ({"on_unresolved": "skip"}, "stop or flag"),
        ({"save_as": "no/such/out.csv"}, "folder that exists"),
    ],
)
def test_a_mistake_in_the_job_is_named_before_any_model_call(domain, message):
    model = Scripted()
    with pytest.raises(InputError, match=message):
        run(model, numbers(2), **domain)
    assert not model.calls


@pytest.mark.parametrize(
    ("policy", "invariants", "last", "verdicts"),
    [
        ({"require": "item != 'b' or held() == []"}, [], "done()", ["agreed", "flagged", "agreed"]),
        ({}, ["len(held()) != 2"], "done()", ["agreed", "flagged", "agreed"]),
        ({}, [], "ask('Which?')", ["flagged"] * 3),
    ],
    ids=["require", "invariant", "ask"],
)
def test_whatever_leaves_a_row_with_tools_unresolved_flags_it(policy, invariants, last, verdicts):
    model = Scripted(worker=lambda call: last if "Did:" in call.last else "reserve(row['item'])")
    tools = Tools(Shop().tools, policy={**POLICY, "reserve": POLICY["reserve"] | policy})
    rows = [{"item": item} for item in "aba"]
    run(model, rows, outputs={}, tools=tools, invariants=invariants, on_unresolved="flag")
    assert saved("assurance") == verdicts
    assert not any("require" in call.last for call in model.calls)


def test_equal_rows_each_make_their_call_and_an_empty_result_leaves_a_row_unchecked():
    shop = Shop()
    shop.faults["refund"] = [None, {}]
    model = Scripted(worker=lambda call: "done()" if "Did:" in call.last else "refund(row['o'], 5)")
    run(model, [{"o": "a"}] * 2, outputs={}, tools=Tools(shop.tools))
    assert (saved("assurance"), len(set(shop.keys))) == (["agreed", "unchecked"], 2)


def test_an_error_from_an_irreversible_call_pauses_even_where_rows_are_flagged():
    shop = Shop()
    shop.faults["refund"] = [KeyError("email")] * 4
    output = with_tools(shop).invoke({"task": "Refund."}, THREAD)
    assert (output["status"], len(shop.keys)) == ("paused", 1)


def test_a_row_with_tools_is_as_sure_as_its_weakest_action_and_shows_its_votes():
    lengths = count(1)

    def price(query: str):
        return {"cents": 5}

    def worker(call):
        if "Did:" in call.last:
            return "done(cents=found['cents'])"
        return f"found = price('{'a' * next(lengths) if call.row['n'] == 1 else 'a'} bolt')"

    tools = Tools([price], policy={"price": {"effect": "read"}})
    run(Scripted(worker=worker), numbers(2), outputs={"cents": int}, tools=tools)
    assert (saved("assurance"), saved("cents")) == (["unchecked", "agreed"], ["5", "5"])
    assert saved("votes")[0].startswith("1 of ") and saved("votes")[1] == "3 of 3"
