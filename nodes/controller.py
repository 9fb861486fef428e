"""The solver's hub: it runs micro steps in a plain loop, and hands the rest to the graph."""

import time
from collections.abc import Sequence
from typing import Any

from ..domains.tabular import Tabular
from ..journal.records import StepRecord
from ..state.debate import FINAL
from ..state.errors import Cancelled, Halt
from ..state.goals import WORK, Agenda, halted
from ..state.schemas import SolverState
from ..state.tiers import Tier, is_audited, next_reach
from . import (
    ballot,
    episode,
    errand,
    estimator,
    executor,
    goal_stack,
    runbook,
    search,
    step_list,
    tool_rows,
    world_model,
)
from .course import Course, Move, Reviewed
from .matter import Matter
from .poll import Poll, Sample, poll
from .position import SHORT_RUN, Position
from .run import Run

# Seconds between checkpoints while steps go well.
SLICE = 2.0


def course_of(at: Position) -> Course:
    domain = at.run.domain
    if isinstance(domain, Tabular):
        return tool_rows
    if "outside" in at.memory:
        return listed_course_of(at)
    if not domain.undoable:
        return episode
    if "steps" in at.goals[0] or domain.goal is None or domain._lists_steps:
        return step_list
    return search if domain.backtracks else goal_stack


def listed_course_of(at: Position) -> Reviewed:
    if "outside" not in at.memory:
        return step_list
    return runbook if "steps" in at.goals[0] else errand


def work(state: SolverState, run: Run) -> dict[str, Any]:
    at = Position(state, run)
    course = course_of(at)
    deadline = time.monotonic() + SLICE
    last = at.step + 1 if at.goals[0]["end"] <= SHORT_RUN or not run.domain.undoable else None
    try:
        if "outside" in at.memory:
            estimator.fill_in(at)
        while (agenda := course.attend(at)) is None:
            if run.stop.is_set():
                raise Cancelled
            if time.monotonic() > deadline or (last and at.step >= last):
                return at.update(WORK)
            if (agenda := _step(at, course)) is not None:
                break
    except Halt as halt:
        agenda = halted(halt, WORK)
    return at.update(agenda)


def _step(at: Position, course: Course) -> Agenda | None:
    """Decide one step at the cheapest tier that will do, and take it."""
    run, memory = at.run, at.memory
    move = course.move(at, memory["reach"])
    if move.tier == "debate" or (run.repairs and memory["surprised"]):
        return _debate(at, course, {})
    tier, count = _count(at, move, memory["carried"])
    if count.winner is None and count.vetoes and not move.debates:
        return course.undecided(at, count.why_undecided())
    if count.winner is None and move.reach > 1:
        memory["reach"], memory["carried"] = move.reach // 2, []
        return None
    if count.winner is None and not run.repairs:
        return course.undecided(at, count.why_undecided())
    if count.winner is None or (run.repairs and _is_doubtful(at, move, count, count.winner)):
        return _debate(at, course, count.votes)

    if tier == "light":
        record = StepRecord(count.winner)
        memory["light"] += 1
    else:
        record = StepRecord(count.winner, tier, count.votes, agreed=move.case["margin"] > 1)
        at.rate = at.rate.seen(count.valid - count.votes[count.winner], count.valid)
    if ballot.is_kept(run, at.step, record):
        case = move.case if move.reach == 1 else course.move(at, 1).case
        record.ballot = ballot.of_poll(run, Matter(run.domain, case, at.belief), count)
    most = run.settings.actions_per_call
    if most > 1 and (count.vetoes or not memory["carried"]):
        memory["reach"] = next_reach(memory["reach"], most, spoiled=bool(count.refusals))
    agenda = executor.take(at, record, count.findings[count.winner], move.given)
    memory["carried"] = [] if agenda else count.tails
    return agenda


def _count(at: Position, move: Move, carried: Sequence[Sample]) -> tuple[Tier, Poll]:
    """One sample if a check ahead covers all that it changes, and otherwise a vote."""
    run, case = at.run, move.case
    if run.settings.strategy == "single":
        return "light", poll(Matter(run.domain, case, at.belief), run, carried, move.reach)
    if move.tier == "light" and run.settings.strategy == "tac" and not is_audited(at.step):
        lone = Matter(run.domain, {**case, "margin": 1}, at.belief)
        count = poll(lone, run, carried, move.reach)
        if count.winner is None and move.reach > 1:
            return "light", count
        if count.winner is not None and _is_covered(at, move, count, count.winner):
            return "light", count
    return "vote", poll(Matter(run.domain, case, at.belief), run, carried, move.reach)


def _is_covered(at: Position, move: Move, count: Poll, winner: str) -> bool:
    finding, domain = count.findings[winner], at.run.domain
    if finding["predicted"] is None or "breaks" in finding:
        return False
    if "*" in move.pinned:
        return True
    changed = domain._changed(at.belief, domain.load(finding["predicted"]))
    return step_list.covers(move.pinned, sorted(changed))


def _is_doubtful(at: Position, move: Move, count: Poll, winner: str) -> bool:
    """Whether a vote's winner needs a debate all the same."""
    finding = count.findings[winner]
    if "breaks" in finding or finding.get("kind") in FINAL:
        return True
    if "*" in move.pinned:
        return False
    matter = Matter(at.run.domain, move.case, at.belief)
    return count.is_contested or world_model.calls_for_debate(matter, winner, finding)


def _debate(at: Position, course: Course, votes: dict[str, int]) -> Agenda:
    at.memory["carried"] = []
    return {"to": "deliberate", "case": {**course.move(at, 1).case, "earlier": votes}}


def execute(state: SolverState, run: Run) -> dict[str, Any]:
    """Take the step that a debate ruled for."""
    at, debate = Position(state, run), state["debate"] or {}
    course = course_of(at)
    key = at.log("step", **debate)
    if debate["ruling"]["action"] is None:
        return at.update(course.undecided(at, debate["ruling"]["reason"]))
    move = course.move(at, 1)
    record, finding = executor.record_of(run, move.case, debate, key)
    votes = sum(record.votes.values())
    if record.agreed and votes:
        at.rate = at.rate.seen(votes - max(record.votes.values()), votes)
    return at.update(executor.take(at, record, finding, move.given) or WORK)
