"""PlanBench, with the errors that real models made, replayed from their recorded plans.

FOLDER has domain.pddl, instance-N.pddl and llm_plans.jsonl (id, plan, valid). The replayed model
never sees a verdict. A set with no plans, such as the unsolvable one, gets legal moves at random.
Scores are means over the seeds. Retrying's calls are exact expectations, so they hold no luck.
"""

import argparse
import json
import math
import random
import re
import statistics
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from stand_ins import StandIn
from unified_planning.engines import SequentialPlanValidator, ValidationResultStatus
from unified_planning.io import PDDLReader

from tachava import Illegal, Pddl, Settings, create_solver
from tachava.storage.journal import Journal

SAMPLES = 15  # for plurality voting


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


@cache
def read(domain: Path, problem: Path) -> tuple[Pddl, Any]:
    """The engine's reading of the files, and the validator's."""
    return Pddl(domain, problem), PDDLReader().parse_problem(str(domain), str(problem))


def is_valid(domain: Path, problem: Path, actions: list[str]) -> bool:
    """The library's validator, on its own reading of the files and of the exported plan."""
    parsed = read(domain, problem)[1]
    plan = PDDLReader().parse_plan_string(parsed, "\n".join(actions))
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


def retrying(share: float, most: int | None) -> tuple[float, float]:
    """The chance that one of `most` whole plans is valid, and the calls to expect until one is."""
    solved = float(share > 0) if most is None else 1 - (1 - share) ** most
    return solved, solved / share if share else most or math.inf


def baselines(
    pool: list[dict[str, Any]], rng: random.Random, max_calls: int | None
) -> dict[str, float]:
    """Whole plans, scored by their recorded verdicts."""
    drawn = rng.choices(pool, k=SAMPLES)
    commonest = Counter(plan["plan"] for plan in drawn).most_common(1)[0][0]
    share = statistics.fmean(plan["valid"] for plan in pool)
    solved, calls = retrying(share, max_calls)
    return {
        "one_sample_solved": share,
        "plurality_solved": next(plan["valid"] for plan in drawn if plan["plan"] == commonest),
        "retry_solved": solved,
        "retry_calls" if share else "retry_calls_on_the_rest": calls,
    }


def measure(folder: Path, seed: int, most: int | None = None, **settings: Any) -> dict[str, float]:
    """`calls` are those on instances with a valid plan in their pool, solved or not."""
    pools: dict[int, list[dict[str, Any]]] = defaultdict(list)
    if (recorded := folder / "llm_plans.jsonl").exists():
        for line in recorded.read_text().splitlines():
            pools[json.loads(line)["id"]].append(json.loads(line))
    score: Any = Counter()
    for problem in sorted(folder.glob("instance-*.pddl"))[:most]:
        domain, pool = read(folder / "domain.pddl", problem)[0], pools[int(problem.stem[9:])]
        plans = [re.findall(r"\([^()]*\)", plan["plan"]) for plan in pool]
        policy = replaying(domain, plans) if pool else wandering
        rng = random.Random(f"{seed} {problem.name}")
        output, actions = solve(domain, policy, seed=rng.getrandbits(32), **settings)
        solved, hopeful = output["status"] == "succeeded", any(plan["valid"] for plan in pool)
        score.update({"instances": 1, output["status"]: 1, "pool_has_valid": hopeful})
        score["of_those_solved"] += solved and hopeful
        score["invalid_as_solved"] += solved and not is_valid(
            folder / "domain.pddl", problem, actions
        )
        score["calls" if hopeful else "calls_on_the_rest"] += output["usage"]["calls"]
        if pool:
            score.update(baselines(pool, rng, settings.get("max_calls")))
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--seed", nargs="+", type=int, default=range(1, 11))
    parser.add_argument("--actions-per-call", nargs="+", type=int, default=[1])
    parser.add_argument("--max-calls", type=int, help="for each instance, and for retrying too")
    options = parser.parse_args()
    for folder in options.folders:
        for reach in options.actions_per_call:
            settings = {"actions_per_call": reach, "max_calls": options.max_calls}
            scores = [measure(folder, seed, **settings) for seed in options.seed]
            names = dict.fromkeys(name for score in scores for name in score)
            means = {n: statistics.fmean(score[n] for score in scores) for n in names}
            shown = {n: round(v, 1) if math.isfinite(v) else None for n, v in means.items()}
            by_seed = [score["calls"] for score in scores]
            row = {"set": folder.name, **settings, **shown, "calls_by_seed": by_seed}
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
