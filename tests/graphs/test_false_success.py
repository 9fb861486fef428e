"""Ways in which a run could look right without being so."""

from pathlib import Path

import pytest
from langgraph.types import Command
from scripted import Scripted, choosing, first_label, in_turn, objecting, reading

from tachava import Rows, Settings, create_deliberation, create_solver

WARM_UP = ["Add 1"] * 30


def test_a_step_that_was_overwritten_before_the_check_is_not_verified(solve):
    result = solve(Scripted(), ["Add 5", "Start with 1", "Add 2"], goal="value == 3")
    assert result["assurance"] == {"verified": 2, "agreed": 1, "unchecked": 0}


def test_a_check_on_part_of_the_state_lets_no_step_go_light(solve):
    steps = [*WARM_UP, "total = total + value", {"do": "value -= value", "check": "value == 0"}]
    result = solve(Scripted(), steps, state={"value": 0, "total": 0})
    assert result["assurance"] == {"verified": 1, "agreed": 31, "unchecked": 0}


def test_light_steps_are_voted_on_if_their_result_escapes_into_a_new_variable(solve):
    slips = iter(["value = value + 2"])
    model = Scripted(sample=lambda call: next(slips, None) if call.steps == ["Add 7"] else None)
    steps = [*WARM_UP, "Add 7", "total = value", {"do": "Start with 0", "check": "value == 0"}]
    result = solve(model, steps)
    assert (result["result"], result["rollbacks"]) == ({"value": 0, "total": 37}, 1)


def test_an_invented_number_with_no_evidence_cannot_overrule_the_workers(solve):
    offer = objecting(alternative="value = 999")
    model = Scripted(review=offer, critique=offer, ruling=choosing("value = 999"))
    assert solve(model, ["Add 10", {"do": "Add 5", "critical": True}])["result"] == {"value": 15}


def test_an_action_that_only_critics_stand_behind_is_named_as_an_assumption(solve):
    other = "value = value - 5"
    model = Scripted(review=objecting(quote="Add 5", alternative=other), ruling=choosing(other))
    result = solve(model, ["Add 5"])
    assert result["result"] == {"value": -5}
    assert "no worker gave it" in result["assumptions"][0]


def scattered(form):
    return Scripted(worker=lambda call: form.format(1000 + call.seed % 10**6), ruling=first_label)


def test_numbers_on_which_no_two_workers_agree_are_no_result(solve):
    result = solve(scattered("value = {}"), ["Guess"])
    assert (result["status"], result["step_count"]) == ("paused", 0)
    deliberation = create_deliberation(scattered("{}"), settings=Settings(seed=1))
    assert deliberation.invoke({"task": "How many?"})["status"] == "failed"


def test_wordings_on_which_no_two_workers_agree_stand_as_unchecked(solve):
    result = solve(scattered("value = 'Draft {}'"), ["Write a title"])
    assert (result["status"], result["assurance"]["unchecked"]) == ("succeeded", 1)


@pytest.mark.parametrize("action", ["math.sqrt(value)", "str(value).upper()", "print(value * 2)"])
def test_code_that_stores_nothing_is_not_a_step(solve, action):
    result = solve(Scripted(), [action], strategy="vote")
    assert result["status"] == "failed"
    assert "stores nothing" in result["reason"]


def test_a_step_may_only_report_the_value(solve):
    assert solve(Scripted(), ["Add 2", "print(value)"])["result"] == {"value": 2}


def test_a_number_written_as_text_is_still_an_assumption(solve):
    model = Scripted(worker=reading({"Convert 50 USD": 'value = 50 * float("0.92")'}))
    (assumption,) = solve(model, ["Convert 50 USD"])["assumptions"]
    assert assumption.startswith("Step 1: 0.92 in ")


def test_a_run_that_had_no_plan_says_so(solve):
    result = solve(Scripted(planner={"steps": []}), "Add 4")
    assert result["result"] == {"value": 4}
    assert "no usable plan" in result["assumptions"][0]


def test_a_question_is_asked_only_where_its_branch_is_taken(memory, thread):
    step = "if value > 1: ask('How much?')\nelse: value += 1"
    model = Scripted(worker=lambda call: "value = 9" if "answered" in call.last else step)
    solver = create_solver(model, **memory)
    paused = solver.invoke({"steps": ["Go on"] * 3}, thread)
    assert (paused["status"], paused["step_count"]) == ("paused", 2)
    assert solver.invoke(Command(resume="9"), thread)["result"] == {"value": 9}


