"""A parent that retries, resumes or replays the solver repeats no effect."""

import asyncio
import threading
import time
import uuid
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import RunControl
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, Send, interrupt
from scripted import Scripted
from typing_extensions import TypedDict

from tachava import InputError, create_solver
from tachava.engine.runtime import reentry
from tachava.engine.runtime.parent_task import Attempt

RETRY = RetryPolicy(initial_interval=0, jitter=False)


class State(TypedDict, total=False):
    steps: list[str]
    result: Any


def job(*amounts):
    return {"steps": [f"last = pay(cents={cents})" for cents in amounts]}


def parent_of(node, retry=RETRY, **kept):
    graph = StateGraph(State).add_node("pay", node, retry_policy=retry)
    return graph.add_edge(START, "pay").compile(**kept)


def failing(*turns):
    """A function that raises at these of its calls, counted from 0."""
    calls = count()

    def fail():
        if next(calls) in turns:
            raise ConnectionError

    return fail


@pytest.fixture
def keyed():
    """Makes a config with a job's key, which no other test of this process shares."""
    prefix = uuid.uuid4()
    return lambda name, **more: {"configurable": {"job_key": f"{prefix} {name}", **more}}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def payer(paid):
    def pay(cents: int) -> int:
        paid.append(cents)
        return cents

    def payer(approve=False, **kept):
        return create_solver(Scripted(), tools=[pay], policy={"pay": {"approve": approve}}, **kept)

    return payer


@pytest.fixture(params=["both", "store", "neither"])
def kept(request, sqlite):
    return {"both": sqlite, "store": {"store": sqlite["store"]}, "neither": {}}[request.param]


@pytest.fixture
def broken_after_paying(monkeypatch, paid):
    """The solver itself raises, once, between its first call and its second."""
    from tachava.nodes import work

    take_steps, fail = work.take_steps, failing(0)

    def flaky(*arguments):
        if paid:
            fail()
        return take_steps(*arguments)

    monkeypatch.setattr(work, "take_steps", flaky)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_retry_gets_the_finished_result(payer, paid, kept, keyed, thread, depth):
    inner, fail = payer(), failing(0, 1)
    for _ in range(depth):
        inner = parent_of(inner)

    def node(state):
        output = inner.invoke(state, keyed("order") if depth else None)
        fail()
        return {"result": output["result"]}

    assert parent_of(node, **kept).invoke(job(40), thread)["result"] == {"last": 40}
    assert paid == [40]


@pytest.mark.parametrize("amounts", [(40, 40), (40, 41)])
@pytest.mark.parametrize("is_retry", [False, True])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_subgraph_that_is_called_again_without_a_key_is_refused(
    payer, paid, kept, thread, depth, is_retry, amounts
):
    inner, amounts = payer(), iter(amounts)
    for _ in range(depth):
        inner = parent_of(inner)

    def node(state):
        for cents in amounts:
            inner.invoke(job(cents))
            if is_retry:
                raise ConnectionError

    with pytest.raises(InputError, match=r"a retry of it or another job.*job_key"):
        parent_of(node, **kept).invoke(job(), thread)
    assert paid == [40]


@pytest.mark.usefixtures("broken_after_paying")
@pytest.mark.parametrize("nested", [False, True])
def test_a_retry_goes_on_where_the_solver_broke_off(payer, paid, kept, thread, nested):
    node = parent_of(payer(), None) if nested else payer()
    assert parent_of(node, **kept).invoke(job(40, 900), thread)["result"] == {"last": 900}
    assert paid == [40, 900]


