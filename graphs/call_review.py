"""A debate on calls that another agent proposed: it has advocates and no workers."""

from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from ..domains.tools.proposed import ProposedCalls
from ..models.roster import ModelChoice, Roster
from ..nodes.answer import verdict
from ..runtime.compile import Graph, bound, compile_graph, first
from ..runtime.session import Session
from ..runtime.setup import GraphSetup, Job
from ..state.schemas import DebateState, opening
from ..state.settings import Settings
from .deliberation import add_debate


class Verdict(TypedDict):
    refusal: str | None
    flaws: list[str]


def create_call_review(model: ModelChoice | None, settings: Settings) -> Graph:
    """Its input is a `case`, whose earlier vote is the calls."""
    setup = GraphSetup(Roster(model), Job(lambda _: ProposedCalls(), settings), journals=False)

    def pose(given: dict[str, Any], session: Session, runtime: Runtime[Any]) -> dict[str, Any]:
        return opening(session.header("", runtime), given["case"])

    graph = StateGraph(DebateState, output_schema=Verdict)
    graph.add_node("pose", first(setup, pose, "pose"))
    graph.add_node("verdict", bound(setup, verdict))
    graph.add_edge(START, "pose")
    graph.add_edge("pose", "screen")
    add_debate(graph, setup, before="verdict")
    graph.add_edge("verdict", END)
    return compile_graph(graph, setup, "judge", None)