def test_workers_who_propose_worse_than_they_vote_do_not_undo_a_right_vote(solve):
    model = Scripted(proposal="value = 0", review=objecting(alternative="value = 1"))
    assert solve(model, ["Add 5"])["result"] == {"value": 5}
    assert model.count("proposal") == 3


@pytest.mark.parametrize(
    ("plan", "critiques"),
    [(["Add 10", "Multiply by 2"], 0), (["Multiply by 2", "Add 10"], 3)],
    ids=["the task's own clauses", "reordered"],
)
def test_advocates_attack_any_plan_but_the_tasks_own_clauses(solve, plan, critiques):
    model = Scripted(planner=plan)
    solve(model, "Add 10, then multiply by 2.")
    assert model.count("critique") == critiques


@pytest.mark.parametrize(("objectors", "value"), [(1, 5), (2, -5)])
def test_a_consolidator_who_upholds_anything_needs_two_advocates_to_undo_a_vote(
    solve, objectors, value
):
    other = "value = value - 5"
    doubt = objecting("value + 5", quote="Add 5", alternative=other)
    model = Scripted(
        review=lambda call: doubt(call) if call.number < objectors else None,
        ruling=choosing(other),
    )
    assert solve(model, ["Add 5"])["result"] == {"value": value}


@pytest.mark.parametrize(
    "blur",
    [
        "value = min(value, 100)",
        "value = round(value, -2) // 4",
        "value = value % 290",
        "if value > 100: value = 100",
        "value = value * 0 + 100",
    ],
)
def test_a_check_does_not_speak_for_a_step_whose_result_was_blurred_since(solve, blur):
    model = Scripted(worker=reading({"Add 30": "value = value + 300"}))
    result = solve(model, ["Add 30", blur], state={"value": 90}, goal="value == 100")
    assert result["assurance"] == {"verified": 1, "agreed": 1, "unchecked": 0}


def test_a_cap_that_changed_nothing_still_blurs(solve):
    model = Scripted(worker=reading({"Add 30": "value = value + 10"}))
    steps = ["Add 30", "value = min(value, 100)"]
    result = solve(model, steps, state={"value": 90}, goal="value == 100")
    assert result["assurance"]["verified"] == 0


def test_steps_that_lose_nothing_pass_a_checks_assurance_back(solve):
    steps = ["Add 5", "value += value * 0.2", "value = 100 - value / 2", "Multiply by 3"]
    assert solve(Scripted(), steps, goal="value == 291")["assurance"]["verified"] == 4


@pytest.mark.parametrize("strategy", ["tac", "vote"])
def test_a_winner_with_little_more_than_half_of_many_samples_is_not_agreed(solve, strategy):
    turns = iter(["value = 'a'", "value = 'b'"] * 9)
    model = Scripted(worker=lambda call: next(turns, "value = 'a'"))
    result = solve(model, ["Pick one"], strategy=strategy, margin=3, workers=1, advocates=0)
    assert (result["result"], result["assurance"]["unchecked"]) == ({"value": "a"}, 1)
    assert "samples gave it" in result["assumptions"][0]


@pytest.mark.parametrize("strategy", ["vote", "debate"])
def test_the_value_that_most_samples_gave_is_kept_however_they_wrote_it(strategy):
    model = Scripted(worker=in_turn("code = 'xk42pq'", "code = 'XK42PQ'", 'code = "XK42PQ"'))
    rows = Rows([{"text": "XK42PQ"}], outputs={"code": str}, save_as="out.csv")
    settings = Settings(strategy=strategy, margin=3)
    create_solver(model, domain=rows, settings=settings).invoke({"task": "Find the code"})
    assert Path("out.csv").read_text("utf-8-sig").splitlines()[1].startswith("XK42PQ,XK42PQ,agreed")


def test_a_flagged_row_is_counted_as_flagged_and_not_as_unchecked():
    rows = Rows(
        [{"n": 1}, {"n": -1}], outputs={"m": int}, invariants=["m > 0"], on_unresolved="flag"
    )
    result = create_solver(Scripted(worker="m = row['n']"), domain=rows).invoke({"task": "Copy"})
    assert result["assurance"] == {"verified": 0, "agreed": 1, "unchecked": 0}
    assert result["flagged"] == 1
