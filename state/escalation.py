"""The policy for which decider takes a step, and by what margin, given the error rate so far."""

import math
from dataclasses import dataclass
from typing import Literal

from .settings import Settings
from .tally import MAX_MARGIN, least_margin

DeciderName = Literal["memory", "rule", "student", "light", "vote", "expert", "debate", "precedent"]

# The deciders that take a step without a decision of the models on it.
LEARNED = frozenset({"memory", "rule", "student"})

# Errors to expect between two checks, below which redoing a stretch is cheaper than voting on it.
LIGHT_RISK = 0.2
# A real model's errors gather on its hard steps, so the mean rate alone would ask for too little.
LEAST_UNCHECKED_MARGIN = 3
# Samples without one dissent after which a model is known to repeat itself.
REPETITIVE = 200
# Under a check, a vote only has to make a second attempt unlikely.
CHECKED_TARGET = 0.9
LEAF_SIZES = (8, 512)
MOST_SUBGOALS = 8
AUDIT_EVERY = 100
# Steps in one review. More would be cheaper, and less closely read.
RANGE = 20
# The steps that `checks: tail` has reviewed.
TAIL = 3
# Samples after which old evidence fades, so that the rate can follow a change in the work.
MEMORY = 50_000


@dataclass(frozen=True, slots=True)
class ErrorRate:
    """Wrong samples among those seen, starting from a cautious one in ten."""

    errors: float = 1
    trials: float = 10

    def seen(self, errors: float, trials: float) -> "ErrorRate":
        fade = min(1.0, MEMORY / (self.trials + trials))
        return ErrorRate((self.errors + errors) * fade, (self.trials + trials) * fade)

    @property
    def only_repeats(self) -> bool:
        return self.errors <= 1 and self.trials >= REPETITIVE

    @property
    def value(self) -> float:
        """Half a standard error above the mean, and low enough that a vote can end."""
        return min(0.4, (self.errors + math.sqrt(self.errors + 1) / 2) / self.trials)


def margin_for(settings: Settings, rate: ErrorRate, steps: int, *, checked: bool = False) -> int:
    """The k for each of `steps` votes. `checked` means that a check will catch their mistakes."""
    if settings.strategy == "single":
        return 1
    if settings.margin is not None:
        return settings.margin
    target = CHECKED_TARGET if checked else settings.target
    least = 2 if checked or rate.only_repeats else LEAST_UNCHECKED_MARGIN
    return min(MAX_MARGIN, max(least, least_margin(1 - rate.value, max(1, steps), target)))


def open_margin(settings: Settings, rate: ErrorRate) -> int:
    """Where many actions are right, disagreement is no measure of the error rate."""
    return min(margin_for(settings, rate, RANGE), settings.margin or max(3, settings.workers))


def leaf_size(rate: ErrorRate) -> int:
    """The most steps that a goal may have without being split."""
    least, most = LEAF_SIZES
    return max(least, min(most, int(LIGHT_RISK / rate.value)))


def subgoal_count(leaves: int) -> int:
    """How many ways to split a goal. The last splits are the most numerous, so they are widest."""
    while leaves > MOST_SUBGOALS:
        leaves = -(-leaves // MOST_SUBGOALS)
    return max(2, leaves)


def may_go_light(rate: ErrorRate, steps_to_check: int) -> bool:
    return steps_to_check * rate.value <= LIGHT_RISK


def is_audited(step: int) -> bool:
    """Whether a light step is voted on all the same, to keep the error rate honest."""
    return step % AUDIT_EVERY == AUDIT_EVERY - 1


def is_discredited(overrulings: int, refuted: int) -> bool:
    """Whether a consolidator's record shows it to be no better than the votes that it overruled."""
    return refuted > 0 and 2 * refuted >= overrulings


def next_actions_per_call(actions_per_call: int, most: int, *, spoiled: bool) -> int:
    """Actions to ask for in one call: doubled after a sound sample, halved after a spoiled one."""
    return max(1, actions_per_call // 2) if spoiled else min(most, actions_per_call * 2)
