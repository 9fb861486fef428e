"""The workflow for rows without tools. Each row is one step, and steps are reviewed in batches.

Independent rows are decided side by side, ahead of the loop, by a `RowSchedule`. Rows that carry a
running state are decided one at a time. Either way their debates and reviews are held on the spot,
and not handed to the graph's nodes.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep, run_cascade
from ...engine.loop import role_sampling
from ...engine.loop.environment import Failure, Observed
from ...engine.loop.revise import revise
from ...engine.loop.workflow import Learner
from ...engine.rules.rules import Rules
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import SHORT_RUN, WorkingState
from ...state.escalation import RANGE
from ...state.goals import WORK, NextNode
from ...storage.records import StepRecord
from .advice import RowAdvice
from .base_workflow import RowWorkflow
from .checked import problems
from .deciding import details
from .deciding.breaker import Tripped
from .deciding.cache import DecisionCache
from .deciding.decider import RowDecider
from .deciding.kept_rows import KeptRows, keep
from .deciding.labelled_first import ask_labelled_first
from .deciding.prefetch import Outcome
from .deciding.review import RowReviewer
from .deciding.schedule import FinishedRows, RowSchedule
from .function import RowFunction
from .pauses import terms_of
from .state import memory_of, root_of
from .student.learner import students
from .table import fitting
from .table.dataset import RowSet


class RowList(RowWorkflow):
    """Takes the rows in order, has each batch of them reviewed, and checks the goal at the end."""

    def __init__(self, run: Run, dataset: RowSet) -> None:
        super().__init__(run, dataset)
        self._schedule: RowSchedule | None = None
        self._first_state: dict[str, Any] | None = None  # no independent row may change it
        self._is_tripped = False  # the loop has come to a row that the breaker did not admit

    @cached_property
    def _decider(self) -> RowDecider:
        return RowDecider(self.run, self.dataset, self.label_index, self.breaker)

    @cached_property
    def _reviewer(self) -> RowReviewer:
        return RowReviewer(self.run, self._decider)

    def new_learners(self) -> Sequence[Learner]:
        run, dataset, labels = self.run, self.dataset, self.label_index.labels.given
        if not dataset.stands_alone:
            return ()
        function = Rules(RowFunction(run, dataset))
        return [function, RowAdvice(dataset), *students(run, dataset, labels)]

    def prepare(self, working: WorkingState) -> None:
        super().prepare(working)
        root, decider = root_of(working), self._decider
        if (branches := memory_of(working).get("left", [])) != decider.kept.branches:
            decider.kept = KeptRows(self.run, branches, terms_of(working))
        self.run.sampler.release(min(root.get("reviewed", 0), root.get("rechecked", root["end"])))
        decider.refresh(working)

    def stop(self) -> None:
        if self._schedule:
            self._schedule.prefetch.stop()
        self._schedule = None

    # Deciding the next row.

    def decided_ahead(self, working: WorkingState) -> Callable[[], Outcome | None] | None:
        if (schedule := self._scheduled(working)) is None:
            return None
        self._decider.refresh(working)
        if schedule.extend(working) or working.step == root_of(working).get("reviewed"):
            self._reviewer.begin_ahead(working, schedule)
        return partial(self._take, schedule, working)

    def _scheduled(self, working: WorkingState) -> RowSchedule | None:
        """The schedule, for as long as the rows prove to be independent."""
        if not self.is_independent:
            return None
        state = self.run.domain.result(working.belief)
        if self._first_state is None:
            self._first_state = state
        if state != self._first_state:
            self.is_independent = False
            self.stop()
            self.run.emit("notice", text="A row changed the state, so the rest run one by one.")
        elif self._schedule is None:
            schedule = RowSchedule(working, self._decider, self.shortcuts())
            self._decider.gate = ask_labelled_first(working, self._decider, schedule.cache)
            self._schedule = schedule
        return self._schedule

    def _take(self, schedule: RowSchedule, working: WorkingState) -> Outcome | None:
        try:
            return schedule.take(working)
        except Tripped:
            self._is_tripped = True
            return None

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        return self._decider.refresh(working).step(working.belief, working.step)

    def decide(self, step: NextStep) -> Outcome:
        """Decide a row that depends on the one before it."""
        step.drawn = None  # its samples are drawn here, and not by the graph's nodes
        if why := fitting.obstacle(self.dataset, step.index, step.case["context"], self.run):
            return Decision(StepRecord("", "vote"), problem=why)
        found = run_cascade(self.shortcuts(), step, self.run)
        return found if isinstance(found, Decision) else self._decider.decide(found)

    # Committing it.

    def completes(self, working: WorkingState, seen: Observed) -> bool:
        seen.record.outputs = self.dataset.dump_outputs(seen.belief)
        details.note_sources(self.dataset, working.step, seen.record, seen.belief)
        seen.record.assumptions = list(dict.fromkeys(seen.record.assumptions))
        if self._schedule:
            self._schedule.note(working.step, working.belief, seen.record)
        return True

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        """A row that breaks an invariant when done as the task says is a finding about the data."""
        assert failure.record is not None
        if self._schedule:
            self._schedule.note_failure(working.step, failure)
        if failure.kind == "missing":
            return self.lacks_fact(working, failure.record, failure.why)
        is_broken = failure.kind == "broken"
        problem = f"after `{failure.action}`, {failure.why}" if is_broken else failure.why
        return self.unresolved(working, failure.record, problem, is_broken=is_broken)

    def is_refuted(self, working: WorkingState, index: int, decision: Decision) -> bool:
        return not self.label_index.agrees(index, self._decider.outputs_in(decision.evaluation))

    # Reviewing, pausing and finishing.

    def check_goals(self, working: WorkingState) -> NextNode | None:
        next_node = None
        while next_node is None:
            batch = self._next_review(working)
            if batch and working.step == batch.stop:
                next_node = self._review(working, batch)
            elif working.step == working.goals[0]["end"]:
                self.apply_labels(working)  # they may settle rows that are flagged
                next_node = self.pauses.for_waiting_row(working) or self._check_goal(working)
            else:
                return self._pause_if_failing(working)
        return next_node

    def _next_review(self, working: WorkingState) -> range | None:
        first, end = root_of(working).get("reviewed", 0), working.goals[0]["end"]
        if schedule := self._scheduled(working):
            return next(schedule.reviews(first), None)
        size = 1 if self.run.settings.checks == "every" else RANGE
        return range(first, min(end, max(working.step, (first // size + 1) * size)))

    def _review(self, working: WorkingState, batch: range) -> NextNode | None:
        """Review a batch. The first row that comes out differently is taken again."""
        reviewer, rows = self._reviewer, {}
        if reviewer.is_due(working, batch):
            rows = reviewer.chosen(working, self._finished(working, batch))
        changes = reviewer.review(working, batch, rows, self._schedule) if rows else {}
        if changes is None:
            return WORK
        if changes:
            index = min(changes)
            is_new = changes[index].record.action != rows[index][1].action
            helped = is_new and not self.is_refuted(working, index, changes[index])
            role_sampling.note(working, "review", helped=helped)
            return self._revise(working, index, changes[index])
        role_sampling.note(working, "review", held=bool(rows))
        self._mark_reviewed(working)
        working.flush()
        return None

    def _finished(self, working: WorkingState, batch: range) -> FinishedRows:
        if self._schedule:
            return self._schedule.finished
        return {i: (self.run.domain.load(b), r) for i, b, r in working.history(batch.start)}

    def _mark_reviewed(self, working: WorkingState) -> None:
        root_of(working)["reviewed"] = working.step
        if self._schedule:
            self._schedule.mark_reviewed(working.step)

    def _pause_if_failing(self, working: WorkingState) -> NextNode | None:
        """Independent rows are first taken up to the one that the breaker did not admit."""
        if self.is_independent:
            return self.pauses.for_breaker(working, self.breaker, 0) if self._is_tripped else None
        if self.breaker.trips(partial(self._decider.cases.step, working.belief)):
            return self.pauses.for_breaker(working, self.breaker, self.breaker.first_failed)
        return None

    def _check_goal(self, working: WorkingState) -> NextNode | None:
        """End the run. If the goal fails, rows are first debated by workers who never see it."""
        run, root = self.run, root_of(working)
        if "rechecked" not in root and (pause := self.pauses.at_end(working)):
            return pause
        goal, is_short = root["check"], root["end"] <= SHORT_RUN
        problem = self.environment.check(working, goal).problem if goal else None
        if goal and not problem:
            working.flush(run.domain.pins(goal))
        may_recheck = problem and run.repairs and run.settings.max_repairs != 0
        if not may_recheck or ("rechecked" not in root and problems(working)):
            return self.finish(working, problem)
        decide_again = partial(self._decider.decide_again, self._decider.refresh(working))
        for index, belief, record in working.history(root.setdefault("rechecked", 0)):
            if working.is_due:
                return WORK
            is_open = not record.problem and (is_short or len(record.votes) > 1)
            new = decide_again(run.domain.load(belief), index, record) if is_open else None
            root["rechecked"] = index + 1
            if new:
                return self._revise(working, index, new)
        which = "Each row" if is_short else "Each row with a divided vote"
        return self.finish(working, problem, f" {which} was decided again. Look at the data.")

    # Going back to an earlier row.

    def go_back(self, working: WorkingState, index: int) -> None:
        """The later rows keep their replies, and are paid for again only if the state differs."""
        epoch = working.memory["epoch"]
        if self._schedule and index >= self._schedule.start:
            self._schedule.go_back(index)
        else:
            self.stop()
            DecisionCache(self.run.journal, self.run.header["id"]).cut(index)
        super().go_back(working, index)
        working.memory["epoch"] = epoch

    def redo(self, working: WorkingState, index: int) -> None:
        """Void a learner's answers. What the models had decided is taken as it was."""
        self.stop()
        if index < working.step:
            self.take_again(working, index, None)

    def take_again(self, working: WorkingState, index: int, terms: str | None) -> None:
        if self.is_independent:
            keep(working, terms)
        self.go_back(working, index)
        root = root_of(working)
        root["reviewed"] = min(root.get("reviewed", 0), index)

    def _revise(self, working: WorkingState, index: int, new: Decision) -> NextNode | None:
        next_node = revise(working, self, index, new)
        self._mark_reviewed(working)
        return next_node