def test_an_async_retry_gives_each_of_its_calls_its_own_result(payer, paid, thread):
    first, second, fail = payer(), payer(), failing(0)

    async def node(state):
        calls = [first.ainvoke(job(1)), second.ainvoke(job(2)), second.ainvoke(job(1))]
        outputs = await asyncio.gather(*calls)
        fail()
        return {"result": [(output["result"]["last"], output["run_id"]) for output in outputs]}

    async def run():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            parent = parent_of(node, checkpointer=saver, store=InMemoryStore())
            return await parent.ainvoke(job(), thread)

    amounts, runs = zip(*asyncio.run(run())["result"], strict=True)
    assert (amounts, len(set(runs)), sorted(paid)) == ((1, 2, 1), 3, [1, 1, 2])


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("turn", [0, 1])
def test_equal_calls_in_one_node_are_each_done_once(payer, paid, kept, keyed, thread, turn, nested):
    inner, fail = parent_of(payer()) if nested else payer(), failing(turn)

    def node(state):
        for number in range(2):
            inner.invoke(state, keyed(number) if nested else None)
            fail()

    parent_of(node, **kept).invoke(job(40), thread)
    assert paid == [40, 40]


@pytest.mark.parametrize(("nested", "has_keys"), [(False, False), (False, True), (True, True)])
def test_jobs_that_began_in_a_retry_are_found_after_a_pause(
    payer, paid, sqlite, keyed, thread, nested, has_keys
):
    free, asking, fail = payer(), payer(approve=True), failing(0)

    def solve(solver, *amounts):
        return solver.invoke(job(*amounts), keyed(amounts) if has_keys else None)["result"]["last"]

    def node(state):
        first = solve(free, 1)
        fail()
        return {"result": [first, solve(asking, 2, 3), solve(asking, 4)]}

    parent = parent_of(parent_of(node, None) if nested else node, **sqlite)
    output = parent.invoke(job(), thread)
    for _ in range(3):
        output = parent.invoke(Command(resume="approve"), thread)
    assert (output["result"], paid) == ([1, 3, 4], [1, 2, 3, 4])


def test_an_inner_graph_that_is_called_again_after_a_pause_keeps_its_jobs_apart(
    payer, paid, sqlite, keyed, thread
):
    inner = parent_of(payer(approve=True))

    def node(state):
        outputs = [inner.invoke(job(cents), keyed(n)) for n, cents in enumerate((1, 1, 2))]
        return {"result": [output["result"]["last"] for output in outputs]}

    parent = parent_of(node, **sqlite)
    output = parent.invoke(job(), thread)
    for _ in range(3):
        output = parent.invoke(Command(resume="approve"), thread)
    assert output["result"] == paid == [1, 1, 2]


@pytest.mark.parametrize("nested", [False, True])
def test_each_branch_of_a_fan_out_is_one_job(payer, paid, kept, keyed, thread, nested):
    solver, fail, fail_outside = payer(), failing(0, 1), failing(0)

    def node(state):
        solver.invoke(state, keyed(state["result"]) if nested else None)
        fail()

    def outer(state):
        graph.compile().invoke(state)
        fail_outside()

    graph = StateGraph(State).add_node("pay", node, retry_policy=RETRY)
    sends = [Send("pay", {**job(cents), "result": n}) for n, cents in enumerate((1, 1, 2))]
    graph.add_conditional_edges(START, lambda _: sends)
    (parent_of(outer, **kept) if nested else graph.compile(**kept)).invoke(job(), thread)
    assert sorted(paid) == [1, 1, 2]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_loop_and_new_input_are_new_jobs(payer, paid, sqlite, thread, nested, durability):
    graph = StateGraph(State).add_node("pay", payer()).add_edge(START, "pay")
    graph.add_conditional_edges("pay", lambda _: "pay" if len(paid) % 2 else END)
    parent = parent_of(graph.compile(), **sqlite) if nested else graph.compile(**sqlite)
    for _ in range(2):
        parent.invoke(job(40), thread, durability=durability)
    assert paid == [40] * 4


def test_another_process_goes_on_after_the_retries_ran_out(payer, paid, sqlite, thread):
    fail = failing(0, 1, 2, 3)

    def node(state):
        output = payer().invoke(state)
        fail()
        return {"result": output["result"]}

    with pytest.raises(ConnectionError):
        parent_of(node, **sqlite).invoke(job(40), thread)
    assert (parent_of(node, **sqlite).invoke(None, thread)["result"], paid) == ({"last": 40}, [40])


