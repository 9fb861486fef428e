"""A job over rows on a simulated model, with SQLite on: errors, calls, time and memory."""

import argparse
import csv
import json
import random
import re
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows
from tachava.models.simulated.chat_model import ErrorRates, SimulatedModel
from tachava.storage.connect import open_database
from tachava.storage.database import thread

CATEGORIES = ("rent", "food", "travel", "other")
FORMULA = f"category = {CATEGORIES}[row['number'] * row['number'] % 1009 % 4]"


def category_of(number: int) -> str:
    return CATEGORIES[number * number % 1009 % 4]


@dataclass(frozen=True)
class Label:
    """The simulated model's key. All of a row's errors fall on one rival, the worst case."""

    state: str
    sums: bool

    def _action(self, category: str) -> str:
        return f"category = '{category}'" + "; total = total + row['amount']" * self.sums

    def right(self) -> str:
        return self._action(category_of(int(self.state)))

    def wrong(self, rng: random.Random) -> str:
        return self._action(CATEGORIES[CATEGORIES.index(category_of(int(self.state))) - 1])

    def after(self, action: str) -> None:
        return None


def read_label(prompt: str, plan: bool) -> Label | None:
    row = re.search(r"^row = \{'number': (\d+)", prompt, re.MULTILINE)
    return Label(row[1], "to the total" in prompt) if row else None


class Distant(SimulatedModel):
    """Takes any number of calls at once, and some time over each."""

    serial: ClassVar[bool] = False
    latency: float

    def _generate(self, *arguments: Any, **options: Any) -> Any:
        time.sleep(self.latency)
        return super()._generate(*arguments, **options)


def measure(
    rows: int, error: float, latency: float, independent: bool, rule: bool = False
) -> dict[str, Any]:
    rates, independent = ErrorRates(error=error), independent or rule
    model = (
        Distant(rates=rates, key=read_label, latency=latency)
        if latency
        else SimulatedModel(rates=rates, key=read_label)
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        with path.open("w", newline="") as file:
            csv.writer(file).writerow(["number", "amount"])
            csv.writer(file).writerows((n, f"{n % 97}.25") for n in range(rows))
        domain = Rows(
            path,
            outputs={"category": CATEGORIES},
            state=None if independent else {"total": 0},
            independent=independent,
            on_unresolved="flag",
        )
        task = "Categorise the row" + ("." if independent else ", and add it to the total.")
        task += f" `{FORMULA}`" * rule
        with open_database(Path(folder, "runs.db"), create=True) as database:
            stored: dict[str, Any] = {"checkpointer": database.saver, "store": database.store}
            settings = Settings(seed=1, max_disagreement=0.02 * rule)
            solver = create_solver(model, domain=domain, settings=settings, **stored)
            began, marks = (time.monotonic(), time.process_time()), {}
            for event in solver.stream({"task": task}, thread("rows"), stream_mode="custom"):
                for mark in (rows // 10, rows // 2, rows):
                    if event["event"] == "step" and event["step"] >= mark and mark not in marks:
                        marks[mark] = {
                            "cpu_ms_a_row": round(
                                1000 * (time.process_time() - began[1]) / event["step"], 2
                            ),
                            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
                        }
                        print(json.dumps({mark: marks[mark]}), file=sys.stderr)
            seconds, state = time.monotonic() - began[0], database.state("rows") or {}
            wrong = flagged = 0
            for row in checked_rows(database.journal(state["run_id"]), state["head"]):
                flagged += row["assurance"] == "flagged"
                wrong += row["assurance"] != "flagged" and row["outputs"] != {
                    "category": category_of(row["row"] - 1)
                }
    return {
        "rows": rows,
        "wrong_and_not_flagged": wrong,
        "flagged": flagged,
        "calls": state["usage"]["calls"],
        "decided_by": state["decided_by"],
        "rows_a_second": round(rows / seconds, 2),
        "at": marks,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--error", type=float, default=0.03)
    parser.add_argument("--latency", type=float, default=0, help="seconds a call")
    parser.add_argument("--independent", action="store_true")
    parser.add_argument("--rule", action="store_true", help="code can work each row out")
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
