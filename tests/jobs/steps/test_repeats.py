"""The cache of steps answers only a step that a model would be shown in the very same words."""

from types import SimpleNamespace

from scripted import Scripted

from tachava import Instructions, Settings, create_solver
from tachava.engine.deciders.cascade import Decision, NextStep
from tachava.jobs.steps.repeats import Repeats
from tachava.storage.records import ListedStep, StepRecord

BELIEF = {"value": 1}


def is_recalled(record, *, step="Add the fee", value=1, facts=("The fee is 2.",)):
    domain, repeats = Instructions(), Repeats()
    working = SimpleNamespace(
        step=1,
        memory={"facts": ["The fee is 2."]},
        run=SimpleNamespace(domain=domain),
        listed=lambda _: ListedStep("Add the fee"),
    )
    repeats.observe(working, BELIEF, record)
    working.memory["facts"] = [*facts]
    repeats.prepare(working)
    asked = NextStep(1, {"belief": domain.dump({"value": value})}, None, detail=step)
    return isinstance(repeats.decide(asked, working.run), Decision)


def test_a_decision_is_recalled_only_for_the_same_step_state_and_facts():
    voted = StepRecord("value += 2", "vote", agreed=True)
    assert is_recalled(voted)
    assert not is_recalled(voted, step="Add the Fee")
    assert not is_recalled(voted, value=2)
    assert not is_recalled(voted, facts=["The fee is 3."])


def test_a_rules_answer_is_never_recalled_even_if_a_sample_seconded_it():
    assert not is_recalled(StepRecord("value += 2", "rule", {"value += 2": 1}, agreed=True))


def test_repeats_are_recalled_with_no_goal_and_no_shortcuts():
    solver = create_solver(Scripted(), domain=Instructions(), settings=Settings(seed=1))
    output = solver.invoke({"steps": ["Add 1", "Subtract 1"] * 110})
    assert output["decided_by"] == {"memory": 218, "vote": 2}
