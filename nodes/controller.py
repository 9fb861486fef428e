"""The solver's hub: it runs micro steps in a plain loop, and hands the rest to the graph."""

import time
from collections.abc import Sequence
from typing import Any

from ..decide import ballot, world_model
from ..decide.evaluator import Evaluator
from ..decide.vote import Sample, VoteCount, vote
from ..domains.tabular import RowDomain
from ..journal.assurance import covers
from ..journal.records import StepRecord
from ..loop import commit
from ..loop.workflow import NextStep, Reviewable, Workflow
from ..runtime.cursor import SHORT_RUN, Cursor
from ..runtime.run import Run
from ..state.debate import FINAL
from ..state.errors import Cancelled, Halt
from ..state.goals import WORK, Agenda, halted
from ..state.schemas import SolverState
from ..state.tiers import Tier, is_audited, next_reach
from ..workflows import (
    episode,
    goal_stack,
    likelihoods,
    search,
    step_list,
    tool_goal,
    tool_rows,
    tool_steps,
)

# Seconds between checkpoints while steps go well.
SLICE = 2.0


def course_of(cursor: Cursor) -> Workflow:
    domain = cursor.run.domain
    if isinstance(domain, RowDomain):
        return tool_rows
    if "outside" in cursor.memory:
        return listed_course_of(cursor)
    if not domain.undoable:
        return episode
    if "steps" in cursor.goals[0] or domain.goal is None or domain._lists_steps:
        return step_list
    return search if domain.backtracks else goal_stack


def listed_course_of(cursor: Cursor) -> Reviewable:
    if "outside" not in cursor.memory:
        return step_list
    return tool_steps if "steps" in cursor.goals[0] else tool_goal


def work(state: SolverState, run: Run) -> dict[str, Any]:
    cursor = Cursor(state, run)
    course = course_of(cursor)
    deadline = time.monotonic() + SLICE
    last = (
        cursor.step + 1 if cursor.goals[0]["end"] <= SHORT_RUN or not run.domain.undoable else None
    )
    try:
        if "outside" in cursor.memory:
            likelihoods.fill_in(cursor)
        while (agenda := course.attend(cursor)) is None:
            if run.stop.is_set():
                raise Cancelled
            if time.monotonic() > deadline or (last and cursor.step >= last):
                return cursor.update(WORK)
            if (agenda := _step(cursor, course)) is not None:
                break
    except Halt as halt:
        agenda = halted(halt, WORK)
    return cursor.update(agenda)


def _step(cursor: Cursor, course: Workflow) -> Agenda | None:
    """Decide one step at the cheapest tier that will do, and take it."""
    run, memory = cursor.run, cursor.memory
    move = course.move(cursor, memory["reach"])
    if move.tier == "debate" or (run.repairs and memory["surprised"]):
        return _debate(cursor, course, {})
    tier, count = _count(cursor, move, memory["carried"])
    if count.winner is None and count.vetoes and not move.debates:
        return course.undecided(cursor, count.why_undecided())
    if count.winner is None and move.reach > 1:
        memory["reach"], memory["carried"] = move.reach // 2, []
        return None
    if count.winner is None and not run.repairs:
        return course.undecided(cursor, count.why_undecided())
    if count.winner is None or (run.repairs and _is_doubtful(cursor, move, count, count.winner)):
        return _debate(cursor, course, count.votes)

    if tier == "light":
        record = StepRecord(count.winner)
        memory["light"] += 1
    else:
        record = StepRecord(count.winner, tier, count.votes, agreed=move.case["margin"] > 1)
        cursor.rate = cursor.rate.seen(count.valid - count.votes[count.winner], count.valid)
    if ballot.is_kept(run, cursor.step, record):
        case = move.case if move.reach == 1 else course.move(cursor, 1).case
        record.ballot = ballot.of_vote(run, Evaluator(run.domain, case, cursor.belief), count)
    most = run.settings.actions_per_call
    if most > 1 and (count.vetoes or not memory["carried"]):
        memory["reach"] = next_reach(memory["reach"], most, spoiled=bool(count.refusals))
    agenda = commit.take(cursor, record, count.findings[count.winner], move.given)
    memory["carried"] = [] if agenda else count.tails
    return agenda


def _count(cursor: Cursor, move: NextStep, carried: Sequence[Sample]) -> tuple[Tier, VoteCount]:
    """One sample if a check ahead covers all that it changes, and otherwise a vote."""
    run, case = cursor.run, move.case
    if run.settings.strategy == "single":
        return "light", vote(Evaluator(run.domain, case, cursor.belief), run, carried, move.reach)
    if move.tier == "light" and run.settings.strategy == "tac" and not is_audited(cursor.step):
        lone = Evaluator(run.domain, {**case, "margin": 1}, cursor.belief)
        count = vote(lone, run, carried, move.reach)
        if count.winner is None and move.reach > 1:
            return "light", count
        if count.winner is not None and _is_covered(cursor, move, count, count.winner):
            return "light", count
    return "vote", vote(Evaluator(run.domain, case, cursor.belief), run, carried, move.reach)


def _is_covered(cursor: Cursor, move: NextStep, count: VoteCount, winner: str) -> bool:
    finding, domain = count.findings[winner], cursor.run.domain
    if finding["predicted"] is None or "breaks" in finding:
        return False
    if "*" in move.pinned:
        return True
    changed = domain._changed(cursor.belief, domain.load(finding["predicted"]))
    return covers(move.pinned, sorted(changed))


def _is_doubtful(cursor: Cursor, move: NextStep, count: VoteCount, winner: str) -> bool:
    """Whether a vote's winner needs a debate all the same."""
    finding = count.findings[winner]
    if "breaks" in finding or finding.get("kind") in FINAL:
        return True
    if "*" in move.pinned:
        return False
    evaluator = Evaluator(cursor.run.domain, move.case, cursor.belief)
    return count.is_contested or world_model.calls_for_debate(evaluator, winner, finding)


def _debate(cursor: Cursor, course: Workflow, votes: dict[str, int]) -> Agenda:
    cursor.memory["carried"] = []
    return {"to": "deliberate", "case": {**course.move(cursor, 1).case, "earlier": votes}}


def execute(state: SolverState, run: Run) -> dict[str, Any]:
    """Take the step that a debate ruled for."""
    cursor, debate = Cursor(state, run), state["debate"] or {}
    course = course_of(cursor)
    key = cursor.log("step", **debate)
    if debate["ruling"]["action"] is None:
        return cursor.update(course.undecided(cursor, debate["ruling"]["reason"]))
    move = course.move(cursor, 1)
    record, finding = commit.record_of(run, move.case, debate, key)
    votes = sum(record.votes.values())
    if record.agreed and votes:
        cursor.rate = cursor.rate.seen(votes - max(record.votes.values()), votes)
    return cursor.update(commit.take(cursor, record, finding, move.given) or WORK)
