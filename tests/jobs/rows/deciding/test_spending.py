"""What a long answer, a hard row and a job that fails everywhere may cost."""

import json
import re
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from panels import THREAD, answering, build, run, saved, tickets
from scripted import Parallel, Scripted, asking, objecting
from shop import POLICY, Shop

from tachava import Rows, Settings, Tools, create_solver
from tachava.jobs.rows.deciding.breaker import spread
from tachava.jobs.rows.deciding.decider import row_calls
from tachava.state import allowance

TASK, GO_ON = {"task": "Route it."}, Command(resume=True)
TEXT = {"text": str}
CUT_OFF = AIMessage('{"row_1": {"te', response_metadata={"finish_reason": "length"})
# What a worker says the nth time that it is asked about a row.
FAULTS = {
    "scattered": lambda n: f"x = {n + 1000}",
    "tied": lambda n: f"x = {n % 2}",
    "malformed": lambda n: AIMessage("Hm."),
    "vetoed": lambda n: "x = 'many'",
    "asking": lambda n: "ask('Which rate?')",
    "cut off": lambda n: CUT_OFF,
}
# Critics who use every call that they are offered.
RESTLESS = {
    "critique": objecting(alternative="x = 77"),
    "interrogation": asking("W1", "D1", "D2"),
    "ruling": lambda call: {"choice": "A", "upheld": call.objections},
}


def failing(fault, is_bad, kind=Scripted, **handlers):
    """A worker who doubles n, except on the bad rows, until it is told to double."""
    asked, lock = Counter(), threading.Lock()

    def worker(call):
        if not is_bad(n := call.row["n"]) or "Double it" in call.text:
            return "x = row['n'] * 2"
        with lock:
            asked[n] += 1
            return FAULTS[fault](asked[n])

    return kind(worker=worker, **handlers)


def doubling(model, count, settings=None, **domain):
    return build(model, tickets(count), settings, **{"outputs": {"x": int}, **domain})


def doubled(count):
    return [str(2 * n) for n in range(count)]


def documents(count, text="A sentence of the letter. " * 177):
    return [{"letter": f"{n}. {text}"} for n in range(count)]


@pytest.mark.parametrize(
    ("kind", "wordings", "more"),
    [
        (Scripted, 1000, {}),
        (Parallel, 1, {}),
        (Parallel, 2, {}),
        (Parallel, 1000, {"formal": True}),
    ],
)
def test_a_long_translation_takes_three_samples_however_they_are_worded(kind, wordings, more):
    def worker(call):
        return {"row_1": {"text": f"{call.row['letter'].upper()} {call.seed % wordings}", **more}}

    rows, model = documents(30), kind(worker=worker)
    output = run(model, rows, outputs=TEXT | dict.fromkeys(more, bool))
    assert (output["status"], len(model.calls)) == ("succeeded", 30 * 3 + 2)
    assert [text.rpartition(" ")[0] for text in saved("text")] == [
        r["letter"].upper() for r in rows
    ]
    assert (output["assurance"]["agreed"] == 30) == (wordings == 1)


@pytest.mark.parametrize(
    ("text", "calls"), [("这是一封很长的信。" * 20, 3), ("Thank you for the kind letter", 5)]
)
def test_of_differing_wordings_the_most_typical_is_taken_with_no_debate(text, calls):
    def worker(call):
        said = f"{text} {call.number}" if call.number else "I am sorry, but I cannot. " * 9
        return {"row_1": {"text": said}}

    model = Scripted(worker=worker)
    run(model, documents(1), {"checks": "none"}, outputs=TEXT)
    assert saved("text")[0].startswith(text) and saved("assurance") == ["unchecked"]
    assert model.count("sample") == len(model.calls) <= calls + 1


def test_a_shared_call_that_is_cut_off_is_not_tried_at_every_size():
    model = answering("tech", together=lambda call: CUT_OFF)
    assert run(model, tickets(100), {"checks": "none"})["status"] == "succeeded"
    assert sum(len(call.rows) > 1 for call in model.calls) <= 30


