"""Tiger and Mastermind, with simulated models (see `stand_ins`)."""

import argparse
import json
import random
import re
import statistics
import sys
from functools import cache
from pathlib import Path
from typing import Any

from stand_ins import StandIn

from tachava import Pomdp, Settings, create_solver

EXAMPLES = Path(__file__).parent.parent / "examples"
TIGER = EXAMPLES / "doors.pomdp"
EATEN = {"reward <= -100": 0.05}


def trusting(prompt: str, rng: random.Random) -> list[str]:
    """Opens the door away from the last sound. Told that this was refused, it tries another."""
    last = re.findall(r"^Did (\S+), and saw \w+-(\w+)$", prompt, re.MULTILINE)[-1:]
    choice = "listen"
    if last and last[0][0] == "listen":
        choice = "open-right" if last[0][1] == "left" else "open-left"
    if f"Refused: `{choice}`" in prompt and rng.random() < 0.5:
        choice = rng.choice([a for a in ("listen", "open-left", "open-right") if a != choice])
    return [choice]


@cache
def _best(lead: int, steps: int) -> tuple[float, str]:
    """The optimal value and action, where `lead` is the sounds from the left less the others."""
    if steps == 0:
        return 0.0, ""
    left = 1 / (1 + (0.15 / 0.85) ** lead)
    heard = 0.85 * left + 0.15 * (1 - left)
    after = heard * _best(lead + 1, steps - 1)[0] + (1 - heard) * _best(lead - 1, steps - 1)[0]
    anew = 0.95 * _best(0, steps - 1)[0]
    return max(
        (-1 + 0.95 * after, "listen"),
        (10 - 110 * left + anew, "open-left"),
        (10 - 110 * (1 - left) + anew, "open-right"),
    )


def optimal(steps: int) -> Any:
    """The scorer's own player, which keeps its own count."""
    lead = 0

    def policy(prompt: str, rng: random.Random) -> list[str]:
        nonlocal lead
        for did, side in re.findall(r"^Did (\S+), and saw \w+-(\w+)$", prompt, re.MULTILINE)[-1:]:
            lead = lead + (1 if side == "left" else -1) if did == "listen" else 0
        return [_best(lead, int(re.findall(r"Steps left: (\d+)", prompt)[0]))[1]]

    return policy


ARMS = {
    "optimal": ("single", {}),
    "vote": ("vote", {}),
    "vote+risk": ("vote", EATEN),
    "tac": ("tac", {}),
}


def tiger(arm: str, seeds: range, steps: int, file: Path = TIGER) -> dict[str, Any]:
    strategy, risks = ARMS[arm]
    domain, outputs = Pomdp(file, steps=steps, risks=risks), []
    for seed in seeds:
        model = StandIn(policy=optimal(steps) if arm == "optimal" else trusting)
        solver = create_solver(
            model, domain=domain, settings=Settings(strategy=strategy, seed=seed)
        )
        outputs.append(solver.invoke({}))
    returns = [output["result"]["discounted_reward"] for output in outputs]
    return {
        "arm": arm,
        "finished": sum(output["status"] == "succeeded" for output in outputs),
        "return": round(statistics.fmean(returns), 2),
        "±": round(1.96 * statistics.stdev(returns) / len(returns) ** 0.5, 2),
        "calls a step": round(
            sum(o["usage"]["calls"] for o in outputs) / sum(o["step_count"] for o in outputs), 1
        ),
    }


def guessing(prompt: str, rng: random.Random) -> list[str]:
    """Works from the pegs alone, and overlooks each of them three times in ten."""
    from mastermind import CODES, pegs

    clues = re.findall(r"^(\d \d \d \d) got (.*)$", prompt, re.MULTILINE)
    minded = [clue for clue in clues if rng.random() >= 0.3]
    shuffled = rng.sample(CODES, len(CODES))
    return [next(c for c in shuffled if all(pegs(guess, c) == got for guess, got in minded))]


def mastermind(strategy: Any, seeds: range) -> dict[str, Any]:
    sys.path.append(str(EXAMPLES))
    from mastermind import Mastermind

    outputs = [
        create_solver(
            StandIn(policy=guessing),
            domain=Mastermind(seed),
            settings=Settings(strategy=strategy, seed=seed),
        ).invoke({})
        for seed in seeds
    ]
    return {
        "strategy": strategy,
        "won": sum(output["status"] == "succeeded" for output in outputs),
        "guesses": round(statistics.fmean(output["step_count"] for output in outputs), 2),
        "calls": round(statistics.fmean(output["usage"]["calls"] for output in outputs), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=["tiger", "mastermind"])
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--steps", type=int, default=40, help="of a Tiger episode")
    options = parser.parse_args()
    seeds = range(1, options.runs + 1)
    if options.game == "tiger":
        rows = (tiger(arm, seeds, options.steps) for arm in ARMS)
    else:
        rows = (mastermind(strategy, seeds) for strategy in ("single", "vote", "tac"))
    for row in rows:
        print(json.dumps(row, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
