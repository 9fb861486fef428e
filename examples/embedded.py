"""The graphs inside an application: the solver as a node, and deliberation as an agent's tool."""

from typing import Any

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

from tachava import create_deliberation, create_solver


class Books(TypedDict, total=False):
    entries: list[str]
    summary: str
    # Keys that the solver reads and writes.
    steps: list[str]
    status: str
    result: dict[str, Any]


def bookkeeper(model: Any, checkpointer: Any = None, store: Any = None) -> Any:
    """The solver has no saver or store of its own, and so uses its parent's."""
    graph = StateGraph(Books)
    graph.add_node("prepare", lambda books: {"steps": ["Start with 0", *books["entries"]]})
    graph.add_node("solve", create_solver(model))
    graph.add_node("sum_up", lambda books: {"summary": f"{books['status']}: {books['result']}"})
    graph.add_edge(START, "prepare")
    graph.add_edge("prepare", "solve")
    graph.add_edge("solve", "sum_up")
    return graph.compile(checkpointer=checkpointer, store=store)


def careful_agent(agent_model: Any, model: Any, checkpointer: Any = None) -> Any:
    deliberation = create_deliberation(model)

    @tool
    def deliberate(question: str) -> str:
        """Have a panel debate a hard question. Give all the facts that it needs."""
        return deliberation.invoke({"task": question})["messages"][-1].text

    return create_agent(agent_model, [deliberate], checkpointer=checkpointer)
