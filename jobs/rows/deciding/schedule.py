"""Schedules independent rows ahead of the loop that commits them.

Each coming row is sorted into one of three kinds. A *ready* row was decided without a model. An
*open* row is put to the models, on another thread if they take calls side by side. Any other row is
in the cache, or will be once an identical open row is committed.

Only the thread that commits schedules rows, and only by what is committed, so a seeded run repeats.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from ....engine.deciders.cascade import Decider, Decision, NextStep, Shortcut, run_cascade
from ....engine.domain.evaluator import Evaluator
from ....engine.loop.environment import Failure
from ....engine.runtime.working_state import WorkingState
from ....state.debate import Evaluation
from ....state.escalation import LEARNED, RANGE, ErrorRate
from ....storage.records import StepRecord
from ..state import memory_of, root_of
from ..student.policy import most_ahead
from ..table import fitting
from . import batch_assignment
from .batch import BatchReplies, ask_in_batches
from .cache import RowCache, job_digest
from .decider import RowCases, RowDecider
from .prefetch import Outcome, Prefetch, awaited

# The most rows in a block or a review, and the rows that are looked up in the cache together.
SPAN, LOOKED_UP = 1024, 128
# The open rows that are scheduled ahead at first. Later it is a multiple of the rows that are done.
FIRST_AHEAD, AHEAD = 60, 3
# One slow row holds the others back only when they are this many rows ahead for each thread.
AHEAD_A_THREAD = 10
# The rows after which a job that went down to one row a call tries two again.
RETRY_AFTER = 500

# Rows by index, each with the belief before it and its record.
FinishedRows = dict[int, tuple[Any, StepRecord]]

_NO_OUTCOME: Evaluation = {"key": "?", "predicted": None, "summary": "", "veto": None}


@dataclass(frozen=True)
class _OpenRow:
    decide: Callable[[], Outcome]
    batched: Callable[[], BatchReplies] | None  # waits for the calls that it shares with others


class RowSchedule:
    """The rows from the last review up to the furthest one that has been sorted.

    It is discarded when its `prefetch` stops, and a new one is built from the committed rows.
    """

    def __init__(
        self, working: WorkingState, decider: RowDecider, shortcuts: Sequence[Decider]
    ) -> None:
        run, cases, reviewed = working.run, decider.cases, root_of(working).get("reviewed", 0)
        self._run, self._decider, self._shortcuts = run, decider, shortcuts
        self._belief, self._is_parallel = working.belief, not run.sampler.gateway.is_serial
        self.prefetch = Prefetch(run)
        self.most_rows = batch_assignment.most_rows(cases.dataset, run)
        self.start = self._frontier = working.step  # the rows between these two are sorted
        self._ready: dict[int, Decision] = {}
        self._open: dict[int, _OpenRow] = {}
        self._waiting: deque[int] = deque()  # the open rows that the run has not come to
        self._last_copy: dict[str, int] = {}  # by an open row's key, the last row that has it
        self._failed: dict[str, Failure] = {}  # by key, for the later copies of a row that failed
        self._review_ends: deque[int] = deque()
        self._last_end, self._unreviewed = reviewed, 0
        self._balance = 0  # the rows that were decided, less those that failed
        self.finished: FinishedRows = {}  # by the models, since the last review
        self.cache = None
        if run.settings.strategy == "tac":
            state = run.domain.result(working.belief)
            job = job_digest(run, cases.dataset, cases.context, state, cases.label_index.all)
            # Whoever rolls a run back wants its rows decided anew.
            is_afresh = working.memory["epoch"] > 0
            self.cache = RowCache(run, cases.dataset, job, reviewed, is_afresh=is_afresh)
        is_same_job = bool(self.cache and self.cache.is_same_job)
        for index, belief, record in working.history(reviewed):
            self.note(index, run.domain.load(belief), record, caches=is_same_job)
            self._add_to_review(working, index, is_open=record.decided_by not in LEARNED)

    # Sorting the coming rows.

    def extend(self, working: WorkingState) -> bool:
        """Sort the next row, and as many more as keep the models busy. True if any are new."""
        before = self._frontier
        while self._waiting and self._waiting[0] < working.step:
            self._waiting.popleft()
        while self._frontier < working.goals[0]["end"] and (
            self._frontier <= working.step or self._has_room(working)
        ):
            self._add_block(working)
        return self._frontier > before

    def _has_room(self, working: WorkingState) -> bool:
        if not self._is_parallel or self._frontier - working.step >= 2 * SPAN:
            return False
        threads, size = self.prefetch.concurrency.most, self._batch_size(working)
        learning = most_ahead(memory_of(working).get("student"), working.step)
        wanted = max(FIRST_AHEAD, min(AHEAD * working.step, learning))
        most = min(wanted, threads * max(AHEAD_A_THREAD, size), self._affordable(size))
        return len(self._waiting) < most

    def _batch_size(self, working: WorkingState) -> int:
        size, since = memory_of(working).get("sharing", (batch_assignment.FIRST_SIZE, 0))
        return min(self.most_rows, 2 if size == 1 and working.step - since >= RETRY_AFTER else size)

    def _affordable(self, size: int) -> int:
        """The open rows that the rest of the budget can finish, so that a pause has some done."""
        if (left := self._run.sampler.meter.calls_left(self._run.settings)) is None:
            return 2 * SPAN
        calls = left // 5
        return max(1, calls * min(calls, size))

    def _add_block(self, working: WorkingState) -> None:
        """Sort rows until there are enough open ones to fill a round of batched calls."""
        size, cases = self._batch_size(working), self._decider.cases
        capacity = min(batch_assignment.block_size(size), self._affordable(size))
        end = min(working.goals[0]["end"], self._frontier + SPAN)
        self._last_copy = {key: i for key, i in self._last_copy.items() if i >= self.start}
        self._failed = {key: f for key, f in self._failed.items() if key in self._last_copy}
        steps: list[NextStep] = []
        while self._frontier < end and len(steps) < capacity:
            stop = min(end, self._frontier + min(LOOKED_UP, capacity - len(steps)))
            steps += self._sort(working, cases, range(self._frontier, stop))
            self._frontier = stop
        batched = None
        if size > 1 and len(steps) > 1:
            ask = partial(self._ask, cases, steps, size, working.rate, self._balance > 0)
            batched = self.prefetch.begin(ask).result if self._is_parallel else cache(ask)
        # Rows that never share calls are many waves, and each takes the margin of its own time.
        fixed = cases if self.most_rows > 1 and self._is_parallel else None
        for step in steps:
            decide = partial(self._decide, fixed, step.index, batched)
            self._open[step.index] = _OpenRow(decide, batched)
            self._waiting.append(step.index)
            if self._is_parallel:
                self.prefetch.add(step.index, decide, batched)

    def _sort(self, working: WorkingState, cases: RowCases, rows: range) -> list[NextStep]:
        """Decide the rows that need no model, and return the open ones."""
        run, decider, still_open = self._run, self._decider, []
        keys = [self.cache.key(index) if self.cache else str(index) for index in rows]
        cached = self.cache.known(keys) if self.cache else {}
        for index, key in zip(rows, keys, strict=True):
            is_open, is_copy = False, key in self._last_copy
            if why := fitting.obstacle(cases.dataset, index, cases.context, run):
                self._ready[index] = Decision(StepRecord("", "vote"), problem=why)
            elif decider.kept.has(index) or not (is_copy or key in cached):
                step = cases.bare(self._belief, index)
                found = run_cascade([decider.kept, *self._shortcuts], step, run)
                if isinstance(found, NextStep):
                    still_open.append(found)
                else:
                    self._ready[index] = decider.accepted(step, found) if found.count else found
                is_open = isinstance(found, NextStep) or found.record.decided_by not in LEARNED
            if is_open or is_copy:
                self._last_copy[key] = index
            self._add_to_review(working, index, is_open=is_open)
        return still_open

    def _add_to_review(self, working: WorkingState, index: int, *, is_open: bool) -> None:
        """A review ends once it has its fill of rows that the models decided."""
        self._unreviewed += is_open
        is_full = self._unreviewed >= (1 if self._run.settings.checks == "every" else RANGE)
        if is_full or index + 1 in (self._last_end + SPAN, working.goals[0]["end"]):
            self._review_ends.append(index + 1)
            self._last_end, self._unreviewed = index + 1, 0

    # Deciding the open rows, on any thread.

    def _ask(
        self, cases: RowCases, steps: list[NextStep], size: int, rate: ErrorRate, is_proven: bool
    ) -> BatchReplies:
        steps = [*map(cases.with_examples, steps)]
        return ask_in_batches(
            steps, self._run, cases.dataset, self.prefetch, size, rate, is_proven=is_proven
        )

    def _decide(
        self, cases: RowCases | None, index: int, batched: Callable[[], BatchReplies] | None
    ) -> Outcome:
        step = batched and batched().steps.get(index)
        step = step or (cases or self._decider.cases).step(self._belief, index)
        if batched and (wasted := batched().wasted.get(index)) and "calls" in step.case:
            step = replace(step, case={**step.case, "calls": step.case["calls"] - wasted})
        return self._decider.decide(step)

    # Handing the rows to the loop, in order.

    def take(self, working: WorkingState) -> Outcome | None:
        """What came of the next row. None if it is under way, and a checkpoint is due."""
        index = working.step
        if index in self._ready:
            found = self._ready[index]
        elif (row := self._open.get(index)) is None:
            return self._from_cache(index)
        else:
            future = self.prefetch.rows.get(index)
            if (found := awaited(working, future) if future else row.decide()) is None:
                return None
            if row.batched:
                memory_of(working)["sharing"] = [row.batched().size, index]
        # A copy, since a review may have the row taken again.
        return (
            replace(found, record=replace(found.record)) if isinstance(found, Decision) else found
        )

    def _from_cache(self, index: int) -> Outcome:
        """A row that failed is not cached, but the copies that waited for it fail alike."""
        assert self.cache is not None
        cases = self._decider.cases
        step = cases.bare(self._belief, index)
        if isinstance(found := Shortcut(self.cache).decide(step, self._run), Decision):
            return found
        if (failure := self._failed.get(self.cache.key(index))) and failure.record:
            record = StepRecord(failure.record.action, "memory", failure.record.votes)
            record.outputs, record.details = failure.record.outputs, failure.record.details
            if failure.kind == "missing":
                return Decision(record, {**_NO_OUTCOME, "missing": failure.why})
            if failure.kind != "broken":
                return Decision(record, problem=failure.why)
            evaluation = Evaluator(self._run.domain, step.case, step.belief).examine(record.action)
            if "breaks" in evaluation:
                return Decision(record, evaluation)
        found = run_cascade(self._shortcuts, step, self._run)
        if isinstance(found, Decision):
            return found
        return self._decider.decide(cases.with_examples(found))

    # Following what the loop commits.

    def note(self, index: int, belief: Any, record: StepRecord, *, caches: bool = True) -> None:
        self._balance += -1 if record.problem else 1
        if record.decided_by not in LEARNED:
            self.finished[index] = (belief, record)
        if self.cache and caches and not self._decider.kept.is_outdated(index):
            self.cache.note(index, record)

    def note_failure(self, index: int, failure: Failure) -> None:
        self._balance -= 1
        if self.cache and self._last_copy.get(key := self.cache.key(index), index) > index:
            self._failed[key] = failure

    def go_back(self, index: int) -> None:
        self.finished = {row: taken for row, taken in self.finished.items() if row < index}
        if self.cache:
            self.cache.go_back(index)

    def reviews(self, first: int) -> Iterator[range]:
        """The rows of each review from row `first` on, as far as they are known."""
        for end in self._review_ends:
            if end > first:
                yield range(first, end)
                first = end

    def can_review_ahead(self, rows: range) -> bool:
        """Whether a review is yet to begin, and the rows that it must read are in `prefetch`."""
        if rows.start < self.start or rows in self.prefetch.reviews:
            return False
        ready = (self._ready[index] for index in rows if index in self._ready)
        return all(decision.record.decided_by in LEARNED for decision in ready)

    def mark_reviewed(self, end: int) -> None:
        """Store the decisions of the rows before `end` in the cache, and forget those rows."""
        if self.cache:
            self.cache.store(end)
        for index in range(self.start, end):
            self._ready.pop(index, None)
            self._open.pop(index, None)
        self.start, self.finished = max(self.start, end), {}
        while self._review_ends and self._review_ends[0] <= end:
            self._review_ends.popleft()
        self.prefetch.forget(end)
