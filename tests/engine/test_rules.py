"""Rules: written, tried, audited and retired, on scripted and simulated models."""

import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted

from tachava import Instructions, Rows, Settings, create_solver
from tachava.jobs.planning import waypoint_workflow
from tachava.jobs.planning.hanoi import Hanoi
from tachava.jobs.rows import function
from tachava.state import values
from tachava.storage.journal import Journal

THREAD = {"configurable": {"thread_id": "t"}}
WRAP = "Add 1, but if the value is 99 go back to 0"


def solver_for(model, domain=None, **settings):
    """Unconfirmed rules are on, unless there is a goal."""
    limit = 0 if domain and domain.goal else 0.02
    return create_solver(
        model,
        domain=domain or Instructions(),
        settings=Settings(**{"seed": 1, "max_disagreement": limit, **settings}),
        checkpointer=InMemorySaver(),
        store=InMemoryStore(),
    )


def solve(model, given, domain=None, **settings):
    solver = solver_for(model, domain, **settings)
    solver.invoke(given if isinstance(given, dict) else {"steps": given}, THREAD)
    state = solver.get_state(THREAD).values
    steps = list(Journal(solver.store, state["run_id"]).steps(state["head"]))
    return state, state["memory"].get("rules", []), steps


def seen(call):
    """The value, if the worker is shown it."""
    found = re.search(r"value = (-?\d+)", call.last)
    return found and int(found[1])


def worker(blind, sighted):
    return Scripted(worker=lambda call: blind if seen(call) is None else sighted(seen(call)))


def test_a_recurring_wording_is_paid_for_once_and_its_answers_are_unchecked():
    model = Scripted()
    state, (rule,), steps = solve(model, [f"Add {n}" for n in range(600)])
    assert state["result"] == {"value": sum(range(600))} and len(model.calls) < 40
    assert state["decided_by"] == {"rule": 597, "vote": 3}
    assert state["assurance"] == {"verified": 0, "agreed": 3, "unchecked": 597}
    assert rule["audits"] == sum(bool(step.votes) for step in steps[3:]) > 2


def test_a_check_that_covers_a_rules_steps_verifies_them():
    state, _, _ = solve(Scripted(), ["Add 2"] * 300, Instructions(goal="value == 600"))
    assert state["assurance"]["verified"] == 300 and state["decided_by"]["rule"] > 290


@pytest.mark.parametrize(("count", "strategy"), [(200, "tac"), (250, "vote")])
def test_a_short_list_and_a_plain_vote_learn_no_rule(count, strategy):
    state, rules, _ = solve(Scripted(), ["Add 1"] * count, strategy=strategy, margin=2)
    assert (state["decided_by"], rules) == ({"vote": count}, [])


def test_a_rule_is_written_blind_and_its_rare_branch_is_voted_on():
    whole = "value = 0 if value == 99 else value + 1"
    model = worker(whole, lambda value: "value = 0" if value == 99 else "value = value + 1")
    state, (rule,), steps = solve(model, [WRAP] * 350, Instructions({"value": 0}))
    assert state["result"] == {"value": 50} and rule["status"] == "adopted"
    assert [step.decided_by for step in steps[98:101]] == ["rule", "vote", "memory"]
    assert "value is any number\nStep: " in model.calls[0].last


def test_a_rule_that_leaves_out_a_condition_is_caught_at_the_steps_own_number():
    model = worker("value += 1", lambda value: "value = 0" if value == 99 else "value += 1")
    state, rules, _ = solve(model, [WRAP] * 250, margin=2)
    assert state["result"] == {"value": 50} and "rule" not in state["decided_by"]
    assert [rule["status"] for rule in rules] == ["retired", "failed"]
    assert "At step 100 it gave `value += 1`, and the models `value = 0`" in rules[0]["flaw"]


def test_a_rival_that_differs_has_the_step_voted_on_and_takes_over_with_no_step_undone():
    right = "value += 1 + value // 150"
    drafts = iter(["value += 1", "value += 1", right])
    model = Scripted(worker=lambda call: next(drafts) if seen(call) is None else right)
    state, rules, steps = solve(model, ["Grow"] * 220)
    assert (state["result"], state["rollbacks"]) == ({"value": 290}, 0)
    assert [(rule["status"], rule["code"]) for rule in rules][1] == ("adopted", right)
    assert (steps[149].rule, steps[150].decided_by, steps[-1].rule) == (1, "vote", 2)


@pytest.mark.parametrize("goal", [None, "value == 580"])
def test_the_steps_of_a_retired_rule_are_put_right_by_its_successor(goal):
    right, wrong = "value += 1 + (value >= 20)", "value += 1"
    drafts = iter([wrong] * 3)
    model = Scripted(worker=lambda call: next(drafts, right) if seen(call) is None else right)
    state, rules, steps = solve(model, ["Grow"] * 300, Instructions(goal=goal))
    assert state["result"] == {"value": 580} and state["rollbacks"] >= 1
    assert [rule["status"] for rule in rules] == ["retired", "adopted"]
    assert wrong not in [step.action for step in steps[20:]] and len(model.calls) < 80