@pytest.mark.parametrize("way", ["replay", "fork", "fork by id"])
@pytest.mark.parametrize("nested", [False, True])
def test_going_back_before_the_node_is_refused(payer, paid, sqlite, thread, nested, way):
    parent = parent_of(parent_of(payer()) if nested else payer(), **sqlite)
    parent.invoke(job(40), thread)
    for state in list(parent.get_state_history(thread))[1:]:
        config = state.config
        if way != "replay":
            fork = parent.update_state(config, job(41), as_node=START)
            config = thread if way == "fork" else fork
        with pytest.raises(InputError, match="replayed or forked"):
            parent.invoke(None, config)
    parent.invoke(job(7), thread)
    assert paid == [40, 7]


@pytest.mark.parametrize("way", ["replay", "fork"])
def test_going_back_is_refused_under_a_parent_that_saves_on_exit(payer, paid, sqlite, thread, way):
    graph = StateGraph(State).add_sequence([("prepare", lambda _: {}), ("pay", payer())])
    parent = graph.add_edge(START, "prepare").compile(**sqlite)
    parent.invoke(job(40), thread)
    config = list(parent.get_state_history(thread))[-2].config
    if way == "fork":
        parent.update_state(config, job(41), as_node=START)
    with pytest.raises(InputError, match="replayed or forked"):
        parent.invoke(None, config if way == "replay" else thread, durability="exit")
    parent.invoke(job(7), thread, durability="exit")
    assert paid == [40, 7]


def test_an_earlier_question_that_is_answered_again_does_not_redo_the_job(
    payer, paid, sqlite, thread
):
    graph = StateGraph(State).add_sequence([("ask", lambda _: interrupt("?")), ("pay", payer())])
    parent = graph.add_edge(START, "ask").compile(**sqlite)
    parent.invoke(job(40), thread)
    asked = parent.get_state(thread).config
    parent.invoke(Command(resume={"result": 1}), thread)
    with pytest.raises(InputError, match="replayed or forked"):
        parent.invoke(Command(resume={"result": 1}), asked)
    assert paid == [40]


def test_a_job_that_has_made_no_call_may_be_forked(payer, paid, sqlite, thread):
    parent = parent_of(payer(approve=True), **sqlite)
    parent.invoke(job(400), thread)
    parent.invoke(None, parent.update_state(thread, job(40), as_node=START))
    parent.invoke(Command(resume="approve"), thread)
    assert paid == [40]


def test_a_retry_with_other_input_is_refused(payer, paid, kept, thread):
    solver, amounts = payer(), count(40)

    def node(state):
        solver.invoke(job(next(amounts)))
        raise ConnectionError

    with pytest.raises(InputError, match="had another input"):
        parent_of(node, **kept).invoke(job(), thread)
    assert paid == [40]


def test_a_retry_does_not_hand_a_job_to_a_solver_with_other_tools(payer, kept, thread):
    solvers = [create_solver(Scripted(), tools=[failing()]), payer()]

    def node(state):
        solvers.pop().invoke(state)
        raise ConnectionError

    with pytest.raises(InputError, match="other tools"):
        parent_of(node, **kept).invoke(job(40), thread)


def test_a_solver_on_a_thread_of_its_own_is_retried_as_one_job(payer, paid, memory, thread):
    solver, fail = payer(**memory), failing(0)

    def node(state):
        output = solver.invoke(state, thread)
        fail()
        return {"result": output["result"]}

    assert (parent_of(node).invoke(job(40))["result"], paid) == ({"last": 40}, [40])


def test_no_call_is_made_before_the_parents_checkpoint_is_saved(payer, paid, thread):
    class Slow(InMemorySaver):
        def put(self, config, checkpoint, metadata, versions):
            if not config["configurable"]["checkpoint_ns"] and metadata["step"] == 0:
                time.sleep(0.5)
                paid.append("saved")
            return super().put(config, checkpoint, metadata, versions)

    parent_of(payer(), checkpointer=Slow(), store=InMemoryStore()).invoke(job(40), thread)
    assert paid == ["saved", 40]


