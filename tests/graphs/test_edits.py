"""A person stops a short run inside a vote or a debate, edits its state, and goes on or forks."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import Scripted, asking, choosing, objecting
from shop import POLICY, Shop

from tachava import InputError, Instructions, Settings, Tools, create_deliberation, create_solver
from tachava.jobs.planning.hanoi import Hanoi

RIGHT, OTHER = "value = value + 1", "value = value + 100"
VOTED = {"steps": ["Add 1"]}
DEBATED = {"steps": [{"do": "Add 1", "critical": True}]}


@pytest.fixture
def stopped(sqlite, thread):
    """A solver that has stopped before a node, and its state there."""

    def stopped(node, job=DEBATED, model=None, domain=None, **settings):
        settings = Settings(**{"seed": 1, "margin": 3, **settings})
        solver = create_solver(model or Scripted(), domain=domain, settings=settings, **sqlite)
        solver.invoke(job, thread, interrupt_before=[node])
        state = solver.get_state(thread)
        assert {*state.next} == {node}
        return solver, state.values

    return stopped


def all_for(action, proposals):
    return {"proposals": [{**proposal, "action": action} for proposal in proposals]}


def before(solver, thread, node):
    return next(state for state in solver.get_state_history(thread) if node in state.next)


def test_a_run_stops_before_the_consolidator_with_the_debate_in_its_state(stopped, thread):
    model = Scripted(critique=objecting(flaw="Too small.", alternative=OTHER))
    solver, state = stopped("consolidator", model=model)
    assert [proposal["action"] for proposal in state["proposals"]] == [RIGHT] * 3
    assert [objection["flaw"] for objection in state["raised"]] == ["Too small."] * 3
    assert (state["ruling"], model.count("ruling")) == (None, 0)
    model.handlers["ruling"] = choosing(RIGHT, uphold=False)
    assert solver.invoke(None, thread)["result"] == {"value": 1}
    assert model.count("proposal", "critique") == 6


@pytest.mark.parametrize(
    ("job", "node"),
    [(VOTED, "tally"), (VOTED, "execute")]
    + [
        (DEBATED, node)
        for node in ("screen", "advocate", "world_model", "verifier", "consolidator")
    ],
)
def test_edited_proposals_decide_the_step(stopped, thread, job, node):
    model = Scripted()
    solver, state = stopped(node, job, model, checks="none")
    solver.update_state(thread, all_for(OTHER, state["proposals"]))
    assert {*solver.get_state(thread).next} == {node}
    assert solver.invoke(None, thread)["result"] == {"value": 100}
    assert model.count("sample", "proposal") == 3


def test_an_edit_that_takes_away_the_lead_has_more_samples_drawn(stopped, thread):
    model = Scripted()
    solver, state = stopped("execute", VOTED, model)
    first, *rest = state["proposals"]
    solver.update_state(thread, {"proposals": [{**first, "action": OTHER}, *rest]})
    assert solver.invoke(None, thread)["result"] == {"value": 1}
    assert model.count("sample") == 5


@pytest.mark.parametrize("strategy", ["tac", "vote"])
def test_an_edited_plan_is_the_one_that_is_carried_out(stopped, thread, strategy):
    node = "consolidator" if strategy == "tac" else "tally"
    solver, state = stopped(node, {"task": "Add 1, then add 2"}, strategy=strategy)
    solver.update_state(thread, all_for("Add 1\nAdd 2\nAdd 40", state["proposals"]))
    assert solver.invoke(None, thread)["result"] == {"value": 43}


@pytest.mark.parametrize("node", ["world_model", "consolidator"])
@pytest.mark.parametrize(
    ("edit", "value"),
    [
        (lambda raised: raised, 100),
        (lambda raised: [], 1),
        (lambda raised: raised[:1], 1),
        (lambda raised: [{**o, "alternative": "value = 0 + 1 + 1"} for o in raised], 2),
    ],
    ids=["kept", "removed", "all but one removed", "with another alternative"],
)
def test_edited_objections_change_the_ruling(stopped, thread, node, edit, value):
    def against_the_workers(call):
        return choosing(next((a for a in call.candidates.values() if a != RIGHT), RIGHT))(call)

    critique = objecting(quote="Add 1", alternative=OTHER)
    model = Scripted(critique=critique, ruling=against_the_workers)
    solver, state = stopped(node, model=model)
    solver.update_state(thread, {"raised": edit(state["raised"])})
    assert solver.invoke(None, thread)["result"] == {"value": value}
    assert model.count("critique") == 3


def test_an_objection_whose_quotation_is_put_right_is_heard(stopped, thread):
    model = Scripted(critique=objecting(quote="Add 9", alternative=OTHER), ruling=choosing(OTHER))
    solver, state = stopped("consolidator", model=model)
    assert len(state["refuted"]) == 3
    solver.update_state(thread, {"raised": [{**o, "quote": "Add 1"} for o in state["raised"]]})
    assert solver.invoke(None, thread)["result"] == {"value": 100}


def test_edited_testimony_reaches_the_consolidator(stopped, thread):
    model = Scripted(interrogation=asking("W1"))
    solver, _ = stopped("testify", model=model, rounds=1)
    solver.invoke(None, thread, interrupt_before=["world_model"])
    (said,) = solver.get_state(thread).values["testimony"]
    solver.update_state(thread, {"testimony": [{**said, "answer": "I counted twice."}]})
    solver.invoke(None, thread)
    assert "I counted twice." in model.asked("ruling")[0].last
    assert model.count("testimony") == 1


@pytest.mark.parametrize("node", ["consolidator", "execute"])
def test_a_ruling_that_a_person_writes_is_carried_out_and_reported(stopped, thread, node):
    solver, _ = stopped(node)
    solver.update_state(thread, {"ruling": {"action": OTHER}})
    output = solver.invoke(None, thread)
    assert (output["result"], output["decided_by"]) == ({"value": 100}, {"user": 1})
    assert f"Step 1: `{OTHER}` is right, although no worker gave it" in output["assumptions"]


def test_no_review_overturns_a_persons_ruling(stopped, thread):
    shop, right = Shop(), "reserve(item='a')"
    model = Scripted(review=objecting(alternative=right), ruling=choosing(right))
    job, tools = {"steps": [{"do": right, "critical": True}]}, Tools(shop.tools, policy=POLICY)
    solver, _ = stopped("execute", job, model, tools)
    solver.update_state(thread, {"ruling": {"action": "reserve(item='b')"}})
    assert solver.invoke(None, thread)["status"] == "succeeded"
    assert shop.log == ["reserve b"]


def test_an_edited_ruling_on_a_disputed_step_takes_that_step_again(stopped, thread):
    model = Scripted(
        review=objecting(quote="Add 1", alternative=OTHER), ruling=choosing(RIGHT, uphold=False)
    )
    solver, state = stopped("amend", VOTED, model)
    assert state["ruling"]["action"] == RIGHT
    solver.update_state(thread, {"ruling": {**state["ruling"], "action": OTHER}})
    assert solver.invoke(None, thread)["result"] == {"value": 100}


@pytest.mark.parametrize(("job", "node"), [(VOTED, "tally"), (DEBATED, "consolidator")])
def test_an_edited_belief_has_the_step_decided_anew(stopped, thread, job, node):
    solver, _ = stopped(node, job)
    solver.update_state(thread, {"belief": '{"value": 50}'})
    assert solver.invoke(None, thread)["result"] == {"value": 51}


def test_a_debate_on_a_long_state_can_be_edited(stopped, thread):
    domain = Instructions({"value": 0, **{f"note_{n}": "x" * 200 for n in range(15)}})
    solver, state = stopped("consolidator", domain=domain)
    assert "pieces" in state["case"]
    solver.update_state(thread, all_for(OTHER, state["proposals"]))
    assert solver.invoke(None, thread)["result"]["value"] == 100


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"ruling": {"action": "value = = 1"}}, "cannot be read as an action"),
        ({"ruling": {"action": 7}}, "it is not text"),
        ({"ruling": {"action": "value = 1 / 0"}}, "is vetoed"),
        ({"ruling": "value = 1"}, "must have an action"),
        ({"ruling": None}, "cannot be null"),
        ({"proposals": [{"action": OTHER}]}, "lacks seat, wave"),
        ({"raised": "none"}, "must be a list"),
        ({"rulling": {"action": OTHER}}, "unknown key 'rulling'. Did you mean ruling?"),
        (Command(update={"rulling": {"action": OTHER}}), "unknown key 'rulling'"),
        ({"belief": {"value": 100}}, "`belief` must be text"),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(stopped, thread, edit, said):
    solver, _ = stopped("execute")
    with pytest.raises(InputError, match=said):
        solver.update_state(thread, edit)
    assert solver.invoke(None, thread)["result"] == {"value": 1}


def test_an_unknown_key_is_refused_in_the_ways_that_a_server_sends_an_edit(thread):
    graph = create_deliberation(Scripted(worker="Lyon"), checkpointer=InMemorySaver())
    graph.invoke({"task": "The capital of France?"}, thread, interrupt_before=["consolidator"])
    edit = {"proposal": []}
    for values, node in ((edit, None), ([[edit, "screen"]], "__copy__")):
        with pytest.raises(InputError, match="Did you mean proposals"):
            asyncio.run(graph.aupdate_state(thread, values, node))


def test_an_edit_may_hold_the_whole_state(stopped, thread):
    solver, state = stopped("consolidator")
    solver.update_state(thread, {**state, "__interrupt__": [], "ruling": {"action": OTHER}})
    assert solver.invoke(None, thread)["result"] == {"value": 100}


@pytest.mark.parametrize("node", ["tally", "execute"])
def test_a_ruling_on_a_step_that_is_voted_on_is_refused(stopped, thread, node):
    solver, _ = stopped(node, VOTED)
    with pytest.raises(InputError, match="Edit its `proposals`"):
        solver.update_state(thread, {"ruling": {"action": OTHER}})


def test_a_vote_for_what_the_domain_cannot_read_names_the_edit(stopped, thread):
    solver, state = stopped("tally", {}, "sim:error=0", Hanoi(2), strategy="vote")
    solver.update_state(thread, all_for("the small one", state["proposals"]))
    with pytest.raises(InputError, match="'the small one' cannot be read as an action"):
        solver.invoke(None, thread)


@pytest.mark.parametrize(
    ("calls", "asked"), [*((calls, ("W1", "D2")) for calls in range(1, 14)), (7, ()), (8, ())]
)
def test_a_budget_that_ends_within_a_debate_costs_no_call_twice(sqlite, thread, calls, asked):
    def debating():
        critique = objecting(quote="Add 1", alternative=OTHER)
        return Scripted(critique=critique, interrogation=asking(*asked), ruling=choosing(OTHER))

    whole, broken, settings = debating(), debating(), Settings(seed=1, max_calls=calls)
    create_solver(whole, settings=Settings(seed=1)).invoke(DEBATED)
    solver = create_solver(broken, settings=settings, **sqlite)
    assert solver.invoke(DEBATED, thread)["status"] == "paused"
    solver.invoke(Command(resume=True), thread, context=Settings(max_calls=99))
    assert sorted(call.text for call in broken.calls) == sorted(call.text for call in whole.calls)


@pytest.mark.parametrize(
    ("job", "node", "title"), [(VOTED, "tally", "sample"), (DEBATED, "screen", "proposal")]
)
def test_an_edit_outlasts_a_pause_in_the_next_wave(stopped, thread, job, node, title):
    model = Scripted(ruling=choosing(OTHER))
    solver, state = stopped(node, job, model, max_calls=4, checks="none")
    edited = [*all_for(OTHER, state["proposals"][:2])["proposals"], state["proposals"][2]]
    solver.update_state(thread, {"proposals": edited})
    model.handlers["worker"] = OTHER
    assert solver.invoke(None, thread)["status"] == "paused"
    assert solver.get_state(thread).values["proposals"][:3] == edited
    output = solver.invoke(Command(resume=True), thread, context=Settings(max_calls=99))
    assert (output["result"], model.count(title)) == ({"value": 100}, 5)


def test_a_fork_keeps_the_turns_before_its_checkpoint_and_asks_for_the_rest(sqlite, thread):
    model = Scripted()
    solver = create_solver(model, **sqlite)
    assert solver.invoke(DEBATED, thread)["result"] == {"value": 1}
    model.handlers.update(
        critique=objecting(quote="Add 1", alternative=OTHER), ruling=choosing(OTHER)
    )
    fork = solver.invoke(None, before(solver, thread, "advocate").config)
    assert (fork["result"], fork["step_count"]) == ({"value": 100}, 1)
    assert (model.count("proposal"), model.count("critique")) == (3, 6)


def test_an_edited_fork_is_not_answered_with_the_replies_to_the_first_debate(sqlite, thread):
    model = Scripted()
    solver = create_solver(model, **sqlite)
    solver.invoke(DEBATED, thread)
    then = before(solver, thread, "advocate")
    solver.update_state(then.config, all_for(OTHER, then.values["proposals"]))
    assert solver.invoke(None, thread)["result"] == {"value": 100}
    assert [*model.asked("critique")[-1].candidates.values()] == [OTHER]


def test_a_fork_from_a_vote_neither_repeats_nor_skips_an_effect(sqlite, thread):
    shop = Shop()
    solver = create_solver(Scripted(), tools=shop.tools, policy=POLICY, **sqlite)
    solver.invoke({"steps": ["reserve(item='a')", "reserve(item='b')"]}, thread)
    second, first = [s for s in solver.get_state_history(thread) if s.next == ("tally",)]
    assert solver.invoke(None, second.config)["status"] == "succeeded"
    other = solver.update_state(
        second.config, all_for("reserve(item='c')", second.values["proposals"])
    )
    for checkpoint in (first.config, other):
        with pytest.raises(InputError, match="was called after it and has not been undone"):
            solver.invoke(None, checkpoint)
    assert shop.log == ["reserve a", "reserve b"]


def test_a_new_task_on_the_thread_leaves_a_stopped_debate_behind(stopped, thread):
    solver, state = stopped("consolidator")
    solver.update_state(thread, all_for(OTHER, state["proposals"]))
    assert solver.invoke(DEBATED, thread)["result"] == {"value": 1}


def test_the_deliberation_graph_follows_an_edit_too(thread):
    graph = create_deliberation(Scripted(worker="Lyon"), checkpointer=InMemorySaver())
    graph.invoke({"task": "The capital of France?"}, thread, interrupt_before=["consolidator"])
    graph.update_state(thread, all_for("Paris", graph.get_state(thread).values["proposals"]))
    assert graph.invoke(None, thread)["answer"] == "Paris"
