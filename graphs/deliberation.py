"""The deliberation graph.

worker (Send: K) ⇄ screen → advocate (Send: K) → world_model → verifier → consolidator
                                                       ↑           ↓ ↑
                                             testify (Send) ← interrogate
"""

from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from ..engine.runtime.compile import Graph, bound, compile_graph, first
from ..engine.runtime.setup import GraphSetup
from ..jobs.question.workflow import open_question
from ..jobs.taskfile.build import question_setup
from ..models.role_models import ModelChoice
from ..nodes import answer, debate
from ..nodes.begin import pose
from ..state.arguments import type_checked
from ..state.schemas import DebateState, DeliberationOutput, Posing, QuestionInput
from ..state.settings import Settings

Builder = StateGraph[Any, Any, Any, Any]


@type_checked("settings", "checkpointer")
def create_deliberation(
    model: ModelChoice | None = None,
    *,
    settings: Settings | None = None,
    checkpointer: Checkpointer = None,
) -> CompiledStateGraph[Any, Any, Any, DeliberationOutput]:
    """Create a graph that answers one question by debate: workers, advocates, a consolidator.

    Its input is `task` or `messages`, and optionally `choices`. It gives a `DeliberationOutput`.

    Args:
        model: A model string, a chat model, a list of them that forms a panel, or a mapping from
            role to any of those. Defaults to `None`, which picks one by the API keys that are set.
        settings: How the question is decided, and what that may cost. Defaults to `None`, which is
            `Settings()`.
        checkpointer: Keeps the state, so that the debate can be stopped, edited and resumed.
            Defaults to `None`.
    """
    return deliberation_graph(question_setup(model, settings), checkpointer)


def deliberation_graph(setup: GraphSetup, checkpointer: Checkpointer = None) -> Graph:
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
    graph.add_conditional_edges(
        "pose", bound(setup, answer.after_pose), ["worker", "screen", "answer"]
    )
    add_debate(graph, setup, before="answer")
    graph.add_edge("answer", END)
    return compile_graph(graph, setup, "deliberate", checkpointer)


def add_debate(graph: Builder, setup: GraphSetup, *, before: str) -> None:
    """Add a whole debate. The caller adds the way in: to the workers, or straight to `screen`."""
    graph.add_node("worker", bound(setup, debate.worker))
    graph.add_edge("worker", "screen")
    add_critics(graph, setup)
    graph.add_node("consolidator", bound(setup, debate.consolidator))
    graph.add_edge("consolidator", before)


def add_critics(graph: Builder, setup: GraphSetup) -> None:
    """Add the nodes of a debate that come after `worker` and before `consolidator`."""
    for node in (debate.screen, debate.advocate, debate.world_model, debate.verifier):
        graph.add_node(node.__name__, bound(setup, node))
    for node in (debate.interrogate, debate.testify):
        graph.add_node(node.__name__, bound(setup, node))

    graph.add_conditional_edges(
        "screen", bound(setup, debate.after_screen), ["worker", "advocate", "world_model"]
    )
    graph.add_edge("advocate", "world_model")
    graph.add_edge("world_model", "verifier")
    graph.add_conditional_edges(
        "verifier", bound(setup, debate.after_verifier), ["interrogate", "consolidator"]
    )
    graph.add_conditional_edges(
        "interrogate",
        bound(setup, debate.after_interrogate),
        ["testify", "world_model", "consolidator"],
    )
    graph.add_edge("testify", "world_model")