def test_a_reply_that_stays_cut_off_ends_the_vote_and_no_debate_follows():
    model = failing("cut off", lambda n: True)
    doubling(model, 1).invoke(TASK, THREAD)
    assert "cut off" in saved("problem")[0]
    assert {call.title for call in model.calls} == {"sample"} and len(model.calls) <= 9


def test_a_step_whose_replies_stay_cut_off_pauses_with_no_debate():
    model = Scripted(worker=CUT_OFF)
    output = create_solver(model, checkpointer=InMemorySaver()).invoke({"steps": ["Add 1"]}, THREAD)
    assert output["status"] == "paused" and "cut off" in output["reason"]
    assert {call.title for call in model.calls} == {"sample"} and len(model.calls) <= 12


def test_a_few_replies_over_the_users_limit_do_not_end_a_steps_vote():
    model = Scripted(worker=lambda call: CUT_OFF if call.number < 4 else None)
    solver = create_solver(model, settings=Settings(max_reply_tokens=100))
    assert solver.invoke({"steps": ["Add 1"]})["result"] == {"value": 1}


def test_one_sample_that_rambles_on_costs_its_row_nothing():
    model = Scripted(worker=lambda call: CUT_OFF if call.seed == model.calls[0].seed else "x = 0")
    assert doubling(model, 1).invoke(TASK, THREAD)["assurance"]["agreed"] == 1


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("count", "has_expert"), [(1, False), (20, True)])
def test_one_hard_row_costs_at_most_thirty_calls(fault, count, has_expert):
    model = failing(fault, lambda n: n == 0, **RESTLESS)
    expert = {"expert": failing("malformed", lambda n: n == 0)} if has_expert else {}
    doubling({"default": model, **expert}, count).invoke(TASK, THREAD)
    calls = [*model.calls, *(expert["expert"].calls if expert else ())]
    own = [call for call in calls if "'Ticket 0'" in call.last and call.title != "review"]
    assert len(own) <= 30 and saved("x")[1:] == doubled(count)[1:]


def test_a_row_that_is_disputed_and_then_misses_the_goal_still_costs_at_most_thirty_calls():
    def worker(call):
        return f"total = total + {1 if call.title == 'sample' and call.number < 9 else call.number}"

    model = Scripted(worker=worker, review=objecting(alternative="total = 77"), **RESTLESS)
    run(model, tickets(1), outputs={}, state={"total": 0}, goal="total == 5000")
    assert model.count("proposal") and len(model.calls) <= 30


def test_a_row_that_spoils_its_shared_calls_adds_few_calls_for_its_neighbours():
    def calls(is_bad):
        return doubling(failing("malformed", is_bad), 136).invoke(TASK, THREAD)["usage"]["calls"]

    assert calls(lambda n: n == 40) - calls(lambda n: False) <= 30


@given(st.integers(1, 64), st.integers(0, 64), st.none() | st.integers(1, 200), st.booleans())
def test_a_whole_vote_leaves_the_calls_for_a_debate(workers, advocates, margin, has_expert):
    settings = Settings(workers=workers, advocates=advocates, margin=margin)
    calls = row_calls(settings)
    vote = allowance.vote_calls(calls, settings, has_expert=has_expert)
    assert vote >= (margin or 3) and calls - vote >= allowance.least_debate(settings)


@given(st.integers(0, 50), st.integers(0, 500), st.integers().map(str))
def test_a_probe_takes_different_rows_from_all_parts_of_the_file(start, count, seed):
    drawn = spread(rows := range(start, start + count), 16, seed)
    assert len({*drawn} & {*rows}) == min(16, count)
    assert abs(2 * sum(index < start + count / 2 for index in drawn) - len(drawn)) <= 2


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("kind", "policy", "sharing"),
    [(Scripted, "flag", 16), (Parallel, "stop", 16), (Parallel, "flag", 1)],
)
def test_a_job_that_fails_nearly_everywhere_pauses_early_and_says_why(fault, kind, policy, sharing):
    model = failing(fault, lambda n: n % 20 != 1, kind, **RESTLESS)
    solver = doubling(model, 1000, {"rows_per_call": sharing}, on_unresolved=policy)
    output = solver.invoke(TASK, THREAD)
    causes = {"malformed": "JSON", "vetoed": "whole number", "asking": "Which rate?"}
    causes |= {"cut off": "cut off", "tied": "do not agree", "scattered": "do not agree"}
    assert output["status"] == "paused" and causes[fault] in output["reason"]
    assert len(model.calls) <= 150


