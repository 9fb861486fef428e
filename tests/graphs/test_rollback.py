"""`rollback()` takes a thread's run back, and undoes the effects of the steps that it drops."""

from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted, choosing, objecting, reading
from shop import POLICY, Shop

from tachava import InputError, create_solver, create_vote, rollback
from tachava.graphs.rollback import checkpoint_before
from tachava.storage.journal import Journal

THREE = {"steps": ["Add 1", "Add 20", "Add 300"]}
HOLDS = {"steps": [f"reserve(item='{item}')" for item in "abc"]}


@pytest.mark.parametrize("step", range(4))
def test_the_steps_after_the_one_named_are_decided_anew(sqlite, thread, step):
    model = Scripted()
    solver = create_solver(model, **sqlite)
    solver.invoke(THREE, thread)
    done = rollback(solver, thread, to_step=step)
    assert (done["step_count"], done["undone"], done["status"]) == (step, 3 - step, "running")
    model.handlers["worker"] = "value = value - 1"
    output = solver.invoke(None, thread)
    assert output["result"] == {"value": [-3, -1, 20, 321][step]}
    assert output["rollbacks"] == (step < 3)


def test_effects_are_undone_newest_first_and_made_again_only_on_resume(sqlite, thread):
    shop = Shop()
    solver = create_solver(Scripted(), tools=shop.tools, policy=POLICY, **sqlite)
    solver.invoke(HOLDS, thread)
    done = rollback(solver, thread, to_step=1)
    assert done["undone_calls"] == ["reserve(item='c')", "reserve(item='b')"]
    assert (shop.log[3:], shop.held()) == (["release c", "release b"], ["a"])
    assert solver.invoke(None, thread)["status"] == "succeeded"
    assert shop.held() == ["a", "b", "c"]


def test_an_undo_that_fails_pauses_the_run_until_it_is_tried_again(sqlite, thread):
    shop = Shop()
    solver = create_solver(Scripted(), tools=shop.tools, policy=POLICY, **sqlite)
    solver.invoke(HOLDS, thread)
    shop.faults["release"].append(RuntimeError("busy"))
    done = rollback(solver, thread, to_step=2)
    assert done["status"] == "paused" and "busy" in done["reason"]
    solver.invoke(Command(resume={"retry": True}), thread)
    assert shop.log[3:] == ["release c", "reserve c"]


def test_a_call_that_cannot_be_undone_refuses_the_rollback_and_nothing_changes(sqlite, thread):
    shop = Shop()
    solver = create_solver(Scripted(), tools=shop.tools, policy=POLICY, **sqlite)
    solver.invoke({"steps": ["label(box=1, text='x')", "reserve(item='a')"]}, thread)
    latest = solver.get_state(thread).config
    with pytest.raises(InputError, match="no further than step 1"):
        rollback(solver, thread, to_step=0)
    assert (solver.get_state(thread).config, shop.held()) == (latest, ["a"])


def refused_fork(solver, thread, step):
    """Fork from the first vote after a step, and return the checkpoint that was the last before."""
    history = list(solver.get_state_history(thread))
    votes = [s for s in history if s.next == ("tally",) and s.values["step_count"] == step]
    with pytest.raises(InputError, match=r"last before this fork.*rollback\(\)"):
        solver.invoke(None, votes[-1].config)
    return history[0].config


@pytest.mark.parametrize("step", range(4))
def test_after_a_refused_fork_steps_are_counted_where_the_calls_stand(sqlite, thread, step):
    shop = Shop()
    solver = create_solver(Scripted(), tools=shop.tools, policy=POLICY, **sqlite)
    solver.invoke(HOLDS, thread)
    refused_fork(solver, thread, 1)
    done = rollback(solver, thread, to_step=step)
    assert (done["step_count"], done["undone"]) == (step, 3 - step)
    assert (len(done["undone_calls"]), shop.held()) == (3 - step, [*"abc"[:step]])
    assert solver.invoke(None, thread)["status"] == "succeeded"
    assert shop.held() == ["a", "b", "c"]


