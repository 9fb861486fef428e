"""A short run holds its votes and debates in nodes, and a long one in a loop, to the same end."""

import asyncio

import pytest
from recordings.recorder import record
from recordings.scenarios import SCENARIOS
from scripted import Parallel, Scripted, in_turn

from tachava import Settings, create_solver
from tachava.engine.loop import steps
from tachava.engine.runtime.compile import LongRunningGraph

# Between them: each workflow, strategy and decider, several actions to a call, and spent budgets.
COMPARED = [
    *("steps-tac", "steps-debate", "steps-single", "steps-several", "steps-kept"),
    *(
        "checked_steps-tac",
        "light_steps-tac",
        "light_steps-several",
        "state_outgrows_its_check-tac",
    ),
    *("steps_on_a_budget-tac", "steps_on_a_budget-vote", "steps_on_a_budget-early"),
    *("broken_invariant-tac", "missing_fact-tac", "undecided_step-tac", "reviewed_step-tac"),
    *("planned-tac", "planned-vote", "no_plan-single"),
    *("planned_on_a_budget-tac", "planned_on_a_budget-vote"),
    *("hanoi-debate", "hanoi-vote", "corridor-tac", "search-tac", "search-several"),
    *("episode-tac", "episode-risk", "episode-on_a_budget", "learned_episode-vote"),
    *("tool_steps-tac", "tool_steps-approval", "tool_steps-mended", "tool_steps-overturned"),
    *("tool_steps-on_a_budget", "tool_goal-tac", "diagnosis-tac", "tool_rows-tac"),
]
STEPPED = [
    *("steps-several", "checked_steps-tac", "steps_on_a_budget-early", "reviewed_step-tac"),
    *("planned_on_a_budget-vote", "search-tac", "tool_steps-overturned", "tool_goal-tac"),
]
CRITICAL = {"steps": [{"do": "Add 1", "critical": True}]}


def outcome(name):
    """All that a scenario asked, stored, did and returned. Progress may be reported differently."""
    full = record(SCENARIOS[name])
    del full["events"]
    return full


def nodes_of(solver, given):
    return [name for update in solver.stream(given, stream_mode="updates") for name in update]


@pytest.mark.parametrize("name", COMPARED)
def test_the_nodes_ask_store_and_return_what_the_loop_does(name, monkeypatch):
    by_nodes = outcome(name)
    monkeypatch.setattr(steps, "SHORT_RUN", -1)
    assert outcome(name) == by_nodes


@pytest.mark.parametrize("name", STEPPED)
def test_a_run_that_is_stopped_after_every_node_ends_as_one_that_is_not(name, monkeypatch):
    unbroken, stream = outcome(name), LongRunningGraph.stream

    def stepping(graph, given, config, **options):
        yield from stream(graph, given, config, interrupt_after="*", **options)
        while (state := graph.get_state(config)).next and not state.interrupts:
            yield from stream(graph, None, config, interrupt_after="*", **options)

    monkeypatch.setattr(LongRunningGraph, "stream", stepping)
    assert outcome(name) == unbroken


def test_a_voted_step_streams_each_workers_proposal_and_the_count():
    right, wrong = "value = value + 1", "value = 7"
    solver = create_solver(Scripted(worker=in_turn(wrong, right)), settings=Settings(margin=2))
    updates = list(solver.stream({"steps": ["Add 1"]}, stream_mode="updates"))
    proposals = [u["worker"]["proposals"][0] for u in updates if "worker" in u]
    assert sorted(proposals, key=lambda proposal: proposal["seat"]) == [
        {"seat": 0, "wave": 0, "action": wrong},
        {"seat": 1, "wave": 0, "action": right},
        {"seat": 2, "wave": 1, "action": right},
        {"seat": 3, "wave": 1, "action": right},
    ]
    counts = [u["tally"]["votes"] for u in updates if "tally" in u]
    assert counts == [{wrong: 1, right: 1}, {wrong: 1, right: 3}]


def test_an_async_caller_is_streamed_the_workers_too():
    async def nodes():
        solver = create_solver(Parallel(), settings=Settings(margin=3))
        return [name async for update in solver.astream({"steps": ["Add 1"]}) for name in update]

    assert asyncio.run(nodes())[:7] == ["begin", "work", *["worker"] * 3, "tally", "execute"]


def test_a_debated_step_passes_through_each_role():
    nodes = list(dict.fromkeys(nodes_of(create_solver(Scripted()), CRITICAL)))
    assert nodes == [
        *("begin", "work", "deliberate", "worker", "screen", "advocate", "world_model"),
        *("verifier", "interrogate", "consolidator", "execute", "finish"),
    ]


@pytest.mark.parametrize(("strategy", "node"), [("tac", "tally"), ("debate", "consolidator")])
def test_a_question_is_decided_by_the_nodes(strategy, node):
    model = Scripted(triage={"needs": "nothing", "kind": "question"}, worker="Paris")
    solver = create_solver(model, settings=Settings(strategy=strategy))
    updates = list(solver.stream({"task": "What is the capital of France?"}))
    assert any(node in update for update in updates)
    assert updates[-1]["finish"]["result"] == {"value": "Paris"}


def test_a_long_run_has_no_node_for_a_vote_or_a_role():
    job = {"steps": [*["Add 1"] * steps.SHORT_RUN, *CRITICAL["steps"]]}
    solver = create_solver(Scripted(), settings=Settings(margin=1, checks="none"))
    assert {*nodes_of(solver, job)} == {"begin", "work", "deliberate", "execute", "finish"}
