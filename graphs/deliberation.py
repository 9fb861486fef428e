"""The deliberation graph.

worker (Send: K) ⇄ screen → advocate (Send: K) → world_model → verifier → consolidator
                                                       ↑           ↓ ↑
                                             testify (Send) ← interrogate
"""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from ..models.roster import ModelChoice
from ..nodes import answer, debate
from ..runtime.compile import Graph, bound, compile_graph
from ..runtime.run import Run
from ..runtime.setup import GraphSetup, question_setup
from ..state.schemas import DebateState, DeliberationOutput, Posing, QuestionInput
from ..state.settings import Settings
from ..state.tally import is_scattered
from .question import posing

Builder = StateGraph[Any, Any, Any, Any]


def create_deliberation(
    model: ModelChoice | None = None,
    *,
    settings: Settings | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
) -> Graph:
    """A graph that answers one question by debate: workers, advocates and a consolidator.

    Its input is `task` or `messages`, and optionally `choices`.
    """
    return deliberation_graph(question_setup(model, settings), checkpointer)


def deliberation_graph(
    setup: GraphSetup, checkpointer: BaseCheckpointSaver[Any] | None = None
) -> Graph:
    graph = StateGraph(
        DebateState,
        setup.context_schema,
        input_schema=QuestionInput,
        output_schema=DeliberationOutput,
    )
    graph.add_node("pose", posing(setup, debate=True), input_schema=Posing)
    graph.add_node("answer", bound(setup, answer.answer))
    graph.add_edge(START, "pose")
    add_debate(graph, setup, after="pose", before="answer")
    graph.add_edge("answer", END)
    return compile_graph(graph, setup, "deliberate", checkpointer)


def debate_subgraph(setup: GraphSetup) -> Graph:
    """The same debate for a case that another graph poses, inside that graph's run."""
    graph = StateGraph(DebateState)
    add_debate(graph, setup, after=START, before=END)
    return graph.compile(name="deliberate")


def add_debate(graph: Builder, setup: GraphSetup, *, after: str | None, before: str) -> None:
    """The workers begin `after` a node. Without one, the caller leads to `screen` itself."""
    graph.add_node("worker", bound(setup, debate.propose))
    graph.add_node("screen", bound(setup, debate.screen))
    graph.add_node("advocate", bound(setup, debate.critique))
    graph.add_node("world_model", bound(setup, debate.simulate))
    graph.add_node("verifier", bound(setup, debate.verify))
    graph.add_node("interrogate", bound(setup, debate.interrogate))
    graph.add_node("testify", bound(setup, debate.testify))
    graph.add_node("consolidator", bound(setup, debate.rule))

    if after:
        graph.add_conditional_edges(after, bound(setup, to_workers), ["worker"])
    graph.add_edge("worker", "screen")
    graph.add_conditional_edges(
        "screen", bound(setup, after_screen), ["worker", "advocate", "world_model"]
    )
    graph.add_edge("advocate", "world_model")
    graph.add_edge("world_model", "verifier")
    graph.add_conditional_edges(
        "verifier", bound(setup, after_verifier), ["interrogate", "consolidator"]
    )
    graph.add_conditional_edges(
        "interrogate", bound(setup, to_witnesses), ["testify", "consolidator"]
    )
    graph.add_edge("testify", "world_model")
    graph.add_edge("consolidator", before)


def to_workers(state: DebateState, run: Run) -> list[Send]:
    workers = debate.next_workers(state, run, opening=run.settings.workers)
    return [Send("worker", brief) for brief in workers]


def after_screen(state: DebateState, run: Run) -> list[Send] | str:
    """More workers until the vote has a quorum or no hope of one, then the advocates."""
    scattered = is_scattered(debate.view_of(state).counts())
    return (
        ([] if scattered else to_workers(state, run))
        or [Send("advocate", brief) for brief in debate.next_advocates(state, run)]
        or "world_model"
    )


def after_verifier(state: DebateState, run: Run) -> str:
    return "interrogate" if debate.may_question(state, run) else "consolidator"


def to_witnesses(state: DebateState, run: Run) -> list[Send] | str:
    return [Send("testify", brief) for brief in debate.next_witnesses(state, run)] or "consolidator"
