"""Lists of 100 instructions on the embedded model: `tac`, `vote`, and votes on stated results.

Usage: python benchmarks/instructions.py [--arms tac vote stated] [--seeds 1 2 3] [--model local:…]
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from instruction_lists import InstructionList, instruction_list
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from paired import Paired

from tachava import Domain, Illegal, Instructions, Settings, create_solver
from tachava.engine.domain.base import Example
from tachava.models.role_models import EMBEDDED_SMALL
from tachava.storage.journal import Journal

USAGE = ("calls", "input_tokens", "output_tokens")
MAKER_MARGIN = 3


class Stated(Domain[int]):
    """The worker works the step out itself, and the vote is on the number that it states."""

    rules = "Do the step, and give the new value."
    examples = (
        Example("value = 1200\nStep: Make it 75 bigger", "1275"),
        Example("value = 9036\nStep: Cut it to a third", "3012"),
        Example("value = 5310\nStep: Make it 400 less", "4910"),
        Example("value = 2106\nStep: Make it four times as large", "8424"),
    )

    def __init__(self, value: int) -> None:
        self.value = value

    def start(self) -> int:
        return self.value

    def brief(self, belief: int) -> str:
        return f"value = {belief}"

    def predict(self, belief: int, action: str) -> int:
        try:
            return int(action.replace(",", ""))
        except ValueError:
            raise Illegal("it is not a whole number") from None


def stated(model: Paired, tasks: InstructionList, seed: int) -> Counter[str]:
    """Each step starts from the right value, since a chain would end at its first lost vote."""
    score: Counter[str] = Counter()
    value = tasks.start
    settings = Settings(strategy="vote", margin=MAKER_MARGIN, seed=seed)
    for text, apply in tasks.steps:
        result = create_solver(model, domain=Stated(value), settings=settings).invoke(
            {"steps": [text]}
        )
        value = apply(value)
        decided = result["status"] == "succeeded"
        score.update(steps_right=decided and result["result"] == value, no_quorum=not decided)
        score.update({name: result["usage"][name] for name in USAGE})
    score["exact"] = int(score["steps_right"] == len(tasks.steps))
    return score


def solved(model: Paired, tasks: InstructionList, seed: int, strategy: Any) -> Counter[str]:
    domain, store = Instructions({"value": tasks.start}), InMemoryStore()
    settings = Settings(strategy=strategy, seed=seed)
    solver = create_solver(
        model, domain=domain, settings=settings, checkpointer=InMemorySaver(), store=store
    )
    config: Any = {"configurable": {"thread_id": "benchmark"}}
    result = solver.invoke({"steps": [text for text, _ in tasks.steps]}, config)
    state, journal = solver.get_state(config).values, Journal(store, result["run_id"])

    score = Counter({name: result["usage"][name] for name in USAGE})
    belief, truth = domain.start(), tasks.start
    for (text, apply), step in zip(tasks.steps, journal.steps(state["head"]), strict=False):
        after = domain.predict(belief, step.action)
        right = after == {"value": apply(belief["value"])}
        score["steps_right"] += right
        score["wrong_and_agreed"] += step.agreed and not right
        score["right_and_unchecked"] += right and not step.agreed
        if not right:
            print(f"  wrong: {text} -> {step.action} {step.votes}", flush=True)
        belief, truth = after, apply(truth)
    score["exact"] = int(result["status"] == "succeeded" and result["result"] == {"value": truth})
    score["not_succeeded"] = int(result["status"] != "succeeded")

    for entry in journal.forwards(state["memory"]["log"]):
        if entry["kind"] in ("step", "dispute"):
            apply = tasks.steps[entry.get("disputed", entry["step"])].apply
            before = entry.get("was") or entry["ruling"]["standing"]
            after = entry["ruling"]["action"]
            if entry["kind"] == "dispute" and not (after and entry["ruling"]["agreed"]):
                after = before
            was, now = (_is_right(entry, action, apply) for action in (before, after))
            score.update(debates=1, right_to_wrong=was and not now, wrong_to_right=now and not was)
        elif entry["kind"] == "review":
            score["objections_refuted_at_review"] += len(entry["dropped"])
    return score


def _is_right(debate: dict[str, Any], action: str | None, apply: Callable[[int], int]) -> bool:
    predicted = debate["findings"][action]["predicted"] if action else None
    before = Instructions().load(debate["belief"])["value"]
    return predicted is not None and Instructions().load(predicted) == {"value": apply(before)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    arms = ["vote", "tac", "stated"]
    parser.add_argument("--arms", nargs="+", choices=arms, default=arms)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--model", default=EMBEDDED_SMALL)
    options = parser.parse_args()
    for arm in options.arms:
        for seed in options.seeds:
            model, tasks = Paired(spec=options.model), instruction_list(seed, options.steps)
            score = (
                stated(model, tasks, seed) if arm == "stated" else solved(model, tasks, seed, arm)
            )
            row = {"arm": arm, "seed": seed, **{k: int(v) for k, v in score.items()}}
            print(json.dumps({**row, "cpu_seconds": round(model.seconds)}), flush=True)


if __name__ == "__main__":
    main()
