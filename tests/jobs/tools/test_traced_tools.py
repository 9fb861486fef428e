"""What LangChain's callbacks, and OpenTelemetry through them, see of a job with tools."""

import sys
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, field_validator
from scripted import Parallel, Scripted, objecting
from traces import Recorder, invoke, parent_of

from tachava import Settings, Tools, create_deliberation, create_solver

THREAD = {"configurable": {"thread_id": "1"}}
ASYNC = pytest.mark.parametrize("is_async", [False, True])
READ = {"effect": "read"}


def tool_runs(graph, given, is_async=False):
    recorder = Recorder()
    invoke(graph, given, {**THREAD, "callbacks": [recorder]}, is_async=is_async)
    assert not [span for span in recorder.spans.values() if span.is_open]
    return recorder


def solver(tools, model=None, **domain):
    stored = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    return create_solver(model or Scripted(), domain=Tools(tools, **domain), **stored)


def ask_now(n: int):
    """Asks a model."""
    return FakeListChatModel(responses=["yes"], name="inner").invoke("?").text


async def ask_later(n: int):
    """Asks a model."""
    return (await FakeListChatModel(responses=["yes"], name="inner").ainvoke("?")).text


@ASYNC
@pytest.mark.parametrize("own", [ask_now, ask_later, tool(ask_now), tool(ask_later)])
def test_a_call_is_one_run_under_its_node_and_over_what_the_tool_calls(own, is_async):
    name = getattr(own, "name", None) or own.__name__
    recorder = tool_runs(solver([own]), {"steps": [f"{name}(n=1)"]}, is_async)
    (run,) = recorder.of("tool")
    assert (run.path, run.inputs, run.outcome) == (["solve", "act", name], {"n": 1}, "yes")
    assert [call.parent for call in recorder.of("model") if call.name == "inner"] == [run]


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def _even(cls, n):
        raise ValueError("odd")


def look(n: int):
    """Looks."""
    raise ValueError("odd")


@pytest.mark.parametrize("own", [look, tool(look), tool(args_schema=Even)(look)])
def test_each_failed_call_is_a_run_with_its_error(own):
    runs = tool_runs(solver([own], policy={"look": READ}), {"steps": ["look(n=1)"]}).of("tool")
    assert len(runs) == 4
    assert all(isinstance(run.outcome, Exception) and "odd" in str(run.outcome) for run in runs)


def test_undos_and_the_calls_of_checks_are_runs():
    made = []

    def put():
        made.append("put")

    def take():
        made.append("take")

    def is_there():
        made.append("is_there")
        return made.count("put") > 1

    policy = {"put": {"undo": "take()", "ensure": "is_there()"}, "is_there": READ}
    runs = tool_runs(solver([put, take, is_there], policy=policy), {"steps": ["put()"]}).of("tool")
    assert [run.name for run in runs] == made and "take" in made
    assert {run.parent.name for run in runs} == {"act", "undo"}


def test_the_call_of_an_mcp_tool_is_one_run(tmp_path):
    script = Path(tmp_path, "server.py")
    script.write_text(
        "from fastmcp import FastMCP\nserver = FastMCP()\n"
        "@server.tool\ndef double(n: int) -> int:\n    return 2 * n\nserver.run(show_banner=False)"
    )
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    mcp = {"own": {"command": sys.executable, "args": [str(script)], "env": quiet}}
    (run,) = tool_runs(solver([], mcp=mcp), {"steps": ["x = double(n=2)"]}).of("tool")
    assert (run.path, run.inputs, run.outcome) == (["solve", "act", "double"], {"n": 2}, 4)


@ASYNC
def test_a_lookup_that_several_workers_ask_for_is_one_run(is_async):
    def worker(call):
        return "yes" if "Looked up" in call.last else {"lookups": ["ask_now(n=1)"]}

    graph = create_deliberation(Parallel(worker=worker), tools=[ask_now])
    (run,) = tool_runs(graph, {"task": "Is it?"}, is_async).of("tool")
    assert run.path == [graph.name, "worker", "ask_now"]


@pytest.fixture
def exporter():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    yield exporter
    LangChainInstrumentor().uninstrument()
    provider.shutdown()


@ASYNC
@pytest.mark.parametrize("is_node", [False, True])
def test_one_opentelemetry_trace_holds_every_role_and_tool(exporter, is_async, is_node):
    @tool
    async def stock(item: str) -> int:
        """Counts an item."""
        return 3

    def reserve(item: str) -> str:
        return "reserved"

    def worker(call):
        steps = ("n = stock(item='pen')", "r = reserve(item='pen')")
        return next((step for step in steps if step not in call.last), "done()")

    model = Parallel(worker=worker, critique=objecting("stock"), ruling={"choice": "A"})
    beliefs = {
        "hypotheses": {"empty": 0.5, "full": 0.5},
        "probes": {"stock": {"result > 0": "estimate"}},
    }
    domain = Tools([stock, reserve], policy={"stock": READ}, beliefs=beliefs)
    graph = create_solver(model, domain=domain, settings=Settings(strategy="debate", seed=1))
    graph = parent_of(graph) if is_node else graph
    invoke(graph, {"messages": [("user", "Reserve a pen")]}, is_async=is_async)

    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}
    assert len({span.context.trace_id for span in spans.values()}) == 1
    assert [span.name for span in spans.values() if span.parent is None] == [graph.name]

    def of(kind):
        found = (s for s in spans.values() if s.attributes["openinference.span.kind"] == kind)
        return [(spans[span.parent.span_id].name, span.name) for span in found]

    assert of("TOOL") == [("act", "stock"), ("act", "reserve")]
    assert len(of("LLM")) == len(model.calls)
    assert {role for _, role in of("LLM")} == {"planner", "worker", "advocate", "consolidator"}
    assert {node for node, _ in of("LLM")} <= {*create_solver(model).nodes}
