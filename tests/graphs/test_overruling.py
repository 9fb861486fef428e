"""Weak critics never undo a vote, and what they uphold is still reported."""

import pytest
from scripted import ADVOCATES, CONSOLIDATOR, Scripted, by_seat, choosing, in_turn, objecting

from tachava import Settings, create_deliberation, create_solver
from tachava.state.profile import SMALL_MODEL

STEPS = ["Add 5", "Multiply by 3"]
WRONG = "value = value - 5"


def contrary(**handlers):
    """Right workers, and critics who all want the first step done wrongly."""
    objection = objecting("+ 5", flaw="It should fall.", alternative=WRONG)
    critics = {"review": objection, "critique": objection, "ruling": choosing(WRONG)}
    return Scripted(**{**critics, **handlers})


def solve(model, given=None, **settings):
    solver = create_solver(model, settings=Settings(seed=1, **settings))
    return solver.invoke(given or {"steps": STEPS})


def test_several_advocates_and_a_trusted_consolidator_overrule_a_step():
    assert solve(contrary())["result"] == {"value": -15}


def test_an_untrusted_consolidator_costs_no_more_calls_than_a_vote():
    output = solve((model := contrary()).profiled(**SMALL_MODEL))
    assert (output["result"], model.count(*ADVOCATES, *CONSOLIDATOR)) == ({"value": 15}, 0)
    assert output["usage"]["calls"] == solve(contrary(), strategy="vote")["usage"]["calls"]


@pytest.mark.parametrize("settings", [{"checks": "batched"}, {"strategy": "debate"}])
def test_what_an_untrusted_consolidator_upholds_leaves_the_step_unchecked(settings):
    output = solve(contrary(), profile={"trusted_critic": False}, **settings)
    assert (output["result"], output["rollbacks"]) == ({"value": 15}, 0)
    assert output["assurance"] == {"verified": 0, "agreed": 1, "unchecked": 1}
    (assumption,) = output["assumptions"]
    assert assumption.startswith("Step 1") and "upheld: It should fall." in assumption


def test_one_advocate_is_reported_as_upheld_and_changes_no_answer():
    critique = by_seat(objecting(flaw="Too few.", alternative="6"), None)
    model = Scripted(worker="5", critique=critique, ruling=choosing("6"))
    output = create_deliberation(model.seats()).invoke({"task": "How many fingers has a hand?"})
    assert (output["answer"], output["objections"][0]["outcome"]) == ("5", "upheld")
    assert output["dissent"][0] == "Upheld objection to `5`: Too few."


def test_a_split_vote_is_not_debated_before_an_untrusted_consolidator():
    model = contrary(sample=in_turn(*["value = 5", WRONG] * 2, "value = 5"))
    output = solve(model.profiled(**SMALL_MODEL), {"steps": ["Add 5"]})
    assert (output["result"], output["decided_by"]) == ({"value": 5}, {"vote": 1})


def test_a_plan_for_untrusted_critics_is_only_voted_on():
    output = solve((model := Scripted()).profiled(**SMALL_MODEL), {"task": "Add 5, then add 2"})
    assert output["result"] == {"value": 7}
    assert {call.title for call in model.calls} == {"triage", "sample"}


def test_a_consolidator_whose_ruling_a_check_refutes_is_not_trusted_again():
    """Both steps are debated. The critics are contrary on each, except during the repair."""
    steps = [{"do": "Add 5", "check": "value > 0", "critical": True}] * 2
    objection = objecting("+ 5", alternative=WRONG)
    model = contrary(critique=lambda call: None if 3 <= call.number < 6 else objection)
    output = solve(model, {"steps": steps})
    assert (output["status"], output["result"]) == ("succeeded", {"value": 10})
    assert (output["rollbacks"], output["assurance"]["unchecked"]) == (1, 1)


@pytest.mark.parametrize(("profile", "is_small"), [({}, False), (SMALL_MODEL, True)])
def test_only_a_small_model_gets_arithmetic_examples_and_answers_first(profile, is_small):
    solve((model := Scripted()).profiled(**profile), strategy="debate")
    proposal = model.asked("proposal")[0]
    assert ("Subtract 251" in proposal.text) == is_small
    assert next(iter(proposal.schema["properties"])) == ("actions" if is_small else "reasoning")
