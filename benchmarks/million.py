"""One long Hanoi run on a simulated model, with SQLite on: errors, calls, time, memory, disk.

Times are this process's processor seconds, all threads together, so other work on the machine
does not count. Each row of the table in the docs is one process.
"""

import argparse
import json
import resource
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Any

from tasks import solution, wrong_moves

from tachava import Settings, create_solver
from tachava.engine.roles.prompts import TEXT, array, opening, prompt, record
from tachava.jobs.planning.hanoi import Hanoi
from tachava.models.schemes import build
from tachava.storage.connect import open_database
from tachava.storage.database import thread

BARE_CALLS = 3000


def bare_loop(model: Any, game: Hanoi) -> dict[str, float]:
    """Microseconds a call for the same model object and a worker's prompt, with no engine."""
    fixed = opening(game.rules, ((e.situation, {"actions": [e.action]}) for e in game.examples))
    schema = record("sample", actions=array(TEXT, 1, least=1))
    timings: dict[str, float] = {}
    for name, call in (("invoke", model.invoke), ("_generate", model._generate)):
        prompts, belief = [], game.start()
        for move in islice(solution(game.disks), BARE_CALLS):
            prompts.append(prompt(fixed, f"{game.brief(belief)}\nGoal: {game.goal}"))
            belief = game.predict(belief, move)
        began = time.process_time()
        for seed, messages in enumerate(prompts):
            call(messages, response_schema=schema, seed=seed)
        timings[name] = (time.process_time() - began) / len(prompts) * 1e6
    return timings


def peak_mb() -> int:
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def measure(disks: int, spec: str, actions_per_call: int, keep: bool = False) -> dict[str, Any]:
    game = Hanoi(disks)
    settings = Settings(seed=1, actions_per_call=actions_per_call, keep_samples=keep)
    model = build(spec, settings)
    before = bare_loop(model, game)
    with (
        tempfile.TemporaryDirectory() as folder,
        open_database(Path(folder) / "runs.db", create=True) as database,
    ):
        solver = create_solver(
            model, domain=game, settings=settings, checkpointer=database.saver, store=database.store
        )
        began, clock = time.process_time(), time.monotonic()
        marks, stretches, last = [10**4, 10**5, 10**6], [], (0, began)
        for event in solver.stream({"task": game.task}, thread("long"), stream_mode="custom"):
            if event["event"] == "step" and marks and event["step"] >= marks[0]:
                now = (event["step"], time.process_time())
                pace = round((now[1] - last[1]) / (now[0] - last[0]) * 1e6)
                stretches.append({"to": marks.pop(0), "us_a_step": pace, "peak_mb": peak_mb()})
                last = now
        seconds, wall, memory = time.process_time() - began, time.monotonic() - clock, peak_mb()
        disk = sum(file.stat().st_size for file in Path(folder).glob("runs.db*") if file.is_file())
        state = solver.get_state(thread("long")).values
        moves = (step.action for step in database.journal(state["run_id"]).steps(state["head"]))
        wrong = wrong_moves(moves, disks)
    after, calls = bare_loop(model, game), state["usage"]["calls"]
    return {
        "status": state["status"],
        "steps": state["step_count"],
        "wrong_moves": wrong,
        "rollbacks": state["rollbacks"],
        "calls_a_step": round(calls / game.step_budget, 5),
        "decided_by": state["decided_by"],
        "rules": [(rule["status"], rule["uses"]) for rule in state["memory"].get("rules", ())],
        "calls_by_role": {role: use["calls"] for role, use in state["usage"]["by_role"].items()},
        "cpu_seconds": round(seconds),
        "wall_seconds": round(wall),
        "peak_mb": memory,
        "disk_mb": round(disk / 1e6),
        "stretches": stretches,
        "us_a_call": round(seconds / calls * 1e6),
        "ratio_to_bare": {
            name: round(seconds / calls * 1e6 / ((before[name] + after[name]) / 2), 2)
            for name in before
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disks", type=int, default=20)
    parser.add_argument("--model", default="sim:error=0.0022,seed=1")
    parser.add_argument("--actions-per-call", type=int, default=1)
    parser.add_argument("--keep-samples", action="store_true")
    options = parser.parse_args()
    row = measure(options.disks, options.model, options.actions_per_call, options.keep_samples)
    print(json.dumps(row, indent=2))


if __name__ == "__main__":
    main()