def test_a_refused_fork_that_counts_on_an_undone_call_is_never_returned_to(sqlite, thread):
    shop = Shop()
    solver = create_solver(Scripted(), tools=shop.tools, policy=POLICY, **sqlite)
    solver.invoke(HOLDS, thread)
    rollback(solver, thread, to_step=1)
    last = refused_fork(solver, thread, 2)
    with pytest.raises(InputError, match="has 1 step,"):
        rollback(solver, thread, to_step=2)
    assert solver.invoke(None, last)["status"] == "succeeded"
    solver.invoke(None, refused_fork(solver, thread, 2))
    assert solver.get_state(thread).values["status"] == "succeeded"
    assert rollback(solver, thread, to_step=2)["undone_calls"] == ["reserve(item='c')"]
    assert shop.held() == ["a", "b"]


def test_a_run_that_is_stopped_within_a_debate_leaves_that_debate_behind(sqlite, thread):
    model = Scripted()
    solver = create_solver(model, **sqlite)
    job = {"steps": ["Add 1", {"do": "Add 20", "critical": True}]}
    solver.invoke(job, thread, interrupt_before=["advocate"])
    rollback(solver, thread, to_step=1)
    assert solver.get_state(thread).next == ("work",)
    model.handlers["worker"] = reading({"Add 20": "value = value * 20"})
    assert solver.invoke(None, thread)["result"] == {"value": 20}


def test_a_step_that_repair_replaced_is_never_returned_to(sqlite, thread):
    right = "value = value * 20"
    model = Scripted(review=objecting("+ 20", alternative=right), ruling=choosing(right))
    solver = create_solver(model, **sqlite)
    assert solver.invoke(THREE, thread)["result"] == {"value": 320}
    for step, world in ((2, "value = 20"), (1, "value = 1")):
        rollback(solver, thread, to_step=step)
        assert solver.get_state(thread).values["world"] == world


def test_a_head_that_repair_cut_anew_counts_only_while_its_steps_are_the_same():
    journal = Journal(InMemoryStore(), "r")

    def saved(name, prev, first, rows):
        head = journal.add({"prev": prev, "first": first, "belief": "", "rows": rows})
        state = {"header": {"id": "r"}, "head": head, "step_count": first + len(rows)}
        state |= {"goals": [{}], "agenda": {"to": "work"}, "memory": {"recheck": None}}
        return SimpleNamespace(state=state, checkpoint={"id": name, "channel_values": state})

    sound = saved("1", None, 0, ["a", "b"])
    wrong = saved("2", sound.state["head"], 2, ["wrong"])
    present = saved("3", None, 0, ["a", "b", "right", "d"])
    assert checkpoint_before([present, wrong, sound], journal, present.state, 3) is sound


def test_only_the_latest_task_of_a_thread_is_taken_back(thread):
    solver = create_solver(Scripted(), checkpointer=InMemorySaver())
    solver.invoke(THREE, thread)
    run_id = solver.invoke(THREE, thread)["run_id"]
    early = list(solver.get_state_history(thread))[-3].config
    assert rollback(solver, early, to_step=2)["run_id"] == run_id
    assert solver.invoke(None, thread)["run_id"] == run_id


@pytest.mark.parametrize("step", [-1, 4, 1.0, "1", True, None])
def test_a_step_that_the_run_has_not_taken_is_refused(memory, thread, step):
    solver = create_solver(Scripted(), **memory)
    solver.invoke(THREE, thread)
    with pytest.raises(InputError, match="a whole number from 0 to 3"):
        rollback(solver, thread, to_step=step)


def test_a_graph_or_a_config_that_names_no_run_is_refused(memory, thread):
    solver = create_solver(Scripted(), **memory)
    inner = {"configurable": {"thread_id": "1", "checkpoint_ns": "solve:1"}}
    for graph, config, said in (
        (None, thread, "a graph that create_solver"),
        (
            create_vote(Scripted(), checkpointer=InMemorySaver()),
            thread,
            "a graph that create_solver",
        ),
        (create_solver(Scripted()), thread, "needs checkpoints"),
        (solver, "thread", "needs the config"),
        (solver, {"thread_id": "thread"}, "needs the config"),
        (solver, inner, "a node of another graph"),
        (solver, thread, "has not begun"),
    ):
        with pytest.raises(InputError, match=said):
            rollback(graph, config, to_step=0)
