"""What a job will cost under first-to-ahead-by-k voting, worked out before it runs."""

import math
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


def require_steps(steps: int) -> None:
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"--steps must be from 1 to 10^15, not {steps}.")


def estimate(accuracy: float, steps: int, target: float) -> Estimate:
    """Assumes independent samples whose errors all fall on one rival, the worst case."""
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
    require_steps(steps)
    k = least_margin(accuracy, steps, target)
    calls = math.ceil(steps * expected_samples(accuracy, k) - 1e-9)
    return Estimate(k, calls, run_success(accuracy, k, steps))