def test_a_loop_further_out_makes_new_jobs(payer, paid, kept, thread):
    graph = StateGraph(State).add_node("pay", parent_of(payer())).add_edge(START, "pay")
    graph.add_conditional_edges("pay", lambda _: "pay" if len(paid) < 2 else END)
    parent_of(graph.compile(), **kept).invoke(job(40), thread)
    assert paid == [40, 40]


def test_a_job_that_began_in_a_retry_further_out_is_found_after_a_pause(
    payer, paid, sqlite, thread
):
    solver, fail = payer(approve=True), failing(0)

    def node(state):
        fail()
        return {"result": solver.invoke(state)["result"]}

    parent = parent_of(parent_of(node, None), **sqlite)
    for given in (job(1, 2), Command(resume="approve"), Command(resume="approve")):
        output = parent.invoke(given, thread)
    assert (output["result"], paid) == ({"last": 2}, [1, 2])


def test_a_graph_without_checkpoints_in_between_goes_on_after_a_pause(payer, paid, sqlite, thread):
    parent = parent_of(parent_of(payer(approve=True), checkpointer=False), **sqlite)
    for given in (job(1, 2), Command(resume="approve"), None, Command(resume="approve")):
        output = parent.invoke(given, thread)
    assert (output["result"], paid) == ({"last": 2}, [1, 2])


def test_a_graph_without_checkpoints_in_between_does_not_redo_a_finished_job(
    payer, paid, sqlite, thread
):
    graph = StateGraph(State).add_sequence([("pay", payer()), ("ask", lambda _: interrupt("?"))])
    parent = parent_of(graph.add_edge(START, "pay").compile(checkpointer=False), **sqlite)
    parent.invoke(job(40), thread)
    with pytest.raises(InputError, match="job_key"):
        parent.invoke(Command(resume={"result": 1}), thread)
    assert paid == [40]


@pytest.mark.parametrize("by", ["config", "key"])
def test_a_thread_without_the_nodes_context_is_guarded(payer, paid, kept, keyed, thread, by):
    solver, fail = payer(), failing(0)

    def node(state, config):
        with ThreadPoolExecutor() as pool:
            given = config if by == "config" else keyed("order")
            output = pool.submit(solver.invoke, state, given).result()
        fail()
        return {"result": output["result"]}

    assert parent_of(node, **kept).invoke(job(40), thread)["result"] == {"last": 40}
    assert paid == [40]


def test_a_retried_entrypoint_does_not_redo_its_task(payer, paid, kept, keyed, thread):
    solver, pay = payer(), task(lambda cents, given: solver.invoke(job(cents), given), name="pay")

    def flow(config):
        fail = failing(0)

        @entrypoint(retry_policy=RETRY, **kept)
        def pay_twice(amounts):
            outputs = [pay(cents, config(cents)).result() for cents in amounts]
            fail()
            return [output["result"]["last"] for output in outputs]

        return pay_twice

    with pytest.raises(InputError, match="job_key"):
        flow(lambda _: None).invoke((1, 2), thread)
    assert flow(keyed).invoke((3, 4), thread) == [3, 4]
    assert paid == [1, 2, 3, 4]


@pytest.fixture
def kill(sqlite, monkeypatch):
    """Runs a parent that saves only on exit, as if it were killed: it never saves."""

    def kill(parent, given, config):
        saver = sqlite["checkpointer"]

        def unless_root(save):
            return lambda at, *rest: save(at, *rest) if at["configurable"]["checkpoint_ns"] else at

        with monkeypatch.context() as patch:
            patch.setattr(saver, "put", unless_root(saver.put))
            patch.setattr(saver, "put_writes", unless_root(saver.put_writes))
            parent.invoke(given, config, durability="exit")

    return kill


@pytest.mark.parametrize("durability", ["exit", "async"])
def test_a_parent_that_was_killed_before_it_saved_does_not_redo_the_job(
    payer, paid, sqlite, kill, thread, durability
):
    parent = parent_of(payer(), **sqlite)
    parent.invoke(job(7), thread, durability="exit")
    kill(parent, job(40), thread)
    with pytest.raises(InputError, match="killed before it saved"):
        parent.invoke(job(40), thread, durability=durability)
    parent.invoke(job(7), thread, durability=durability)
    assert paid == [7, 40, 7]


