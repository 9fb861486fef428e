"""The guard's workers: further samples of the agent's own turn, none of which is run.

A slip is unlikely to come again, so a call that the other samples do not make is in doubt. They are
drawn until the call leads every rival by a margin, or falls behind one.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.constants import TAG_NOSTREAM

from ...state import values
from ...state.text import SENTENCE, words_in
from . import turns

# A close vote may draw so many times the samples of its first wave.
MOST_WAVES = 3

Draw = Callable[[int], list[AIMessage]]


class Choice(NamedTuple):
    """What one sample of the turn does."""

    calls: frozenset[str]  # the `call_key` of each guarded call
    action: str  # the whole turn, as the judges are shown it


def call_key(tool: str, arguments: dict[str, Any]) -> str:
    """Equal for calls that differ only in the wording of a sentence, or in letter case."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(own) for name, own in value.items()}
        if isinstance(value, list):
            return [*map(plain, value)]
        if isinstance(value, str):
            return "…" if words_in(value) >= SENTENCE else value.strip().casefold()
        return value

    return values.canonical([tool, plain(arguments)])


def vote(own: Choice, draw: Callable[[int], Sequence[Choice]], samples: int) -> dict[str, int]:
    """The votes by action, with the agent's own turn first.

    A sample backs that turn if it makes all its guarded calls, or some of them and no others, as an
    agent may do in one turn or in several. The samples that make no guarded call are one rival.
    """
    votes, shown = Counter({own.calls: 1}), {own.calls: own.action}
    drawn, wanted = 0, samples
    while wanted > 0 and (choices := draw(wanted)):
        drawn += wanted
        for calls, action in choices:
            backs = bool(calls) and (calls <= own.calls or calls >= own.calls)
            votes[key := own.calls if backs else calls] += 1
            shown.setdefault(key, action)
        rivals = [count for calls, count in votes.items() if calls != own.calls]
        lead = votes[own.calls] - max(rivals, default=0)
        # Where no two agree, as with a title that the agent makes up, more would settle nothing.
        is_settled = not rivals or lead < 0 or max(votes.values()) == 1
        # No fewer could bring the lead to the margin, or below 0.
        wanted = 0 if is_settled else min(samples - lead, lead + 1, MOST_WAVES * samples - drawn)
    return {shown[calls]: count for calls, count in votes.items()}


@dataclass(frozen=True)
class TurnSampler:
    """Asks the agent's model again, with the messages that it was sent for its own turn.

    The model is called directly, so that other middleware neither counts nor acts on a sample.
    """

    request: ModelRequest[Any]
    messages: Sequence[BaseMessage]
    loop: asyncio.AbstractEventLoop | None = None  # the agent's, if it runs asynchronously

    def __call__(self, count: int) -> list[AIMessage]:
        """The usable ones of so many samples. One that fails is no vote."""
        request = self.request
        # A tool that is given as a dict may be one that the provider itself would run.
        tools = [tool for tool in request.tools if isinstance(tool, BaseTool)]
        model = request.model.bind_tools(
            tools, tool_choice=request.tool_choice, **request.model_settings
        )
        config: RunnableConfig = {
            "run_name": "worker",
            "tags": [TAG_NOSTREAM],
            "metadata": {"tachava_role": "worker"},
        }
        inputs: list[Any] = [list(self.messages)] * count
        if self.loop is None:
            replies = model.batch(inputs, config, return_exceptions=True)
        else:
            asked = model.abatch(inputs, config, return_exceptions=True)
            replies = asyncio.run_coroutine_threadsafe(asked, self.loop).result()
        return [r for r in replies if isinstance(r, AIMessage) and not turns.flaw_in([r])]
