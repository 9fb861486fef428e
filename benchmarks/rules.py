"""Rules on simulated workers: what a list in five wordings costs, and how often a flaw is caught.

A worker that sees the value writes only the branch at hand. One in a hundred samples slips.
Each list has a goal that fixes its result. With --max-disagreement it has none, and its rules
answer unconfirmed.
"""

import argparse
import json
import random
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from statistics import fmean
from typing import Any

from stand_ins import StandIn

from tachava import Instructions, Settings, create_solver

SLIPS = 0.01
RARE = "Add 1, but add 7 if the value is a multiple of 100"
PLAIN = {"Add": 1, "Subtract": -1, "Raise it by": 1, "Lower the value by": -1}
HIDDEN = "Take the next reading"


class Cached(Instructions):
    """Every seed comes through the same states, so each is worked out once."""

    def predict(self, belief: dict[str, Any], action: str) -> dict[str, Any]:
        return _predicted(belief["value"], action)


@cache
def _predicted(value: int, action: str) -> dict[str, Any]:
    return Instructions().predict({"value": value}, action)


def change(step: str, value: int) -> int:
    """The scorer's key, and what a sighted worker knows. `HIDDEN` names no number of its own."""
    if step in (RARE, HIDDEN):
        return 7 if value % 100 == (0 if step == RARE else 93) else 1
    words, _, number = step.rpartition(" ")
    return PLAIN[words] * int(number)


def workers(flawed_drafts: int) -> Callable[[str, random.Random], list[str]]:
    """The first so many blind drafts leave the rare case out."""
    drafts = iter(range(flawed_drafts))

    def policy(prompt: str, rng: random.Random) -> list[str]:
        step, value = re.search(r"^Step: (.*)", prompt, re.M), re.search(r"= (-?\d+)\n", prompt)
        if step is None:
            return []
        if rng.random() < SLIPS:
            return [f"value += {rng.randrange(1000, 1003)}"]
        if step[1] not in (RARE, HIDDEN):
            words, _, number = step[1].rpartition(" ")
            return [f"value {'+' if PLAIN[words] > 0 else '-'}= {number}"]
        if value:
            return [f"value += {change(step[1], int(value[1]))}"]
        whole = f"value += 7 if value % 100 == {0 if step[1] == RARE else 93} else 1"
        return ["value += 1" if next(drafts, None) is not None else whole]

    return policy


def solve(steps: list[str], seed: int, limit: float, flawed_drafts: int = 0) -> dict[str, Any]:
    value = 1
    for step in steps:
        value += change(step, value)
    model, settings = (
        StandIn(policy=workers(flawed_drafts)),
        Settings(seed=seed, max_disagreement=limit),
    )
    domain = Cached({"value": 1}, goal=None if limit else f"value == {value}")
    solver = create_solver(model, domain=domain, settings=settings)
    keys = ["status", "result", "usage", "decided_by", "assurance", "memory"]
    output = solver.invoke({"steps": steps}, output_keys=keys)
    return {
        "has_succeeded": output["status"] == "succeeded",
        "is_exact": output["result"] == {"value": value},
        "is_caught": any(r["status"] == "retired" and r["uses"] for r in output["memory"]["rules"]),
        "calls": output["usage"]["calls"],
        "by_rule": output["decided_by"].get("rule", 0),
        "verified": output["assurance"]["verified"],
    }


def five_wordings(count: int, seed: int) -> list[str]:
    rng = random.Random(seed)
    kinds = rng.choices([*PLAIN, RARE], k=count)
    return [kind if kind == RARE else f"{kind} {rng.randint(2, 999)}" for kind in kinds]


def cost(count: int, seeds: int, limit: float) -> dict[str, Any]:
    runs = [solve(five_wordings(count, seed), seed, limit) for seed in range(seeds)]
    calls = [run["calls"] for run in runs]
    return {
        "steps": count,
        "runs": seeds,
        "exact": sum(run["is_exact"] for run in runs),
        "calls": {"least": min(calls), "mean": round(fmean(calls)), "most": max(calls)},
        "least_by_rule": min(run["by_rule"] for run in runs),
        "verified": sum(run["verified"] for run in runs),
    }


FLAWS = {
    "the step names the rare case": (RARE, 3),
    "one of three workers wrote it right": (HIDDEN, 2),
    "nothing points to it": (HIDDEN, 3),
    "no worker ever writes it right": (HIDDEN, 10**6),
}


def catches(flaw: str, count: int, seeds: int, limit: float) -> dict[str, Any]:
    step, flawed_drafts = FLAWS[flaw]
    runs = [solve([step] * count, seed, limit, flawed_drafts) for seed in range(seeds)]
    tally = Counter((run["is_caught"], run["is_exact"]) for run in runs)
    return {
        "flaw": flaw,
        "steps": count,
        "caught_and_put_right": tally[True, True],
        "caught_and_wrong": tally[True, False],
        "never_adopted": tally[False, True],
        "missed": tally[False, False],
        "wrong_successes": sum(run["has_succeeded"] and not run["is_exact"] for run in runs),
        "mean_calls": round(fmean(run["calls"] for run in runs)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lists", type=int, default=10, help="lists of 20,000 steps")
    parser.add_argument("--seeds", type=int, default=200, help="for each kind of flaw")
    parser.add_argument("--steps", type=int, default=4000, help="of a list with a flawed rule")
    parser.add_argument("--max-disagreement", type=float, default=0)
    options = parser.parse_args()
    limit = options.max_disagreement
    if options.lists:
        print(json.dumps(cost(20_000, options.lists, limit)), flush=True)
    for flaw in FLAWS if options.seeds else ():
        print(json.dumps(catches(flaw, options.steps, options.seeds, limit)), flush=True)


if __name__ == "__main__":
    main()
