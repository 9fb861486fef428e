"""The hub of a job over rows: it takes each row's decision in order, and closes each batch."""

import time
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from typing import Any

from ..loop import commit
from ..loop.prefetch import Batch, Prefetch
from ..runtime.cursor import SHORT_RUN, Cursor
from ..runtime.run import Run
from ..state.errors import Cancelled, Halt, Illegal
from ..state.goals import WORK, Agenda, halted
from ..state.schemas import SolverState
from ..state.tiers import RANGE, TAIL, margin_for
from . import sheet
from .controller import SLICE
from .row_decision import Debate, Decision, Desk


class _NotYet(Exception):
    """The next decision is still under way, and it is time for a checkpoint."""


def work(state: SolverState, run: Run, debate: Debate) -> dict[str, Any]:
    cursor = Cursor(state, run)
    sheet.warn_of_changes(cursor)
    hub = _Hub(cursor, debate)
    try:
        agenda = hub.work()
    except _NotYet:
        agenda = WORK
    except Halt as halt:
        agenda = halted(halt, WORK)
    if agenda is not WORK and hub.ahead:
        hub.ahead.end()
    return cursor.update(agenda)


class _Hub:
    def __init__(self, cursor: Cursor, debate: Debate) -> None:
        run, root = cursor.run, cursor.goals[0]
        self.cursor, self.root, self.count = cursor, root, root["end"]
        self.deadline = time.monotonic() + SLICE
        self.desk = Desk(run, debate, sheet.context(cursor), cursor.memory["epoch"], self._margin())
        closed = min(root.get("reviewed", 0), root.get("rechecked", self.count))
        run.sampler.forget_rows(closed)
        is_concurrent = run.book.independent and not run.sampler.gateway.is_serial
        if is_concurrent and "ahead" not in run.scratch:
            run.scratch["ahead"] = Prefetch(self.desk, cursor.belief, cursor.step, self.count)
            run.scratch["state"] = run.domain.result(cursor.belief)
        self.ahead: Prefetch | None = run.scratch.get("ahead")
        if self.ahead:
            self.ahead.forget(root.get("reviewed", 0))

    def _margin(self) -> int:
        return margin_for(self.cursor.run.settings, self.cursor.rate, self.count)

    def work(self) -> Agenda:
        cursor, first = self.cursor, self.cursor.step
        while True:
            if cursor.run.stop.is_set():
                raise Cancelled
            batch = self._batch(self.root.get("reviewed", 0))
            if cursor.step == batch.stop and batch:
                agenda = self._close(batch)
            elif cursor.step == self.count:
                agenda = self._finish()
            elif time.monotonic() > self.deadline or (
                self.count <= SHORT_RUN and cursor.step > first
            ):
                agenda = WORK
            else:
                agenda = self._take(self._decide())
            if agenda:
                return agenda

    def _batch(self, first: int) -> range:
        size = 1 if self.cursor.run.settings.checks == "every" else RANGE
        return range(first, min(self.count, (first // size + 1) * size))

    def _decide(self) -> Decision:
        cursor = self.cursor
        if self._margin() != self.desk.margin:
            self.desk = replace(self.desk, margin=self._margin())
        if self.ahead and cursor.run.domain.result(cursor.belief) != cursor.run.scratch["state"]:
            self.ahead.end()
            self.ahead = cursor.run.scratch["ahead"] = None
            cursor.run.emit("notice", text="A row changed the state, so the rest run one by one.")
        if self.ahead is None:
            return self.desk.decide(cursor.belief, cursor.step)
        self.ahead.desk = self.desk
        future, batch = self.ahead.row(cursor.step), self._batch(self.root.get("reviewed", 0))
        while self._reviews and batch and batch.stop <= self.ahead.frontier:
            self.ahead.review(batch, self._chosen)
            batch = self._batch(batch.stop)
        return self._result(future)

    def _result(self, future: Future[Any]) -> Any:
        if not wait([future], max(0, self.deadline - time.monotonic())).done:
            if self.cursor.has_news:
                raise _NotYet
            wait([future])
        return future.result()

    def _take(self, decision: Decision) -> Agenda | None:
        cursor, record = self.cursor, replace(decision.record)
        if decision.debate:
            record.debate = cursor.log("step", **decision.debate)
        if decision.problem or decision.finding is None:
            is_broken = "breaks" in (decision.finding or {})
            return sheet.unresolved(cursor, record, decision.problem or "", is_broken=is_broken)
        if record.agreed and record.votes:
            valid = sum(record.votes.values())
            cursor.rate = cursor.rate.seen(valid - max(record.votes.values()), valid)
        predicted = cursor.run.domain.load(decision.finding["predicted"] or "")
        record.outputs = cursor.run.book.outputs(predicted)
        given = f"{self.desk.context}\n{cursor.run.book.text(cursor.step)}"
        return commit.take(cursor, record, decision.finding, given)

    @property
    def _reviews(self) -> bool:
        settings = self.cursor.run.settings
        return settings.strategy == "tac" and settings.advocates > 0 and settings.checks != "none"

    def _chosen(self, rows: Batch) -> Batch:
        """Those that advocates have not seen."""
        first = self.count - TAIL if self.cursor.run.settings.checks == "tail" else 0
        return {i: row for i, row in rows.items() if i >= first and row[1].tier != "debate"}

    def _close(self, batch: range) -> Agenda | None:
        """Review a batch. The first row that comes out differently is taken again."""
        cursor, changes = self.cursor, {}
        if self._reviews and self.ahead and (future := self.ahead.review(batch, self._chosen)):
            changes = self._result(future)
        elif self._reviews:
            done = {
                i: (cursor.run.domain.load(b), r)
                for i, b, r in cursor.history(batch.start)
                if not r.problem
            }
            if rows := self._chosen(done):
                cursor.run.emit("review", first=min(rows) + 1, last=max(rows) + 1)
                changes = self.desk.review(rows)
        if not changes:
            self.root["reviewed"] = batch.stop
            cursor.flush()
            return None
        return self._replace(min(changes), changes[min(changes)])

    def _replace(self, index: int, decision: Decision) -> Agenda | None:
        cursor, epoch = self.cursor, self.cursor.memory["epoch"]
        cursor.restore(cursor.before(index))
        # The later rows keep their replies, and are paid for again only if the state differs.
        cursor.memory["epoch"] = epoch
        agenda = self._take(decision)
        self.root["reviewed"] = cursor.step
        return agenda

    def _finish(self) -> Agenda | None:
        """A goal that fails has rows decided again, by workers who never see it."""
        cursor, goal, domain = self.cursor, self.root["check"], self.cursor.run.domain
        try:
            problem = None if goal is None or domain.holds(goal, cursor.belief) else "does not hold"
        except Illegal as error:
            problem = f"cannot be evaluated ({error})"
        if problem is None and goal is not None:
            cursor.flush(domain.pins(goal))
        may_recheck = cursor.run.repairs and cursor.run.settings.max_repairs != 0
        if problem and may_recheck and ("rechecked" in self.root or not sheet.flagged(cursor)):
            for index, belief, record in cursor.history(self.root.setdefault("rechecked", 0)):
                if time.monotonic() > self.deadline:
                    return WORK
                is_open = not record.problem and (self.count <= SHORT_RUN or len(record.votes) > 1)
                again = partial(self.desk.again, domain.load(belief), index, record)
                decision = again() if is_open else None
                self.root["rechecked"] = index + 1
                if decision:
                    return self._replace(index, decision)
            which = "Each row" if self.count <= SHORT_RUN else "Each row with a divided vote"
            return sheet.finish(cursor, problem, f" {which} was decided again. Look at the data.")
        return sheet.finish(cursor, problem)