def test_a_failed_check_finds_the_one_step_on_which_a_rule_is_wrong():
    right = "value += 1 + (value == 230)"
    drafts = iter(["value += 1"] * 3)
    model = Scripted(worker=lambda call: next(drafts, right) if seen(call) is None else right)
    state, rules, _ = solve(model, ["Grow"] * 240, Instructions(goal="value == 241"))
    assert (state["status"], state["result"]) == ("succeeded", {"value": 241})
    assert "At step 231 " in rules[0]["flaw"] and not model.count("proposal")


def test_code_that_leaves_out_the_steps_text_is_trusted_for_no_other_text():
    def count(call):
        return "value += 1" if '"cat"' in call.last or '"dog"' in call.last else "value += 0"

    words = ["cat", "dog"] * 110 + ["table"]
    state, _, _ = solve(
        Scripted(worker=count), [f'Count "{w}" as an animal' for w in words], margin=2
    )
    assert state["result"] == {"value": 220}


def test_a_number_that_the_step_gives_twice_is_not_taken_for_left_out():
    model = Scripted(worker=lambda call: f"value += {call.steps[0].split()[-1]}")
    listed = [f"A fee of {n}: add {n}" for n in range(1, 250)]
    state, _, steps = solve(model, [*listed, "A fee of 5: add 7"])
    assert state["decided_by"]["rule"] > 240 and steps[-1].decided_by == "vote"
    assert state["result"] == {"value": sum(range(250)) + 7}


def test_a_critical_step_is_debated_whatever_the_rule():
    steps = [*["Add 1"] * 250, {"do": "Add 1", "critical": True}]
    assert solve(Scripted(), steps)[2][-1].decided_by == "debate"


def test_a_run_that_pauses_at_every_call_keeps_its_rule_and_pays_for_nothing_twice():
    steps, whole, model = [f"Add {n}" for n in range(300)], Scripted(), Scripted()
    solve(whole, steps)
    solver = solver_for(model, max_calls=1)
    output = solver.invoke({"steps": steps}, THREAD)
    while "__interrupt__" in output:
        output = solver.invoke(
            Command(resume=True), THREAD, context={"max_calls": len(model.calls) + 1}
        )
    assert output["result"] == {"value": sum(range(300))}
    assert len(model.calls) == len(whole.calls)


def test_going_back_to_a_checkpoint_drops_what_was_learned_since():
    solver = solver_for(Scripted())
    solver.invoke({"steps": ["Add 1"] * 250}, THREAD)
    states = [past.values for past in solver.get_state_history(THREAD) if "memory" in past.values]
    assert states[0]["memory"]["rules"][0]["uses"] == 247
    assert all(s["memory"]["rules"][0]["uses"] < s["step_count"] for s in states if s["step_count"])
    assert "rules" not in states[-1]["memory"]


def test_a_step_that_comes_again_in_the_same_state_is_remembered():
    model = Scripted()
    state, _, steps = solve(model, ["Add 1", "Subtract 1"] * 20)
    assert state["decided_by"] == {"memory": 38, "vote": 2} and steps[-1].origin == "step 2"
    assert model.count("review") == 3


def test_memory_forgets_a_step_that_was_put_right():
    model = Scripted(sample="value = value * 1", proposal="value = value + 1")
    domain = Instructions({"value": 5}, goal="value == 8")
    assert solve(model, ["Go on"] * 3, domain)[0]["result"] == {"value": 8}


@pytest.mark.parametrize("seed", range(2))
def test_hanoi_is_played_by_a_policy_although_most_that_are_written_are_flawed(seed, monkeypatch):
    monkeypatch.setattr(waypoint_workflow, "LEAST_STEPS", 100)
    model = f"sim:error=0.002,bugs=0.7,seed={seed}"
    state, rules, _ = solve(model, {"task": ""}, Hanoi(10))
    assert (state["status"], state["assurance"]["verified"]) == ("succeeded", 1023)
    assert state["decided_by"]["rule"] > 900 and rules[-1]["status"] == "adopted"


def test_a_right_policy_comes_back_when_the_vote_that_retired_it_is_taken_back(monkeypatch):
    monkeypatch.setattr(waypoint_workflow, "LEAST_STEPS", 100)
    state, rules, _ = solve("sim:traps=0.05,seed=1", {"task": ""}, Hanoi(9))
    assert state["status"] == "succeeded" and "failed" in [rule["status"] for rule in rules]
    assert rules[-1]["status"] == "adopted" and state["decided_by"]["rule"] > 300


# At this limit a function's trial is 20 rows.
ROWS = {"rows_per_call": 1, "margin": 2, "max_disagreement": 0.14}
FEE = "def decide(row):\n    return {'fee': 2 * row['kilos']}"


