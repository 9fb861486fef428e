"""A new kind of job is one folder, `tests/ranking/`, and gets all that the others get."""

import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from ranking.domain import Ranking
from scripted import Scripted

from tachava import Settings, create_solver, rollback

ITEMS = ["cat", "elephant", "ox", "mouse"]
RANKED = ["elephant", "mouse", "cat", "ox"]
TASK = {"task": "Rank the names from the longest to the shortest."}
THREAD = {"configurable": {"thread_id": "ranking"}}


def by_length(call):
    ranked = re.findall(r"^\d+\. (\w+)$", call.last, re.MULTILINE)
    item = re.search(r"^New item: (\w+)$", call.last, re.MULTILINE)[1]
    return str(1 + sum(len(name) > len(item) for name in ranked))


def solver_for(worker=by_length, stored=None, **settings):
    stored = stored or {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    settings = Settings(seed=1, **settings)
    return create_solver(
        Scripted(worker=worker), domain=Ranking(ITEMS), settings=settings, **stored
    )


@pytest.mark.parametrize(
    ("strategy", "decider", "node"), [("tac", "vote", "tally"), ("debate", "debate", "advocate")]
)
def test_its_steps_are_voted_on_or_debated_in_the_graph(strategy, decider, node):
    solver = solver_for(strategy=strategy)
    nodes = {name for update in solver.stream(TASK, THREAD) for name in update}
    output = solver.get_state(THREAD).values
    assert {"worker", node} <= nodes
    assert (output["result"], output["decided_by"]) == (RANKED, {decider: 3})
    assert output["messages"][-1].content == "elephant > mouse > cat > ox"


def test_an_illegal_sample_is_vetoed():
    output = solver_for(lambda call: by_length(call) if call.number % 3 else "9").invoke(
        TASK, THREAD
    )
    assert (output["status"], output["result"]) == ("succeeded", RANKED)


def test_its_own_workflow_answers_a_failure():
    output = solver_for(lambda call: "9").invoke(TASK, THREAD)
    assert output["status"] == "failed"
    assert output["reason"].startswith("The items could not be ranked, as step 1")


def test_it_pauses_at_a_budget_and_another_graph_resumes_it():
    stored = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    paused = solver_for(stored=stored, max_calls=4).invoke(TASK, THREAD)
    assert (paused["status"], paused["result"]) == ("paused", ["elephant", "cat"])
    resumed = solver_for(stored=stored, max_calls=100).invoke(Command(resume=True), THREAD)
    assert (resumed["status"], resumed["result"]) == ("succeeded", RANKED)


def test_it_can_be_rolled_back():
    solver = solver_for()
    solver.invoke(TASK, THREAD)
    rollback(solver, THREAD, to_step=1)
    assert solver.get_state(THREAD).values["step_count"] == 1
    assert solver.invoke(None, THREAD)["result"] == RANKED
