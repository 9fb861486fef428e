"""The solver graph.

`work` runs micro steps and machine checks, and hands over whatever else comes up: a debate and
the node that acts on its ruling, a call of a tool, a review, a repair, an undo, a
pause. Each of those leads back to `work`.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.store.base import BaseStore

from ..domains.acting import ToolDomain
from ..domains.base import Domain
from ..domains.instructions import Instructions
from ..domains.tabular import RowDomain
from ..loop import effects
from ..models.roster import ModelChoice, Roster
from ..nodes import act, answer, begin, controller, ending, planner, repair, review, row_list
from ..runtime.compile import Graph, bound, call_unsaved, compile_graph, session_of, threaded
from ..runtime.inputs import steps_of, task_of, with_steps
from ..runtime.run import Run
from ..runtime.setup import GraphSetup, Job
from ..state.case import Case
from ..state.errors import InputError
from ..state.goals import halted
from ..state.schemas import SolverInput, SolverOutput, SolverState, opening
from ..state.settings import Settings
from .deliberation import debate_subgraph

_ACTS_ON = {"plan": "split", "waypoints": "split", "step": "execute", "dispute": "amend"}


def create_solver(
    model: ModelChoice | None = None,
    *,
    domain: Domain[Any] | None = None,
    tools: Sequence[Any] | None = None,
    policy: Mapping[str, Mapping[str, Any]] | None = None,
    settings: Settings | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
    store: BaseStore | None = None,
) -> Graph:
    """A graph that works through a long job, and either gets it right or says that it did not.

    Its input is `task` and/or `steps`, or `messages`. With a `checkpointer` and a `store`, a run
    survives a crash and can be resumed by another process. `tools` and `policy` are short for
    `domain=Tools(tools, policy=policy)`.
    """
    problem = _domain(domain, tools, policy)
    job = Job(lambda _: problem, settings or Settings(), problem.task)
    return solver_graph(GraphSetup(Roster(model), job, store), checkpointer)


def solver_graph(setup: GraphSetup, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    debate = debate_subgraph(setup)

    def start(given: dict[str, Any], config: RunnableConfig) -> dict[str, Any]:
        session, runtime = session_of(setup, config)
        job = setup.job_for(setup.picks(runtime.context))
        given = with_steps(given, job.task, job.steps)
        run = session.run(session.header(task_of(given, job.task), runtime), runtime)
        steps = steps_of(given, run.domain)
        session.refuse_restart(run, runtime)
        return begin.begin(steps, run)

    def debated(case: Case, run: Run) -> dict[str, Any]:
        return answer.transcript(call_unsaved(debate, opening(run.header, case)))

    def work(state: SolverState, run: Run) -> dict[str, Any]:
        # Rows are decided side by side, so their debates cannot be handed to the graph in turn.
        if isinstance(run.domain, RowDomain) and not isinstance(run.domain, ToolDomain):
            return row_list.work(state, run, partial(debated, run=run))
        return controller.work(state, run)

    def deliberate(state: SolverState, run: Run) -> dict[str, Any]:
        agenda = state["agenda"]
        case = agenda.get("case")
        assert case is not None
        run.emit("debate", purpose=case["purpose"], step=case.get("step", state["step_count"]) + 1)
        held = debated(case, run) if run.repairs else planner.plan_by_vote(case, run)
        if halt := held.pop("halt"):
            return {"agenda": halted(halt, agenda), "debate": None}
        return {
            "debate": {**held, **{key: case[key] for key in ("purpose", "belief", "situation")}}
        }

    graph = StateGraph(
        SolverState, setup.context_schema, input_schema=SolverInput, output_schema=SolverOutput
    )
    graph.add_node("begin", threaded(start, "begin"), input_schema=SolverInput)
    graph.add_node("work", bound(setup, work))
    graph.add_node("deliberate", bound(setup, deliberate))
    graph.add_node("split", bound(setup, planner.split))
    graph.add_node("execute", bound(setup, controller.execute))
    graph.add_node("act", bound(setup, act.act))
    graph.add_node("undo", bound(setup, effects.undo))
    graph.add_node("review", bound(setup, review.review))
    graph.add_node("amend", bound(setup, repair.amend))
    graph.add_node("repair", bound(setup, repair.repair))
    graph.add_node("pause", bound(setup, ending.pause))
    graph.add_node("wait", bound(setup, ending.wait))
    graph.add_node("finish", bound(setup, ending.finish))

    graph.add_edge(START, "begin")
    graph.add_edge("begin", "work")
    routes = {
        "work": ["work", "deliberate", "act", "review", "repair", "pause", "finish"],
        "split": ["work", "deliberate", "finish"],
        "execute": ["work", "act", "repair", "pause", "finish"],
        "act": ["work", "act", "review", "repair", "undo", "pause"],
        "undo": ["work", "act", "repair", "pause"],
        "review": ["work", "act", "pause"],
        "amend": ["work", "act", "undo", "repair", "pause", "finish"],
        "repair": ["work", "deliberate", "undo", "repair", "pause", "finish"],
        "wait": ["work", "deliberate", "act", "undo", "review", "repair"],
    }
    for node, targets in routes.items():
        graph.add_conditional_edges(node, by_agenda, targets)
    graph.add_conditional_edges("deliberate", by_purpose, ["split", "execute", "amend", "pause"])
    graph.add_edge("pause", "wait")
    graph.add_edge("finish", END)
    return compile_graph(graph, setup, "solve", checkpointer, setup.store, {"deliberate": debate})


def _domain(
    domain: Domain[Any] | None, tools: Sequence[Any] | None, policy: Mapping[str, Any] | None
) -> Domain[Any]:
    if tools is None and policy is None:
        return domain or Instructions()
    if domain is not None or tools is None:
        raise InputError(
            "Give either domain=, or tools= with its policy=. For tools with a goal, a state or "
            "MCP servers, write domain=Tools(tools, policy=…, goal=…)."
        )
    from ..domains.tools.domain import Tools

    return tools if isinstance(tools, Tools) and policy is None else Tools(tools, policy=policy)


def by_agenda(state: SolverState) -> str:
    return state["agenda"]["to"]


def by_purpose(state: SolverState) -> str:
    return _ACTS_ON[state["debate"]["purpose"]] if state["debate"] else "pause"
