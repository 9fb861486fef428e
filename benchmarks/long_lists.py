"""A family's list at full length, with SQLite on: wrong steps, calls, time and the rules learned.

Each step's outcome is compared with the family's own. The list's goal fixes the final state, and
no model sees it. Results are added to out/long_lists.jsonl.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from families import FAMILIES, Job
from million import peak_mb
from paired import OUT

from tachava import Instructions, Settings, create_solver
from tachava.storage.connect import open_database
from tachava.storage.database import thread


def wrong_steps(job: Job, actions: Any) -> int:
    """Plain Python, and not the sandbox, runs each action on the right state before it."""
    wrong, compiled = 0, {}
    for before, after, action in zip([job.start, *job.states], job.states, actions, strict=False):
        state = dict(before)
        exec(
            compiled.get(action) or compiled.setdefault(action, compile(action, "", "exec")),
            {"__builtins__": {}},
            state,
        )
        wrong += state != after
    return wrong


def measure(family: str, steps: int, model: str, seed: int, max_calls: int) -> dict[str, Any]:
    job = FAMILIES[family](steps, seed)
    goal = " and ".join(f"{name} == {value}" for name, value in job.states[-1].items())
    with (
        tempfile.TemporaryDirectory() as folder,
        open_database(Path(folder) / "runs.db", create=True) as database,
    ):
        solver = create_solver(
            model,
            domain=Instructions(job.start, goal=goal),
            settings=Settings(seed=seed, max_calls=max_calls, timeout=900),
            checkpointer=database.saver,
            store=database.store,
        )
        began = time.monotonic()
        solver.invoke({"steps": job.steps}, thread("long"))
        minutes = (time.monotonic() - began) / 60
        state = solver.get_state(thread("long")).values
        taken = database.journal(state["run_id"]).steps(state["head"])
        wrong = wrong_steps(job, (step.action for step in taken))
    keys = ("subject", "code", "status", "matched", "audits", "uses", "flaw")
    return {
        "family": family,
        "model": model,
        "status": state["status"],
        "steps": state["step_count"],
        "is_exact": state["result"] == job.states[-1],
        "wrong_steps": wrong,
        "calls": state["usage"]["calls"],
        "minutes": round(minutes, 1),
        "peak_mb": peak_mb(),
        "decided_by": state["decided_by"],
        "rules": [{key: rule[key] for key in keys} for rule in state["memory"].get("rules", ())],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+", choices=FAMILIES.keys() - {"arithmetic"})
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-calls", type=int, default=500)
    options = parser.parse_args()
    OUT.mkdir(exist_ok=True)
    for family in options.families:
        row = measure(family, options.steps, options.model, options.seed, options.max_calls)
        print(json.dumps(row), flush=True)
        with (OUT / "long_lists.jsonl").open("a") as results:
            print(json.dumps(row), file=results)


if __name__ == "__main__":
    main()
