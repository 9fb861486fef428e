"""Every use that tachava makes of a private name of LangGraph, LangChain or a provider's package.

Each function says why the public API is not enough. `tests/test_private_api.py` tests each one
against the installed libraries, and checks that no other module uses such a name. `Configurable`
is the `configurable` part of a config.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_READ,
    CONFIG_KEY_REPLAY_STATE,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    NULL_TASK_ID,
    RESUME,
)
from langgraph.runtime import Runtime
from langgraph.types import _interrupt_id

Configurable = Mapping[str, Any]

# The task id and the channel under which a checkpoint holds a reply that names no interrupt.
# LangGraph has no way to take such a reply back.
UNADDRESSED_REPLY = (NULL_TASK_ID, RESUME)


def checkpointer_in(configurable: Configurable, default: Any = None) -> Any:
    """Return the checkpointer that a parent graph or a server lends. `Runtime` has only a store."""
    return configurable.get(CONFIG_KEY_CHECKPOINTER, default)


def saves_every_step(configurable: Configurable) -> bool:
    """Whether the running graph's durability is other than "exit", which no node is told."""
    return configurable.get(CONFIG_KEY_DURABILITY) != "exit"


def replayed_checkpoint(configurable: Configurable) -> str | None:
    """Return the checkpoint that is being replayed. Under "exit", no saved record shows it."""
    replay = configurable.get(CONFIG_KEY_REPLAY_STATE)
    return replay and replay.checkpoint_id


def next_namespace(configurable: Configurable) -> str:
    """Take the checkpoint namespace that LangGraph would give this task's next subgraph."""
    calls = configurable[CONFIG_KEY_SCRATCHPAD].subgraph_counter()
    return configurable["checkpoint_ns"] + (f"|{calls}" if calls else "")


def in_namespace(configurable: Configurable, namespace: str, *, resume: bool) -> dict[str, Any]:
    """Return the `configurable` that starts or resumes a subgraph in exactly this namespace.

    LangGraph numbers the subgraphs of a task through all its attempts, so a retry would otherwise
    never find the checkpoints of the attempt before.
    """
    uncounted = replace(configurable[CONFIG_KEY_SCRATCHPAD], subgraph_counter=lambda: 0)
    latest = {CONFIG_KEY_RESUMING: True, CONFIG_KEY_REPLAY_STATE: None} if resume else {}
    return {**configurable, "checkpoint_ns": namespace, CONFIG_KEY_SCRATCHPAD: uncounted, **latest}


def unaddressed_reply(configurable: Configurable, *, use_up: bool = False) -> Any:
    """Return this invocation's reply that names no interrupt. With `use_up`, no interrupt gets it.

    `interrupt` does not tell how its reply was sent, or whether one is left over.
    """
    return configurable[CONFIG_KEY_SCRATCHPAD].get_null_resume(use_up)


def drop_misaddressed_reply(configurable: Configurable) -> None:
    """Forget a reply that was sent to this task's first interrupt and handed to a later one.

    LangGraph does that for the sake of older clients, and no public setting stops it.
    """
    replies, task = configurable[CONFIG_KEY_SCRATCHPAD].resume, configurable["checkpoint_ns"]
    by_id, first = configurable.get(CONFIG_KEY_RESUME_MAP) or {}, _interrupt_id(task, 0)
    while len(replies) > 1 and first in by_id and replies[-1] is by_id[first]:
        if _interrupt_id(task, len(replies) - 1) in by_id:
            return
        replies.pop()


def graph_state(configurable: Configurable) -> dict[str, Any]:
    """Return the running graph's state. A node that a `Send` started is given only a part of it."""
    if (read := configurable.get(CONFIG_KEY_READ)) is None:
        return {}
    channels = read.args[1]  # as `ToolNode` finds them
    return read([name for name in channels if not name.startswith(("__", "branch:", "join:"))])


def detached(configurable: Configurable, runtime: Runtime[Any]) -> dict[str, Any]:
    """Return a node's `configurable` for code that is not a part of its graph.

    `get_store` and `get_stream_writer` still work. A graph that is called with it saves nothing:
    it has the same `thread_id`, and with the same checkpointer would overwrite the thread.
    """
    kept = {
        key: value
        for key, value in configurable.items()
        if not key.startswith("__pregel_") and key not in ("checkpoint_id", "checkpoint_map")
    }
    outside = replace(runtime, execution_info=None)
    return {**kept, CONFIG_KEY_RUNTIME: outside, CONFIG_KEY_CHECKPOINTER: None}


def is_detached_interrupt(error: BaseException) -> bool:
    """Whether this is what `interrupt` raises under a `detached` config."""
    return isinstance(error, KeyError) and error.args == (CONFIG_KEY_SCRATCHPAD,)


def provider_and_name(model: BaseChatModel) -> tuple[str, str | None]:
    """Return the model's provider and name, which LangChain tells only to a call's callbacks."""
    described = model._get_ls_params()
    return described.get("ls_provider", ""), described.get("ls_model_name")


def generate_untraced(model: BaseChatModel, messages: Sequence[BaseMessage], **options: Any) -> Any:
    """Return the model's message. `invoke` would take longer than an in-process model itself."""
    return model._generate(list(messages), **options).generations[0].message


def delegate_generation(copy: BaseChatModel, original: BaseChatModel) -> None:
    """Have the original answer for its copy, so that what it counts or records stays in one place.

    No argument of `invoke` turns off a model's cache, so a copy must be called.
    """
    object.__setattr__(copy, "_generate", original._generate)


def stop_anthropic_retries(copy: Any, original: Any) -> None:
    """Turn off the retries of a copied `ChatAnthropic`, whose cached client ignores the field."""
    object.__setattr__(copy, "_client", original._client.with_options(max_retries=0))


def uses_responses_api(model: Any) -> bool:
    """Whether a `ChatOpenAI` calls the Responses API. Its field is None if it chooses by itself."""
    return model._use_responses_api({})


def show_ollama_model(model: Any) -> Any:
    """Ask a `ChatOllama`'s server about the model. Only its own client has all its credentials."""
    return model._client.show(model.model)
