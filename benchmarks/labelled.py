"""What random labels gain on recorded answers, through the engine, on the rows that have none.

A replayed model ignores the prompt, so examples cannot help it: all that is gained here is the
label model's. Each figure is a mean of the draws, except the fifths, which pool them.
"""

import argparse
import json
import random
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from recorded import SETS, Outcome, Row, read, run


def scored(outcome: Outcome, strong: Outcome, rest: list[int]) -> dict[str, float]:
    right = fmean(outcome.right[index] for index in rest)
    ranked = sorted(rest, key=lambda index: -(outcome.confidence[index] or 0))
    usage, bound = outcome.output["usage"], outcome.output["quality"]["answer"]["error_at_most"]
    return {
        "right": 100 * right,
        "over the strong model": 100 * (right - fmean(strong.right[index] for index in rest)),
        "to the expert": 100 * outcome.to_expert,
        "confident half gains": 100
        * (fmean(outcome.right[index] for index in ranked[: len(rest) // 2]) - right),
        "dollars for 1,000": 1000 * (outcome.dollars or 0) / len(outcome.right),
        "input tokens": usage["input_tokens"],
        "bound held": 1 - fmean(outcome.right) <= bound,
    }


def measure(name: str, rows: list[Row], draws: range, labels: int) -> dict[str, Any]:
    _, panel, expert, _ = SETS[name]
    strong = run(name, rows, [expert], strategy="single")
    told: dict[str, Any] = {"set": name, "strong model": 100 * fmean(strong.right)}
    told["its dollars for 1,000"] = 1000 * (strong.dollars or 0) / len(rows)
    for arm, own in (("panel", None), ("with the expert", expert)):
        scores, fifths = [], [[] for _ in range(5)]
        for draw in draws:
            labelled = set(random.Random(draw).sample(range(len(rows)), labels))
            outcome = run(name, rows, panel, own, labelled)
            rest = [index for index in range(len(rows)) if index not in labelled]
            scores.append(scored(outcome, strong, rest))
            pairs = [(outcome.confidence[index] or 0, outcome.right[index]) for index in rest]
            pairs.sort(key=lambda pair: pair[0])
            for pooled, part in zip(fifths, np.array_split(np.array(pairs), 5), strict=True):
                pooled.extend(part)
        told[arm] = {key: round(fmean(score[key] for score in scores), 2) for key in scores[0]}
        told[arm]["fifths: confidence, right"] = [
            (100 * np.mean(pooled, axis=0)).round(1).tolist() for pooled in fifths
        ]
    return told


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS)[:3])
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--labels", type=int, default=100)
    options = parser.parse_args()
    for name in options.sets:
        told = measure(name, read(options.folder, name), range(options.draws), options.labels)
        print(json.dumps(told), flush=True)


if __name__ == "__main__":
    main()
