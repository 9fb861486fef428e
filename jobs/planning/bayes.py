"""The arithmetic of a hidden state: Bayes' rule, resampling of particles, and a look-ahead."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ...state.beliefs import Chances, K, normalised
from ...state.errors import InputError

# The states that one look-ahead may visit. It is counted and not timed, so that a run repeats.
MOST_WORK = 30_000
# How far from 1 a domain's chances may sum.
_SLACK = 0.002


class Dynamics(Protocol):
    """How hidden states change, and what they let be seen."""

    def transitions(self, state: Any, action: str) -> Chances: ...

    def observations(self, action: str, state: Any) -> Mapping[str, float]: ...

    def reward(self, state: Any, action: str) -> float: ...

    def worth(self, state: Any) -> float: ...


def _whole(row: Mapping[K, float], state: Any, action: str) -> Mapping[K, float]:
    if not abs(sum(row.values()) - 1) < _SLACK or min(row.values()) < 0:
        raise InputError(
            f"For the action {action!r} and the state {str(state)[:80]}, the domain gives the "
            f"chances {str(dict(row))[:200]}. They must sum to 1, and none may be below 0."
        )
    return row


def moved(dynamics: Dynamics, belief: Chances, action: str) -> dict[Any, float]:
    """The belief after an action, before anything is seen."""
    after: dict[Any, float] = defaultdict(float)
    for state, p in belief.items():
        for successor, q in _whole(dynamics.transitions(state, action), state, action).items():
            after[successor] += p * q
    return after


def branches(dynamics: Dynamics, after: Chances, action: str) -> dict[str, tuple[float, Chances]]:
    """Each observation that a `moved` belief allows, with its chance and the belief it leaves."""
    joint: dict[str, dict[Any, float]] = defaultdict(dict)
    for state, p in after.items():
        for observation, q in _whole(dynamics.observations(action, state), state, action).items():
            if p * q > 0:
                joint[observation][state] = p * q
    chances = normalised({seen: math.fsum(states.values()) for seen, states in joint.items()})
    return {seen: (chance, normalised(joint[seen])) for seen, chance in chances.items()}


def resampled(belief: Mapping[K, float], particles: int, rng: random.Random) -> dict[K, float]:
    """Systematic resampling, with equal particles merged. No state gains or loses on average."""
    states = list(belief)
    rng.shuffle(states)  # a fixed order would tie the fates of states that are a stride apart
    counts: dict[K, float] = {}
    reached, taken = rng.random(), 0
    for state in states:
        reached += belief[state] * particles
        if (due := min(particles, int(reached))) > taken:
            counts[state], taken = due - taken, due
    return normalised(counts) or {max(states, key=belief.__getitem__): 1.0}


class _OutOfWork(Exception):
    pass


def values_of(
    dynamics: Dynamics,
    belief: Chances,
    actions: Sequence[str],
    *,
    depth: int,
    steps_left: int,
    discount: float,
) -> dict[str, float]:
    """Each action's expected reward with the best play after it, by expectimax.

    Where the look-ahead ends before the episode does, each state counts for its `worth`.
    """
    known: dict[tuple[Any, int, bool], float] = {}
    work = 0

    def value(chances: Chances, action: str, left: int, cut: bool) -> float:
        nonlocal work
        reward = sum(p * dynamics.reward(state, action) for state, p in chances.items())
        if left == 1 and not cut:
            return reward
        after = moved(dynamics, chances, action)
        work += len(chances) + len(after)
        if left == 1:
            return reward + discount * sum(p * dynamics.worth(s) for s, p in after.items())
        split = branches(dynamics, after, action).values()
        return reward + discount * sum(p * best(seen, left - 1, cut) for p, seen in split)

    def best(chances: Chances, left: int, cut: bool) -> float:
        nonlocal work
        work += len(chances)
        if work > MOST_WORK:
            raise _OutOfWork
        key = (frozenset((state, round(p, 9)) for state, p in chances.items()), left, cut)
        if key not in known:
            known[key] = max(value(chances, action, left, cut) for action in actions)
        return known[key]

    found: dict[str, float] = {}
    for ahead in range(1, max(1, min(depth, steps_left)) + 1):
        try:
            found = {a: value(belief, a, ahead, ahead < steps_left) for a in actions}
        except _OutOfWork:
            break
    return found
