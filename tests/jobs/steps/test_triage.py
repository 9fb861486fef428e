import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import Scripted, in_turn, says

from tachava import Instructions, Settings, create_solver

THREAD = {"configurable": {"thread_id": "t"}}


def kind(name="orders", needs="nothing"):
    return {"needs": needs, "kind": name}


def test_steps_are_planned_after_two_samples_have_said_so():
    model = Scripted()
    assert create_solver(model).invoke({"task": "Start with 2, add 3"})["result"] == {"value": 5}
    assert [call.title for call in model.calls[:3]] == ["triage", "triage", "proposal"]


def test_a_question_is_answered_and_not_planned():
    model = Scripted(
        triage=kind("question"),
        program={"program": ["answer = 6 * 7"]},
        worker=lambda call: says(call, "42 eggs", reasoning="Six sevens."),
    )
    output = create_solver(model).invoke({"task": "How many eggs are in 6 boxes of 7?"})
    assert (output["result"], output["assurance"]["agreed"]) == ({"value": 42}, 1)
    assert output["messages"][-1].text.splitlines() == [
        "42",
        "In words: Six sevens. -> 42 eggs",
        "By program: answer = 6 * 7 -> 42",
        "Channels: they agreed",
    ]
    assert output["usage"]["calls"] == 4


@pytest.mark.parametrize("strategy", ["tac", "debate", "vote", "single"])
def test_a_question_with_nothing_to_work_out_says_that_no_program_checked_it(strategy):
    model = Scripted(triage=kind("question"), worker=lambda c: says(c, "Lima", reasoning="Known."))
    solver = create_solver(model, settings=Settings(strategy=strategy))
    output = solver.invoke({"task": "What is the capital of Peru?"})
    assert output["result"] == {"value": "Lima"}
    words = {"answer": "Lima", "working": "Known."}
    assert output["channels"] == {"words": words, "program": None, "agreed": False}


@pytest.mark.parametrize("strategy", ["tac", "vote"])
def test_a_question_that_gets_no_usable_answer_fails(strategy):
    model = Scripted(triage=kind("question"), worker=AIMessage("no JSON"))
    output = create_solver(model, settings=Settings(strategy=strategy)).invoke({"task": "Why?"})
    assert output["status"] == "failed"
    assert output["reason"].startswith("The question has no answer")


def test_a_text_is_written():
    model = Scripted(triage=kind("writing"), draft={"text": "Rain falls."})
    output = create_solver(model).invoke({"messages": [("user", "A line about rain")]})
    assert (output["result"], output["messages"][-1].text) == (
        {"text": "Rain falls."},
        "Rain falls.",
    )
    assert output["assurance"] == {"verified": 0, "agreed": 0, "unchecked": 1}


@pytest.mark.parametrize("needs", ["a file", "live data", "to act in the world"])
def test_a_task_that_needs_a_tool_says_so_and_fails(needs):
    model = Scripted(triage=kind(needs=needs), lack={"lacks": "the file notes.txt."})
    output = create_solver(model).invoke({"task": "Sum up notes.txt"})
    assert (output["status"], output["step_count"]) == ("failed", 0)
    assert "a tool or a file that it was not given (the file notes.txt)" in output["reason"]


def test_one_stray_sample_does_not_turn_a_task_down():
    model = Scripted(triage=in_turn(kind(needs="a file"), kind()))
    assert create_solver(model).invoke({"task": "Add 2"})["result"] == {"value": 2}


def test_a_missing_fact_is_asked_for_once():
    def triage(call):
        can_ask = "a private fact" in call.schema["properties"]["needs"]["enum"]
        return kind("question", "a private fact" if can_ask else "nothing")

    def program(call):
        assert "900" in call.last
        return {"program": ["answer = 900 / 2"]}

    model = Scripted(triage=triage, lack={"lacks": "your rent"}, program=program, worker="450")
    solver = create_solver(model, checkpointer=InMemorySaver())
    paused = solver.invoke({"task": "What is half my rent?"}, THREAD)
    assert (paused["status"], "your rent" in paused["reason"]) == ("paused", True)
    assert solver.invoke(Command(resume="900"), THREAD)["result"] == {"value": 450}


def test_a_planner_that_cannot_say_leaves_the_task_as_steps():
    model = Scripted(triage=AIMessage("no JSON"))
    assert create_solver(model).invoke({"task": "Add 2"})["result"] == {"value": 2}
    assert model.count("triage") == 2


@pytest.mark.parametrize("given", [{"state": {"value": 1}}, {"goal": "value == 2"}])
def test_a_job_with_a_state_or_a_goal_is_steps(given):
    model = Scripted(triage=kind("writing"))
    output = create_solver(model, domain=Instructions(**given)).invoke({"task": "Add 2"})
    assert (output["status"], model.count("triage")) == ("succeeded", 0)


def test_a_spent_budget_pauses_the_triage():
    solver = create_solver(Scripted(), settings=Settings(max_calls=1), checkpointer=InMemorySaver())
    assert solver.invoke({"task": "Add 2"}, THREAD)["status"] == "paused"
    done = solver.invoke(Command(resume=True), THREAD, context=Settings(max_calls=50))
    assert done["result"] == {"value": 2}


def test_steps_that_never_touch_the_task_give_way_to_a_question():
    model = Scripted(worker=lambda call: "value = 0" if call.steps else "olleh")
    assert create_solver(model).invoke({"task": "Spell hello backwards"})["result"] == {
        "value": "olleh"
    }


@pytest.mark.parametrize(("stated", "status"), [("yes", "succeeded"), ("no", "paused")])
def test_a_fact_that_the_chat_holds_is_not_asked_for(stated, status):
    def triage(call):
        needs = call.schema["properties"]["needs"]["enum"][-1]
        return {"needs": needs if "private" in needs else "nothing", "kind": "question"}

    model = Scripted(triage=triage, told={"stated": stated}, worker="33")
    chat = [("user", "What do I owe?"), ("assistant", "17"), ("user", "And my change from 50?")]
    assert create_solver(model).invoke({"messages": chat})["status"] == status
