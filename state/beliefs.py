"""Probability distributions over hidden states: their entropy, surprise, and wording."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
# Probabilities that sum to 1. What is left out has none.
Chances = Mapping[Any, float]

# Bits of entropy above which a belief is diffuse. Odds of 9 to 1 have 0.47.
DIFFUSE = 0.5
# An observation surprises if its chance was below this, and a tenth of the likeliest one's.
UNLIKELY = 0.05


def normalised(weights: Mapping[K, float]) -> dict[K, float]:
    """The weights as probabilities. It is empty if nothing has any weight."""
    total = math.fsum(weights.values())
    shares = {key: weight / total for key, weight in weights.items()} if total > 0 else {}
    return {key: share for key, share in shares.items() if share > 0}


def entropy(chances: Chances) -> float:
    """The entropy in bits."""
    return max(0.0, -math.fsum(p * math.log2(p) for p in chances.values() if p > 0))


def information(after: Chances, split: Mapping[str, tuple[float, Chances]]) -> float:
    """The bits that the observation is expected to give about the state."""
    return max(0.0, entropy(after) - sum(p * entropy(left) for p, left in split.values()))


def is_surprising(observation: K, expected: Mapping[K, float]) -> bool:
    return expected.get(observation, 0.0) < min(UNLIKELY, max(expected.values(), default=1) / 10)


def likeliest(chances: Mapping[K, float], most: int) -> list[tuple[K, float]]:
    return sorted(chances.items(), key=lambda item: -item[1])[:most]


def percent(chance: float) -> str:
    """A chance as a percentage, which is never rounded to a certainty."""
    if 0 < chance < 0.001 or 0.999 < chance < 1 - 1e-12:
        return "<0.1%" if chance < 0.5 else ">99.9%"
    return f"{chance:.1%}".replace(".0%", "%")


def listed(chances: Mapping[str, float], most: int = 5) -> str:
    shown = [f"{name} {percent(chance)}" for name, chance in likeliest(chances, most)]
    rest = len(chances) - most
    return ", ".join(shown) + (f", and {rest:,} more" if rest > 0 else "")
