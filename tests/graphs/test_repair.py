import pytest
from scripted import Scripted, choosing, first_label, in_turn, objecting, reading

from tachava import Instructions, Settings, create_solver

STEPS = [f"Add {number}" for number in range(1, 23)]
GOAL = "value == 253"


def debated(model):
    return list(dict.fromkeys(call.steps[0] for call in model.asked("proposal")))


@pytest.mark.parametrize("wrong", [1, 7, 22])
def test_check_that_fails_late_rolls_back_to_the_wrong_step(wrong):
    model = Scripted(
        sample=reading({f"Add {wrong}": f"value = value - {wrong}"}),
        critique=objecting("value - ", alternative=f"value = value + {wrong}"),
        ruling=choosing(f"value = value + {wrong}"),
    )
    solver = create_solver(model, domain=Instructions(goal=GOAL), settings=Settings(seed=1))
    chunks = list(solver.stream({"steps": STEPS}, stream_mode=["custom", "values"]))
    rollbacks = [c for mode, c in chunks if mode == "custom" and c["event"] == "rollback"]
    result = chunks[-1][1]
    assert [(event["step"], event["undone"]) for event in rollbacks] == [(wrong - 1, 23 - wrong)]
    assert (result["status"], result["result"]) == ("succeeded", {"value": 253})
    assert result["assurance"] == {"verified": 22, "agreed": 0, "unchecked": 0}


def test_two_wrong_steps_under_one_check_are_both_put_right(solve):
    model = Scripted(sample=reading({"Add 2": "value = 100", "Add 4": "value = value + 40"}))
    result = solve(model, STEPS[:5], goal="value == 15", margin=2)
    assert (result["status"], result["rollbacks"]) == ("succeeded", 2)


def test_repair_does_not_look_behind_a_check_that_passed(solve):
    steps = ["Add 1", {"do": "Add 2", "check": "value == 3"}, "Add 3", "Add 4"]
    model = Scripted()
    solve(model, steps, goal="value == 11")
    assert debated(model) == ["Add 3", "Add 4"]


def test_repair_looks_behind_a_check_that_left_a_variable_open(solve):
    steps = ["b = 5", {"do": "a = 1", "check": "a == 1"}, "a = a + b"]
    model = Scripted(sample=reading({"b = 5": "b = 6"}))
    result = solve(model, steps, state={"a": 0, "b": 0}, goal="a == 6", margin=2)
    assert (result["status"], result["result"]) == ("succeeded", {"a": 6, "b": 5})


@pytest.mark.parametrize(
    ("steps", "goal", "named"),
    [
        (["Add 1", "Add 2"], "value == 4", "goal, `value == 4`"),
        (["Add 1", {"do": "Add 2", "check": "value == 4"}, "Add 3"], None, "step 2, `value == 4`"),
        (["Add 1", "Add 2"], "total == 3", "`total == 3`, cannot be evaluated"),
    ],
)
def test_run_fails_naming_the_check_when_no_step_comes_out_differently(solve, steps, goal, named):
    model = Scripted()
    result = solve(model, steps, goal=goal)
    assert (result["status"], result["result"], result["rollbacks"]) == ("failed", {"value": 3}, 0)
    assert named in result["reason"]
    assert debated(model) == ["Add 1", "Add 2"]
    assert result["assurance"]["verified"] == 0


@pytest.mark.parametrize("settings", [{"strategy": "vote"}, {"max_repairs": 0}])
def test_failed_check_ends_a_run_that_may_not_repair(solve, settings):
    model = Scripted()
    result = solve(model, ["Add 1"], goal="value == 2", **settings)
    assert result["status"] == "failed" and "value == 2" in result["reason"]
    assert not debated(model)


def test_run_pauses_when_its_repairs_are_used_up(solve):
    model = Scripted(sample=reading({"Add 2": "value = 100", "Add 4": "value = value + 40"}))
    result = solve(model, STEPS[:5], goal="value == 15", margin=2, max_repairs=1)
    assert (result["status"], result["rollbacks"]) == ("paused", 1)
    assert "repairs" in result["reason"]


@pytest.mark.parametrize("strategy", ["tac", "debate", "vote", "single"])
def test_prescribed_step_that_breaks_an_invariant_fails_and_is_named(solve, strategy):
    steps = ["Add 5", "Subtract 8", "Add 10"]
    result = solve(Scripted(), steps, invariants=["value >= 0"], strategy=strategy)
    assert (result["status"], result["result"], result["step_count"]) == ("failed", {"value": 5}, 1)
    assert "step 2" in result["reason"] and "value >= 0" in result["reason"]


@pytest.mark.parametrize("ruling", [first_label, choosing("value = 0", uphold=False)])
def test_minority_that_keeps_an_invariant_by_fudging_the_step_does_not_win(solve, ruling):
    model = Scripted(
        worker=lambda call: "value = 0" if call.number % 4 == 0 else None,
        critique=objecting("value - 8", alternative="value = 0"),
        ruling=ruling,
    )
    result = solve(model, ["Subtract 8"], state={"value": 5}, invariants=["value >= 0"])
    assert (result["status"], result["result"]) == ("failed", {"value": 5})


def test_consolidator_cannot_choose_an_alternative_that_breaks_an_invariant(solve):
    model = Scripted(critique=objecting(alternative="value = -1"), ruling=choosing("value = -1"))
    result = solve(model, ["Add 5"], invariants=["value >= 0"], strategy="debate")
    assert result["result"] != {"value": -1}
    assert all("value = -1" not in call.candidates.values() for call in model.asked("ruling"))


def test_broken_invariant_is_traced_to_an_earlier_wrong_step(solve):
    model = Scripted(sample=in_turn("value = 1", "value = 1", None))
    result = solve(model, ["Add 10", "Subtract 8"], invariants=["value >= 0"], margin=2)
    assert (result["status"], result["result"]) == ("succeeded", {"value": 2})
    assert result["rollbacks"] == 1
