import threading
from decimal import Decimal
from fractions import Fraction

import pytest
from langchain_core.messages import AIMessage
from scripted import (
    Parallel,
    Scripted,
    by_seat,
    choosing,
    first_label,
    in_turn,
    objecting,
    reading,
    says,
)

from tachava import InputError, create_solver

TASK = "Start with 0, add 10, multiply by 2, then subtract 5"
STEPS = ["Start with 0", "Add 10", "Multiply by 2", "Subtract 5"]


def titles(model):
    return {title: model.count(title) for title in {call.title for call in model.calls}}


def assured(verified=0, agreed=0, unchecked=0):
    return {"verified": verified, "agreed": agreed, "unchecked": unchecked}


@pytest.mark.parametrize(
    ("strategy", "calls", "assurance"),
    [
        ("tac", {"sample": 12, "review": 3}, assured(agreed=4)),
        ("debate", {"proposal": 12, "critique": 12}, assured(agreed=4)),
        ("vote", {"sample": 12}, assured(agreed=4)),
        ("single", {"sample": 4}, assured(unchecked=4)),
    ],
)
def test_each_strategy_pays_for_its_own_kind_of_certainty(solve, strategy, calls, assurance):
    model = Scripted()
    result = solve(model, STEPS, strategy=strategy, margin=3)
    assert (result["status"], result["result"]) == ("succeeded", {"value": 15})
    assert (titles(model), result["assurance"]) == (calls, assurance)
    assert (result["step_count"], result["rollbacks"], result["assumptions"]) == (4, 0, [])
    assert result["usage"]["calls"] == len(model.calls)


@pytest.mark.parametrize("strategy", ["tac", "debate", "vote", "single"])
def test_task_in_plain_words_is_planned_and_then_carried_out(solve, strategy):
    result = solve(Scripted(), TASK, strategy=strategy)
    assert (result["result"], result["step_count"]) == ({"value": 15}, 4)
    assert (result["status"], result["assumptions"]) == ("succeeded", [])


def test_plan_that_loses_a_number_is_vetoed(solve):
    model = Scripted(planner=in_turn(*[STEPS[:3]] * 3, STEPS))
    assert solve(model, TASK)["result"] == {"value": 15}


def test_plan_whose_result_fails_the_goal_is_made_again(solve):
    swapped = [STEPS[0], STEPS[2], STEPS[1], STEPS[3]]
    model = Scripted(planner=in_turn(*[swapped] * 3, STEPS))
    result = solve(model, TASK, goal="value == 15")
    assert (result["status"], result["step_count"], result["rollbacks"]) == ("succeeded", 4, 1)
    assert "Multiply by 2 | Add 10" in [call for call in model.calls if call.plans][-1].last


def test_plan_with_a_step_that_nobody_can_carry_out_is_made_again(solve):
    model = Scripted(planner=in_turn(*[["Add 10", "Now be done!"]] * 3, ["Add 10"]))
    result = solve(model, "Add 10")
    assert (result["status"], result["result"]) == ("succeeded", {"value": 10})


def test_planning_gives_up_when_no_plan_meets_the_goal(solve):
    model = Scripted()
    result = solve(model, "Add 10", goal="value == 11")
    assert result["status"] == "failed" and "value == 11" in result["reason"]
    assert len([call for call in model.calls if call.plans]) == 9


def test_plan_that_the_planners_did_not_agree_on_is_listed_as_an_assumption(solve):
    model = Scripted(planner=lambda call: ["Add 10", *["Add 0"] * call.number])
    result = solve(model, "Add 10")
    assert result["result"] == {"value": 10}
    assert any("did not agree" in assumption for assumption in result["assumptions"])


def test_actions_with_one_outcome_vote_together(solve):
    model = Scripted(worker=in_turn("value = value + 10", "value = 10 + value", "value += 10"))
    assert solve(model, ["Add 10"], margin=3)["result"] == {"value": 10}
    assert model.count("sample") == 3


def test_samples_of_a_step_are_drawn_at_once(solve):
    together = threading.Barrier(6, timeout=30)
    model = Parallel(worker=lambda call: (together.wait(), None)[1])
    assert solve(model, STEPS, margin=6)["result"] == {"value": 15}


