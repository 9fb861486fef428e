"""Which rows are reviewed, and by which advocates."""

from collections.abc import Sequence

from ...engine.loop import role_sampling
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state.tiers import LEARNED, RANGE, TAIL
from .cases import Batch
from .schedule import Plan


def _turn(batch: range) -> int:
    return batch.start // max(RANGE, len(batch))


def seats_for(working: WorkingState, batch: range, plan: Plan | None) -> Sequence[int]:
    """Where rows share calls, a full review would cost as much as the vote.

    So the workers' own model sends one advocate first, until a review has helped.
    """
    run, seats = working.run, range(working.run.settings.advocates)
    has_helped = working.memory.get("earned", {}).get("review", (0, 0))[1]
    is_wanted = has_helped or run.settings.checks != "auto" or run.sampler.gateway.has_own_advocates
    if is_wanted or not (plan and plan.shares) or working.goals[0]["end"] <= RANGE:
        return seats
    return [seats[_turn(batch) % len(seats)]]


def has_reviews(run: Run) -> bool:
    """A panel's models have had their say, so by default only other models review its rows."""
    checks = run.settings.checks
    is_heard = checks != "auto" or not run.has_panel or run.sampler.gateway.has_own_advocates
    return run.reviews and run.settings.strategy == "tac" and checks != "none" and is_heard


def is_reviewed(working: WorkingState, batch: range) -> bool:
    is_downsampled = role_sampling.is_downsampled(working, "review")
    return has_reviews(working.run) and role_sampling.is_heard(is_downsampled, _turn(batch))


def chosen_rows(working: WorkingState, rows: Batch) -> Batch:
    """The rows that the models finished, and that advocates have not seen."""
    first = working.goals[0]["end"] - TAIL if working.run.settings.checks == "tail" else 0
    kept, passed = working.run.scratch["kept"], {"debate", *LEARNED}
    unseen = (i for i, (_, r) in rows.items() if r.decided_by not in passed and not r.problem)
    return {i: rows[i] for i in unseen if i >= first and not kept.was_reviewed(i)}
