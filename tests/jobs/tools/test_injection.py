"""Tools that take what LangChain injects, or that return a `Command`."""

from dataclasses import dataclass
from functools import partial, wraps
from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from scripted import Scripted
from traces import invoke, parent_of

from tachava import InputError, create_deliberation, create_solver

CALLER = {"configurable": {"thread_id": "1", "user": "ada", "__token": "t"}}
STEP = {"steps": ["x = look(n=1)"]}
ASKED = {"messages": [("user", "Look it up")]}
FORMS = pytest.mark.parametrize("form", [tool, lambda function: function], ids=["tool", "plain"])


@dataclass
class Tenant:
    name: str


class Account(MessagesState):
    account: str


def solver(look, model=None, policy=None, **stored):
    stored = {"checkpointer": InMemorySaver(), "store": InMemoryStore(), **stored}
    policy = {"look": {"effect": "read", **(policy or {})}}
    return create_solver(model or Scripted(), tools=[look], policy=policy, **stored)


def looking_once():
    def worker(call):
        if "lookups" in call.schema["properties"] and "Looked up" not in call.last:
            return {"lookups": ["look(n=1)"]}
        return "done()" if "x = look" in call.last else "x = look(n=1)"

    return Scripted(worker=worker)


def taking_everything(seen, is_async):
    def look(
        n: int,
        config: RunnableConfig,
        runtime: ToolRuntime[Tenant],
        whole: Annotated[dict, InjectedState],
        account: Annotated[str, InjectedState("account")],
        shelf: Annotated[BaseStore, InjectedStore()],
        call_id: Annotated[str, InjectedToolCallId],
        spare: Annotated[int, InjectedToolArg] = 7,
    ) -> str:
        """Looks."""
        seen.update(locals())
        return "found"

    async def awaited(**given):
        return look(**given)

    return wraps(look)(awaited) if is_async else look


@FORMS
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("graph", ["solver", "debate"])
def test_a_tool_gets_every_injected_argument_and_no_model_sees_one(form, is_async, graph):
    seen, model, store = {}, looking_once(), InMemoryStore()
    look = form(taking_everything(seen, is_async))
    child = (
        solver(look, model, checkpointer=None, store=None)
        if graph == "solver"
        else create_deliberation(model, tools=[look])
    )
    parent = parent_of(child, Account, checkpointer=InMemorySaver(), store=store)
    invoke(parent, {**ASKED, "account": "A7"}, CALLER, is_async=is_async, context=Tenant("acme"))
    runtime = seen["runtime"]
    for config in (seen["config"], runtime.config):
        assert CALLER["configurable"].items() <= config["configurable"].items()
        assert not [key for key in config["configurable"] if "tachava" in key or key == "job_key"]
    assert runtime.state == seen["whole"] and {*runtime.state} == {"task", "messages", "account"}
    assert [message.text for message in runtime.state["messages"]] == ["Look it up"]
    assert (seen["n"], seen["account"], seen["spare"]) == (1, "A7", 7)
    assert runtime.context == Tenant("acme") and runtime.store is seen["shelf"] is store
    assert runtime.tool_call_id == seen["call_id"] != ""
    assert any("look(n: int)" in call.text for call in model.calls)
    assert not any("shelf" in call.text for call in model.calls)


@FORMS
def test_a_model_cannot_set_an_injected_argument(form):
    made = []

    def look(n: int, task: Annotated[str, InjectedState("task")]):
        """Looks."""
        made.append(task)

    output = solver(form(look)).invoke({"steps": ["look(n=1, task='mine')"]}, CALLER)
    assert (output["status"], made) == ("paused", [])


@FORMS
def test_a_tool_writes_to_the_custom_stream_and_reaches_the_store(form):
    def look(n: int, runtime: ToolRuntime):
        """Looks."""
        runtime.stream_writer("one")
        get_stream_writer()("two")
        return get_store() is runtime.store is not None

    graph = solver(form(look))
    chunks = list(graph.stream(STEP, CALLER, stream_mode="custom"))
    assert [chunk for chunk in chunks if isinstance(chunk, str)] == ["one", "two"]
    assert graph.get_state(CALLER).values["result"] == {"x": True}