def test_stray_mistake_is_outvoted_without_a_debate(solve):
    model = Scripted(worker=in_turn("value = 99", None))
    assert solve(model, ["Add 10"], margin=3)["result"] == {"value": 10}
    assert titles(model) == {"sample": 5, "review": 3}


def test_split_vote_goes_to_a_debate(solve):
    model = Scripted(sample=in_turn("value = 99", "value = 99", None))
    assert solve(model, ["Add 10"], margin=3)["result"] == {"value": 10}
    assert titles(model) == {"sample": 7, "proposal": 3, "critique": 3}


def test_critical_step_is_always_debated_before_the_consolidator(solve):
    model = Scripted()
    solve(model, ["Add 1", {"do": "Add 2", "critical": True}])
    assert {call.steps[0] for call in model.asked("proposal", "ruling")} == {"Add 2"}
    assert model.count("ruling") == 1


def test_vote_strategy_fails_on_a_step_without_a_quorum(solve):
    model = Scripted(worker=lambda call: f"value = {call.number % 2}")
    result = solve(model, ["Add 1"], strategy="vote")
    assert (result["status"], result["step_count"]) == ("failed", 0)
    assert "Step 1" in result["reason"] and "no quorum" in result["reason"]


def test_step_that_not_even_a_debate_decides_pauses_the_run(solve):
    result = solve(Scripted(worker=reading({"Frobnicate": "value = ("})), ["Add 1", "Frobnicate"])
    assert (result["status"], result["result"]) == ("paused", {"value": 1})
    assert "Step 2 (Frobnicate)" in result["reason"]


def test_critical_step_whose_every_candidate_is_rejected_is_not_taken(solve):
    model = Scripted(critique=objecting(flaw="It is unsafe."), ruling=choosing(None))
    result = solve(model, [{"do": "Add 2", "critical": True}])
    assert (result["status"], result["step_count"]) == ("paused", 0)
    assert "It is unsafe." in result["reason"]


def test_consolidator_cannot_choose_a_vetoed_candidate(solve):
    vetoed = "value = value / 0"
    model = Scripted(
        worker=in_turn(vetoed, vetoed, None),
        critique=objecting(alternative=vetoed),
        ruling=lambda call: {"choice": "B", "upheld": call.objections},
    )
    result = solve(model, [{"do": "Add 10", "critical": True}])
    assert (result["status"], result["result"]) == ("succeeded", {"value": 10})
    for call in model.asked("critique", "ruling"):
        assert list(call.candidates.values()) == ["value = value + 10"]
    assert model.asked("ruling")[0].schema["properties"]["choice"]["enum"] == ["A", "none"]


@pytest.mark.parametrize("code", ["while True: pass", "value = 9 ** 9 ** 9"])
def test_runaway_code_is_thrown_away_like_any_red_flag(solve, code):
    result = solve(Scripted(worker=in_turn(code, None)), ["Add 10"], strategy="vote")
    assert (result["status"], result["result"]) == ("succeeded", {"value": 10})


def test_single_sample_that_is_red_flagged_fails_the_run(solve):
    model = Scripted(worker=AIMessage("value = 1"))
    result = solve(model, ["Add 1"], strategy="single")
    assert (result["status"], len(model.calls)) == ("failed", 1)