def fees(count, monkeypatch, code, conditions=(), heavy=10**6):
    monkeypatch.setattr(function, "LEAST_ROWS", 100)
    codes = iter(code)
    model = Scripted(
        worker=lambda call: f"fee = {2 * min(heavy, call.row['kilos'])}",
        function=lambda call: {"code": next(codes, code[-1])},
        suspects={"conditions": list(conditions)},
    )
    domain = Rows([{"kilos": n} for n in range(count)], outputs={"fee": "int"})
    state, rules, steps = solve(model, {"task": "Give the fee."}, domain, **ROWS)
    return state, rules, [int(re.search(r"\d+", step.outputs)[0]) for step in steps]


def test_a_function_works_out_the_rows(monkeypatch):
    state, (rule,), found = fees(400, monkeypatch, [f"```python\n{FEE}\n```"])
    assert found == list(range(0, 800, 2)) and state["decided_by"]["rule"] > 250
    assert (rule["code"], rule["matched"] >= 20) == (FEE, True)


def test_a_row_that_meets_an_advocates_condition_is_voted_on(monkeypatch):
    capped = FEE.replace("row['kilos']", "min(395, row['kilos'])")
    conditions = ["row['nothing']", "not python(", "row['kilos'] > 395"]
    _, rules, found = fees(400, monkeypatch, [FEE, FEE, FEE, capped], conditions, heavy=395)
    assert found == [2 * min(395, n) for n in range(400)] and "At step 397" in rules[0]["flaw"]


def test_a_function_may_pass_a_row_up(monkeypatch):
    code = FEE.replace("    return", "    if row['kilos'] > 390:\n        return None\n    return")
    _, (rule,), found = fees(400, monkeypatch, [code], heavy=390)
    assert found[-1] == 780 and rule["status"] == "adopted"


@pytest.mark.parametrize(
    "code",
    [
        "",
        "def decide(row): return {'fee': 4}",
        "def decide(row): return None",
        "def decide(row): return open('fees').read()",
        "def decide(row:",
    ],
)
def test_code_that_does_not_fit_decides_no_row(code, monkeypatch):
    state, (rule,), _ = fees(120, monkeypatch, [code])
    assert (state["decided_by"], rule["status"]) == ({"vote": 120}, "failed")


def sorting(rows, decide, code, monkeypatch, outputs, task="Sort the row.", **settings):
    monkeypatch.setattr(function, "LEAST_ROWS", 100)
    model = Scripted(worker=lambda call: f"out = {decide(call.row)!r}", function={"code": code})
    domain = Rows(rows, outputs={"out": outputs})
    state, _, steps = solve(model, {"task": task}, domain, **ROWS | settings)
    assert [values.load(step.outputs)["out"] for step in steps] == [*map(decide, rows)]
    return state, model


@pytest.mark.parametrize("limit", [0, 0.14])
def test_a_function_that_tests_for_one_word_does_not_decide_rows_with_another(limit, monkeypatch):
    notes = {170: "waived", 230: "no charge", 231: "Waived!"}
    rows = [{"kilos": n, "note": notes.get(n, ["fragile", "free"][n % 2])} for n in range(250)]
    code = "def decide(row):\n    return {'out': 0 if 'free' in row['note'] else 2 * row['kilos']}"

    def fee(row):
        return 2 * row["kilos"] * (row["note"] == "fragile")

    state, model = sorting(rows, fee, code, monkeypatch, "int", max_disagreement=limit)
    assert bool(model.count("function")) == bool(limit) and "rule" not in state["decided_by"]


@pytest.mark.parametrize("early", [0, 20_000])
def test_a_function_waits_until_it_is_shown_to_hold_for_a_rare_value(early, monkeypatch):
    rows = [{"amount": early if n == 9 else -5 * (n == 140), "n": n} for n in range(150)]
    code = "def decide(row):\n    return {'out': 'odd' if row['amount'] > 9999 else 'fine'}"
    state, _ = sorting(
        rows, lambda row: "odd" if row["amount"] else "fine", code, monkeypatch, ["odd", "fine"]
    )
    assert "rule" not in state["decided_by"]


def test_a_function_is_adopted_once_each_value_has_passed_its_trial(monkeypatch):
    code = "def decide(row):\n    return {'out': row['n'] % 4 == 0}"
    rows = [{"n": n} for n in range(250)]
    state, _ = sorting(rows, lambda row: row["n"] % 4 == 0, code, monkeypatch, "bool")
    assert 80 < state["decided_by"]["vote"] < 140


@pytest.mark.parametrize("is_small", [False, True])
def test_a_functions_writer_sees_whole_rows_and_examples_only_if_it_needs_them(
    is_small, monkeypatch
):
    rows = [{"n": n, "text": "word " * 300 + "end"} for n in range(120)]
    _, model = sorting(rows, len, "", monkeypatch, "int", profile={"needs_examples": is_small})
    asked = model.asked("function")[0]
    assert asked.last.count("word end'") == 6 and ("kilos" in asked.text) == is_small