def test_the_messages_are_there_after_a_pause_and_a_partial_keeps_its_arguments():
    def look(prefix: str, n: int, runtime: ToolRuntime, config: RunnableConfig | None = None):
        return prefix + runtime.state["messages"][0].text + config["configurable"]["user"]

    graph = solver(partial(look, "> "), looking_once(), {"approve": True})
    assert graph.invoke(ASKED, CALLER)["status"] == "paused"
    output = graph.invoke(Command(resume={"approve": True}), CALLER)
    assert output["result"]["x"] == "> Look it upada"


@FORMS
@pytest.mark.parametrize("create", [create_solver, create_deliberation])
@pytest.mark.parametrize(
    ("mark", "why"),
    [
        (InjectedStore(), "no store"),
        (InjectedState("cart"), "'cart'"),
        (InjectedToolArg, "default"),
    ],
)
def test_an_argument_that_nothing_supplies_is_refused_before_any_call(form, create, mark, why):
    def look(n: int, extra: Annotated[object, mark]):
        """Looks."""

    model = Scripted()
    with pytest.raises(InputError, match=f"look needs the injected argument extra.*{why}"):
        create(model, tools=[form(look)]).invoke(ASKED)
    assert not model.calls


@FORMS
@pytest.mark.parametrize("passes_config", [False, True])
def test_a_graph_that_a_tool_calls_leaves_the_solvers_checkpoints_alone(form, passes_config):
    saver = InMemorySaver()
    builder = StateGraph(Account).add_node("inner", lambda state: {"account": "A7"})
    inner = builder.add_edge(START, "inner").compile(checkpointer=saver)

    def look(n: int, config: RunnableConfig):
        """Looks."""
        return inner.invoke({"messages": []}, config if passes_config else None)["account"]

    assert solver(form(look), checkpointer=saver).invoke(STEP, CALLER)["result"] == {"x": "A7"}
    assert not any("account" in own.checkpoint["channel_values"] for own in saver.list(None))


SAID = {"messages": [ToolMessage("found", tool_call_id="1")]}


@FORMS
@pytest.mark.parametrize(
    ("returned", "result"),
    [
        (Command(update=SAID), "found"),
        ([Command(update=SAID)], ["found"]),
        (Command(update={**SAID, "cart": [1]}), {"result": "found", "update": {"cart": [1]}}),
    ],
)
def test_a_commands_update_is_the_result(form, returned, result):
    def look(n: int):
        """Looks."""
        return returned

    assert solver(form(look)).invoke(STEP, CALLER)["result"] == {"x": result}


@FORMS
@pytest.mark.parametrize(
    ("body", "why"),
    [
        (lambda: Command(goto="other"), "steers the graph"),
        (lambda: interrupt("?"), "approve: true"),
    ],
)
def test_a_tool_that_steers_the_graph_gets_a_clear_error(form, body, why):
    def look(n: int):
        """Looks."""
        return body()

    output = solver(form(look)).invoke(STEP, CALLER)
    assert output["status"] == "paused" and why in output["reason"]


@pytest.mark.parametrize("effect", ["read", "idempotent"])
@pytest.mark.parametrize("job", [STEP, {"task": "Look it up"}])
def test_a_tool_that_keeps_failing_stops_the_step_after_one_more_vote(effect, job):
    made = []

    def look(n: int):
        made.append(n)
        raise KeyError(f"user, in request {len(made)}")

    model = Scripted(worker="x = look(n=1)")
    output = solver(look, model, {"effect": effect}).invoke(job, CALLER)
    assert output["status"] == "paused" and "user, in request 4" in output["reason"]
    assert len(made) == 4 and len(model.calls) <= 15
