"""Each use of a library's private name still works, and `private_api.py` has all of them."""

import ast
import importlib
import inspect
from pathlib import Path

import loopback
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, RetryPolicy, interrupt
from typing_extensions import TypedDict

from tachava import private_api
from tachava.state.tracing import context_with

THREAD = {"configurable": {"thread_id": "1"}}
NOWHERE = {"api_key": "none", "base_url": "http://127.0.0.1:9"}  # no test here calls it


class State(TypedDict, total=False):
    seen: object


def graph_of(body, checkpointer=None, **options):
    """A graph whose one node gives `body` its `configurable`, and keeps the result as `seen`."""

    def node(state, config):
        return {"seen": body(config["configurable"])}

    builder = StateGraph(State).add_node(node, **options).add_edge(START, "node")
    return builder.compile(checkpointer=checkpointer)


def test_a_node_finds_the_checkpointer_of_its_graph():
    saver = InMemorySaver()
    graph = graph_of(lambda at: private_api.checkpointer_in(at) is saver, saver)
    assert graph.invoke({}, THREAD)["seen"] and private_api.checkpointer_in({}, "own") == "own"


def test_a_node_reads_the_state_of_its_graph():
    assert graph_of(private_api.graph_state).invoke({"seen": 1})["seen"] == {"seen": 1}
    assert private_api.graph_state({}) == {}


def test_a_detached_graph_saves_nothing_and_cannot_interrupt():
    saver = InMemorySaver()

    def inner(at):
        try:
            context_with({"configurable": private_api.detached(at, get_runtime())}).run(
                interrupt, 1
            )
        except KeyError as error:
            return private_api.is_detached_interrupt(error)

    def outer(at):
        config = {"configurable": private_api.detached(at, get_runtime())}
        return graph_of(inner, saver).invoke({}, config)["seen"]

    assert graph_of(outer, saver).invoke({}, THREAD)["seen"] is True
    assert len(list(saver.list(None))) == 3  # the outer graph's input, start and node


@pytest.mark.parametrize("durability", [None, "sync", "async", "exit"])
def test_a_node_knows_whether_every_step_is_saved(durability):
    graph = graph_of(private_api.saves_every_step, InMemorySaver())
    assert graph.invoke({}, THREAD, durability=durability)["seen"] == (durability != "exit")


def test_a_node_knows_which_checkpoint_is_replayed():
    graph = graph_of(private_api.replayed_checkpoint, InMemorySaver())
    assert graph.invoke({}, THREAD)["seen"] is None
    before = list(graph.get_state_history(THREAD))[1].config
    assert graph.invoke(None, before)["seen"] == before["configurable"]["checkpoint_id"]


def test_namespaces_are_counted_as_langgraph_counts_them():
    inner = graph_of(lambda at: at["checkpoint_ns"].rpartition("|")[0])

    def names(at):
        taken = [private_api.next_namespace(at) for _ in range(2)] + [inner.invoke({})["seen"]]
        return [name.removeprefix(at["checkpoint_ns"]) for name in taken]

    assert graph_of(names).invoke({})["seen"] == ["", "|1", "|2"]


def test_a_retry_resumes_a_subgraph_in_the_namespace_of_the_first_attempt():
    runs, homes = [], []
    inner = graph_of(runs.append)

    def call(at):
        homes.append(private_api.next_namespace(at))
        pinned = private_api.in_namespace(at, homes[0], resume=len(homes) > 1)
        inner.invoke({}, {"configurable": pinned})
        if len(homes) == 1:
            raise ConnectionError

    graph_of(call, InMemorySaver(), retry_policy=RetryPolicy(0, jitter=False)).invoke({}, THREAD)
    assert (len(set(homes)), len(runs)) == (2, 1)


def test_a_reply_that_names_no_interrupt_is_seen_stored_and_used_up():
    saver, seen = InMemorySaver(), []

    def ask(at):
        seen.append(private_api.unaddressed_reply(at, use_up=True))
        interrupt("?")

    graph = graph_of(ask, saver)
    graph.invoke({}, THREAD)
    assert "__interrupt__" in graph.invoke(Command(resume="yes"), THREAD)
    assert seen == [None, "yes"]
    assert (*private_api.UNADDRESSED_REPLY, "yes") in saver.get_tuple(THREAD).pending_writes


