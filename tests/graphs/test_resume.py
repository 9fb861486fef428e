from collections import Counter

import pytest
from langgraph.types import Command
from scripted import Parallel, Scripted, asking, choosing, objecting, reading

from tachava import Instructions, Settings, create_solver

RESUME = Command(resume=True)


def asks_for_the_age(call):
    if "Add my age" in call.steps:
        return "value = value + 37" if "37" in call.last else 'ask("How old are you?")'
    return None


@pytest.mark.parametrize("strategy", ["tac", "debate", "vote", "single"])
@pytest.mark.parametrize("answer", ["37", 37, {"answer": "I am 37"}])
def test_step_that_lacks_a_fact_pauses_until_the_user_answers(sqlite, thread, strategy, answer):
    model = Scripted(worker=asks_for_the_age)
    solver = create_solver(model, settings=Settings(strategy=strategy), **sqlite)
    paused = solver.invoke({"steps": ["Add 5", "Add my age"]}, thread)
    assert (paused["status"], paused["result"]) == ("paused", {"value": 5})
    assert paused["__interrupt__"][0].value["question"] == "How old are you?"
    assert solver.get_state(thread).values["status"] == "paused"

    result = solver.invoke(Command(resume=answer), thread)
    assert (result["status"], result["reason"]) == ("succeeded", None)
    assert (result["result"], result["assumptions"]) == ({"value": 42}, [])
    assert (result["run_id"], len(result["messages"])) == (paused["run_id"], 3)


def test_resuming_without_an_answer_asks_again(memory, thread):
    solver = create_solver(Scripted(worker=asks_for_the_age), **memory)
    solver.invoke({"steps": ["Add my age"]}, thread)
    assert solver.invoke(RESUME, thread)["status"] == "paused"
    assert solver.invoke(Command(resume="37"), thread)["result"] == {"value": 37}


@pytest.mark.parametrize("action", ["value = value * rate", 'ask("")'])
def test_unknown_name_or_blank_question_pauses_too(solve, action):
    result = solve(Scripted(worker=action), ["Apply the rate"])
    assert (result["status"], result["step_count"]) == ("paused", 0)


def eventful(kind=Scripted):
    """A run with a plan, votes, a review, a dispute with questions and a rollback."""
    right = "value = value * 3"
    return kind(
        worker=reading({"multiply by 3": "value = value + 3"}),
        review=objecting("value + 3", alternative=right),
        interrogation=asking("W1", "D1"),
        ruling=choosing(right),
    )


def requests(model):
    return Counter((call.title, call.seed, call.text) for call in model.calls)


def resumed_after_every_call(model, job, stored, thread, domain=None, **settings):
    """Each resume builds the graph again, as a new process would, and allows one more call."""
    given, budget = job, 0
    while True:
        budget += 1
        limited = Settings(seed=1, max_calls=budget, **settings)
        solver = create_solver(model, domain=domain, settings=limited, **stored)
        result, given = solver.invoke(given, thread), RESUME
        assert result["usage"]["calls"] == len(model.calls) == budget
        if result["status"] != "paused":
            return result
        assert "max_calls" in result["reason"]


@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_budget_spent_in_a_vote_a_debate_or_a_review_pays_for_no_call_twice(
    solve, memory, thread, kind
):
    task, settings = "Add 2, multiply by 3", {"rounds": 1, "margin": 2, "advocates": 2}
    steady, stopped = eventful(), eventful(kind)
    expected = solve(steady, task, **settings)
    result = resumed_after_every_call(stopped, {"task": task}, memory, thread, **settings)
    assert (result["result"], result["rollbacks"]) == ({"value": 6}, 1)
    assert result["assurance"] == expected["assurance"]
    assert requests(stopped) == requests(steady)
    assert len({call.title for call in stopped.calls}) == 9


def test_budget_spent_in_a_repair_pays_for_no_call_twice(solve, sqlite, thread):
    steps, settings = ["Add 1", "Add 2"], {"workers": 2, "advocates": 1}
    steady, stopped = Scripted(), Scripted()
    expected = solve(steady, steps, goal="value == 4", **settings)
    domain = Instructions(goal="value == 4")
    result = resumed_after_every_call(stopped, {"steps": steps}, sqlite, thread, domain, **settings)
    assert (result["status"], result["reason"]) == ("failed", expected["reason"])
    assert requests(stopped) == requests(steady)


@pytest.mark.parametrize("slip", [None, "Add 3"])
def test_budget_spent_on_samples_of_several_actions_pays_for_no_call_twice(
    solve, memory, thread, slip
):
    def worker(call):
        return reading({slip: "value = 99"}) if call.number == 4 else None

    steps = [f"Add {n}" for n in range(8)]
    settings = {"strategy": "vote", "margin": 3, "actions_per_call": 4}
    steady, stopped = Scripted(worker=worker), Scripted(worker=worker)
    solve(steady, steps, **settings)
    result = resumed_after_every_call(stopped, {"steps": steps}, memory, thread, **settings)
    assert result["result"] == {"value": 28}
    assert requests(stopped) == requests(steady)


def test_resuming_with_the_budget_still_spent_pauses_again_at_no_cost(memory, thread):
    model = Scripted()
    solver = create_solver(model, **memory)
    solver.invoke({"steps": ["Add 1"]}, thread, context=Settings(max_calls=2))
    assert (solver.invoke(RESUME, thread)["status"], len(model.calls)) == ("paused", 2)


def test_settings_are_frozen_across_a_resume_while_limits_may_rise(sqlite, thread):
    model = Scripted()
    solver = create_solver(model, **sqlite)
    first = Settings(strategy="vote", margin=5, max_calls=7)
    assert solver.invoke({"steps": ["Add 1"] * 3}, thread, context=first)["step_count"] == 1
    later = Settings(strategy="debate", margin=1, max_calls=100)
    assert solver.invoke(RESUME, thread, context=later)["status"] == "succeeded"
    assert [call.title for call in model.calls] == ["sample"] * 15


def test_raised_limit_lasts_through_later_pauses(memory, thread):
    solver = create_solver(
        Scripted(worker=asks_for_the_age), settings=Settings(max_calls=1), **memory
    )
    solver.invoke({"steps": ["Add my age"]}, thread)
    assert "lacks a fact" in solver.invoke(RESUME, thread, context={"max_calls": 99})["reason"]
    assert solver.invoke(Command(resume="37"), thread)["status"] == "succeeded"


def test_run_goes_on_after_a_crash_in_the_model_without_paying_again(sqlite, thread):
    def crashing(call):
        if call.number == 2:
            raise RuntimeError("the model crashed")

    model = Scripted(worker=crashing)
    solver = create_solver(model, settings=Settings(seed=1, margin=3), **sqlite)
    with pytest.raises(RuntimeError, match="crashed"):
        solver.invoke({"steps": ["Add 1", "Add 2"]}, thread)
    assert solver.invoke(None, thread)["result"] == {"value": 3}
    assert model.count("sample") == 6 + 1


def test_replay_from_an_earlier_checkpoint_counts_each_step_once(sqlite, thread):
    solver = create_solver(Scripted(), settings=Settings(strategy="debate"), **sqlite)
    solver.invoke({"steps": ["Add 1", "Add 2", "Add 3"]}, thread)
    earlier = next(s for s in solver.get_state_history(thread) if s.values.get("step_count") == 1)
    result = solver.invoke(None, earlier.config)
    assert (result["result"], result["assurance"]["agreed"]) == ({"value": 6}, 3)
