"""Several rows to a call. The replies are handed to each row's own vote as its first samples.

All that follows them is asked of a row alone: more samples, a retry, the expert and a debate.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...engine.deciders.cascade import NextStep
from ...engine.runtime.run import Run
from ...models import schemas
from ...state.settings import Settings
from ...state.tiers import ErrorRate
from . import batch_assignment, prompts
from .batch_block import FIRST_WIDTH, AdaptiveConcurrency, Block, room_of

__all__ = ["AdaptiveConcurrency", "Shared", "most_rows", "room_of", "rows_within", "share"]

# The calls that try a smaller size, after a larger one gave nothing.
TRIAL_CALLS = 2

_KEY = re.compile(r"row_\d")


@dataclass(frozen=True)
class Shared:
    steps: dict[int, NextStep]  # by index, each with its replies in its case
    size: int  # for the rows that come next
    wasted: Mapping[int, int]  # by index, the calls with a row in them that its vote cannot count


def most_rows(run: Run) -> int:
    """To a call. `single` and `debate` ask for each row alone."""
    if run.settings.strategy not in ("tac", "vote"):
        return 1
    if run.profile("worker").one_row_per_call:
        return 1
    return rows_within(
        prompts.RowFormat(run.dataset).answer_schema(run)["properties"], run.settings
    )


def rows_within(outputs: Mapping[str, Any], settings: Settings) -> int:
    """The rows to a call that the settings and the outputs' schemas allow."""
    choices = schemas.values_in([*outputs.values()])
    return max(1, min(settings.rows_per_call, schemas.MOST_VALUES // max(1, choices)))


def share(
    steps: Sequence[NextStep],
    run: Run,
    size: int,
    rate: ErrorRate,
    pace: AdaptiveConcurrency,
    *,
    is_proven: bool,
) -> Shared:
    """Ask in calls of up to `size` rows, and again in smaller ones if audits speak against it.

    Until the job `is_proven` by rows that were decided, sharing ends at the first sign of failure.
    """
    fit = [step for step in steps if not _KEY.search(step.case["situation"])]
    asked, opening = Counter[int](), FIRST_WIDTH
    while fit and (block := Block(fit, run, size, pace, asked)).used > 1:
        heard = block.poll(rate, opening, is_proven=is_proven)
        if heard == "answered" and not batch_assignment.is_too_large(*block.audit()):
            handed = block.handed()
            asked.subtract({i: len(step.case.get("shared", ())) for i, step in handed.items()})
            return Shared(handed, block.next_size(most_rows(run)), +asked)
        block.discard()
        if heard == "failing":
            break
        size, opening = block.used // 2, TRIAL_CALLS
    return Shared({}, size, asked)
