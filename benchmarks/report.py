"""The size of a stored run's report, and the time and memory that writing it takes."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(db: str, run_id: str) -> dict[str, float]:
    """In a process of its own, so that starting and importing count."""
    with tempfile.TemporaryDirectory() as folder:
        page, began = Path(folder) / "report.html", time.perf_counter()
        command = [sys.executable, "-m", "tachava", "report", run_id, "--db", db, "-o", str(page)]
        if code := subprocess.run(command).returncode:
            sys.exit(code)
        seconds, size = time.perf_counter() - began, page.stat().st_size
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "page_mb": round(size / 1e6, 2),
        "wall_seconds": round(seconds, 1),
        "cpu_seconds": round(used.ru_utime + used.ru_stime, 1),
        "peak_mb": round(used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("db", help="the database, as --db takes it")
    parser.add_argument("run_id")
    options = parser.parse_args()
    print(json.dumps(measure(options.db, options.run_id)))


if __name__ == "__main__":
    main()
