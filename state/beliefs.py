"""Beliefs over hidden states: Bayes' rule, entropy, and resampling for a particle filter."""

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, Protocol, TypeVar

from .errors import InputError

K = TypeVar("K", bound=Hashable)
# Probabilities that sum to 1. What is left out has none.
Chances = Mapping[Any, float]

# Bits of entropy above which a belief is diffuse. Odds of 9 to 1 have 0.47.
DIFFUSE = 0.5
# An observation surprises if its chance was below this, and a tenth of the likeliest one's.
UNLIKELY = 0.05
_SLACK = 0.002


class Dynamics(Protocol):
    """How hidden states change, and what they let be seen."""

    def transitions(self, state: Any, action: str) -> Chances: ...

    def observations(self, action: str, state: Any) -> Mapping[str, float]: ...

    def reward(self, state: Any, action: str) -> float: ...

    def worth(self, state: Any) -> float: ...


def normalised(weights: Mapping[K, float]) -> dict[K, float]:
    """Empty if nothing has any weight."""
    total = math.fsum(weights.values())
    shares = {key: weight / total for key, weight in weights.items()} if total > 0 else {}
    return {key: share for key, share in shares.items() if share > 0}


def entropy(chances: Chances) -> float:
    """In bits."""
    return max(0.0, -math.fsum(p * math.log2(p) for p in chances.values() if p > 0))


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


def information(after: Chances, split: Mapping[str, tuple[float, Chances]]) -> float:
    """The bits that the observation is expected to give about the state."""
    return max(0.0, entropy(after) - sum(p * entropy(left) for p, left in split.values()))


def is_surprising(observation: K, expected: Mapping[K, float]) -> bool:
    return expected.get(observation, 0.0) < min(UNLIKELY, max(expected.values(), default=1) / 10)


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


def likeliest(chances: Mapping[K, float], most: int) -> list[tuple[K, float]]:
    return sorted(chances.items(), key=lambda item: -item[1])[:most]


def percent(chance: float) -> str:
    """Never rounds a doubt to a certainty."""
    if 0 < chance < 0.001 or 0.999 < chance < 1 - 1e-12:
        return "<0.1%" if chance < 0.5 else ">99.9%"
    return f"{chance:.1%}".replace(".0%", "%")


def listed(chances: Mapping[str, float], most: int = 5) -> str:
    shown = [f"{name} {percent(chance)}" for name, chance in likeliest(chances, most)]
    rest = len(chances) - most
    return ", ".join(shown) + (f", and {rest:,} more" if rest > 0 else "")
