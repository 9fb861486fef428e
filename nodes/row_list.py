"""The hub of a job over rows: it takes each row's decision in order, and closes each batch."""

import time
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from typing import Any

from ..state.errors import Cancelled, Halt, Illegal
from ..state.goals import WORK, Agenda, halted
from ..state.schemas import SolverState
from ..state.tiers import RANGE, TAIL, margin_for
from . import executor, sheet
from .controller import SLICE
from .lookahead import Batch, Lookahead
from .position import SHORT_RUN, Position
from .row_decision import Debate, Decision, Desk
from .run import Run


class _NotYet(Exception):
    """The next decision is still under way, and it is time for a checkpoint."""


def work(state: SolverState, run: Run, debate: Debate) -> dict[str, Any]:
    at = Position(state, run)
    sheet.warn_of_changes(at)
    hub = _Hub(at, debate)
    try:
        agenda = hub.work()
    except _NotYet:
        agenda = WORK
    except Halt as halt:
        agenda = halted(halt, WORK)
    if agenda is not WORK and hub.ahead:
        hub.ahead.end()
    return at.update(agenda)


class _Hub:
    def __init__(self, at: Position, debate: Debate) -> None:
        run, root = at.run, at.goals[0]
        self.at, self.root, self.count = at, root, root["end"]
        self.deadline = time.monotonic() + SLICE
        self.desk = Desk(run, debate, sheet.context(at), at.memory["epoch"], self._margin())
        closed = min(root.get("reviewed", 0), root.get("rechecked", self.count))
        run.panel.forget_rows(closed)
        is_concurrent = run.book.independent and not run.panel.gateway.is_serial
        if is_concurrent and "ahead" not in run.scratch:
            run.scratch["ahead"] = Lookahead(self.desk, at.belief, at.step, self.count)
            run.scratch["state"] = run.domain.result(at.belief)
        self.ahead: Lookahead | None = run.scratch.get("ahead")
        if self.ahead:
            self.ahead.forget(root.get("reviewed", 0))

    def _margin(self) -> int:
        return margin_for(self.at.run.settings, self.at.rate, self.count)

    def work(self) -> Agenda:
        at, first = self.at, self.at.step
        while True:
            if at.run.stop.is_set():
                raise Cancelled
            batch = self._batch(self.root.get("reviewed", 0))
            if at.step == batch.stop and batch:
                agenda = self._close(batch)
            elif at.step == self.count:
                agenda = self._finish()
            elif time.monotonic() > self.deadline or (self.count <= SHORT_RUN and at.step > first):
                agenda = WORK
            else:
                agenda = self._take(self._decide())
            if agenda:
                return agenda

    def _batch(self, first: int) -> range:
        size = 1 if self.at.run.settings.checks == "every" else RANGE
        return range(first, min(self.count, (first // size + 1) * size))

    def _decide(self) -> Decision:
        at = self.at
        if self._margin() != self.desk.margin:
            self.desk = replace(self.desk, margin=self._margin())
        if self.ahead and at.run.domain.result(at.belief) != at.run.scratch["state"]:
            self.ahead.end()
            self.ahead = at.run.scratch["ahead"] = None
            at.run.emit("notice", text="A row changed the state, so the rest run one by one.")
        if self.ahead is None:
            return self.desk.decide(at.belief, at.step)
        self.ahead.desk = self.desk
        future, batch = self.ahead.row(at.step), self._batch(self.root.get("reviewed", 0))
        while self._reviews and batch and batch.stop <= self.ahead.frontier:
            self.ahead.review(batch, self._chosen)
            batch = self._batch(batch.stop)
        return self._result(future)

    def _result(self, future: Future[Any]) -> Any:
        if not wait([future], max(0, self.deadline - time.monotonic())).done:
            if self.at.has_news:
                raise _NotYet
            wait([future])
        return future.result()

    def _take(self, decision: Decision) -> Agenda | None:
        at, record = self.at, replace(decision.record)
        if decision.debate:
            record.debate = at.log("step", **decision.debate)
        if decision.problem or decision.finding is None:
            is_broken = "breaks" in (decision.finding or {})
            return sheet.unresolved(at, record, decision.problem or "", is_broken=is_broken)
        if record.agreed and record.votes:
            valid = sum(record.votes.values())
            at.rate = at.rate.seen(valid - max(record.votes.values()), valid)
        predicted = at.run.domain.load(decision.finding["predicted"] or "")
        record.outputs = at.run.book.outputs(predicted)
        given = f"{self.desk.context}\n{at.run.book.text(at.step)}"
        return executor.take(at, record, decision.finding, given)

    @property
    def _reviews(self) -> bool:
        settings = self.at.run.settings
        return settings.strategy == "tac" and settings.advocates > 0 and settings.checks != "none"

    def _chosen(self, rows: Batch) -> Batch:
        """Those that advocates have not seen."""
        first = self.count - TAIL if self.at.run.settings.checks == "tail" else 0
        return {i: row for i, row in rows.items() if i >= first and row[1].tier != "debate"}

    def _close(self, batch: range) -> Agenda | None:
        """Review a batch. The first row that comes out differently is taken again."""
        at, changes = self.at, {}
        if self._reviews and self.ahead and (future := self.ahead.review(batch, self._chosen)):
            changes = self._result(future)
        elif self._reviews:
            done = {
                i: (at.run.domain.load(b), r)
                for i, b, r in at.history(batch.start)
                if not r.problem
            }
            if rows := self._chosen(done):
                at.run.emit("review", first=min(rows) + 1, last=max(rows) + 1)
                changes = self.desk.review(rows)
        if not changes:
            self.root["reviewed"] = batch.stop
            at.flush()
            return None
        return self._replace(min(changes), changes[min(changes)])

    def _replace(self, index: int, decision: Decision) -> Agenda | None:
        at, epoch = self.at, self.at.memory["epoch"]
        at.restore(at.before(index))
        # The later rows keep their replies, and are paid for again only if the state differs.
        at.memory["epoch"] = epoch
        agenda = self._take(decision)
        self.root["reviewed"] = at.step
        return agenda

    def _finish(self) -> Agenda | None:
        """A goal that fails has rows decided again, by workers who never see it."""
        at, goal, domain = self.at, self.root["check"], self.at.run.domain
        try:
            problem = None if goal is None or domain.holds(goal, at.belief) else "does not hold"
        except Illegal as error:
            problem = f"cannot be evaluated ({error})"
        if problem is None and goal is not None:
            at.flush(domain.pins(goal))
        may_recheck = at.run.repairs and at.run.settings.max_repairs != 0
        if problem and may_recheck and ("rechecked" in self.root or not sheet.flagged(at)):
            for index, belief, record in at.history(self.root.setdefault("rechecked", 0)):
                if time.monotonic() > self.deadline:
                    return WORK
                is_open = not record.problem and (self.count <= SHORT_RUN or len(record.votes) > 1)
                again = partial(self.desk.again, domain.load(belief), index, record)
                decision = again() if is_open else None
                self.root["rechecked"] = index + 1
                if decision:
                    return self._replace(index, decision)
            which = "Each row" if self.count <= SHORT_RUN else "Each row with a divided vote"
            return sheet.finish(at, problem, f" {which} was decided again. Look at the data.")
        return sheet.finish(at, problem)