def test_a_reply_to_the_first_interrupt_does_not_reach_the_second():
    def ask_twice(at):
        private_api.drop_misaddressed_reply(at)
        return [interrupt(1), interrupt(2)]

    graph = graph_of(ask_twice, InMemorySaver())
    (first,) = graph.invoke({}, THREAD)["__interrupt__"]
    for _ in range(2):
        (second,) = graph.invoke(Command(resume={first.id: "a"}), THREAD)["__interrupt__"]
    assert graph.invoke(Command(resume={second.id: "b"}), THREAD)["seen"] == ["a", "b"]


def test_a_model_tells_its_provider_and_name():
    model = ChatOpenAI(model="gpt-5", **NOWHERE)
    assert private_api.provider_and_name(model) == ("openai", "gpt-5")


def test_a_model_answers_untraced():
    model = FakeListChatModel(responses=["four"])
    assert private_api.generate_untraced(model, [HumanMessage("2 + 2?")]).text == "four"


def test_the_original_model_answers_for_its_copy():
    original = FakeListChatModel(responses=["one", "two"])
    private_api.delegate_generation(copy := original.model_copy(), original)
    assert [copy.invoke("?").text, original.invoke("?").text] == ["one", "two"]


def test_only_the_copy_of_an_anthropic_model_stops_retrying():
    original = ChatAnthropic(model="claude-haiku-4-5", max_retries=2, **NOWHERE)
    private_api.stop_anthropic_retries(copy := original.model_copy(), original)
    assert (copy._client.max_retries, original._client.max_retries) == (0, 2)


def test_an_openai_model_tells_which_api_it_chose():
    models = [ChatOpenAI(model="gpt-5", **NOWHERE, **o) for o in ({}, {"truncation": "auto"})]
    assert [*map(private_api.uses_responses_api, models)] == [False, True]


def test_an_ollama_server_describes_its_model():
    with loopback.Loopback(lambda *_: "") as server:
        name, _, url = server.model("ollama").removeprefix("ollama:").partition("@")
        assert private_api.show_ollama_model(ChatOllama(model=name, base_url=url)).modelinfo


# The library classes whose objects the source handles, or which it subclasses.
LIBRARY_CLASSES = {
    "langchain.agents.middleware": ["AgentMiddleware"],
    "langchain_anthropic": ["ChatAnthropic"],
    "langchain_core.tools": ["StructuredTool"],
    "langchain_google_genai": ["ChatGoogleGenerativeAI"],
    "langchain_ollama": ["ChatOllama"],
    "langchain_openai": ["ChatOpenAI"],
    "langgraph.checkpoint.postgres": ["PostgresSaver"],
    "langgraph.checkpoint.sqlite": ["SqliteSaver"],
    "langgraph.graph.state": ["CompiledStateGraph"],
    "langgraph.store.postgres": ["PostgresStore"],
    "langgraph.store.sqlite": ["SqliteStore"],
}
# Overriding these is the documented way to write a chat model.
CHAT_MODEL_HOOKS = {"_generate", "_llm_type"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@pytest.fixture(scope="module")
def private_members():
    kinds = [
        getattr(importlib.import_module(module), name)
        for module, names in LIBRARY_CLASSES.items()
        for name in names
    ]
    return {name for kind in kinds for name in dir(kind) if is_private(name)}


def private_uses(source, members):
    """Yield each private import, member, override and config key in a module's source."""
    imported = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom(module=str(module), level=0) if module.startswith("lang"):
                imported |= (names := {name.name for name in node.names})
                yield from filter(is_private, [*module.split("."), *names])
            case ast.alias(name=name) if name.startswith("lang"):
                yield from filter(is_private, name.split("."))
            case ast.Attribute(attr="__closure__" | "__class__"):
                yield node.attr
            case ast.Attribute(attr=name) if ast.unparse(node.value) not in ("self", "super()"):
                yield from {name} & members
            case ast.ClassDef() if imported & {ast.unparse(b).split("[")[0] for b in node.bases}:
                used = {getattr(n, "attr", None) or getattr(n, "name", "") for n in ast.walk(node)}
                yield from used & members - CHAT_MODEL_HOOKS
            case ast.Constant(value=str(text)) if text.startswith("__pregel"):
                yield text


def test_no_other_module_uses_a_private_name_of_the_libraries(private_members):
    allowed = Path(inspect.getfile(private_api))
    packages = [path.parent for path in allowed.parent.glob("*/__init__.py")]
    paths = [*allowed.parent.glob("*.py"), *(p for top in packages for p in top.rglob("*.py"))]
    uses = {path: {*private_uses(path.read_text("utf-8"), private_members)} for path in paths}
    assert {"_internal", "_interrupt_id", "_client", "_generate"} <= uses.pop(allowed)
    assert len(uses) > 100 and {path: names for path, names in uses.items() if names} == {}
