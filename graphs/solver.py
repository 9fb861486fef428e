"""The solver graph.

`work` runs micro steps and machine checks, and hands over whatever else comes up: a debate and
the node that acts on its ruling, a call of a tool, a review, a repair, an undo, a
pause. Each of those leads back to `work`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore

from ..engine.domain.base import Domain
from ..engine.runtime.compile import Graph, bound, compile_graph, first
from ..engine.runtime.setup import GraphSetup, Job
from ..jobs.choose import EVALUATORS
from ..jobs.taskfile.build import given_domain
from ..models.role_models import ModelChoice, RoleModels
from ..nodes.begin import begin
from ..nodes.deliberate import amend, deliberate, execute, split
from ..nodes.ending import finish, pause, wait
from ..nodes.routes import by_next_node, by_purpose
from ..nodes.work import act, repair, review, undo, work
from ..state.schemas import SolverInput, SolverOutput, SolverState
from ..state.settings import Settings

# Where a node may lead besides `work`, which passes on an agenda that is not its own.
_ROUTES = {
    "work": ("deliberate", "act", "undo", "review", "repair", "pause", "finish"),
    "execute": ("act",),
    "repair": ("undo",),
    "undo": ("pause",),  # a rollback stops before `work`, and must learn of an undo that failed
}


def create_solver(
    model: ModelChoice | None = None,
    *,
    domain: Domain[Any] | None = None,
    tools: Sequence[Any] | None = None,
    policy: Mapping[str, Mapping[str, Any]] | None = None,
    settings: Settings | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
    store: BaseStore | None = None,
) -> CompiledStateGraph[Any, Any, Any, SolverOutput]:
    """A graph that works through a long job, and either gets it right or says that it did not.

    Its input is `task` and/or `steps`, or `messages`. With a `checkpointer` and a `store`, a run
    survives a crash and can be resumed by another process. `tools` and `policy` are short for
    `domain=Tools(tools, policy=policy)`.
    """
    problem = given_domain(domain, tools, policy)
    job = Job(lambda _: problem, settings or Settings(), problem.task)
    return solver_graph(GraphSetup(RoleModels(model), job, store), checkpointer)


def solver_graph(setup: GraphSetup, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    setup = replace(setup, evaluators=EVALUATORS)
    graph = StateGraph(
        SolverState, setup.context_schema, input_schema=SolverInput, output_schema=SolverOutput
    )
    graph.add_node("begin", first(setup, begin, "begin"), input_schema=SolverInput)
    for node in (work, deliberate, split, execute, act, undo, review, amend, repair):
        graph.add_node(node.__name__, bound(setup, node))
    for node in (pause, wait, finish):
        graph.add_node(node.__name__, bound(setup, node))

    graph.add_edge(START, "begin")
    for node in ("begin", "split", "amend", "act", "review", "wait"):
        graph.add_edge(node, "work")
    for node, targets in _ROUTES.items():
        graph.add_conditional_edges(node, by_next_node(targets), ["work", *targets])
    graph.add_conditional_edges("deliberate", by_purpose, ["split", "execute", "amend", "pause"])
    graph.add_edge("pause", "wait")
    graph.add_edge("finish", END)
    return compile_graph(graph, setup, "solve", checkpointer, setup.store)
