"""`tachava improve` on six intents of Banking77, whose FILE has lines of {"text", "label"}."""

import argparse
import csv
import json
import random
from pathlib import Path

from paired import OUT

from tachava.cli.app import app
from tachava.models.roster import EMBEDDED_SMALL

INTENTS = 6


def task_file(path: Path, folder: Path, seed: int) -> Path:
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    intents = random.Random(seed).sample(sorted({row["label"] for row in rows}), INTENTS)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        chosen = ((row["text"], row["label"]) for row in rows if row["label"] in intents)
        csv.writer(file).writerows([("text", "checked"), *chosen])
    task = {
        "task": "Give the intent of the bank customer's message.",
        "for_each": "rows.csv",
        "outputs": {"intent": sorted(intents)},
        "labels": {"intent": "checked"},
        "independent": True,
    }
    (folder / "task.json").write_text(json.dumps(task))
    return folder / "task.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default=EMBEDDED_SMALL)
    parser.add_argument("--max-calls", default="400")
    options = parser.parse_args()
    task = task_file(options.file, OUT / "improving", 1)
    words = ["-f", str(task), "-o", str(task.with_name("new.yaml")), "--model", options.model]
    app(["improve", *words, "--max-calls", options.max_calls, "--json"])


if __name__ == "__main__":
    main()
