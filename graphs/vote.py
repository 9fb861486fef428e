"""The vote graph: pose → worker (Send: wave) ⇄ tally → declare."""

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
from ..state.schemas import DebateState, Posing, QuestionInput, VoteOutput
from ..state.settings import Settings


def create_vote(
    model: ModelChoice | None = None,
    *,
    settings: Settings | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
) -> CompiledStateGraph[Any, Any, Any, VoteOutput]:
    """A graph that answers one question by first-to-ahead-by-k voting.

    Its input is `task` or `messages`, and optionally `choices`.
    """
    return vote_graph(question_setup(model, settings), checkpointer)


def vote_graph(setup: GraphSetup, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    graph = StateGraph(
        DebateState, setup.context_schema, input_schema=QuestionInput, output_schema=VoteOutput
    )
    ask = partial(pose, ask=partial(open_question, debate=False))
    graph.add_node("pose", first(setup, ask, "pose"), input_schema=Posing)
    graph.add_node("worker", bound(setup, answer.vote))
    graph.add_node("tally", bound(setup, debate.screen))
    graph.add_node("declare", bound(setup, answer.declare))

    graph.add_edge(START, "pose")
    graph.add_conditional_edges("pose", bound(setup, answer.to_voters), ["worker", "declare"])
    graph.add_edge("worker", "tally")
    graph.add_conditional_edges("tally", bound(setup, answer.to_voters), ["worker", "declare"])
    graph.add_edge("declare", END)
    return compile_graph(graph, setup, "vote", checkpointer)
