"""A run says once what a goal or `max_disagreement` could have saved."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted

from tachava import Instructions, Rows, Settings, create_solver
from tachava.cli.progress import displaying
from tachava.engine.rules import advice

THREAD = {"configurable": {"thread_id": "t"}}
ADDING = {"steps": [f"Add {n}" for n in range(1000)]}


@pytest.fixture(autouse=True)
def early(monkeypatch):
    monkeypatch.setattr(advice, "FIRST_LOOK", 20)


def told(given, domain=None, model=None, **settings):
    """The advice of a run that pauses twice for its budget."""
    solver = create_solver(
        model or Scripted(),
        domain=domain or Instructions(),
        settings=Settings(margin=2, checks="none", rows_per_call=1, max_calls=100, **settings),
        checkpointer=InMemorySaver(),
        store=InMemoryStore(),
    )
    events = [*solver.stream(given, THREAD, stream_mode="custom")]
    more = {"max_calls": 200}
    events += solver.stream(Command(resume=True), THREAD, stream_mode="custom", context=more)
    return [event for event in events if event["event"] == "savings"]


def test_a_long_list_without_a_goal_is_told_once_how_many_steps_rules_could_decide(capsys):
    (event,) = told(ADDING)
    with displaying(total=1000) as display:
        display.show(event)
    printed = capsys.readouterr().err
    assert event["decisions"] == 997 and "997 of these 1,000 steps" in printed
    assert "a goal" in printed and "--max-disagreement" in printed


def test_a_goal_that_a_later_step_cuts_off_is_told_where_a_check_belongs():
    (event,) = told({"steps": [*ADDING["steps"], "Start with 7"]}, Instructions(goal="value == 7"))
    assert "before each step that overwrites" in event["text"]


def test_a_list_with_nothing_more_to_save_is_told_nothing():
    assert not told(ADDING, Instructions(goal="value == 499500"))
    assert not told(ADDING, max_disagreement=0.02)
    assert not told({"steps": ADDING["steps"][:150]})
    assert not told({"steps": [f"v{n} = 1" for n in range(300)]})


@pytest.mark.parametrize(("distinct", "count"), [(5000, 1), (300, 0)])
def test_rows_are_told_of_a_shortcut_unless_they_mostly_repeat(distinct, count):
    rows = Rows([{"n": n % distinct} for n in range(5000)], outputs={"fee": "int"})
    events = told({"task": "Give the fee."}, rows, Scripted(worker="fee = 2"))
    assert len(events) == count and all(4500 < event["decisions"] < 5000 for event in events)
