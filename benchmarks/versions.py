"""Compare the engine's speed with that of another checkout, on simulated models.

The two checkouts take turns, so that both meet the same load. Each runs its own `million.py` and
`rows.py`, and the time is that of the whole process, in processor seconds.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
JOBS = {
    "Hanoi, 16 disks": ("million.py", "--disks", "16"),
    "5,000 rows": ("rows.py", "--rows", "5000"),
    "5,000 independent rows": ("rows.py", "--rows", "5000", "--independent"),
}


def seconds(checkout: Path, script: str, *arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        # The checkout is the package, so it must be found under the package's name.
        Path(folder, "tachava").symlink_to(checkout)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [sys.executable, checkout / "benchmarks" / script, *arguments],
            env={**os.environ, "PYTHONPATH": folder},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the root of the other checkout")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| job | other | this | ratio in each run |\n|---|---|---|---|")
    for name, command in JOBS.items():
        pairs = [
            (seconds(options.other.resolve(), *command), seconds(HERE, *command))
            for _ in range(options.runs)
        ]
        other, this = map(statistics.median, zip(*pairs, strict=True))
        ratios = ", ".join(f"{own / others:.2f}" for others, own in pairs)
        print(f"| {name} | {other:.1f} s | {this:.1f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
