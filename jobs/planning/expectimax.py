"""A short look-ahead over beliefs, as deep as a fixed amount of work allows."""

from collections.abc import Sequence
from typing import Any

from ...state.beliefs import Chances, Dynamics, branches, moved

# States visited for one belief. It is counted and not timed, so that a run repeats.
MOST_WORK = 30_000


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
    """Each action's expected reward, with the best play after it.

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
