"""What must be true of a model's turn before its calls can be judged."""

import uuid
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall

from ...models.replies import endings, is_cut_off

TRIES = 3

_BROKEN = {
    "error",
    "malformed_function_call",
    "malformed_response",
    "missing_thought_signature",
    "too_many_tool_calls",
    "unexpected_tool_call",
}
_CALLING = {"tool_call", "tool_calls", "tool_use", "function_call"}


def flaw_in(turn: Sequence[BaseMessage]) -> str | None:
    """Why a turn is neither whole calls nor an answer. An agent would take it for the end."""
    flaws = (_flaw(message) for message in turn if isinstance(message, AIMessage))
    return next(filter(None, flaws), None)


def _flaw(message: AIMessage) -> str | None:
    ended = endings(message)
    # Arguments that are cut off in a stream still parse, with 4 in place of 40.
    calls = message.tool_calls or message.invalid_tool_calls
    if is_cut_off(message) and (calls or not message.text.strip()):
        return "it was cut off at the model's token limit"
    if message.invalid_tool_calls:
        return f"its call of {message.invalid_tool_calls[0]['name'] or 'a tool'} was malformed"
    if _BROKEN.intersection(ended):
        return f"it ended with {ended[-1].upper()}"
    if _CALLING.intersection(ended) and not calls:
        return "it announced a tool call and held none"
    return None


def correction(flaw: str, tries: int) -> HumanMessage:
    """What the model is told before its next try. Raises if it has had them all."""
    if tries >= TRIES:
        raise RuntimeError(
            f"The agent's model gave no usable reply in {tries} tries: {flaw}. No call of this "
            "turn was run. Try again, or give the agent another model or a higher token limit."
        )
    return HumanMessage(
        f"Your reply was thrown away and none of its calls was run, as {flaw}. Reply again, and "
        "give each tool call complete and valid arguments."
    )


def with_own_ids(message: BaseMessage) -> BaseMessage:
    """Verdicts, approvals and results all find their call by its id."""
    if not isinstance(message, AIMessage):
        return message
    calls: dict[str, ToolCall] = {}
    for call in message.tool_calls:
        # Nine letters and digits are the one form that every provider takes.
        own = call["id"] if call["id"] and call["id"] not in calls else uuid.uuid4().hex[:9]
        calls[own] = {**call, "id": own}
    renamed = [*calls.values()]
    is_same = renamed == message.tool_calls
    return message if is_same else message.model_copy(update={"tool_calls": renamed})


def last_turn(messages: Sequence[BaseMessage]) -> tuple[Sequence[BaseMessage], list[ToolCall]]:
    """What came before the model's last turn, and that turn's calls."""
    for place in reversed(range(len(messages))):
        if isinstance(message := messages[place], AIMessage):
            return messages[:place], message.tool_calls
    return [], []
