"""The student on Banking77: the real embedding model, and simulated workers who are never wrong.

Usage: python benchmarks/student.py FILE [--arms …] [--seeds 1 2 3], where FILE is the data set's
own CSV (text, category), or has lines of {"text", "label"}. A seed shuffles the rows.

The task is to say whether a message is about cards, about transfers or about something else, which
its intent's name tells. Each message comes with a random amount.

topics: the three topics.  rare: 1% of the rows are `fraud`, by an amount over 10,000.
hidden: the same with 10%.  intents: the 77 intents themselves.
"""

import argparse
import ast
import csv
import json
import random
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.store.memory import InMemoryStore

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows
from tachava.jobs.rows.student.policy import described
from tachava.models.local.embedding import embedder
from tachava.sandbox.prelude import parse
from tachava.storage.journal import Journal

# The share of the rows that are fraud.
ARMS = {"topics": 0, "rare": 0.01, "hidden": 0.1, "intents": 0}
TOPICS = ("card", "transfer")
_ROW = re.compile(r"^(row_\d+): (?:row = )?(\{.*)$", re.MULTILINE)

Row = tuple[str, str]  # a text and its intent


class Truthful(BaseChatModel):
    """Gives each row its true label, and objects to nothing. Takes any number of calls at once."""

    accepts_request_options: ClassVar[bool] = True

    truth: Any

    @property
    def _llm_type(self) -> str:
        return "truthful"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        fields = options["response_schema"]["properties"]
        reply: dict[str, Any] = {"objections": []} if "objections" in fields else {}
        for key, shown in _ROW.findall(messages[-1].text):
            reply[key] = {"intent": self.truth[ast.literal_eval(parse(shown, "eval"))["text"]]}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(json.dumps(reply)))])


class Serial(Truthful):
    serial: ClassVar[bool] = True


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            return [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]
        return [(row["text"].strip(), row["label"]) for row in map(json.loads, file)]


def arranged(rows: list[Row], arm: str, seed: int) -> list[Row]:
    rng, found = random.Random(seed), []
    for text, intent in rng.sample(rows, len(rows)):
        topic = intent if arm == "intents" else next((t for t in TOPICS if t in intent), "other")
        is_fraud = rng.random() < ARMS[arm]
        amount = rng.randint(10_001, 20_000) if is_fraud else rng.randint(5, 10_000)
        found.append((f"{text} Amount: {amount}", "fraud" if is_fraud else topic))
    return found


def measure(rows: list[Row], seed: int, limit: float, is_serial: bool = False) -> dict[str, Any]:
    domain = Rows(
        [{"text": text} for text, _ in rows],
        outputs={"intent": sorted({intent for _, intent in rows})},
        on_unresolved="flag",
    )
    worker, store = (Serial if is_serial else Truthful)(truth=dict(rows)), InMemoryStore()
    settings, began = Settings(seed=seed, max_disagreement=limit), time.monotonic()
    output = create_solver(worker, domain=domain, settings=settings, store=store).invoke(
        {"task": "Give the intent of the bank customer's message."},
        output_keys=["run_id", "head", "usage", "memory", "status"],
    )
    found = zip(checked_rows(Journal(store, output["run_id"]), output["head"]), rows, strict=True)
    taken = [(f["outputs"]["intent"], own) for f, (_, own) in found if f["decided_by"] == "student"]
    lost = Counter(own for given, own in taken if given != own)
    counts = Counter(own for _, own in rows)
    student = output["memory"].get("student")
    return {
        "status": output["status"],
        "rows": len(rows),
        "taken": len(taken),
        "differed": lost.total(),
        "worst_loss": max(lost[value] / count for value, count in counts.items()),
        "steps_back": student["steps_back"] if student else 0,
        "calls": output["usage"]["calls"],
        "seconds": round(time.monotonic() - began),
        "said": student and described(student),
    }


def summary(arm: str, runs: list[dict[str, Any]]) -> str:
    shares = [run["taken"] / run["rows"] for run in runs]
    worst = max(run["worst_loss"] for run in runs)
    taken, differed = (sum(run[key] for run in runs) for key in ("taken", "differed"))
    return (
        f"{arm}: took {sum(shares) / len(runs):.1%} of the rows ({min(shares):.1%} to "
        f"{max(shares):.1%}), differed on {differed:,} of {taken:,}, "
        f"lost at most {worst:.2%} of a value's rows, "
        f"stepped back in {sum(run['steps_back'] > 0 for run in runs)} of {len(runs)} runs"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(1, 11))
    parser.add_argument("--max-disagreement", type=float, default=0.05)
    parser.add_argument("--serial", action="store_true", help="one call at a time")
    options = parser.parse_args()
    embedder()  # without it the student would fall back on words
    rows = read(options.file)
    for arm in options.arms:
        runs = []
        for seed in options.seeds:
            given = arranged(rows, arm, seed)
            runs.append(measure(given, seed, options.max_disagreement, options.serial))
            print(json.dumps({"arm": arm, "seed": seed, **runs[-1]}), flush=True)
        print(summary(arm, runs), flush=True)


if __name__ == "__main__":
    main()