def test_a_key_finds_the_job_of_a_parent_that_was_killed(payer, paid, sqlite, kill, keyed):
    parent, config = parent_of(payer(), **sqlite), keyed("order", thread_id="1")
    kill(parent, job(40), config)
    assert parent.invoke(job(40), config, durability="exit")["result"] == {"last": 40}
    assert paid == [40]


@pytest.mark.parametrize("first_has_key", [False, True])
def test_a_paused_job_goes_on_if_its_key_is_dropped_or_added(
    payer, paid, sqlite, keyed, thread, first_has_key
):
    parent = parent_of(payer(approve=True), **sqlite)
    configs = [thread, keyed("order", thread_id="thread")][:: -1 if first_has_key else 1]
    parent.invoke(job(1, 2), configs[0])
    for config in configs:
        output = parent.invoke(Command(resume="approve"), config)
    assert (output["result"], paid) == ({"last": 2}, [1, 2])


def test_a_key_names_one_job(payer, paid, kept, keyed):
    def solve(cents, key):
        return payer(**kept).invoke(job(cents), keyed(key, thread_id="1"))["run_id"]

    assert solve(40, "a") == solve(40, "a") != solve(40, "b")
    with pytest.raises(InputError, match="had another input"):
        solve(41, "a")
    assert paid == [40, 40]


def test_a_key_is_refused_while_its_job_is_under_way(keyed):
    paying, refused = threading.Event(), threading.Event()

    def pay(cents: int) -> int:
        paying.set()
        refused.wait(60)
        return cents

    solver = create_solver(Scripted(), tools=[pay])
    with ThreadPoolExecutor() as pool:
        first = pool.submit(solver.invoke, job(40), keyed("order"))
        paying.wait(60)
        with pytest.raises(InputError, match="under way"):
            solver.invoke(job(40), keyed("order"))
        refused.set()
    assert first.result()["result"] == {"last": 40}


@pytest.mark.parametrize("key", ["", 17])
def test_a_key_must_be_text(payer, key):
    with pytest.raises(InputError, match="`job_key` must be a text"):
        payer().invoke(job(40), {"configurable": {"job_key": key}})


def test_a_job_whose_journal_has_left_memory_is_refused(payer, paid, keyed, monkeypatch):
    monkeypatch.setattr(reentry, "_JOURNALS", OrderedDict())
    monkeypatch.setattr(reentry, "_MOST_JOURNALS", 1)
    for key in "ab":
        payer().invoke(job(40), keyed(key))
    with pytest.raises(InputError, match="cannot go on"):
        payer().invoke(job(40), keyed("a"))
    assert paid == [40, 40]


def test_a_thread_that_was_deleted_may_do_its_job_again(payer, paid, sqlite, thread):
    parent = parent_of(payer(), **sqlite)
    for _ in range(2):
        parent.invoke(job(40), thread)
        sqlite["checkpointer"].delete_thread("thread")
    assert paid == [40, 40]


def test_a_job_goes_on_if_the_caller_keeps_one_run_control(payer, paid, sqlite, thread):
    parent, control = parent_of(payer(approve=True), **sqlite), RunControl()
    for given in (job(1, 2), Command(resume="approve"), Command(resume="approve")):
        parent.invoke(given, thread, control=control)
    assert paid == [1, 2]


def test_a_job_that_an_earlier_release_recorded_is_found_by_its_task():
    path = [["outer:1", "invocation", 1, 2], ["pay:2", "invocation", 1, 1]]
    stored = {"run": "r", "asked": "a", "rules": "b", "header": "h", "solver": 1, "path": path}
    record = reentry.JobRecord.load({**stored, "home": "outer:1|2|pay:2|1", "position": "1 pay"})
    tasks = "outer:1|2|pay:2", "outer:1|pay:3"
    attempts = [Attempt(task, "1 pay", "later", "now") for task in tasks]
    assert [*map(record.relation, attempts)] == ["own", "called again"]
