"""The engine's time for a short run, with its votes and debates as nodes, and in the loop.

The model is simulated. Times are this process's processor seconds, all threads together, and each
is the median of several runs after a first that is not counted. `loop` is the same job with the
limit for short runs set to nothing, as a long run is decided.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tachava import Settings, create_solver
from tachava.engine.loop import steps
from tachava.storage.connect import open_database
from tachava.storage.database import thread


def seconds(options: argparse.Namespace, strategy: Any, **saved: Any) -> float:
    settings = Settings(seed=1, strategy=strategy)
    solver, times = create_solver("sim:error=0.01", settings=settings, **saved), list[float]()
    for _ in range(options.runs + 1):
        job, began = {"steps": ["Add 1"] * options.steps}, time.process_time()
        output = solver.invoke(job, thread(f"run-{time.time_ns()}"))
        times.append(time.process_time() - began)
        assert output["result"] == {"value": options.steps}, output["reason"]
    return round(statistics.median(times[1:]), 3)


def measure(options: argparse.Namespace, strategy: str, folder: str) -> dict[str, float]:
    with open_database(Path(folder) / "runs.db", create=True) as database:
        sqlite = {"checkpointer": database.saver, "store": database.store}
        return {
            "unsaved": seconds(options, strategy),
            "sqlite": seconds(options, strategy, **sqlite),
        }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        for strategy in ("tac", "debate"):
            nodes = measure(options, strategy, folder)
            with patch.object(steps, "SHORT_RUN", -1):
                loop = measure(options, strategy, folder)
            print(
                json.dumps(
                    {"model": "simulated", "strategy": strategy, "nodes": nodes, "loop": loop}
                )
            )


if __name__ == "__main__":
    main()
