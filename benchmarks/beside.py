"""The engine's speed beside that of an earlier commit, on 16-disk Hanoi and on 5,000 rows.

Each side runs its own `million.py` and `rows.py`, in turn, so both meet the same machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[1]
# Each job's command, and the processor time for a unit of work in what it prints.
JOBS = {
    "hanoi, µs a step": (
        ["million.py", "--disks", "16"],
        lambda row: round(row["us_a_call"] * sum(row["calls_by_role"].values()) / row["steps"]),
    ),
    "rows, ms a row": (
        ["rows.py", "--rows", "5000"],
        lambda row: row["at"]["5000"]["cpu_ms_a_row"],
    ),
}


def unpacked(commit: str, folder: Path) -> Path:
    (source := folder / "tachava").mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return source


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="+", help="the first is the one to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sources = [unpacked(c, Path(folder, str(n))) for n, c in enumerate(options.commits)]
        for job, (command, time_of) in JOBS.items():
            times: list[list[float]] = [[] for _ in sources]
            for _ in range(options.rounds):
                for source, taken in zip(sources, times, strict=True):
                    printed = subprocess.check_output(
                        [sys.executable, *command],
                        cwd=source / "benchmarks",
                        env={**os.environ, "PYTHONPATH": str(source.parent)},
                    )
                    taken.append(time_of(json.loads(printed)))
            for commit, taken in zip(options.commits, times, strict=True):
                ratio = median(taken) / median(times[0])
                print(f"{job}: {commit} {taken}, median ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
