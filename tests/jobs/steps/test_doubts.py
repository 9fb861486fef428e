"""A guess about prose raises a question. It never vetoes, and never passes in silence."""

from itertools import cycle

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import Scripted, in_turn, objecting

from tachava import Instructions, Rows, Settings, create_solver

HALF, WHOLE = "value = value * 2", "value = value * 2 + 35"
STRATEGIES = ["tac", "debate", "vote", "single"]


def solve(model, job, state=None, **settings):
    solver = create_solver(model, domain=Instructions(state), settings=Settings(seed=1, **settings))
    return solver.invoke({"task": job} if isinstance(job, str) else {"steps": job})


def rotating(*actions):
    turns = cycle(actions)
    return lambda call: next(turns)


@pytest.mark.parametrize("strategy", ["tac", "debate", "vote"])
@pytest.mark.parametrize(
    ("step", "half", "number"),
    [
        ("Make it twice as big and put 35 on top", HALF, "35"),
        ("Double it, plus thirty-five", HALF, "thirty-five"),
        ("Double it before you add 35", "value = value + 35", "Double"),
        ("If it is even, double it and add 35", HALF, "35"),
    ],
)
def test_half_a_step_that_wins_is_unchecked_with_the_reason(step, half, number, strategy):
    model = Scripted(worker=rotating(half, half, WHOLE))
    result = solve(model, [step], {"value": 100}, strategy=strategy, margin=3)
    assert result["assurance"] == {"verified": 0, "agreed": 0, "unchecked": 1}
    assert "leaves out" in result["assumptions"][-1] and number in result["assumptions"][-1]


def test_workers_who_are_asked_about_the_number_put_the_step_right():
    unasked = rotating(HALF, HALF, WHOLE)
    model = Scripted(worker=lambda call: WHOLE if "with the 35?" in call.last else unasked(call))
    result = solve(model, ["Make it twice as big and put 35 on top"], {"value": 100}, margin=3)
    assert (result["result"], result["assurance"]["agreed"]) == ({"value": 235}, 1)


def test_half_a_rows_task_is_doubted_too():
    model = Scripted(worker=rotating(*["due = row['n'] * 3"] * 2, "due = row['n'] * 3 + 35"))
    rows = Rows([{"n": 4}], outputs={"due": int})
    solver = create_solver(model, domain=rows, settings=Settings(strategy="vote", margin=3))
    assert solver.invoke({"task": "Charge 3 each and 35 for post"})["assurance"]["unchecked"] == 1


@pytest.mark.parametrize(
    ("step", "right", "rival"),
    [
        ("If it is even, add 3; otherwise take 7 off", "value += 3", "value -= 7"),
        ("Add 7 when it is odd", "value = value", "value += 7"),
        ("Step 4: add 10", "value += 10", "value += 4"),
    ],
)
def test_a_branch_that_is_not_taken_or_a_marker_may_be_left_out(step, right, rival):
    model = Scripted(worker=in_turn(rival, right))
    assert solve(model, [step], {"value": 100}, margin=3)["assurance"]["agreed"] == 1
    assert not model.asked("proposal")


def test_an_advocates_offer_alone_costs_a_step_no_assurance():
    model = Scripted(worker=HALF, critique=objecting(alternative=WHOLE), ruling={"choice": "none"})
    step = {"do": "Double the stock in room 35", "critical": True}
    assert solve(model, [step], {"value": 4})["assurance"]["agreed"] == 1


@pytest.mark.parametrize(
    ("step", "action", "state"),
    [
        ("Convert the 2024 backlog from years to months", "value = value * 12", None),
        ("Convert the 2024 backlog from years to months", "value = value * 12", {"value": 0}),
        ("Convert the balance of account 4471 to cents", "value = value * 100", {"value": 0}),
        ("Convert the 3 shops' stock to dozens", "value = value / 12", {"value": 0}),
        ("Convert the backlog of warehouse 7 from years to months", "value *= 12", None),
        ("Add 5%", "value *= 1.05", None),
        ("Double it", "value *= 2", None),
        ("Entry 17: none", "value = value", None),
        ("If it is over 10 units, add 3", "value = value + 0", None),
    ],
)
def test_a_step_may_rightly_leave_the_value_at_zero(step, action, state):
    result = solve(Scripted(worker=action), [step], state)
    assert (result["status"], result["result"]) == ("succeeded", {"value": 0})
    assert result["assurance"]["agreed"] == 1


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("state", [None, {"value": 0}])
@pytest.mark.parametrize(
    "action", ["value *= 0.9", "eur = value * 0.9", "value = 0", "rate = 0.9; value *= rate"]
)
def test_an_amount_is_never_converted_to_zero(action, state, strategy):
    result = solve(Scripted(worker=action), ["Convert 100 USD to EUR"], state, strategy=strategy)
    assert result["status"] == "paused" and "its 100" in result["reason"]


