"""Questions from BIG-Bench Hard (.json) and GSM8K (.jsonl) on the embedded model.

`single` is the vote's first sample, and `tac` is the deliberation graph.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from paired import Paired

from tachava import Settings, create_deliberation, create_vote
from tachava.models.roster import EMBEDDED


def tasks_of(path: Path) -> list[tuple[dict[str, Any], str]]:
    """Each task's input, and its answer."""
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        return [({"task": r["question"]}, r["ground_truth"].rpartition("A: ")[2]) for r in rows]
    rows = json.loads(path.read_text())["examples"]
    choices = ["Yes", "No"] if {row["target"] for row in rows} == {"Yes", "No"} else None
    texts = (row["input"].removeprefix("Question: ") for row in rows)
    return [
        (
            {"task": text.partition("\nOptions:")[0] if choices else text, "choices": choices},
            row["target"],
        )
        for text, row in zip(texts, rows, strict=True)
    ]


def is_right(answer: str, target: str) -> bool:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", answer.replace(",", ""))
    if re.fullmatch(r"-?[\d,]+", target):
        return len(numbers) == 1 and float(numbers[0]) == float(target.replace(",", ""))
    return answer.casefold() == target.casefold()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--strategies", nargs="+", default=["single", "vote", "tac"])
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--settings", type=json.loads, default={}, help="as JSON")
    parser.add_argument("--model", default=EMBEDDED)
    options = parser.parse_args()
    for path in options.files:
        for strategy in options.strategies:
            model, score = Paired(spec=options.model), Counter[str]()
            create = create_deliberation if strategy == "tac" else create_vote
            settings = Settings(**options.settings, strategy=strategy, seed=1)
            graph = create(model, settings=settings)
            for given, target in tasks_of(path)[: options.tasks]:
                output = graph.invoke(given)
                answer = output["answer"]
                verdict = (
                    "none" if answer is None else "right" if is_right(answer, target) else "wrong"
                )
                score.update({verdict: 1, "calls": output["usage"]["calls"]})
            row = {"set": path.stem, "strategy": strategy, **score}
            print(json.dumps({**row, "cpu_seconds": round(model.seconds)}), flush=True)


if __name__ == "__main__":
    main()