class TestReview:
    def test_advocates_alternative_wins_when_all_workers_agree_on_a_wrong_action(self, solve):
        right = "value = value * 2"
        objection = objecting("value + 2", quote="Multiply by 2", alternative=right)
        model = Scripted(
            worker=reading({"Multiply by 2": "value = value + 2"}),
            review=by_seat(None, objection, None),
            critique=by_seat(objection, None),
            ruling=choosing(right),
        )
        result = solve(model.seats(), STEPS)
        assert (result["status"], result["result"]) == ("succeeded", {"value": 15})
        assert (result["rollbacks"], result["assurance"]) == (1, assured(agreed=4))
        assert {call.steps[0] for call in model.asked("proposal")} == {"Multiply by 2"}

    @pytest.mark.parametrize("ruling", [first_label, choosing(None), AIMessage("")])
    @pytest.mark.parametrize("alternative", ["", "value = 777", "value = (", "value = 1 / 0"])
    def test_advocates_that_object_to_everything_do_not_stop_a_right_run(
        self, solve, alternative, ruling
    ):
        objection = objecting(alternative=alternative)
        result = solve(Scripted(review=objection, critique=objection, ruling=ruling), TASK)
        assert (result["status"], result["result"]) == ("succeeded", {"value": 15})
        assert result["rollbacks"] == 0

    def test_advocates_that_object_to_everything_do_not_stop_a_run_of_debates(self, solve):
        model = Scripted(critique=objecting(alternative="value = -1"), ruling=first_label)
        assert solve(model, STEPS, strategy="debate")["result"] == {"value": 15}
        assert model.count("ruling") >= 4

    @pytest.mark.parametrize(
        "evidence",
        [
            {},
            {"alternative": "value = 10 + value"},
            {"alternative": "value = 7", "quote": "Add 7"},
            {"alternative": "value = 7", "check": "value == 10"},
        ],
    )
    def test_objection_without_a_sound_offer_opens_no_debate(self, solve, evidence):
        model = Scripted(review=objecting(**evidence))
        solve(model, ["Add 10"], margin=3)
        assert titles(model) == {"sample": 3, "review": 3}

    def test_every_unchecked_step_is_reviewed_once_by_each_advocate(self, solve):
        model = Scripted()
        solve(model, ["Add 1"] * 45, advocates=2)
        numbers = [int(number) for call in model.asked("review") for number in call.reviewed]
        assert sorted(numbers) == sorted([*range(1, 46)] * 2)


class TestValues:
    def test_a_tenth_added_a_thousand_times_is_a_hundred(self, solve):
        result = solve(Scripted(), ["Add 0.1"] * 1000, strategy="single", actions_per_call=20)
        assert (result["result"], result["step_count"]) == ({"value": 100}, 1000)
        assert type(result["result"]["value"]) is int

    def test_thirds_are_not_rounded_between_steps(self, solve):
        result = solve(Scripted(), ["Add 1", "value = value / 3", "Multiply by 3"])
        assert result["result"] == {"value": 1}

    def test_text_lists_and_records_are_values_too(self, solve):
        state = {"name": "zoë", "tags": [], "stock": {"nuts": 1}}
        steps = ["name = name.upper()", "tags.append(name)", "stock['nuts'] += len(tags)"]
        result = solve(Scripted(), steps, state=state)
        assert result["result"] == {"name": "ZOË", "tags": ["ZOË"], "stock": {"nuts": 2}}
        assert state == {"name": "zoë", "tags": [], "stock": {"nuts": 1}}

    @pytest.mark.parametrize("power", [64, 400, 20_000])
    def test_huge_integer_survives_a_sqlite_saver(self, sqlite, thread, power):
        solver = create_solver(Scripted(), **sqlite)
        steps = [f"value = 2 ** {power}", {"do": "Add 1", "critical": True}]
        result = solver.invoke({"steps": steps}, thread)
        for reported in (result, solver.get_state(thread).values):
            assert Fraction(Decimal(reported["result"]["value"])) == 2**power + 1

    def test_number_that_the_task_did_not_give_is_listed_as_an_assumption(self, solve):
        task = "Convert 100 USD to EUR"
        result = solve(Scripted(worker="value = 100 * 0.92"), task)
        (assumption,) = result["assumptions"]
        assert result["result"] == {"value": 92} and "0.92" in assumption
        assert assumption in result["messages"][-1].text

    def test_number_that_the_planner_invented_is_an_assumption_too(self, solve):
        model = Scripted(planner=["Start with 100", "Multiply by 0.92"])
        (assumption,) = solve(model, "Convert 100 USD to EUR")["assumptions"]
        assert "Step 2" in assumption and "0.92" in assumption

    def test_what_a_debates_winner_says_it_assumed_is_listed(self, solve):
        model = Scripted(worker=lambda call: says(call, "value = 1", assumptions=["No tax."]))
        result = solve(model, ["Add 1"], strategy="debate")
        assert result["assumptions"] == ["Step 1: No tax."]