@pytest.mark.parametrize(
    ("task", "plan", "action"),
    [
        ("Convert 100 USD to EUR", ["Convert USD to EUR"], "value = value * 0.9"),
        ("Convert 100 USD to EUR", None, "value = value * 100 * 0.9"),
        ("What is $2000 in euros?", None, "value = value * 0.9"),
        ("Convert 100 USD to EUR", ["Start with 0", "Multiply by 0.92"], None),
        ("Convert 100 USD to EUR", ["Multiply by 100", "Multiply by 0.92"], None),
        ("Convert 100 cents to dollars", None, "value = value / 100"),
        ("Convert USD100 to EUR", None, "value = value * 0.9"),
        ("Take 15% of 80", None, "value = value * 0.15"),
    ],
)
def test_nor_is_that_of_a_task_in_words(task, plan, action):
    assert solve(Scripted(worker=action, planner=plan), task)["status"] == "paused"


def test_workers_who_are_asked_about_the_amount_use_it():
    model = Scripted(worker=lambda c: f"value = {100 if 'its 100' in c.last else 'value'} * 0.9")
    assert solve(model, ["Convert 100 USD to EUR"])["result"] == {"value": 90}


def test_a_zero_stands_only_once_the_user_has_chosen_it():
    solver = create_solver(Scripted(worker="value *= 0.9"), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    solver.invoke({"steps": ["Convert 100 USD to EUR"]}, thread)
    assert solver.invoke(Command(resume="The 100 USD"), thread)["status"] == "paused"
    result = solver.invoke(Command(resume="The value"), thread)
    assert (result["status"], result["assurance"]["unchecked"]) == ("succeeded", 1)


def test_a_zero_that_was_chosen_in_an_older_run_is_not_asked_about_again():
    solver = create_solver(Scripted(worker="value *= 0.9"), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    solver.invoke({"steps": ["Convert 100 USD to EUR"]}, thread)
    solver.invoke(Command(resume="The value"), thread, interrupt_after=["wait"])
    memory = solver.get_state(thread).values["memory"]
    del memory["answers"]
    solver.update_state(thread, {"memory": memory}, as_node="wait")
    assert solver.invoke(None, thread)["status"] == "succeeded"


def test_a_task_that_quotes_the_question_about_zero_is_no_answer_to_it():
    solver = create_solver(Scripted(worker="value *= 0.9"), checkpointer=InMemorySaver())
    steps = ["Convert 100 USD to EUR"]
    question = solver.invoke({"steps": steps}, {"configurable": {"thread_id": "1"}})["reason"]
    given = {"task": f"Last time: {question} I saw a value of zero.", "steps": steps}
    assert solver.invoke(given, {"configurable": {"thread_id": "2"}})["status"] == "paused"


def test_an_amount_that_is_used_up_may_end_as_zero():
    model = Scripted(planner=["Start with 100", "Subtract 100"])
    assert solve(model, "I have $100 and spend $100")["status"] == "succeeded"


PLAN = ["Start with 40", "Add 10", "Multiply by 5"]


@pytest.mark.parametrize(
    "form",
    [
        "{}. ",
        "{}) ",
        "({}) ",
        "[{}] ",
        "Step {}: ",
        "#{} ",
        "{} - ",
        "{}.",
        "1.{}. ",
        "1.{} ",
        "- {}: ",
    ],
)
@pytest.mark.parametrize("gap", [". ", "\n", "; "])
def test_the_markers_of_a_list_are_no_quantities(form, gap):
    model = Scripted(planner=PLAN)
    result = solve(model, gap.join(form.format(n) + step for n, step in enumerate(PLAN, 1)))
    assert (result["result"], result["assumptions"]) == ({"value": 250}, [])
    assert sum(call.plans for call in model.asked("proposal")) == 3


def test_a_plan_that_loses_a_number_is_asked_about_and_then_stands_with_a_caveat():
    task = ", ".join(PLAN)
    model = Scripted(planner=lambda call: PLAN if "with the 10?" in call.last else PLAN[::2])
    assert solve(model, task)["result"] == {"value": 250}
    stubborn = solve(Scripted(planner=PLAN[::2]), task)
    assert stubborn["result"] == {"value": 200}
    assert "leaves out the task's 10" in stubborn["assumptions"][0]


def test_a_plan_may_respell_a_number():
    plan = ["Start with 1000", "value += 3  # three"]
    assert not solve(Scripted(planner=plan), "Start with 1,000, add 3")["assumptions"]


def test_workers_on_a_planned_step_see_the_task_and_then_their_own_step():
    model = Scripted(planner=["Start with 3", "Multiply by 4.546"])
    solve(model, "All gallons are imperial. Start with 3, then convert gallons to litres.")
    calls = model.asked("sample")
    assert all("imperial" in call.last for call in calls)
    assert calls[-1].last.endswith("Step: Multiply by 4.546")
