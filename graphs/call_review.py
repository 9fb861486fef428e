"""A debate on calls that another agent proposed: it has advocates and no workers."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from ..engine.runtime.compile import Graph, bound, compile_graph, first
from ..engine.runtime.session import Session
from ..engine.runtime.setup import GraphSetup, Job
from ..jobs.tools.proposed import ProposedCalls
from ..models.role_models import ModelChoice, RoleModels
from ..nodes.verdict import verdict
from ..state.blocks import Block, media_of, require_taken
from ..state.context_window import ContextWindow
from ..state.decision_input import DecisionInput
from ..state.errors import InputError
from ..state.profile import Profile
from ..state.schemas import DebateState, opening
from ..state.settings import Settings
from .deliberation import add_debate


class Proposed(TypedDict):
    conversation: list[BaseMessage]  # with the system prompt
    action: str  # the calls, a line each
    tools: list[str]  # the description of each tool that they call
    other_tools: list[str]
    notes: list[str]


class Verdict(TypedDict):
    refusal: str | None
    flaws: list[str]
    unseen: list[str]  # what the judges were not shown whole


def create_call_review(
    model: ModelChoice | None,
    settings: Settings,
    case_of: Callable[[Proposed, ContextWindow], DecisionInput],
) -> Graph:
    """`case_of` fits the input into the judges' window. The case's earlier vote is the calls."""
    setup = GraphSetup(RoleModels(model), Job(lambda _: ProposedCalls(), settings), journals=False)

    def pose(given: Proposed, session: Session, runtime: Runtime[Any]) -> dict[str, Any]:
        run = session.run(session.header("", runtime), runtime)
        media, unseen = _media_in(given["conversation"], run.window.profile)
        if media:  # a run's attachments are fixed when it is opened
            run = session.run({**session.header("", runtime), "media": media}, runtime)
        for what in unseen:
            run.window.note(what)
        return opening(run.header, case_of(given, run.window))

    graph = StateGraph(DebateState, input_schema=Proposed, output_schema=Verdict)
    graph.add_node("pose", first(setup, pose, "pose"), input_schema=Proposed)
    graph.add_node("verdict", bound(setup, verdict))
    graph.add_edge(START, "pose")
    graph.add_edge("pose", "screen")
    add_debate(graph, setup, before="verdict")
    graph.add_edge("verdict", END)
    return compile_graph(graph, setup, "judge", None)


def _media_in(messages: Sequence[BaseMessage], profile: Profile) -> tuple[list[Block], list[str]]:
    """The attachments that the judges take, and a name for those that they do not."""
    taken, unseen = list[Block](), list[str]()
    for number, message in enumerate(messages, 1):
        try:
            for block in media_of(message):
                require_taken([block], profile)
                taken.append(block)
        except InputError:
            unseen.append(f"an attachment of message {number}, which their model cannot take")
    return taken, unseen
