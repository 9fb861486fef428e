"""The deliberation graph.

worker (Send: K) ⇄ screen → advocate (Send: K) → world_model → verifier → consolidator
                                                       ↑           ↓ ↑
                                             testify (Send) ← interrogate
"""

from functools import partial
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from ..engine.runtime.compile import Graph, bound, compile_graph, first
from ..engine.runtime.setup import GraphSetup
from ..jobs.question.workflow import open_question
from ..jobs.taskfile.build import question_setup
from ..models.role_models import ModelChoice
from ..nodes import answer, debate
from ..nodes.begin import pose
from ..nodes.routes import after_pose, after_screen, after_verifier, to_witnesses, to_workers
from ..state.schemas import DebateState, DeliberationOutput, Posing, QuestionInput
from ..state.settings import Settings

Builder = StateGraph[Any, Any, Any, Any]


def create_deliberation(
    model: ModelChoice | None = None,
    *,
    settings: Settings | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
) -> CompiledStateGraph[Any, Any, Any, DeliberationOutput]:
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
    ask = partial(pose, ask=partial(open_question, debate=True))
    graph.add_node("pose", first(setup, ask, "pose"), input_schema=Posing)
    graph.add_node("answer", bound(setup, answer.answer))
    graph.add_edge(START, "pose")
    graph.add_conditional_edges("pose", bound(setup, after_pose), ["worker", "answer"])
    add_debate(graph, setup, before="answer")
    graph.add_edge("answer", END)
    return compile_graph(graph, setup, "deliberate", checkpointer)


def debate_subgraph(setup: GraphSetup) -> Graph:
    """The same debate for a case that another graph poses, inside that graph's run."""
    graph = StateGraph(DebateState)
    graph.add_conditional_edges(START, bound(setup, to_workers), ["worker"])
    add_debate(graph, setup, before=END)
    return graph.compile(name="deliberate")


def add_debate(graph: Builder, setup: GraphSetup, *, before: str) -> None:
    """The caller adds the way in: to the workers, or straight to `screen`."""
    graph.add_node("worker", bound(setup, debate.propose))
    graph.add_node("screen", bound(setup, debate.screen))
    graph.add_node("advocate", bound(setup, debate.critique))
    graph.add_node("world_model", bound(setup, debate.simulate))
    graph.add_node("verifier", bound(setup, debate.verify))
    graph.add_node("interrogate", bound(setup, debate.interrogate))
    graph.add_node("testify", bound(setup, debate.testify))
    graph.add_node("consolidator", bound(setup, debate.rule))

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
