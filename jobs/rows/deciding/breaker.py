"""A circuit breaker: it pauses a job on which nearly every row fails, before much is spent.

After a few failures it samples rows from all over the rest of the file, so that a run of bad rows
is not taken for a bad job. Until rows succeed, it lets only a few hard ones be decided at once.
"""

import random
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Literal

from ....engine.deciders.cascade import Decision, NextStep
from ....engine.deciders.vote import VoteCount, read
from ....engine.domain.evaluator import Evaluator
from ....engine.loop.environment import Failure
from ....engine.loop.steps import failure_of
from ....engine.roles import worker
from ....engine.runtime.run import Run
from ....state.errors import PauseRun
from ....state.escalation import LEAST_UNCHECKED_MARGIN
from ....state.schemas import seed_of
from ....storage.records import StepRecord
from ..table import fitting
from ..table.dataset import RowSet
from .batch import first_voters, gist_of
from .prefetch import Outcome

# Why a row failed.
Cause = Literal["unread", "unseen", "long", "unusable", "split", "missing", "broken", "refused"]
# Any row as a step, or None for one that has been decided.
StepFor = Callable[[int], NextStep | None]

# The calls within which a job that fails everywhere pauses, and those before which it never does.
MOST_CALLS, LEAST_CALLS = 150, 45
# The failures before the first probe. After one that passes, there may be so many times as many.
FIRST_FAILURES, GROWTH = 2, 4
# The rows of a probe. It makes do with fewer once it has spent its calls, or nears `MOST_CALLS`.
PROBES, FEWEST_PROBES = 16, 5
PROBE_CALLS, LAST_LOOK = 45, 6
# With so many decided rows for each failure, a job needs no probe.
HEALTHY = 25
# The easy rows that let one more hard row be decided at once.
EASY_ROWS = 20
# A job whose rows fail only towards its end pauses if so many are left.
MANY_LEFT = 100
# With fewer rows left, a job pauses only if they would take it beyond `MOST_CALLS`.
FEW_LEFT = 5


class Tripped(PauseRun):
    """A row was not begun, since the job is to pause."""

    def __init__(self) -> None:
        super().__init__("Nearly every row fails. Resume to go on.")


