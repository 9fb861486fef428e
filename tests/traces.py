"""A callback handler that records runs, and graphs that hold one of ours as a node."""

import asyncio
from dataclasses import dataclass, field

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.graph import START, MessagesState, StateGraph


@dataclass
class Span:
    kind: str
    name: str
    parent: "Span | None"  # None also if the parent had ended, as tracers then forget it
    metadata: dict = field(default_factory=dict)
    inputs: object = None
    outcome: object = None
    is_open: bool = True

    @property
    def path(self):
        return [*(self.parent.path if self.parent else ()), self.name]


class Recorder(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self):
        self.spans = {}

    def of(self, kind):
        return [span for span in self.spans.values() if span.kind == kind]

    def _start(self, kind, serialized, *, run_id, parent_run_id=None, name=None, **more):
        parent = self.spans.get(parent_run_id)
        parent = parent if parent and parent.is_open else None
        name = name or (serialized or {}).get("name")
        self.spans[run_id] = Span(kind, name, parent, more.get("metadata"), more.get("inputs"))

    def on_chain_start(self, serialized, inputs, **more):
        self._start("chain", serialized, **more)

    def on_chat_model_start(self, serialized, messages, **more):
        self._start("model", serialized, **more)

    def on_tool_start(self, serialized, input_str, **more):
        self._start("tool", serialized, **more)

    def _end(self, outcome, *, run_id, **_):
        assert self.spans[run_id].is_open
        self.spans[run_id].outcome, self.spans[run_id].is_open = outcome, False

    on_chain_end = on_chain_error = on_llm_end = on_llm_error = on_tool_end = on_tool_error = _end


def parent_of(child, state=MessagesState, **compiled):
    builder = StateGraph(state).add_node("child", child).add_edge(START, "child")
    return builder.compile(name="parent", **compiled)


def invoke(graph, given, config=None, *, is_async=False, **options):
    if is_async:
        return asyncio.run(graph.ainvoke(given, config, **options))
    return graph.invoke(given, config, **options)
