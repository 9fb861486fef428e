"""The benchmark's tasks, the strategies that are compared on them, and the scorer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

from families import FAMILIES
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from tachava import Domain, Illegal, Instructions, Settings, create_solver
from tachava.jobs.planning.hanoi import Hanoi
from tachava.state.values import normalise, show
from tachava.storage.journal import Journal

Outcome = Literal["solved", "honestly_failed", "confidently_wrong"]
TASKS = ("hanoi", *FAMILIES)


@dataclass(frozen=True)
class Arm:
    settings: dict[str, Any]
    verifier: bool = True


ARMS = {
    "single": Arm({"strategy": "single"}),
    "maker": Arm({"strategy": "vote"}, verifier=False),
    "vote+verifier": Arm({"strategy": "vote"}),
    "tac": Arm({}),
    "tac-advocates": Arm({"advocates": 0}),
    "tac-rollback": Arm({"max_repairs": 0}),
    "tac-verifier": Arm({}, verifier=False),
}


class UnverifiedHanoi(Domain[tuple[str, int]]):
    """Hanoi as MAKER plays it: any well-formed move is made, and the run ends after 2^n - 1."""

    def __init__(self, disks: int) -> None:
        game = self.game = Hanoi(disks)
        self.rules, self.examples, self.task = game.rules, game.examples, game.task
        self.goal, self.step_budget = game.goal, game.step_budget

    def start(self) -> tuple[str, int]:
        return self.game.start(), 0

    def brief(self, belief: tuple[str, int]) -> str:
        return self.game.brief(belief[0])

    def parse(self, text: str) -> str:
        return self.game.parse(text)

    def predict(self, belief: tuple[str, int], action: str) -> tuple[str, int]:
        disk, pegs = int(action.split()[0]), belief[0]
        moved = [action[-1] if number == disk else peg for number, peg in enumerate(pegs, 1)]
        return "".join(moved), belief[1] + 1

    def holds(self, check: str, belief: tuple[str, int]) -> bool:
        return belief[1] == self.step_budget

    def dump(self, belief: tuple[str, int]) -> str:
        return f"{belief[0]} {belief[1]}"

    def load(self, text: str) -> tuple[str, int]:
        pegs, moves = text.split()
        return pegs, int(moves)


class UnverifiedInstructions(Instructions):
    """Code that fails changes nothing, and nobody is told."""

    def predict(self, belief: dict[str, Any], action: str) -> dict[str, Any]:
        try:
            return super().predict(belief, action)
        except Illegal:
            return belief


def solution(disks: int) -> Iterator[str]:
    """The one shortest solution, which follows from counting in binary."""
    pegs = "ABC" if disks % 2 else "ACB"
    for n in range(1, 2**disks):
        yield f"{(n & -n).bit_length()} {pegs[(n & n - 1) % 3]} {pegs[((n | n - 1) + 1) % 3]}"


def wrong_moves(moves: Iterable[str], disks: int) -> int:
    """Moves that differ from the solution. A missing or surplus move is wrong too."""
    return sum(move != right for move, right in zip_longest(moves, solution(disks)))


@dataclass(frozen=True)
class Trial:
    outcome: Outcome
    steps: int  # of the task, however many were done
    calls: int
    tokens: int
    rollbacks: int
    reason: str | None


def trial(
    task: str, size: int, arm: str, model: Any, checked: bool = False, **settings: Any
) -> Trial:
    """One run. `size` is disks for Hanoi, and else steps, to which `checked` adds a goal."""
    verifier, chosen = ARMS[arm].verifier, Settings(**{**settings, **ARMS[arm].settings})
    job = None if task == "hanoi" else FAMILIES[task](size, chosen.seed or 0)
    if job is None:
        domain = (Hanoi if verifier else UnverifiedHanoi)(size)
    else:
        goal = " and ".join(f"{name} == {show(value)}" for name, value in job.states[-1].items())
        kind = Instructions if verifier else UnverifiedInstructions
        domain = kind(job.start, goal=goal if checked else None)
    store = InMemoryStore()
    solver = create_solver(
        model, domain=domain, settings=chosen, checkpointer=_LatestOnly(), store=store
    )
    config: Any = {"configurable": {"thread_id": "trial"}}
    result = solver.invoke({"steps": job.steps if job else None}, config)

    steps = size if job else 2**size - 1
    if result["status"] != "succeeded":
        outcome = "honestly_failed"
    elif job:
        outcome = "solved" if normalise(result["result"]) == job.states[-1] else "confidently_wrong"
    else:
        taken = Journal(store, result["run_id"]).steps(solver.get_state(config).values["head"])
        right = not wrong_moves((s.action for s in taken), size)
        outcome = "solved" if right else "confidently_wrong"
    usage = result["usage"]
    tokens = usage["input_tokens"] + usage["output_tokens"]
    return Trial(outcome, steps, usage["calls"], tokens, result["rollbacks"], result["reason"])


class _LatestOnly(InMemorySaver):
    """The scorer needs only the last checkpoint."""

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        if checkpoint["channel_values"].get("status") not in ("succeeded", "failed", "paused"):
            return {"configurable": {**config["configurable"], "checkpoint_id": checkpoint["id"]}}
        return super().put(config, checkpoint, metadata, checkpoint["channel_versions"])

    def put_writes(self, *arguments: Any, **options: Any) -> None:
        return None


def wilson(hits: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    z = 1.96
    centre = hits + z * z / 2
    spread = z * math.sqrt(hits * (trials - hits) / trials + z * z / 4)
    return max(0.0, (centre - spread) / (trials + z * z)), (centre + spread) / (trials + z * z)
