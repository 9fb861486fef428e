"""The vote graph: pose → worker (Send: wave) ⇄ tally → declare."""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from ..models.roster import ModelChoice
from ..nodes import debate, outcome
from ..nodes.run import Run
from ..state.schemas import DebateState, Posing, QuestionInput, VoteOutput
from ..state.settings import Settings
from .kit import Kit
from .question import posing, question_kit
from .runtime import Graph, bound, compile_graph


def create_vote(
    model: ModelChoice | None = None,
    *,
    settings: Settings | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
) -> Graph:
    """A graph that answers one question by first-to-ahead-by-k voting.

    Its input is `task` or `messages`, and optionally `choices`.
    """
    return vote_graph(question_kit(model, settings), checkpointer)


def vote_graph(kit: Kit, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    graph = StateGraph(
        DebateState, kit.context_schema, input_schema=QuestionInput, output_schema=VoteOutput
    )
    graph.add_node("pose", posing(kit, debate=False), input_schema=Posing)
    graph.add_node("worker", bound(kit, debate.vote))
    graph.add_node("tally", bound(kit, debate.screen))
    graph.add_node("declare", bound(kit, outcome.declare))

    graph.add_edge(START, "pose")
    graph.add_conditional_edges("pose", bound(kit, next_wave), ["worker"])
    graph.add_edge("worker", "tally")
    graph.add_conditional_edges("tally", bound(kit, next_wave), ["worker", "declare"])
    graph.add_edge("declare", END)
    return compile_graph(graph, kit, "vote", checkpointer)


def next_wave(state: DebateState, run: Run) -> list[Send] | str:
    workers = debate.next_workers(state, run, opening=state["case"]["margin"])
    return [Send("worker", brief) for brief in workers] or "declare"
