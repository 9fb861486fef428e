"""`map_rows` on a Ray cluster of two nodes on loopback, beside one process. Simulated model.

The job runs three times: in one process, on the cluster, and on the cluster with its worker node
killed halfway. Each pass prints one line of JSON. The cluster runs in a network namespace of its
own, so this needs Linux's `unshare -rn`.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tachava import Rows, Settings, create_solver, map_rows

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from ray_cluster import isolated, missing, two_nodes

MODEL, TASK, OUTPUTS = "sim:error=0.002", "Double it: `twice = row['id'] * 2`", {"twice": int}
SETTINGS = Settings(seed=1)
ROWS_PER_BLOCK = 1000

# Each row's output, by its id.
Outputs = dict[int, int | None]


def report(name: str, outputs: Outputs, seconds: float, **more: Any) -> None:
    wrong = sum(twice != 2 * number for number, twice in outputs.items())
    figures = {"pass": name, "rows": len(outputs), "wrong": wrong, "seconds": round(seconds)}
    print(
        json.dumps({**figures, "rows_a_second": round(len(outputs) / seconds), **more}), flush=True
    )


def in_one_process(count: int) -> Outputs:
    began = time.monotonic()
    rows = Rows([{"id": n} for n in range(count)], outputs=OUTPUTS, on_unresolved="flag")
    output = create_solver(MODEL, domain=rows, settings=SETTINGS).invoke({"task": TASK})
    outputs = {row["id"]: row["twice"] for row in rows.records()}
    own = resource.getrusage(resource.RUSAGE_SELF)
    report(
        "one process",
        outputs,
        time.monotonic() - began,
        calls=output["usage"]["calls"],
        cpu_seconds=round(own.ru_utime + own.ru_stime),
        peak_mb=own.ru_maxrss >> 10,
    )
    return outputs


def on_cluster(count: int) -> tuple[Outputs, float, int]:
    """The outputs, the seconds until they were all read, and the calls."""
    import ray

    began = time.monotonic()
    numbers = ray.data.range(count, override_num_blocks=max(1, count // ROWS_PER_BLOCK))
    checked = map_rows(
        numbers, MODEL, task=TASK, outputs=OUTPUTS, settings=SETTINGS, rows_per_block=ROWS_PER_BLOCK
    )
    rows = checked.take_all()
    assert len(rows) == count
    return {r["id"]: r["twice"] for r in rows}, time.monotonic() - began, checked.usage["calls"]


def rays_processes() -> dict[str, int]:
    """The most memory that any worker has held, and the processor time of the whole cluster."""
    import psutil

    def peak(process: psutil.Process) -> int:
        return int(
            re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]
        )

    processes = [p for p in psutil.Process().children(recursive=True) if p.status() != "zombie"]
    workers = [p for p in processes if p.cmdline()[0].startswith(("ray::IDLE", "ray::MapBatches"))]
    return {
        "worker_peak_mb": max(map(peak, workers)) >> 10,
        "cpu_seconds": round(sum(sum(p.cpu_times()[:2]) for p in processes)),
    }


def measure(count: int) -> None:
    alone = in_one_process(count)
    with two_nodes() as nodes:
        outputs, seconds, calls = on_cluster(count)
        report(
            "two nodes", outputs, seconds, same=outputs == alone, calls=calls, **rays_processes()
        )
        with nodes.killing_worker_after(calls // 2) as calls_so_far:
            outputs, seconds, _ = on_cluster(count)
            # Seeded blocks make the same calls in each pass, so all the others were made twice.
            paid = calls_so_far()
        more = {"same": outputs == alone, "calls": paid, "paid_twice": paid - calls}
        report("one node killed", outputs, seconds, **more, nodes_left=nodes.alive())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.isolated:
        measure(options.rows)
    elif why := missing():
        sys.exit(why)
    else:
        with tempfile.TemporaryDirectory() as home:
            command = [sys.executable, __file__, "--isolated", "--rows", str(options.rows)]
            sys.exit(subprocess.run(**isolated(command, home)).returncode)
