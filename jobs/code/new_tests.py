"""The first step of a task that no test fails for: workers write tests, or say that none is due.

The tests are committed alone, and are protected from then on like any others.
"""

import re
from collections import Counter
from functools import partial

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.runtime.run import Run
from . import trials
from .candidates import CodeStep, PatchCandidate, PatchCandidates
from .patches import enter_proposals, note_on

# Calls, as a multiple of the workers.
MOST_CALLS = 4


class NewTestsDecider:
    """Takes the commoner of the two answers, and of several sets of tests the most typical."""

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        if not (isinstance(step, CodeStep) and step.writes_tests):
            return step
        is_single = run.settings.strategy == "single"
        pool, size = PatchCandidates(step, run), 1 if is_single else run.settings.workers
        for first in range(0, size * (1 if is_single else MOST_CALLS), size):
            _wave(pool, range(first, first + size))
            writing, declining = _sides(pool)
            # Tests that fail show that there is something to test, unless a worker denies it.
            if (writing and not declining) or abs(writing.total() - declining.total()) >= 2:
                break
        writing, declining = _sides(pool)
        if not (side := writing if writing.total() >= declining.total() else declining):
            return pool.lost("light" if is_single else "vote")
        winner = _most_typical([pool.candidates[key] for key in side])
        reason = (
            "its tests fail so far, and are the most like the other workers'"
            if side is writing
            else "the task changes no behaviour, so it needs no new test"
        )
        agreed = side.total() > max(1, min(writing.total(), declining.total()))
        return pool.won(winner, "light" if is_single else "vote", reason, agreed=agreed)


def _wave(pool: PatchCandidates, agents: range) -> None:
    refused = next((c for c in reversed(pool.candidates.values()) if c.fault and c.shown), None)
    note = note_on(refused) if refused else ""
    enter_proposals(pool, {agent: note * (agent % 2) for agent in agents})
    pool.try_new(partial(_fault, pool))


def _fault(pool: PatchCandidates, candidate: PatchCandidate) -> str:
    """Older tests may fail for now too, since their file may name what is yet to be written."""
    outcome = candidate.outcome
    if not (outcome and candidate.patch and candidate.patch.texts):
        return ""
    if outcome["trouble"]:
        return outcome["trouble"]
    if outcome["skipped"] > pool.before["skipped"]:
        return "tests were skipped"
    if not {*trials.failing(outcome)} - {*pool.workspace.survey["flaky"]}:
        if outcome["listed"] and outcome["passes"] == pool.before["passes"]:
            return "no test fails, and the test command ran no new one"
        return "no test fails, so these do not show that the task is still to be done"
    return ""


def _sides(pool: PatchCandidates) -> tuple[Counter[str], Counter[str]]:
    """By candidate, the votes for tests that fail, and those for no new test."""
    writing, declining = Counter[str](), Counter[str]()
    for key, own in pool.candidates.items():
        if own.patch and not own.fault:
            (writing if own.patch.texts else declining)[key] = own.votes
    return writing, declining


def _most_typical(candidates: list[PatchCandidate]) -> PatchCandidate:
    """A wrong test blocks every right patch, and is likely one that others did not write."""
    words = [{*re.findall(r"\w+", own.shown)} for own in candidates]

    def likeness(place: int) -> float:
        pairs = zip(candidates, words, strict=True)
        return sum(c.votes * len(words[place] & w) / (len(words[place] | w) or 1) for c, w in pairs)

    return candidates[max(range(len(candidates)), key=likeness)]
