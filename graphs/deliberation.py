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
from ..nodes import debate, outcome
from ..nodes.run import Run
from ..state.schemas import DebateState, DeliberationOutput, Posing, QuestionInput
from ..state.settings import Settings
from ..state.tally import is_scattered
from .kit import Kit
from .question import posing, question_kit
from .runtime import Graph, bound, compile_graph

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
    return deliberation_graph(question_kit(model, settings), checkpointer)


def deliberation_graph(kit: Kit, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    graph = StateGraph(
        DebateState,
        kit.context_schema,
        input_schema=QuestionInput,
        output_schema=DeliberationOutput,
    )
    graph.add_node("pose", posing(kit, debate=True), input_schema=Posing)
    graph.add_node("answer", bound(kit, outcome.answer))
    graph.add_edge(START, "pose")
    add_debate(graph, kit, after="pose", before="answer")
    graph.add_edge("answer", END)
    return compile_graph(graph, kit, "deliberate", checkpointer)


def debate_subgraph(kit: Kit) -> Graph:
    """The same debate for a case that another graph poses, inside that graph's run."""
    graph = StateGraph(DebateState)
    add_debate(graph, kit, after=START, before=END)
    return graph.compile(name="deliberate")


def add_debate(graph: Builder, kit: Kit, *, after: str | None, before: str) -> None:
    """The workers begin `after` a node. Without one, the caller leads to `screen` itself."""
    graph.add_node("worker", bound(kit, debate.propose))
    graph.add_node("screen", bound(kit, debate.screen))
    graph.add_node("advocate", bound(kit, debate.critique))
    graph.add_node("world_model", bound(kit, debate.simulate))
    graph.add_node("verifier", bound(kit, debate.verify))
    graph.add_node("interrogate", bound(kit, debate.interrogate))
    graph.add_node("testify", bound(kit, debate.testify))
    graph.add_node("consolidator", bound(kit, debate.rule))

    if after:
        graph.add_conditional_edges(after, bound(kit, to_workers), ["worker"])
    graph.add_edge("worker", "screen")
    graph.add_conditional_edges(
        "screen", bound(kit, after_screen), ["worker", "advocate", "world_model"]
    )
    graph.add_edge("advocate", "world_model")
    graph.add_edge("world_model", "verifier")
    graph.add_conditional_edges(
        "verifier", bound(kit, after_verifier), ["interrogate", "consolidator"]
    )
    graph.add_conditional_edges(
        "interrogate", bound(kit, to_witnesses), ["testify", "consolidator"]
    )
    graph.add_edge("testify", "world_model")
    graph.add_edge("consolidator", before)


def to_workers(state: DebateState, run: Run) -> list[Send]:
    workers = debate.next_workers(state, run, opening=run.settings.workers)
    return [Send("worker", brief) for brief in workers]


def after_screen(state: DebateState, run: Run) -> list[Send] | str:
    """More workers until the vote has a quorum or no hope of one, then the advocates."""
    scattered = is_scattered(debate.docket_of(state).counts())
    return (
        ([] if scattered else to_workers(state, run))
        or [Send("advocate", brief) for brief in debate.next_advocates(state, run)]
        or "world_model"
    )


def after_verifier(state: DebateState, run: Run) -> str:
    return "interrogate" if debate.may_question(state, run) else "consolidator"


def to_witnesses(state: DebateState, run: Run) -> list[Send] | str:
    return [Send("testify", brief) for brief in debate.next_witnesses(state, run)] or "consolidator"
