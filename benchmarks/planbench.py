"""PlanBench, with the errors that real models made, replayed from their recorded plans.

FOLDER has domain.pddl, instance-N.pddl and llm_plans.jsonl (id, plan, valid). The replayed model
never sees a verdict. A set with no plans, such as the unsolvable one, gets legal moves at random.
"""

import argparse
import json
import random
import re
import statistics
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from stand_ins import StandIn
from unified_planning.engines import SequentialPlanValidator, ValidationResultStatus
from unified_planning.io import PDDLReader

from tachava import Illegal, Pddl, Settings, create_solver
from tachava.journal.journal import Journal

SAMPLES = 15  # for plurality voting
MOST_RETRIES = 100


def replaying(domain: Pddl, plans: list[list[str]]) -> Any:
    """Answers with the rest of a recorded plan that passes through the state in the prompt."""
    rests: dict[str, list[list[str]]] = defaultdict(list)
    for plan in plans:
        state = domain.start()
        with suppress(Illegal):
            for place, action in enumerate(plan):
                rests[domain.brief(state)].append(plan[place:])
                state = domain.predict(state, " ".join(action.lower().split()))

    def policy(prompt: str, rng: random.Random) -> list[str]:
        return rng.choice(rests[re.findall(r"^State: .*", prompt, re.MULTILINE)[0]] or [[]])

    return policy


def wandering(prompt: str, rng: random.Random) -> list[str]:
    """Any move of Blocksworld that names blocks which are clear or held."""
    state = re.findall(r"^State: .*", prompt, re.MULTILINE)[0]
    clear, held = re.findall(r"\(clear (\w+)", state), re.findall(r"\(holding (\w+)", state)
    if held:
        return [rng.choice([f"(put-down {held[0]})", *(f"(stack {held[0]} {b})" for b in clear)])]
    below = dict(re.findall(r"\(on (\w+) (\w+)", state))
    return [
        rng.choice([f"(unstack {b} {below[b]})" if b in below else f"(pick-up {b})" for b in clear])
    ]


def is_valid(domain: Path, problem: Path, actions: list[str]) -> bool:
    """The library's validator, on its own reading of the files and of the exported plan."""
    reader = PDDLReader()
    parsed = reader.parse_problem(str(domain), str(problem))
    plan = reader.parse_plan_string(parsed, "\n".join(actions))
    return SequentialPlanValidator().validate(parsed, plan).status == ValidationResultStatus.VALID


def solve(domain: Pddl, policy: Any, **settings: Any) -> tuple[dict[str, Any], list[str]]:
    store, config = InMemoryStore(), {"configurable": {"thread_id": "benchmark"}}
    solver: Any = create_solver(
        StandIn(policy=policy),
        domain=domain,
        settings=Settings(**settings),
        checkpointer=InMemorySaver(),
        store=store,
    )
    output = solver.invoke({}, config)
    steps = Journal(store, output["run_id"]).steps(solver.get_state(config).values["head"])
    return output, [step.action for step in steps]


def baselines(pool: list[dict[str, Any]], rng: random.Random) -> Counter[str]:
    """Whole plans, scored by their recorded verdicts."""
    drawn = rng.choices(pool, k=SAMPLES)
    commonest = Counter(plan["plan"] for plan in drawn).most_common(1)[0][0]
    tries = [rng.choice(pool)["valid"] for _ in range(MOST_RETRIES)]
    score: Any = Counter(
        plurality_solved=next(plan["valid"] for plan in drawn if plan["plan"] == commonest),
        retry_solved=any(tries),
        retry_calls=tries.index(True) + 1 if any(tries) else MOST_RETRIES,
    )
    score["one_sample_solved"] = statistics.fmean(plan["valid"] for plan in pool)
    return score


def measure(folder: Path, seed: int, reach: int, most: int | None = None) -> dict[str, Any]:
    pools: dict[int, list[dict[str, Any]]] = defaultdict(list)
    if (recorded := folder / "llm_plans.jsonl").exists():
        for line in recorded.read_text().splitlines():
            pools[json.loads(line)["id"]].append(json.loads(line))
    score: Counter[str] = Counter()
    for problem in sorted(folder.glob("instance-*.pddl"))[:most]:
        domain, pool = Pddl(folder / "domain.pddl", problem), pools[int(problem.stem[9:])]
        plans = [re.findall(r"\([^()]*\)", plan["plan"]) for plan in pool]
        policy = replaying(domain, plans) if pool else wandering
        output, actions = solve(domain, policy, seed=seed, actions_per_call=reach)
        solved, hopeful = output["status"] == "succeeded", any(plan["valid"] for plan in pool)
        score.update({"instances": 1, output["status"]: 1, "pool_has_valid": hopeful})
        score["of_those_solved"] += solved and hopeful
        score["invalid_as_solved"] += solved and not is_valid(
            folder / "domain.pddl", problem, actions
        )
        score["calls_if_solved" if solved else "calls_if_not"] += output["usage"]["calls"]
        if pool:
            score.update(baselines(pool, random.Random(f"{seed} {problem.name}")))
    return {"set": folder.name, "reach": reach, **{k: round(v, 1) for k, v in score.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--actions-per-call", nargs="+", type=int, default=[1, 16])
    options = parser.parse_args()
    for folder in options.folders:
        for reach in options.actions_per_call:
            print(json.dumps(measure(folder, options.seed, reach)), flush=True)


if __name__ == "__main__":
    main()