JOBS = {
    "independent": {},
    "chained": {"state": {"unused": 0}},
    "stages": {
        "outputs": None,
        "stages": [{"task": f"Give {name}.", "outputs": {name: int}} for name in "xy"],
    },
}


@pytest.mark.parametrize(
    ("job", "kind"), [("independent", Parallel), ("chained", Scripted), ("stages", Scripted)]
)
def test_after_the_users_answer_the_rows_that_failed_are_tried_again(job, kind):
    def worker(call):
        return "x = y = row['n'] * 2" if "Double it" in call.text else AIMessage("Hm.")

    solver = doubling(model := kind(worker=worker), 30, **JOBS[job])
    assert "Nearly every row fails" in solver.invoke(TASK, THREAD)["reason"]
    assert len(model.calls) <= 150
    output = solver.invoke(Command(resume="Double it"), THREAD)
    assert (output["status"], output["rollbacks"], saved("x")) == ("succeeded", 0, doubled(30))


def test_the_limit_that_the_pause_names_can_be_raised_on_resume():
    def worker(call):
        return AIMessage(json.dumps({"row_1": {"text": call.row["letter"]}}))

    rows, model = documents(30), Scripted(worker=worker)
    solver = build(model, rows, {"max_reply_tokens": 100}, outputs=TEXT)
    paused = solver.invoke(TASK, THREAD)
    assert paused["status"] == "paused" and "max_reply_tokens" in paused["reason"]
    output = solver.invoke(GO_ON, THREAD, context=Settings(max_reply_tokens=4000))
    assert (output["status"], saved("text")) == ("succeeded", [row["letter"] for row in rows])


def test_a_resume_with_no_change_goes_on_regardless_and_one_that_does_not_help_pauses_again():
    solver = doubling(failing("asking", lambda n: n < 59), 60, {"rows_per_call": 1})
    assert solver.invoke(TASK, THREAD)["status"] == "paused"
    assert solver.invoke(Command(resume="No idea"), THREAD)["status"] == "paused"
    output = solver.invoke(GO_ON, THREAD)
    assert (output["status"], output["flagged"], saved("x")[-1]) == ("failed", 59, "118")


@pytest.mark.parametrize(
    ("is_bad", "kind"),
    [(lambda n: n < 6, Parallel), (lambda n: n >= 24, Scripted), (lambda n: n % 3 == 0, Scripted)],
    ids=["start", "end", "third"],
)
def test_a_file_with_only_some_bad_rows_is_finished_with_no_pause(is_bad, kind):
    output = doubling(failing("malformed", is_bad, kind), 30).invoke(TASK, THREAD)
    assert output["status"] == "failed"
    assert saved("x") == ["" if is_bad(n) else str(2 * n) for n in range(30)]


def test_rows_with_tools_that_all_fail_pause_and_are_tried_again():
    def worker(call):
        if "Use the tool" not in call.text:
            return AIMessage("Hm.")
        return "done()" if "Did:" in call.last else "reserve(row['item'])"

    shop, model, rows = Shop(), Scripted(worker=worker), [{"item": item} for item in "abcdefgh"]
    solver = build(model, rows, outputs={}, tools=Tools(shop.tools, policy=POLICY))
    assert solver.invoke(TASK, THREAD)["status"] == "paused" and len(model.calls) <= 150
    assert solver.invoke(Command(resume="Use the tool"), THREAD)["status"] == "succeeded"
    assert len(shop.log) == 8


