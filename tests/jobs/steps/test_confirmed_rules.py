"""Rules for a list never change its result: a check confirms them, or they hold every branch."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted, reading

from tachava import Instructions, Settings, create_solver
from tachava.jobs.planning import waypoint_workflow
from tachava.jobs.planning.hanoi import Hanoi
from tachava.sandbox.losses import discarded, lost
from tachava.storage.assurance import assured
from tachava.storage.journal import Journal

ADDING = [f"Add {n}" for n in range(1, 241)]
SUM = sum(range(241))
QUICK = {"seed": 1, "margin": 2, "checks": "none"}


def solve(model, steps, domain=None, task="", **settings):
    """The output, and the decider and the assurance of each step."""
    store, settings = InMemoryStore(), Settings(**QUICK | settings)
    solver = create_solver(model, domain=domain or Instructions(), settings=settings, store=store)
    keys = ["status", "result", "decided_by", "run_id", "head", "memory", "rollbacks"]
    output = solver.invoke({"task": task, "steps": steps}, output_keys=keys)
    levels = assured(Journal(store, output["run_id"]), output["head"])
    return output, [(step.decided_by, level) for _, step, level in levels][::-1]


def writes(model):
    return [call for call in model.calls if "is any number" in call.last]


@pytest.mark.parametrize(
    ("domain", "settings"),
    [
        (Instructions(), {}),
        (Instructions(goal="value > 0"), {}),
        (Instructions({"value": 0, "spare": 0}, goal=f"value == {SUM}"), {}),
        (Instructions(goal=f"value == {SUM}"), {"max_repairs": 0}),
    ],
)
def test_no_rule_is_written_where_no_check_could_put_it_right(domain, settings):
    model = Scripted()
    output, _ = solve(model, ADDING, domain, **settings)
    assert output["result"]["value"] == SUM and "rule" not in output["decided_by"]
    assert not writes(model)


def test_a_steps_check_confirms_a_rule_only_as_far_as_that_step():
    steps = [*ADDING[:199], {"do": ADDING[199], "check": "value == 20100"}, *ADDING[200:]]
    _, taken = solve(Scripted(), steps)
    assert {*taken[3:200]} == {("rule", "verified")} and {*taken[200:]} == {("vote", "agreed")}


@pytest.mark.parametrize(
    ("action", "after"),
    [
        ("value = 7", 7),
        ("value = min(value, 100)", 100),
        ("value = round(value, -3)", 7000),
        ("if value > 100: value = 100", 100),
    ],
)
def test_the_models_decide_the_steps_whose_outcome_a_later_step_discards(action, after):
    total = after + sum(range(121, 241))
    model = Scripted(worker=reading({"Settle up": action}))
    steps = [*ADDING[:120], "Settle up", *ADDING[120:]]
    output, taken = solve(model, steps, Instructions(goal=f"value == {total}"))
    assert (output["status"], output["rollbacks"]) == ("succeeded", 1)
    assert all(tier != "rule" for tier, _ in taken[:120])
    assert taken[121:].count(("rule", "verified")) > 110


def test_a_flawed_rule_whose_outcome_is_copied_past_the_goal_is_not_kept():
    def worker(call):
        if call.steps != ["Grow"]:
            return "saved = value; value = 0"
        return "value += 50" if "value = 230\n" in call.last else "value += 1"

    domain = Instructions(goal="value == 0")
    output, _ = solve(Scripted(worker=worker), [*["Grow"] * 240, "Bank it"], domain)
    assert output["result"] == {"value": 0, "saved": 289} and "rule" not in output["decided_by"]


def test_a_step_that_a_flawed_rule_has_made_impossible_does_not_stop_the_run():
    def worker(call):
        if call.steps != ["Grow"]:
            return "value += 49 / (value - 240)"
        return "value += 50" if "value = 230\n" in call.last else "value += 1"

    domain = Instructions(goal="value == 290")
    output, _ = solve(Scripted(worker=worker), [*["Grow"] * 240, "Share it"], domain)
    assert (output["status"], output["result"]) == ("succeeded", {"value": 290})


def test_a_run_that_pauses_while_the_models_take_over_goes_on_without_the_rule():
    solver = create_solver(
        Scripted(),
        domain=Instructions(goal="value == 7"),
        settings=Settings(**QUICK, max_calls=100),
        checkpointer=InMemorySaver(),
        store=InMemoryStore(),
    )
    thread = {"configurable": {"thread_id": "t"}}
    assert solver.invoke({"steps": [*ADDING, "Start with 7"]}, thread)["status"] == "paused"
    output = solver.invoke(Command(resume=True), thread, context={"max_calls": 1000})
    assert output["status"] == "succeeded" and "rule" not in output["decided_by"]


def test_a_goal_confirms_a_rule_that_chooses_between_two_sums():
    model = Scripted(worker="value += -1 if value % 2 else 3")
    output, _ = solve(model, ["Switch"] * 300, Instructions(goal="value == 300"))
    assert output["decided_by"]["rule"] > 290 and len(model.calls) < 40


def test_under_a_goal_a_label_that_never_repeats_does_not_cost_a_vote_a_step():
    model = Scripted(worker=lambda call: f"value += {call.steps[0].split()[-1]}")
    steps = [f"Invoice {7000 + 3 * n}: {step}" for n, step in enumerate(ADDING)]
    output, _ = solve(model, steps, Instructions(goal=f"value == {SUM}"))
    assert output["decided_by"]["rule"] > 220


def test_a_lists_own_numbering_does_not_cost_a_vote_a_step():
    model = Scripted(worker=lambda call: f"value += {call.steps[0].split()[-1]}")
    steps = [f"Step {n}: {step}" for n, step in enumerate(ADDING[::-1], 1)]
    output, _ = solve(model, steps, max_disagreement=0.02)
    assert output["result"] == {"value": SUM} and output["decided_by"]["rule"] > 230


@pytest.mark.parametrize("limit", [0, 0.02])
@pytest.mark.parametrize("form", ["Till {}: add {}", "{}. Add {}", "Use {}. Then add {}"])
def test_a_leading_number_that_picks_the_till_is_heeded(form, limit):
    def worker(call):
        till, amount = re.findall(r"n?\d+", call.steps[0])
        return f"{'two' if till == '2' else 'one'} += {amount}"

    tills = [2 if n in (90, 170, 230) else 1 for n in range(240)]
    steps = [form.format(till, n + 5) for n, till in enumerate(tills)]
    domain = Instructions({"one": 0, "two": 0})
    output, _ = solve(Scripted(worker=worker), steps, domain, max_disagreement=limit)
    assert output["result"] == {"one": sum(range(5, 245)) - 505, "two": 505}


RATES = "Charge 2 a unit for up to 1,000 units, and 3 a unit for more."
UNITS = [5000 if n in (90, 170, 230) else n + 5 for n in range(240)]
BILLS = [f"Bill {units} units" for units in UNITS]
CHARGED = sum(units * (3 if units > 1000 else 2) for units in UNITS)


def billing(general):
    """Shown a number, it writes only that number's rate. For a name it writes `general`."""

    def worker(call):
        units = call.steps[0].split()[1]
        if not units.isdigit():
            return general.format(units)
        return f"value += {units} * {3 if int(units) > 1000 else 2}"

    return Scripted(worker=worker)


