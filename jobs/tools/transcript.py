"""A job with tools as a list of chat messages, for the functions in a policy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from ...state import values
from .belief import UNDONE, Scratchpad, ToolBelief


@dataclass
class JobChat:
    """What has been said in a run, as of the latest node."""

    system: str = ""
    task: str = ""
    turns: Sequence[BaseMessage] = ()
    answers: Mapping[str, str] = field(default_factory=dict)  # the user's, by question

    def messages(self, scratchpad: Scratchpad, belief: ToolBelief) -> list[BaseMessage]:
        """The system prompt, the turns, the task, the user's answers, and then the calls."""
        chat: list[BaseMessage] = [SystemMessage(self.system)] if self.system else []
        chat += [turn for turn in self.turns if not isinstance(turn, SystemMessage)]
        said = [turn.text.strip() for turn in chat if isinstance(turn, HumanMessage)]
        task = self.task.strip()
        if task and task not in said:
            chat.append(HumanMessage(self.task))
        since = said[len(said) - said[::-1].index(task) :] if task in said else []
        for question, answer in self.answers.items():
            if answer not in since:  # one that came by chat is among the turns
                chat += [AIMessage(question), HumanMessage(answer)]
        return [*chat, *_calls(scratchpad, belief)]


def _calls(scratchpad: Scratchpad, belief: ToolBelief) -> Iterator[BaseMessage]:
    """Each call that returned a result and has not been undone."""
    for number, entry in enumerate(scratchpad.entries(belief)):
        if "call" in entry and not entry["did"].startswith(UNDONE):
            (name, args, result), call_id = scratchpad.value(entry["call"]), f"call_{number}"
            call = {"name": name, "args": values.with_floats(args), "id": call_id}
            yield AIMessage("", tool_calls=[call])
            text = result if isinstance(result, str) else values.to_json(result)
            yield ToolMessage(text, tool_call_id=call_id, name=name)
