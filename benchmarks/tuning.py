"""SmolLM2-135M, fine-tuned on verified steps, beside itself before and the 1.7B model.

Run `teach`, then `tachava finetune` on out/steps.jsonl or out/plans.jsonl, then `steps MODEL` or
`plans MODEL`. The teacher is scripted, and the engine's checks verify what it says.
"""

import argparse
import json
import random
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import new_wordings
from instruction_lists import KINDS, Instruction
from langgraph.store.memory import InMemoryStore
from paired import OUT, Paired

from tachava import Instructions, Settings, create_solver
from tachava.cli.reports import training_data
from tachava.cli.reports.stored import StoredRun
from tachava.state.tally import least_margin
from tachava.storage.journal import Journal

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scripted import Scripted

STEPS, PLANS, EACH, TESTED_PLANS = 480, 160, 4, 12
# One for each of KINDS. The last wording of each kind is never taught.
FORMULAS = "value + {},value - {},value * {},value / {},value * {},value / {},value * {},{} - value"
KEYS = ["run_id", "head", "status", "result", "goals", "memory", "agenda", "step_count"]
ONE = Settings(strategy="single", seed=1)


def drawn(rng: random.Random, kind: int, *, is_new: bool) -> tuple[int, Instruction, str]:
    """A value to start from, a step, and its action."""
    own = KINDS[kind]
    n, wording = (
        rng.choice(own.operands),
        rng.choice(own.wordings[-1:] if is_new else own.wordings[:-1]),
    )
    step = Instruction(wording.format(n=n), lambda value: own.apply(value, n))
    action = "value = " + FORMULAS.split(",")[kind].format(n)
    return rng.randint(100, 9999) * (n if own.divides else 1), step, action


def task_of(rng: random.Random, *, is_new: bool) -> tuple[int, str, dict[str, str], int]:
    """The start, the task, each step's action, and the end."""
    value = start = rng.randint(100, 9999)
    actions = {}
    for kind in rng.sample(
        [n for n, own in enumerate(KINDS) if not own.divides], rng.randint(2, 4)
    ):
        _, step, action = drawn(rng, kind, is_new=is_new)
        actions[step.text.rstrip(".")], value = action, step.apply(value)
    first, *rest = actions
    later = (
        rng.choice([", ", ", then ", " and then "]) + text[0].lower() + text[1:] for text in rest
    )
    return start, first + "".join(later), actions, value


def stored(model: Any, domain: Instructions, given: dict[str, Any]) -> StoredRun:
    solver = create_solver(model, domain=domain, settings=ONE, store=(store := InMemoryStore()))
    state = solver.invoke(given, output_keys=KEYS)
    return StoredRun(Journal(store, state["run_id"]), state)


def teach(_: str) -> None:
    rng, steps, plans = random.Random(1), [], []
    for number in range(STEPS):
        value, step, action = drawn(rng, number % len(KINDS), is_new=False)
        listed = [{"do": step.text, "check": f"value == {step.apply(value)}"}]
        run = stored(Scripted(worker=action), Instructions({"value": value}), {"steps": listed})
        steps += (
            line
            for own in training_data.TrainingSteps(run, only_verified=True)
            for line in training_data.verified(own)
        )
    for _ in range(PLANS):
        start, task, actions, end = task_of(rng, is_new=False)
        model = Scripted(
            planner=[*actions], worker=lambda call, own=actions: [own[s] for s in call.steps]
        )
        plans += training_data.plans(
            stored(model, Instructions({"value": start}, goal=f"value == {end}"), {"task": task})
        )
    OUT.mkdir(exist_ok=True)
    for name, lines in (("steps", steps), ("plans", plans)):
        (OUT / f"{name}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        print(len(lines), name)


def steps(spec: str) -> None:
    rng, far = random.Random(2), new_wordings.steps(1)
    sets = {
        "near": [drawn(rng, n % len(KINDS), is_new=True)[:2] for n in range(EACH * len(KINDS))],
        "far": [(far.start, step) for step in far.steps],
    }
    model = Paired(spec=spec)
    stored(model, Instructions(), {"steps": ["Add 1"]})  # so that loading is not counted
    for name, cases in sets.items():
        model.seconds, right = 0, 0
        for value, step in cases:
            state = stored(model, Instructions({"value": value}), {"steps": [step.text]}).state
            right += state["result"] == {"value": step.apply(value)}
        k = (
            least_margin(right / len(cases), 1000, 0.95)
            if len(cases) / 2 < right < len(cases)
            else None
        )
        each = round(model.seconds / right, 2) if right else None
        print(json.dumps({"set": name, "right": right, "of": len(cases), "k": k, "seconds": each}))


def plans(spec: str) -> None:
    """A plan is right if its steps are the task's own, word for word."""
    rng, planner, total = random.Random(3), Paired(spec=spec), Counter[bool]()
    for _ in range(TESTED_PLANS):
        start, task, actions, _ = task_of(rng, is_new=True)
        models = {
            "planner": planner,
            "default": Scripted(worker=lambda call: ["value += 1"] * len(call.steps)),
        }
        run = stored(models, Instructions({"value": start}), {"task": task})
        listed = run.state["goals"][0]["steps"]
        made = (run.journal.listed(listed["key"], n).do for n in range(listed["count"]))
        total[
            [re.sub(r"\.$", "", text).lower() for text in made] == [*map(str.lower, actions)]
        ] += 1
    print(json.dumps({"right": total[True], "of": TESTED_PLANS}))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (teach, steps, plans)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("model", nargs="?")
    options = parser.parse_args()
    jobs[options.job](options.model)