@pytest.mark.parametrize(("limit", "goal"), [(0.02, None), (0, f"value == {CHARGED}")])
def test_a_rule_that_is_written_without_the_steps_number_holds_both_rates(limit, goal):
    model = billing("value += {0} * (3 if {0} > 1000 else 2)")
    output, _ = solve(model, BILLS, Instructions(goal=goal), RATES, max_disagreement=limit)
    assert output["result"] == {"value": CHARGED} and output["decided_by"]["rule"] > 225
    assert writes(model)[0 if limit else -1].steps == ["Bill n1 units"]


def test_a_rule_that_holds_one_rate_is_caught_at_the_tasks_threshold():
    output, _ = solve(billing("value += {0} * 2"), BILLS, task=RATES, max_disagreement=0.02)
    assert output["result"] == {"value": CHARGED}


def test_a_quoted_text_that_the_task_names_is_put_to_the_models():
    def worker(call):
        name = call.steps[0].split()[-1]
        return f"last = {name}; value += {0 if 'Ada' in name else 5}"

    steps = [f'Admit "{"Ada" if n == 220 else f"guest{n}"}"' for n in range(240)]
    task = "Everyone pays five, but Ada pays nothing."
    output, _ = solve(Scripted(worker=worker), steps, task=task, max_disagreement=0.02)
    assert output["result"]["value"] == 5 * 239


def test_the_name_for_a_number_is_not_one_of_the_variables():
    model = Scripted()
    output, _ = solve(model, ADDING, Instructions({"value": 0, "n1": 9}), max_disagreement=0.02)
    assert output["result"] == {"value": SUM, "n1": 9} and writes(model)[0].steps == ["Add n1_"]


@pytest.mark.parametrize("limit", [0, 0.02])
def test_a_goal_that_many_ways_reach_confirms_no_policy(limit, monkeypatch):
    class Loose(Hanoi):
        def pins(self, check):
            return frozenset()

    monkeypatch.setattr(waypoint_workflow, "LEAST_STEPS", 100)
    output, taken = solve("sim:seed=1", [], Loose(7), max_disagreement=limit)
    assert output["status"] == "succeeded" and ("rules" in output["memory"]) == bool(limit)
    assert {level for tier, level in taken if tier == "rule"} == {*["unchecked"] * bool(limit)}


@pytest.mark.parametrize(
    ("action", "names"),
    [
        ("v += 7 if v % 100 == 0 else 1", ""),
        ("if v > 9:\n    v -= 2\nelif w:\n    w = 2 * w", ""),
        ("v += 1 + (v == 9)", ""),
        ("v = 0 if v == 99 else v + 1", "v"),
        ("v *= v > 0", "v"),
        ("if w.pop(): v += 1", "w"),
        ("v += 1 if w.pop() else 2", "w"),
        ("for n in w: v += n", "nv"),
        ("v += " + " + ".join(["(v > 1)"] * 30), "v"),
    ],
)
def test_a_branch_discards_only_what_one_of_its_ways_loses(action, names):
    assert discarded(action) == {*names}


@given(*[st.sampled_from(["v + 1", "3", "v * 0", "2 * v", "abs(v)", "v // 2", "w - v"])] * 2)
def test_a_choice_discards_what_either_of_its_ways_loses(one, other):
    either = lost(f"v = {one}") | lost(f"v = {other}")
    assert discarded(f"v = {one} if v > 0 else {other}") == either
    assert discarded(f"if v > 0:\n    v = {one}\nelse:\n    v = {other}") == either