class TestAssurance:
    def test_check_verifies_only_the_steps_before_it(self, solve):
        steps = ["Add 1", {"do": "Add 2", "check": "value == 3"}, "Add 3"]
        assert solve(Scripted(), steps)["assurance"] == assured(verified=2, agreed=1)

    def test_check_that_pins_nothing_down_verifies_nothing(self, solve):
        assert solve(Scripted(), STEPS, goal="value > 0")["assurance"] == assured(agreed=4)

    def test_check_on_one_variable_says_nothing_of_another(self, solve):
        model = Scripted()
        steps = ["a = a + 1", "b = b + 1", "a = a + 1"]
        result = solve(model, steps, state={"a": 0, "b": 0}, goal="a == 2")
        assert result["assurance"] == assured(verified=2, agreed=1)
        assert list(model.asked("review")[0].reviewed) == ["1", "2", "3"]

    def test_free_text_that_the_consolidator_picked_is_unchecked(self, solve):
        model = Scripted(worker=lambda call: f"value = 'poem {len(model.calls)}'")
        result = solve(model, ["Write a poem"])
        assert (result["status"], result["assurance"]) == ("succeeded", assured(unchecked=1))


class TestLightTier:
    STEPS = tuple(f"Add {number}" for number in range(1, 121))
    GOAL = "value == 7260"

    def test_steps_near_a_pinning_goal_take_one_sample_and_no_review(self, solve):
        model = Scripted()
        result = solve(model, self.STEPS, goal=self.GOAL)
        asked = [call.steps[0] for call in model.calls]
        assert asked.count("Add 1") > 1 and asked.count("Add 115") == 1
        assert (result["assurance"], titles(model).keys()) == (assured(verified=120), {"sample"})

    def test_no_step_goes_light_without_a_check_that_pins_it_down(self, solve):
        model = Scripted()
        assert solve(model, self.STEPS, goal="value > 0")["decided_by"] == {"vote": 120}

    def test_wrong_light_step_is_found_by_the_goal_and_decided_again(self, solve):
        slips = iter(["value = value + 1"])
        model = Scripted(worker=lambda call: next(slips, None) if "Add 115" in call.steps else None)
        result = solve(model, self.STEPS, goal=self.GOAL)
        assert (result["status"], result["result"]) == ("succeeded", {"value": 7260})
        assert (result["rollbacks"], titles(model).keys()) == (1, {"sample"})

    def test_several_actions_a_call_reach_the_same_result_in_fewer_calls_than_steps(self, solve):
        model = Scripted()
        result = solve(model, self.STEPS, goal=self.GOAL, actions_per_call=8)
        assert (result["result"], result["step_count"]) == ({"value": 7260}, 120)
        assert max(len(call.steps) for call in model.calls) == 8
        assert len(model.calls) < 120

    def test_sample_that_skips_a_step_is_thrown_away(self, solve):
        model = Scripted(
            worker=lambda call: reading({})(call)[1:] if call.number % 4 == 0 else None
        )
        result = solve(model, self.STEPS[:20], actions_per_call=4)
        assert (result["result"], result["rollbacks"]) == ({"value": 210}, 0)

    def test_model_that_can_give_only_one_action_a_call_still_finishes(self, solve):
        model = Scripted(worker=lambda call: reading({})(call)[:1])
        result = solve(model, self.STEPS[:6], actions_per_call=4, strategy="vote")
        assert (result["status"], result["result"]) == ("succeeded", {"value": 21})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "empty"),
        ({"task": " \n", "steps": []}, "empty"),
        ({"steps": "Add 1"}, "must be a list"),
        ({"steps": ["Add 1", " "]}, "Step 2"),
        ({"steps": ["Add 1", "Add \ud800"]}, "Step 2"),
        ({"steps": [{"do": "Add 1", "chek": "value == 1"}]}, "Step 1 `chek`"),
        ({"steps": [{"do": "Add 1", "check": "value =="}]}, "check of step 1"),
    ],
)
def test_bad_job_is_refused_before_any_call(given, message):
    model = Scripted()
    with pytest.raises(InputError, match=message):
        create_solver(model).invoke(given)
    assert not model.calls
