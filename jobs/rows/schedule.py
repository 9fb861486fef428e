"""Independent rows, sorted ahead of the run: known already, alike, or open and put to the models.

Only the thread that commits plans, and only from what is committed, so a seeded run repeats.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from ...engine.deciders.cascade import Decider, Decision, NextStep, run_cascade
from ...engine.deciders.deciders import Shortcut
from ...engine.domain.evaluator import Evaluator
from ...engine.loop.environment import Failure
from ...engine.runtime.working_state import WorkingState
from ...state.debate import Evaluation
from ...state.tiers import LEARNED, RANGE, ErrorRate
from ...storage.records import StepRecord
from . import base_workflow, batch, batch_assignment, prefetch
from .cache import Memory, job_of
from .cases import RowCases, accepted
from .kept_rows import KeptRows
from .labels.quality import FEWEST_FOR_SKILL
from .student.policy import most_ahead

Found = Decision | NextStep

# The most rows in a block or a review, and the rows whose decisions are looked up together.
SPAN, LOOKED_UP = 1024, 128
# Open rows that are planned ahead at the start. Later it is a multiple of the rows that are done.
FIRST_AHEAD, AHEAD = 60, 3
# Rows after which a job that went down to one row a call tries two again.
RETRY_AFTER = 500

_NOTHING: Evaluation = {"key": "?", "predicted": None, "summary": "", "veto": None}


@dataclass(frozen=True)
class Deciding:
    """How a workflow decides its rows."""

    cases: Callable[[], RowCases]  # as they are now; any thread may call it
    kept: KeptRows  # it comes before memory
    shortcuts: Sequence[Decider]
    by_models: Callable[[NextStep], Found]


@dataclass(frozen=True)
class _Open:
    decide: Callable[[], Found]
    shared: Callable[[], batch.Shared] | None


class Plan:
    """It lasts as long as its `Prefetch`. A row that is in no table here is for memory."""

    def __init__(self, working: WorkingState, how: Deciding) -> None:
        run, reviewed = working.run, working.goals[0].get("reviewed", 0)
        self.ahead, self.start = prefetch.of(working), working.step
        self._run, self._how, self._belief = run, how, working.belief
        self._frontier, self._pace = working.step, batch.AdaptiveConcurrency(ended=self.ahead.ended)
        self._most, self._is_parallel = batch.most_rows(run), not run.sampler.gateway.is_serial
        self._ready: dict[int, Decision] = {}
        self._open: dict[int, _Open] = {}
        self._waiting: deque[int] = deque()  # the open rows that the run has not come to
        self._flying: dict[str, int] = {}  # by key, the last row that shares a decision to come
        self._failed: dict[str, Failure] = {}
        self._cuts: deque[int] = deque()  # where the reviews end
        self._last_cut, self._uncut = reviewed, 0
        self._balance = 0  # the rows that were decided, less those that failed
        self.taken: dict[int, tuple[Any, StepRecord]] = {}  # by the models, since the last review
        # The panel's weights are known after this many rows, so no block reaches across.
        labelled = sorted(base_workflow.label_index(run).labels.given) if run.has_panel else []
        self._weighed = (
            labelled[FEWEST_FOR_SKILL - 1] + 1 if labelled[FEWEST_FOR_SKILL - 1 :] else 0
        )
        self.memory = None
        if run.settings.strategy == "tac":
            state, labels = (
                run.domain.result(working.belief),
                base_workflow.label_index(run).labels.given,
            )
            job = job_of(run, base_workflow.context(working), state, labels)
            # Whoever rolls a run back wants its rows decided anew.
            self.memory = Memory(run, job, reviewed, is_afresh=working.memory["epoch"] > 0)
        for index, belief, record in working.history(reviewed):
            is_same = bool(self.memory and self.memory.is_same_job)
            self.note(index, run.domain.load(belief), record, remembers=is_same)
            self._count(working, index, is_open=record.decided_by not in LEARNED)

    def take(self, working: WorkingState) -> Found | None:
        """What came of the next row. None if it is under way, and a checkpoint is due."""
        index = working.step
        if index in self._ready:
            found = self._ready[index]
        elif (row := self._open.get(index)) is None:
            return self._recalled(index)
        else:
            future = self.ahead.future(index)
            if (found := prefetch.awaited(working, future) if future else row.decide()) is None:
                return None
            if row.shared:
                working.memory["sharing"] = [row.shared().size, index]
        # A copy, since a review may have the row taken again.
        is_decided = isinstance(found, Decision)
        return replace(found, record=replace(found.record)) if is_decided else found

    def extend(self, working: WorkingState) -> bool:
        """Plan the next row, and as many more as keep the models busy. True if any are new."""
        before = self._frontier
        while self._waiting and self._waiting[0] < working.step:
            self._waiting.popleft()
        while self._frontier < working.goals[0]["end"] and (
            self._frontier <= working.step or self._has_room(working)
        ):
            self._add_block(working)
        return self._frontier > before

    def batches(self, first: int) -> Iterator[range]:
        """The reviews from a row on, as far as they are known."""
        for cut in self._cuts:
            if cut > first:
                yield range(first, cut)
                first = cut

    def awaits_review(self, rows: range) -> bool:
        """Whether a review can be begun ahead: it is not yet, and all of its rows are in lanes."""
        if rows.start < self.start or self.ahead.begun_on(rows):
            return False
        ready = (self._ready[index] for index in rows if index in self._ready)
        return all(decision.record.decided_by in LEARNED for decision in ready)

    def note(self, index: int, belief: Any, record: StepRecord, *, remembers: bool = True) -> None:
        self._balance += -1 if record.problem else 1
        if record.decided_by not in LEARNED:
            self.taken[index] = (belief, record)
        if self.memory and remembers and not self._how.kept.is_outdated(index):
            self.memory.note(index, record)

    def note_failure(self, index: int, failure: Failure) -> None:
        self._balance -= 1
        if self.memory and self._flying.get(key := self.memory.key(index), index) > index:
            self._failed[key] = failure

    def go_back(self, index: int) -> None:
        self.taken = {row: taken for row, taken in self.taken.items() if row < index}
        if self.memory:
            self.memory.go_back(index)

    def settle(self, reviewed: int) -> None:
        """The rows so far have passed their review."""
        if self.memory:
            self.memory.settle(reviewed)
        for index in range(self.start, reviewed):
            self._ready.pop(index, None)
            self._open.pop(index, None)
        self.start, self.taken = max(self.start, reviewed), {}
        while self._cuts and self._cuts[0] <= reviewed:
            self._cuts.popleft()
        self.ahead.forget(reviewed)

    @property
    def shares(self) -> bool:
        return self._most > 1

    def _has_room(self, working: WorkingState) -> bool:
        if not self._is_parallel or self._frontier - working.step >= 2 * SPAN:
            return False
        if working.step < self._weighed <= self._frontier:
            return False
        slots, size = self.ahead.most_slots, self._size(working)
        learning = most_ahead(working.memory.get("student"), working.step)
        wanted = max(FIRST_AHEAD, min(AHEAD * working.step, learning))
        most = min(wanted, slots * max(prefetch.REACH, size), self._affordable(size))
        return len(self._waiting) < most

    def _size(self, working: WorkingState) -> int:
        size, since = working.memory.get("sharing", (batch_assignment.FIRST_SIZE, 0))
        return min(self._most, 2 if size == 1 and working.step - since >= RETRY_AFTER else size)

    def _affordable(self, size: int) -> int:
        """The open rows that the rest of the budget can finish, so that a pause has some done."""
        if (budget := self._run.settings.max_calls) is None:
            return 2 * SPAN
        calls = max(0, budget - self._run.sampler.meter.calls) // 5
        return max(1, calls * min(calls, size))

    def _add_block(self, working: WorkingState) -> None:
        size, cases = self._size(working), self._how.cases()
        end = min(working.goals[0]["end"], self._frontier + SPAN)
        capacity = min(batch_assignment.block_size(size), self._affordable(size))
        end = min(end, self._weighed) if self._frontier < self._weighed else end
        self._flying = {key: last for key, last in self._flying.items() if last >= self.start}
        self._failed = {
            key: failure for key, failure in self._failed.items() if key in self._flying
        }
        steps: list[NextStep] = []
        while self._frontier < end and len(steps) < capacity:
            rows = range(
                self._frontier, min(end, self._frontier + min(LOOKED_UP, capacity - len(steps)))
            )
            steps += self._sort(working, cases, rows)
            self._frontier = rows.stop
        shared = None
        if size > 1 and len(steps) > 1:
            is_proven = self._balance > 0
            ask = partial(self._share, cases, steps, size, working.rate, is_proven=is_proven)
            shared = self.ahead.begin(ask).result if self._is_parallel else cache(ask)
        # Rows that never share calls are many waves, and each takes the margin of its own time.
        at_hand = (lambda: cases) if self.shares and self._is_parallel else self._how.cases
        for step in steps:
            decide = partial(self._decide, at_hand, step.index, shared)
            row = self._open[step.index] = _Open(decide, shared)
            self._waiting.append(step.index)
            if self._is_parallel:
                self.ahead.add(step.index, row.decide, shared)

    def _sort(self, working: WorkingState, cases: RowCases, rows: range) -> list[NextStep]:
        """Settle the rows that need no model. Returns the others."""
        run, memory, left = self._run, self.memory, []
        keys = [memory.key(index) if memory else str(index) for index in rows]
        known = memory.known(keys) if memory else {}
        for index, key in zip(rows, keys, strict=True):
            is_held = key in known or key in self._flying
            found = None
            if why := base_workflow.obstacle(run, cases.context, index):
                self._ready[index] = Decision(StepRecord("", "vote"), problem=why)
            elif self._how.kept.has(index) or not is_held:
                step = cases.bare(self._belief, index)
                found = run_cascade([self._how.kept, *self._how.shortcuts], [step], run)[0]
                if isinstance(found, NextStep):
                    left.append(found)
                else:
                    self._ready[index] = accepted(step, run, found) if found.count else found
            is_open = found is not None and (
                isinstance(found, NextStep) or found.record.decided_by not in LEARNED
            )
            if is_open or key in self._flying:
                self._flying[key] = index
            self._count(working, index, is_open=is_open)
        return left

    def _count(self, working: WorkingState, index: int, *, is_open: bool) -> None:
        """A review ends once it has its fill of rows that the models decided."""
        self._uncut += is_open
        is_full = self._uncut >= (1 if self._run.settings.checks == "every" else RANGE)
        if is_full or index + 1 in (self._last_cut + SPAN, working.goals[0]["end"]):
            self._cuts.append(index + 1)
            self._last_cut, self._uncut = index + 1, 0

    def _share(
        self,
        cases: RowCases,
        steps: Sequence[NextStep],
        size: int,
        rate: ErrorRate,
        *,
        is_proven: bool,
    ) -> batch.Shared:
        taught = [*map(cases.taught, steps)]
        return batch.share(taught, self._run, size, rate, self._pace, is_proven=is_proven)

    def _decide(
        self, cases: Callable[[], RowCases], index: int, shared: Callable[[], batch.Shared] | None
    ) -> Found:
        step = (shared and shared().steps.get(index)) or cases().step(self._belief, index)
        if shared and (wasted := shared().wasted.get(index)) and "calls" in step.case:
            step = replace(step, case={**step.case, "calls": step.case["calls"] - wasted})
        return self._how.by_models(step)

    def _recalled(self, index: int) -> Found:
        """A row that is unresolved is not remembered, but those that waited on it fare alike."""
        assert self.memory is not None
        cases = self._how.cases()
        step = cases.bare(self._belief, index)
        if isinstance(found := Shortcut(self.memory).decide([step], self._run)[0], Decision):
            return found
        if (failure := self._failed.get(self.memory.key(index))) and failure.record:
            record = StepRecord(failure.record.action, "memory", failure.record.votes)
            if failure.kind != "broken":
                is_missing = failure.kind == "missing"
                lack: Evaluation = {**_NOTHING, "missing": failure.why}
                return Decision(record, lack if is_missing else None, problem=failure.why)
            evaluation = Evaluator(self._run.domain, step.case, step.belief).examine(record.action)
            if "breaks" in evaluation:
                return Decision(record, evaluation)
        found = run_cascade(self._how.shortcuts, [step], self._run)[0]
        return found if isinstance(found, Decision) else self._how.by_models(cases.taught(found))
