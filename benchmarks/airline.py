"""The guard on tau-bench's recorded runs of an airline's agent, with the example's checks.

Each recorded call that changes things is made again through `create_agent`, after the conversation
that came before it. No further samples or verdicts were recorded, so the samples repeat the call
and the judges object to nothing: only the checks stop calls. A call that the airline's system
refused changed nothing, and is left out.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Self

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool

from tachava import DeliberationMiddleware

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from airline_guard import CHECKS

# The right calls of these tasks break the written policy themselves.
UNSOUND = (4, 10, 26, 34, 46)


class Repeating(BaseChatModel):
    """Makes one call whenever it is asked, until that call has been answered."""

    turn: AIMessage
    after: int  # messages

    @property
    def _llm_type(self) -> str:
        return "repeating"

    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        reply = self.turn.model_copy() if len(messages) == self.after else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Listening(BaseChatModel):
    """A judge who objects to nothing, and keeps its prompts."""

    serial: ClassVar[bool] = True
    prompts: Any

    @property
    def _llm_type(self) -> str:
        return "listening"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        self.prompts.append("\n".join(message.text for message in messages))
        return ChatResult(generations=[ChatGeneration(message=AIMessage('{"objections": []}'))])


def read(path: Path) -> list[dict[str, Any]]:
    runs = map(json.loads, path.read_text().splitlines())
    return [run for run in runs if run["task"] not in UNSOUND]


def refusal(before: Sequence[BaseMessage], turn: AIMessage, prompts: list[str]) -> str | None:
    """Why the guard stops a turn's call, if it does."""
    (call,) = turn.tool_calls
    schema = {"type": "object", "properties": {name: {} for name in call["args"]}}
    tool = StructuredTool(name=call["name"], args_schema=schema, func=lambda **_: "Made.")
    policy = {tool.name: {"require": CHECKS[tool.name]}}
    guard = DeliberationMiddleware(Listening(prompts=prompts), policy=policy)
    model = Repeating(turn=turn, after=len(before))
    agent = create_agent(model, [tool], system_prompt=before[0].text, middleware=[guard])
    given: Any = {"messages": before[1:]}
    reply = agent.invoke(given)["messages"][-2]
    return reply.text if reply.status == "error" else None


def measure(runs: Sequence[dict[str, Any]], *, verbose: bool = False) -> Counter[str]:
    total = Counter[str]()
    for run in runs:
        messages, stopped = convert_to_messages(run["messages"]), list[bool]()
        for place, (turn, result) in enumerate(pairwise(messages)):
            if not (isinstance(turn, AIMessage) and isinstance(result, ToolMessage)):
                continue
            call, prompts = turn.tool_calls[0], list[str]()
            if call["name"] not in CHECKS or result.text.startswith("Error"):
                continue
            why = refusal(messages[:place], turn, prompts)
            is_right = (
                run["passed"] or {"name": call["name"], "args": call["args"]} in run["right_writes"]
            )
            if is_right:
                total.update({"right calls": 1, "right calls refused": why is not None})
            else:
                stopped.append(why is not None)
            whole = [all(m.text in prompt for m in messages[: place + 1]) for prompt in prompts]
            total.update({"judges": len(whole), "judges who saw everything": sum(whole)})
            if verbose and is_right == bool(why):
                why = why or "a wrong call passed"
                print(f"  task {run['task']}.{run['trial']} {call['name']}: {why}")
        if stopped:
            total.update(
                {"runs with a wrong call": 1, "stopped": stopped[0], "all stopped": all(stopped)}
            )
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--halves", nargs="+", type=int, choices=(0, 1), default=[0, 1])
    parser.add_argument("--verbose", action="store_true", help="print each call that is misjudged")
    options = parser.parse_args()
    for half in options.halves:
        runs = [run for run in read(options.file) if run["task"] // 2 % 2 == half]
        print(json.dumps({"half": half, **measure(runs, verbose=options.verbose)}), flush=True)


if __name__ == "__main__":
    main()
