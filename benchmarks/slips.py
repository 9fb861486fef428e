"""The guard on a simulated agent that makes a wrong call in one sample of four.

Every wrong call is the same one, so the slips back each other. The judges cannot tell right from
wrong: an advocate objects to a candidate at random, and the consolidator upholds nothing.
"""

import argparse
import json
import random
import re
from collections import Counter
from typing import Any, ClassVar, Self

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tachava import DeliberationMiddleware

RIGHT, WRONG = 40, 90


class Slipping(BaseChatModel):
    """Takes the amount of each call from `amounts`."""

    amounts: Any

    @property
    def _llm_type(self) -> str:
        return "slipping"

    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        reply = AIMessage("Done.")
        if not isinstance(messages[-1], ToolMessage):
            call = {"name": "refund", "args": {"amount": self.amounts()}, "id": "1"}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Blind(BaseChatModel):
    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True

    objects: Any  # called once for each call, and says whether to object

    @property
    def _llm_type(self) -> str:
        return "blind"

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        label = re.findall(r"(?m)^([A-Z]): ", messages[-1].text)[0]
        objections = [{"candidate": label, "flaw": "It is wrong."}] * self.objects()
        reply = {"objections": objections, "questions": [], "choice": label, "upheld": []}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(json.dumps(reply)))])


def refund(amount: int) -> str:
    """Pay money back."""
    return "paid"


def measure(first: int, turns: int, error: float, false_alarms: float) -> dict[str, float]:
    """Of turns whose own call pays `first`: the share stopped, and the guard's mean calls."""
    draw, count, own = random.Random(first), Counter[str](), list[int]()

    def amounts() -> int:
        if own:
            return own.pop()
        count["calls"] += 1
        return WRONG if draw.random() < error else RIGHT

    def objects() -> bool:
        count["calls"] += 1
        return draw.random() < false_alarms

    guard = DeliberationMiddleware(Blind(objects=objects))
    agent = create_agent(Slipping(amounts=amounts), [refund], middleware=[guard])
    for _ in range(turns):
        own.append(first)
        asked: Any = {"messages": [("user", f"Refund {RIGHT}.")]}
        count["stopped"] += agent.invoke(asked)["messages"][-2].status == "error"
    return {name: count[name] / turns for name in ("stopped", "calls")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--error", type=float, default=0.25)
    parser.add_argument("--false-alarms", type=float, default=0.05)
    options = parser.parse_args()
    for name, first in (("wrong", WRONG), ("right", RIGHT)):
        found = measure(first, options.turns, options.error, options.false_alarms)
        print(json.dumps({"call": name, **found}), flush=True)


if __name__ == "__main__":
    main()
