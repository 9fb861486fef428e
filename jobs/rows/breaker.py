"""A circuit breaker: it pauses a job on which nearly every row fails, before much is spent.

After a few failures it samples rows from all over the rest of the file, so that a run of bad rows
is not taken for a bad job. Until rows succeed, it lets only a few hard ones be decided at once.
"""

import random
import threading
from collections import Counter
from collections.abc import Callable

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.loop.commit import failure_of
from ...engine.loop.environment import Failure
from ...engine.runtime.run import Run
from ...state.errors import PauseRun
from ...state.schemas import seed_of
from ...storage.records import StepRecord
from .first_look import first_look

Found = Decision | NextStep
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
    """Any thread may use it. Its counts are of the rows since the last probe."""

    def __init__(self, run: Run, is_labelled: Callable[[int], bool], *, is_on: bool) -> None:
        self._run, self._is_labelled, self._is_on = run, is_labelled, is_on
        self._changed = threading.Condition()
        self._failed: dict[int, Failure] = {}
        self._all_failed = self._decided = self._next = 0
        self._under_way = self._waiting = 0  # the hard rows that have room, and those that lack it
        self._unseen: set[int] = set()  # the rows that wait for their first samples
        self._credit = 0.0  # further hard rows that may be under way
        self._quota, self._calls_before = FIRST_FAILURES, run.sampler.meter.calls
        self._is_tripped = False

    def decide(
        self,
        step: NextStep,
        by_models: Callable[[NextStep], Found],
        step_for: StepFor,
    ) -> Found:
        """Decide a row once there is room for it. Raises `Tripped`."""
        if not self._is_on:
            return by_models(step)
        takes_room, found = self._admit(step, step_for), None
        try:
            return (found := by_models(step))
        finally:
            with self._changed:
                self._under_way -= takes_room
                if isinstance(found, Decision):
                    self.note(step.index, found.record, failure_of(found))
                elif found and (count := found.count):
                    record, why = StepRecord("", votes=count.votes), count.why_undecided()
                    self.note(step.index, record, Failure("undecided", why, record=record))
                self._changed.notify_all()

    def _admit(self, step: NextStep, step_for: StepFor) -> bool:
        """Wait for the row's turn. Returns whether it took room, which no easy row needs."""
        with self._changed:
            self._unseen.add(step.index)
            self._changed.wait_for(lambda: self.trips(step_for) or self._waiting < self._room)
            self._unseen.remove(step.index)
            if self._is_tripped:
                raise Tripped
            self._next = max(self._next, step.index + 1)
            if self._take_room():
                return True
        if step.first_decider != "debate" and first_look(step, self._run, at_once=True)[0]:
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
            if self._is_tripped or not self._is_on or failed < self._quota:
                return self._is_tripped
            spent, left = self._spent, len(self._coming) + self._waiting
            if spent < LEAST_CALLS or (not step_for and spent + spent / failed <= MOST_CALLS * 0.9):
                return False
            is_bad = self._decided < HEALTHY * failed if step_for else 3 * self._decided <= failed
            is_most = 4 * (self._all_failed + left) >= 3 * self._run.dataset.count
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

    def cause(self) -> tuple[str, int, Failure]:
        """The commonest kind of failure, and the first row that had it."""
        kinds = {index: _kind(failure) for index, failure in sorted(self._failed.items())}
        (commonest, _), *_ = Counter(kinds.values()).most_common()
        index = next(index for index, kind in kinds.items() if kind == commonest)
        return commonest, index, self._failed[index]

    @property
    def _coming(self) -> range:
        return range(min([self._next, *self._unseen]), self._run.dataset.count)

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
            elif not run.dataset.problem(index) and run.window.fits(step.given):
                is_easy, cost = first_look(step, run, at_once=False)
                easy, tried, calls = easy + is_easy, tried + 1, calls - cost
        return weight * easy <= tried


def spread(rows: range, count: int, seed: str) -> list[int]:
    """One row at random from each of `count` equal parts, in random order."""
    rng, count = random.Random(seed), min(count, len(rows))
    parts = (rows[len(rows) * n // count : len(rows) * (n + 1) // count] for n in range(count))
    return rng.sample([rng.choice(part) for part in parts], count)


def _kind(failure: Failure) -> str:
    if failure.kind != "undecided":
        return failure.kind
    return "split" if failure.record and failure.record.votes else "unusable"
