"""An agent whose refunds must get past the verifier, the advocates and the consolidator.

Usage: python examples/guarded_agent.py [CHECKING_MODEL [AGENT_MODEL]]

Without AGENT_MODEL the agent follows a script: it tries an amount that the policy forbids, then
one that only a reader of the request can tell is wrong, and then the right one.
"""

import sys
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from tachava import DeliberationMiddleware


def refund(order_id: str, amount: float) -> str:
    """Pay money back to the customer of an order."""
    return f"Refunded {amount:g} on {order_id}."


class ScriptedAgent(GenericFakeChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self


def scripted() -> ScriptedAgent:
    calls = [
        {"name": "refund", "args": {"order_id": "A-17", "amount": amount}, "id": str(amount)}
        for amount in (400, 90, 40)
    ]
    turns = [*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("Done.")]
    return ScriptedAgent(messages=iter(turns))


def main(checking_model: Any = None, agent_model: Any = None) -> None:
    guard = DeliberationMiddleware(
        checking_model,
        samples=3 if agent_model else 0,
        tools=[refund],
        policy={"refund": {"require": "amount <= 100"}},
    )
    agent = create_agent(agent_model or scripted(), [refund], middleware=[guard])
    asked: Any = {"messages": [("user", "Please refund 40 dollars on order A-17.")]}
    for message in agent.invoke(asked)["messages"]:
        calls = [call["args"] for call in getattr(message, "tool_calls", ())]
        print(f"{message.type}: {message.text or calls}")


if __name__ == "__main__":
    main(*sys.argv[1:])
