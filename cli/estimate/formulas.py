"""Formulas for what a job will cost under voting, and for how often it ends silently wrong."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from ...state.errors import InputError
from ...state.tally import expected_samples, least_margin, run_success

MOST_STEPS = 10**15
# The size of one vote's sample in the instructions domain.
INPUT_TOKENS = 450
OUTPUT_TOKENS = 20


@dataclass(frozen=True)
class Estimate:
    k: int
    calls: int
    success: float

    def cost(self, input_price: float, output_price: float, read: int, written: int) -> float:
        """Dollars, from the price of a token and the tokens of one call."""
        return self.calls * (read * input_price + written * output_price)


def _require_steps(steps: int) -> None:
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"--steps must be from 1 to 10^15, not {steps}.")


def estimate(accuracy: float, steps: int, target: float) -> Estimate:
    """The margin k and the calls with which a run succeeds with the chance `target`.

    This assumes independent samples whose errors all fall on one rival, the worst case.
    """
    if not 0 <= accuracy <= 1:
        raise InputError(f"--accuracy is a share, such as 0.99, so it cannot be {accuracy:g}.")
    if accuracy <= 0.5:
        raise InputError(
            f"--accuracy must be above 0.5, not {accuracy:g}: otherwise the wrong answer wins "
            "the vote as often as the right one, at any k. Use smaller steps or a better model."
        )
    if not 0 < target < 1:
        raise InputError(
            f"--target must be above 0 and below 1, not {target:g}: no finite k makes a run "
            "certain. Try 0.99."
        )
    _require_steps(steps)
    k = least_margin(accuracy, steps, target)
    calls = math.ceil(steps * expected_samples(accuracy, k) - 1e-9)
    return Estimate(k, calls, run_success(accuracy, k, steps))


RECALL = 0.75
# The best placement is the cheapest that gains this share of what checking every step would.
ENOUGH = 0.95


@dataclass(frozen=True)
class OutcomeRates:
    success: float
    confidently_wrong: float


@dataclass(frozen=True)
class SilentErrors:
    """A model of how often a run succeeds, and how often it is confidently wrong.

    A step goes wrong with probability 1 - `accuracy`. A loud error is retried until it is right,
    but a share `silent` corrupts the run. Each later step exposes the corruption with probability
    `trip`, and the run fails loudly. A check notices with probability `recall`: it repairs an
    error of its own step, and fails the run loudly for an earlier one.
    """

    accuracy: float
    steps: int
    silent: float
    trip: float
    recall: float = RECALL

    def __post_init__(self) -> None:
        for name in ("accuracy", "silent", "trip", "recall"):
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise InputError(f"--{name} is a share from 0 to 1, so it cannot be {share:g}.")
        _require_steps(self.steps)

    def rates(self, checks: Collection[int] = ()) -> OutcomeRates:
        """The outcome with a check after each of these steps, counted from 1."""
        stretches: list[tuple[int, bool]] = []
        done = 0
        for step in sorted(set(checks)):
            if not 1 <= step <= self.steps:
                raise InputError(f"A check at step {step} is outside steps 1 to {self.steps}.")
            stretches += [(step - done - 1, False), (1, True)]
            done = step
        return self._through([*stretches, (self.steps - done, False)])

    def tail(self, count: int) -> OutcomeRates:
        """The outcome with checks on the last steps.

        No placement of as many checks is better. Success does not depend on where they stand,
        and a later check catches all that an earlier one would, and more.
        """
        return self._through([(self.steps - count, False), (count, True)])

    def best_tails(self) -> dict[str, int]:
        """For each aim, how many of the last steps are worth checking."""
        aims: dict[str, Callable[[int], float]] = {
            "success": lambda count: self.tail(count).success,
            "confidently_wrong": lambda count: -self.tail(count).confidently_wrong,
        }
        return {aim: self._fewest(merit) for aim, merit in aims.items()}

    def _fewest(self, merit: Callable[[int], float]) -> int:
        # In a long job, early checks let more runs live long enough to end wrong, so the merit
        # need not rise all the way. Doubling finds its peak, and bisection the start of it.
        counts = [0, *(2**power for power in range(self.steps.bit_length())), self.steps]
        enough = merit(0) + ENOUGH * (max(map(merit, counts)) - merit(0))
        upper = next(count for count in counts if merit(count) >= enough)
        return bisect_left(range(upper), True, key=lambda count: merit(count) >= enough)

    def _through(self, stretches: Iterable[tuple[int, bool]]) -> OutcomeRates:
        sound, corrupt = 1.0, 0.0
        for length, checked in stretches:
            if length == 0:
                continue
            missed = 1 - self.recall if checked else 1
            slips = (1 - self.accuracy) * self.silent * missed
            stays, hides = 1 - slips, (1 - self.trip) * missed
            if abs(stays - hides) < 1e-12:
                paths = length * stays ** (length - 1)
            else:
                paths = (stays**length - hides**length) / (stays - hides)
            corrupt = corrupt * hides**length + sound * slips * paths
            sound *= stays**length
        return OutcomeRates(sound, corrupt)
