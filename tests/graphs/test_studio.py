"""What Studio draws, and what its state shows."""

import re
from pathlib import Path

from langgraph.graph import END, START
from langgraph.types import Command
from scripted import Scripted, choosing, objecting

from tachava import Instructions, Settings, create_solver
from tachava.state.schemas import SolverState

README = Path(__file__).parents[2] / "README.md"
# The edges that skip or repeat a stage, which the README leaves out.
SKIPS = {
    *(("deliberate", node) for node in ("execute", "split", "amend")),  # a long run's debate
    *(("work", "tally"), ("deliberate", "screen"), ("interrogate", "world_model")),  # on resume
    ("screen", "world_model"),  # no advocate is needed
    *(("verifier", "group"), ("group", "world_model")),  # an advocate has offered a new wording
    ("tally", "split"),  # a plan, under a strategy that only votes
    *(("work", "act"), ("work", "undo")),  # after a pause
}


def edges_in_the_readme():
    """Each edge, and whether it is conditional."""
    diagram = README.read_text("utf-8").partition("```mermaid")[2].partition("```")[0]
    return {
        (source, target): arrow == "-.->"
        for source, arrow, targets in re.findall(r"(\w+) (-\.?->) (.*)", diagram)
        for target in targets.split(" & ")
    }


def test_the_readme_draws_the_solver():
    picture, drawn = create_solver("sim:error=0").get_graph(), edges_in_the_readme()
    edges = {e[:2]: e.conditional for e in picture.edges if not {START, END} & {*e[:2]}}
    assert {node for edge in drawn for node in edge} == {*picture.nodes} - {START, END}
    assert drawn.items() <= edges.items()
    assert {edge for edge in edges - drawn.keys() if edge[1] not in ("work", "pause")} == SKIPS


def test_the_state_shows_the_world_and_the_last_step_in_plain_text(memory, thread):
    solver = create_solver(Scripted(), settings=Settings(margin=3), **memory)
    output = solver.invoke({"steps": ["Start with 310", "Add 0.2"]}, thread)
    state = solver.get_state(thread).values
    assert state["world"] == "value = 310.2"
    assert state["last_step"] == "Step 2 (vote, 3 of 3 votes): value = value + 0.2"
    assert not {"world", "last_step"} & output.keys()


def test_a_new_task_does_not_show_the_last_ones_step(memory, thread):
    solver = create_solver(Scripted(), **memory)
    solver.invoke({"steps": ["Add 7"]}, thread)
    solver.invoke({"steps": ['ask("How much?")']}, thread)
    state = solver.get_state(thread).values
    assert (state["world"], state["last_step"]) == ("value = 0", None)


def test_the_last_step_lasts_through_a_pause_and_follows_a_rollback(memory, thread):
    right = "value = value * 5"
    model = Scripted(review=objecting("+ 5", alternative=right), ruling=choosing(right))
    solver = create_solver(model, settings=Settings(margin=3, max_calls=6), **memory)
    solver.invoke({"steps": ["Add 1", "Add 5"]}, thread)
    assert solver.get_state(thread).values["last_step"].endswith("value = value + 5")
    solver.invoke(Command(resume=True), thread, context=Settings(max_calls=500))
    state = solver.get_state(thread).values
    assert state["world"] == "value = 5"
    assert state["last_step"].startswith("Step 2 (debate") and state["last_step"].endswith(right)


def test_a_large_world_is_cut(memory, thread):
    domain = Instructions({f"variable_{n}": "x" * 100 for n in range(50)})
    solver = create_solver(Scripted(), domain=domain, **memory)
    solver.invoke({"steps": ["n = 1"]}, thread)
    assert len(solver.get_state(thread).values["world"]) == 2000


def test_every_channel_is_described():
    assert all(hint.__metadata__[0].description for hint in SolverState.__annotations__.values())
