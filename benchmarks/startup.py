"""How long `tachava --help` takes, beside the start of a bare interpreter."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "tachava --help": [str(Path(sys.executable).with_name("tachava")), "--help"],
}


def processor_time() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(command: list[str]) -> tuple[float, float]:
    """Elapsed and processor seconds."""
    began, used = time.perf_counter(), processor_time()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began, processor_time() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    # The commands take turns, so that other load falls on both. The first round warms the caches.
    rounds = [{name: timed(words) for name, words in COMMANDS.items()} for _ in range(runs + 1)]
    for name in COMMANDS:
        elapsed, used = zip(*(times[name] for times in rounds[1:]), strict=True)
        figures = {
            "median_s": statistics.median(elapsed),
            "slowest_s": max(elapsed),
            "median_processor_s": statistics.median(used),
        }
        print(json.dumps({"command": name, **{k: round(s, 3) for k, s in figures.items()}}))


if __name__ == "__main__":
    main()