@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_the_other_rows_are_decided_before_the_pause_for_a_hard_one_and_never_again(kind):
    model = failing("tied", lambda n: n == 0, kind)
    solver = build(
        model, [*tickets(10), *tickets(10)[8:]], outputs={"x": int}, on_unresolved="stop"
    )
    output = solver.invoke(TASK, THREAD)
    assert output["status"] == "paused" and "Row 1 is unresolved" in output["reason"]
    assert saved("assurance") == ["flagged", *["agreed"] * 11]
    model.calls.clear()
    assert solver.invoke(Command(resume="Double it"), THREAD)["status"] == "succeeded"
    assert saved("x") == [*doubled(10), "16", "18"]
    assert not any(re.search("Ticket [1-9]", call.last) for call in model.calls)


def test_a_row_that_breaks_an_invariant_fails_the_run_once_the_others_are_done():
    job = {"invariants": ["x != 2"], "on_unresolved": "stop"}
    output = doubling(failing("tied", lambda n: False), 4, **job).invoke(TASK, THREAD)
    assert output["status"] == "failed" and "Row 2 is unresolved" in output["reason"]
    assert saved("x") == ["0", "", "4", "6"]


def test_the_other_rows_go_through_the_later_stages_before_the_pause():
    def worker(call):
        is_hard = call.row["n"] == 0 and "Double it" not in call.text
        return "ask('Which rate?')" if is_hard else "x = y = row['n'] * 2"

    solver = doubling(Scripted(worker=worker), 4, on_unresolved="stop", **JOBS["stages"])
    assert "Stage 1 of 2: Row 1 is unresolved" in solver.invoke(TASK, THREAD)["reason"]
    assert saved("y") == ["", "2", "4", "6"]
    assert solver.invoke(Command(resume="Double it"), THREAD)["status"] == "succeeded"
    assert saved("y") == doubled(4)


@pytest.mark.parametrize("fault", ["malformed", "scattered"])
def test_another_model_takes_no_more_calls_after_a_pause_than_in_a_fresh_run(fault):
    stored = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}

    def solver(model, name, **stored):
        rows = Rows(tickets(60), outputs={"x": int}, on_unresolved="flag", save_as="out.csv")
        named = model.model_copy(update={"name": name})
        return create_solver(named, domain=rows, settings=Settings(seed=1), **stored)

    bad, good, fresh = (failing(fault, lambda n, bad=bad: bad) for bad in (True, False, False))
    solver(fresh, "good").invoke(TASK)
    assert solver(bad, "bad", **stored).invoke(TASK, THREAD)["status"] == "paused"
    assert solver(good, "good", **stored).invoke(GO_ON, THREAD)["status"] == "succeeded"
    assert saved("x") == doubled(60) and len(good.calls) <= len(fresh.calls)


@pytest.mark.parametrize("job", JOBS)
def test_a_job_too_short_for_the_breaker_also_pauses_if_all_its_rows_fail(job):
    def worker(call):
        return "x = y = row['n'] * 2" if "Double it" in call.text else AIMessage("Hm.")

    solver = doubling(Scripted(worker=worker), 3, **JOBS[job])
    assert "Nearly every row fails" in solver.invoke(TASK, THREAD)["reason"]
    assert solver.invoke(Command(resume="Double it"), THREAD)["status"] == "succeeded"
    assert saved("x") == doubled(3)


@pytest.mark.parametrize("count", [3, 300])
def test_rows_that_all_lack_one_fact_ask_the_models_own_question(count):
    output = doubling(failing("asking", lambda n: True), count).invoke(TASK, THREAD)
    assert "since the model lacks a fact" in output["reason"]
    assert output["__interrupt__"][0].value["question"] == "Which rate?"


@pytest.mark.parametrize(("fault", "has_remedy"), [("cut off", True), ("malformed", False)])
@pytest.mark.parametrize("strategy", ["tac", "debate"])
def test_a_pause_has_a_remedy_only_if_the_samples_ran_into_a_limit(fault, has_remedy, strategy):
    model = failing(fault, lambda n: n == 1)
    solver = doubling(model, 3, {"strategy": strategy}, on_unresolved="stop")
    assert solver.invoke(TASK, THREAD)["status"] == "paused"
    assert ("remedy" in solver.get_state(THREAD).values["agenda"]) == has_remedy