class Breaker:
    """Admits rows to the models, and counts those that fail. Any thread may use it.

    A row is *easy* if its first samples are sound and agree, and otherwise *hard*. The counts are
    of the rows since the last probe.
    """

    def __init__(self, run: Run, dataset: RowSet, is_labelled: Callable[[int], bool]) -> None:
        self._run, self._dataset, self._is_labelled = run, dataset, is_labelled
        self.is_on = True
        self._changed = threading.Condition()
        self._failed: dict[int, Failure] = {}
        self._all_failed = self._decided = self._next = 0
        self._under_way = self._waiting = 0  # the hard rows that have room, and those that lack it
        self._unseen: set[int] = set()  # the rows that wait for their first samples
        self._credit = 0.0  # further hard rows that may be under way
        self._quota, self._calls_before = FIRST_FAILURES, run.sampler.meter.calls
        self._is_tripped = False

    def admit(self, step: NextStep, step_for: StepFor) -> bool:
        """Wait for a row's turn, or raise `Tripped`. Returns whether the row took room."""
        if not self.is_on:
            return False
        with self._changed:
            self._unseen.add(step.index)
            self._changed.wait_for(lambda: self.trips(step_for) or self._waiting < self._room)
            self._unseen.remove(step.index)
            if self._is_tripped:
                raise Tripped
            self._next = max(self._next, step.index + 1)
            if self._take_room():
                return True
        if step.first_decider != "debate" and _first_look(step, self._run, at_once=True)[0]:
            return False
        with self._changed:
            self._waiting += 1
            try:
                self._changed.wait_for(lambda: self.trips(step_for) or self._take_room())
            finally:
                self._waiting -= 1
                self._changed.notify_all()
            if self._is_tripped:
                raise Tripped
        return True

    def release(self, index: int, outcome: Outcome | None, *, took_room: bool) -> None:
        """Count a row that was admitted. It has no outcome if deciding it raised an error."""
        with self._changed:
            self._under_way -= took_room
            if isinstance(outcome, Decision):
                self.note(index, outcome.record, failure_of(outcome))
            elif outcome and (count := outcome.count):
                record = StepRecord("", votes=count.votes)
                self.note(index, record, Failure("undecided", count.why_undecided(), record=record))
            self._changed.notify_all()

    def note(self, index: int, record: StepRecord, failure: Failure | None) -> None:
        with self._changed:
            self._next = max(self._next, index + 1)
            # A split on a row that the user has answered is how a panel's weights are learned.
            if failure and not (_kind(failure) == "split" and self._is_labelled(index)):
                self._failed[index] = failure
                self._all_failed += 1
            else:
                self._decided += 1
                is_easy = record.decided_by == "vote" and len(record.votes) == 1
                self._credit += 1 / EASY_ROWS if is_easy else 1

    def trips(self, step_for: StepFor | None) -> bool:
        """Whether the job is to pause. With no `step_for`, rows cannot be tried ahead of time."""
        with self._changed:
            failed = len(self._failed)
            if self._is_tripped or not self.is_on or failed < self._quota:
                return self._is_tripped
            spent, left = self._spent, len(self._coming) + self._waiting
            if spent < LEAST_CALLS or (not step_for and spent + spent / failed <= MOST_CALLS * 0.9):
                return False
            is_bad = self._decided < HEALTHY * failed if step_for else 3 * self._decided <= failed
            is_most = 4 * (self._all_failed + left) >= 3 * self._dataset.count
            is_dear = spent + (left + self._under_way) * spent / failed > MOST_CALLS
            is_worthwhile = left >= FEW_LEFT or (left and is_dear)
            if is_bad and is_worthwhile and (is_most or left >= MANY_LEFT):
                self._is_tripped = not step_for or self._probe(step_for)
            if not self._is_tripped:
                self._failed, self._decided = {}, 0
                self._quota, self._calls_before = GROWTH * failed, self._run.sampler.meter.calls
            self._changed.notify_all()
            return self._is_tripped

    @property
    def first_failed(self) -> int:
        return min(self._failed)

    def cause(self) -> tuple[Cause, int, Failure]:
        """The commonest kind of failure, and the first row that had it."""
        kinds: dict[int, Cause] = {
            index: _kind(failure) for index, failure in sorted(self._failed.items())
        }
        commonest = Counter(kinds.values()).most_common(1)[0][0]
        index = next(index for index, kind in kinds.items() if kind == commonest)
        return commonest, index, self._failed[index]

    @property
    def _coming(self) -> range:
        return range(min([self._next, *self._unseen]), self._dataset.count)

    @property
    def _spent(self) -> int:
        return self._run.sampler.meter.calls - self._calls_before

    @property
    def _room(self) -> int:
        """The hard rows that may be under way at once."""
        return max(1, self._quota - len(self._failed) + int(self._credit))

    def _take_room(self) -> bool:
        has_room = self._under_way < self._room
        self._under_way += has_room
        return has_room

    def _probe(self, step_for: StepFor) -> bool:
        """Whether at most a quarter of the coming rows look easy."""
        run, rows = self._run, self._coming
        drawn = spread(rows, PROBES, f"{seed_of(run.header)} {self._all_failed}")
        # A job that has passed a probe, and still decides many rows, takes a worse one to pause.
        is_proven = self._quota > FIRST_FAILURES and 2 * self._decided >= len(self._failed)
        weight = 8 if is_proven else 4
        easy, tried, calls = 0, 0, min(PROBE_CALLS, MOST_CALLS - self._spent - LAST_LOOK)
        for index in drawn:
            if weight * easy > len(drawn) or (calls <= 0 and tried >= FEWEST_PROBES):
                break
            if (step := step_for(index)) is None:
                easy, tried = easy + 1, tried + 1
            elif fitting.obstacle(self._dataset, index, context := step.case["context"], run):
                continue
            elif fitting.fits(self._dataset, index, context, run):
                is_easy, cost = _first_look(step, run, at_once=False)
                easy, tried, calls = easy + is_easy, tried + 1, calls - cost
        return weight * easy <= tried


def spread(rows: range, count: int, seed: str) -> list[int]:
    """One row at random from each of `count` equal parts, in random order."""
    rng, count = random.Random(seed), min(count, len(rows))
    parts = (rows[len(rows) * n // count : len(rows) * (n + 1) // count] for n in range(count))
    return rng.sample([rng.choice(part) for part in parts], count)


def _kind(failure: Failure) -> Cause:
    if failure.kind != "undecided":
        return failure.kind
    return "split" if failure.record and failure.record.votes else "unusable"


def _first_look(step: NextStep, run: Run, *, at_once: bool) -> tuple[bool, int]:
    """Whether a row is easy, and the calls that it took to tell. Its vote counts the same samples.

    Unless the samples are drawn `at_once`, the first that is unsound or differs ends the look.
    """
    evaluator, count = Evaluator(run.domain, step.case, step.belief), VoteCount()
    gateway, margin = run.sampler.gateway, step.case["margin"]
    voters = first_voters(run, min(margin, LEAST_UNCHECKED_MARGIN))
    occasion = "light" if margin == 1 else "vote"
    jobs = [partial(worker.sample, evaluator, run, name, occasion, agent) for name, agent in voters]
    gists = set()
    for reply in gateway.gather(jobs) if at_once else (job() for job in jobs):
        sample = read(evaluator, reply, 1, count)
        evaluation = evaluator.examine(sample[0]) if sample else None
        if not evaluation or evaluation["veto"] or evaluation.keys() & {"missing", "breaks"}:
            return False, count.calls
        gists.add(gist_of(evaluator, sample[0], evaluation))
        if len(gists) > 1:
            return False, count.calls
    return True, count.calls
