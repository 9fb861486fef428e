"""The silent-errors experiment through the real engine, on a simulated model.

A task is 12 steps, each a choice among four tools that passes a token on. A wrong tool raises, or
with chance `silent` returns a token of the right shape with the wrong contents, which the strict
layer cannot see. Each later call notices a wrong token with chance `trip`, and then keeps raising.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tachava import Settings, Tools, create_solver
from tachava.models.simulated.chat_model import ErrorRates, SimulatedModel

STEPS = 12
ACCURACY = 0.965
SOURCES = ("north", "east", "south", "west")
WORLDS = {"strict": (0.20, 0.35), "permissive": (0.85, 0.05)}

# As in the article, one sample decides a step, and a check is one reader with a recall of 0.75.
_ONE = {"margin": 1, "workers": 1, "advocates": 1}
ARMS: dict[str, tuple[dict[str, Any], float]] = {
    **{
        checks: ({**_ONE, "checks": checks}, 0.75)
        for checks in ("none", "tail", "batched", "every")
    },
    "default": ({}, ErrorRates().recall),
}


def chance(*what: object) -> random.Random:
    return random.Random(str(what))


def right_source(task: int, stage: int) -> str:
    return chance("source", task, stage).choice(SOURCES)


def right_token(task: int, stage: int) -> int:
    return chance("token", task, stage).randrange(1, 10**6) if stage else 0


def source(name: str, silent: float, trip: float) -> Callable[..., int]:
    def tool(task: int, stage: int, token: int) -> int:
        sound = token == right_token(task, stage - 1)
        if not sound and chance("trip", task, stage).random() < trip:
            raise ValueError("the token is not valid")
        is_right = name == right_source(task, stage)
        if not is_right and chance("silent", task, stage, name).random() >= silent:
            raise LookupError("this source does not have that stage")
        return right_token(task, stage) + (0 if sound and is_right else 10**6)

    tool.__name__ = name
    return tool


@dataclass(frozen=True)
class Choice:
    """The simulated model's key to one step."""

    state: str
    name: str

    def right(self) -> str:
        return f"t = {self.name}({self.state}, token=t)"

    def wrong(self, rng: random.Random) -> str:
        return Choice(self.state, rng.choice([s for s in SOURCES if s != self.name])).right()

    def after(self, action: str) -> None:
        return None


def read_choice(prompt: str, plan: bool) -> Choice | None:
    step = re.search(r"^Step: Pass t to (\w+), with (.*)$", prompt, re.MULTILINE)
    return Choice(step[2], step[1]) if step else None


def measure(world: str, arm: str, tasks: int) -> Counter[str]:
    settings, recall = ARMS[arm]
    model = SimulatedModel(rates=ErrorRates(error=1 - ACCURACY, recall=recall), key=read_choice)
    domain = Tools(
        [source(name, *WORLDS[world]) for name in SOURCES],
        policy={name: {"effect": "read"} for name in SOURCES},
        state={"t": 0},
    )
    solver = create_solver(model, domain=domain, settings=Settings(**settings))
    score: Counter[str] = Counter()
    for task in range(tasks):
        steps = [
            f"Pass t to {right_source(task, stage)}, with task={task}, stage={stage}"
            for stage in range(1, STEPS + 1)
        ]
        output = solver.invoke({"steps": steps}, context=Settings(seed=task))
        if output["status"] == "succeeded":
            score["success" if output["result"]["t"] == right_token(task, STEPS) else "wrong"] += 1
        score["calls"] += output["usage"]["calls"]
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--worlds", nargs="+", choices=list(WORLDS), default=list(WORLDS))
    parser.add_argument("--arms", nargs="+", choices=list(ARMS), default=list(ARMS))
    options = parser.parse_args()
    print("| tools | checks | success | confidently wrong | calls a task |\n|---|---|---|---|---|")
    for world in options.worlds:
        for arm in options.arms:
            score, tasks = measure(world, arm, options.tasks), options.tasks
            figures = (
                f"{score['success'] / tasks:.1%} | {score['wrong']} | {score['calls'] / tasks:.1f}"
            )
            print(f"| {world} | {arm} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
