"""The workflow for rows without tools. Each is one step, and they are reviewed in batches.

Rows may be decided side by side, so their debates and reviews cannot be handed to the graph in
turn, and are held on the spot.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..decide.evaluator import Evaluator
from ..decide.ladder import Decision, NextStep, climb
from ..decide.rungs import Debate, Vote, dissent, shortcuts
from ..journal.records import StepRecord
from ..loop import prefetch
from ..loop.commit import failure_of
from ..loop.environment import Failure, Observed
from ..loop.review import lines_of, objections
from ..loop.revise import overturns, revise
from ..runtime.cursor import SHORT_RUN, Cursor
from ..runtime.run import Run
from ..state.case import Case
from ..state.debate import Objection
from ..state.goals import WORK, Agenda
from ..state.tiers import RANGE, TAIL
from . import sheet

LONGEST_REVIEWED_ROW = 2000


class RowList(sheet.RowWorkflow):
    def prepare(self, cursor: Cursor) -> None:
        super().prepare(cursor)
        run, root = cursor.run, cursor.goals[0]
        run.sampler.forget_rows(min(root.get("reviewed", 0), root.get("rechecked", root["end"])))
        prefetch.of(cursor).forget(root.get("reviewed", 0))
        self._rows = _Rows(run, sheet.context(cursor), cursor.memory["epoch"], sheet.margin(cursor))

    def check_goals(self, cursor: Cursor) -> Agenda | None:
        root, agenda = cursor.goals[0], None
        while agenda is None:
            if (batch := _batch(cursor, root.get("reviewed", 0))) and cursor.step == batch.stop:
                agenda = self._close(cursor, batch)
            elif cursor.step == root["end"]:
                agenda = self._finish(cursor)
            else:
                break
        return agenda

    def next_step(self, cursor: Cursor, reach: int) -> NextStep:
        return self._current(cursor).step(cursor.belief, cursor.step)

    def _current(self, cursor: Cursor) -> "_Rows":
        if (margin := sheet.margin(cursor)) != self._rows.margin:
            self._rows = replace(self._rows, margin=margin)
        return self._rows

    def independent_steps(self, cursor: Cursor) -> Callable[[int], NextStep] | None:
        run, state = cursor.run, cursor.run.domain.result(cursor.belief)
        if not run.book.independent or run.sampler.gateway.is_serial or "chained" in run.scratch:
            return None
        if run.scratch.setdefault("state", state) != state:
            run.scratch["chained"] = True
            prefetch.end(run)
            run.emit("notice", text="A row changed the state, so the rest run one by one.")
            return None
        batch = _batch(cursor, cursor.goals[0].get("reviewed", 0))
        while batch and self._review_ahead(cursor, batch):
            batch = _batch(cursor, batch.stop)
        return partial(self._current(cursor).step, cursor.belief)

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        ladder = [*shortcuts(run), Vote(), *[Debate()] * run.repairs]
        found = climb(ladder, [step], run)[0]
        return _accepted(step, run, found) if isinstance(found, Decision) else found

    def completes(self, cursor: Cursor, seen: Observed) -> bool:
        seen.record.outputs = cursor.run.book.outputs(seen.belief)
        return True

    def on_failure(self, cursor: Cursor, failure: Failure) -> Agenda | None:
        """A row that breaks an invariant when done as the task says is a finding about the data."""
        assert failure.record is not None
        said = {"broken": f"after `{failure.action}`, ", "missing": "it lacks a fact: "}
        problem = said.get(failure.kind, "") + failure.why
        return self.unresolved(cursor, failure.record, problem, is_broken=failure.kind == "broken")

    def go_back(self, cursor: Cursor, index: int) -> None:
        """The later rows keep their replies, and are paid for again only if the state differs."""
        epoch = cursor.memory["epoch"]
        super().go_back(cursor, index)
        cursor.memory["epoch"] = epoch

    def _revise(self, cursor: Cursor, index: int, new: Decision) -> Agenda | None:
        agenda = revise(cursor, self, index, new)
        cursor.goals[0]["reviewed"] = cursor.step
        return agenda

    def _review_ahead(self, cursor: Cursor, batch: range) -> Future[dict[int, Decision]] | None:
        belief = cursor.belief

        def review(found: dict[int, Decision | NextStep]) -> dict[int, Decision]:
            done = {i: d for i, d in found.items() if isinstance(d, Decision) and not failure_of(d)}
            return self._rows.review(_chosen(cursor, {i: (belief, done[i].record) for i in done}))

        return prefetch.of(cursor).after(batch, review) if _reviews(cursor.run) else None

    def _close(self, cursor: Cursor, batch: range) -> Agenda | None:
        """Review a batch. The first row that comes out differently is taken again."""
        run, changes = cursor.run, {}
        if future := self._review_ahead(cursor, batch):
            if (changes := prefetch.awaited(cursor, future)) is None:
                return WORK
        elif _reviews(run):
            taken = cursor.history(batch.start)
            if rows := _chosen(cursor, {i: (run.domain.load(b), r) for i, b, r in taken}):
                run.emit("review", first=min(rows) + 1, last=max(rows) + 1)
                changes = self._rows.review(rows)
        if changes:
            return self._revise(cursor, min(changes), changes[min(changes)])
        cursor.goals[0]["reviewed"] = batch.stop
        cursor.flush()
        return None

    def _finish(self, cursor: Cursor) -> Agenda | None:
        """A goal that fails has rows decided again, by workers who never see it."""
        run, root = cursor.run, cursor.goals[0]
        goal, is_short = root["check"], root["end"] <= SHORT_RUN
        problem = self.environment.check(cursor, goal).problem if goal else None
        if goal and not problem:
            cursor.flush(run.domain.pins(goal))
        may_recheck = problem and run.repairs and run.settings.max_repairs != 0
        if not may_recheck or ("rechecked" not in root and sheet.flagged(cursor)):
            return sheet.finish(cursor, problem)
        for index, belief, record in cursor.history(root.setdefault("rechecked", 0)):
            if cursor.is_due:
                return WORK
            is_open = not record.problem and (is_short or len(record.votes) > 1)
            new = self._rows.again(run.domain.load(belief), index, record) if is_open else None
            root["rechecked"] = index + 1
            if new:
                return self._revise(cursor, index, new)
        which = "Each row" if is_short else "Each row with a divided vote"
        return sheet.finish(cursor, problem, f" {which} was decided again. Look at the data.")


Batch = Mapping[int, tuple[Any, StepRecord]]  # rows, each with the belief before it


@dataclass(frozen=True)
class _Rows:
    """All that a row's case depends on but the running state. Any thread may use it."""

    run: Run
    context: str
    epoch: int
    margin: int

    def step(self, belief: Any, index: int, purpose: str = "step") -> NextStep:
        domain, row = self.run.domain, self.run.book.text(index)
        start = self.run.book.turned_to(belief, index)
        situation = "\n".join(filter(None, [domain.brief(start), row]))
        case: Case = {
            "id": self._id(index, purpose, situation),
            "purpose": "step" if purpose == "step" else "dispute",
            "belief": domain.dump(start),
            "context": self.context,
            "situation": situation,
            "margin": self.margin,
            "prescribed": True,
            "step": index,
        }
        return NextStep(index, case, start, self.run.least_tier, f"{self.context}\n{row}")

    def _id(self, index: int, purpose: str, text: str) -> str:
        return f"row {index} {self.epoch} {purpose} {zlib.crc32((self.context + text).encode())}"

    def again(
        self, belief: Any, index: int, old: StepRecord, raised: Sequence[Objection] = ()
    ) -> Decision | None:
        """Decide a finished row by debate. Only another outcome, agreed on, is returned."""
        step = self.step(belief, index, "dispute" if raised else "recheck")
        if raised:
            step.case["earlier"], step.case["objections"] = old.votes, list(raised)
        new = _accepted(step, self.run, Debate().settle(step, self.run))
        # Where an objection has undone a quorum, the row is no longer one to rely on.
        is_undone = raised and old.agreed and not new.record.agreed and failure_of(new)
        return new if is_undone or overturns(self.run, step.case, new, old) else None

    def review(self, rows: Batch) -> dict[int, Decision]:
        if not rows:
            return {}
        steps = {i: (self.run.book.text(i)[:LONGEST_REVIEWED_ROW], rows[i][1]) for i in rows}
        name = self._id(min(rows), "review", "\n".join(lines_of(steps).values()))
        found, _ = objections(
            self.run, name, self.context, steps, lambda i: self.step(rows[i][0], i).case
        )
        decisions = {i: self.again(rows[i][0], i, rows[i][1], found[i]) for i in sorted(found)}
        return {index: decision for index, decision in decisions.items() if decision}


def _accepted(step: NextStep, run: Run, decision: Decision) -> Decision:
    """Of rulings, a row takes only one that is agreed on, or a choice of wording."""
    record, held = decision.record, decision.debate
    if held and not record.agreed and not _is_wording(step, run, decision):
        votes = ", ".join(f"{n} for `{action}`" for action, n in list(record.votes.items())[:4])
        live = (o["flaw"] for o in held["objections"] if o["id"] not in held["refuted"])
        said = [held["ruling"]["reason"], votes and f"votes: {votes}"]
        problem = "; ".join(
            filter(None, [*said, *(f"objection: {f}" for f in dict.fromkeys(live))])
        )
        return Decision(StepRecord("", "debate", record.votes), debate=held, problem=problem)
    decision.count, decision.errors = None, None if failure_of(decision) else dissent(record)
    return decision


def _is_wording(step: NextStep, run: Run, decision: Decision) -> bool:
    votes, finding = decision.record.votes, decision.finding
    if finding is None or len(votes) <= 2 or max(votes.values()) > 1:
        return False
    return Evaluator(run.domain, step.case, step.belief).is_free_text(finding)


def _batch(cursor: Cursor, first: int) -> range:
    size = 1 if cursor.run.settings.checks == "every" else RANGE
    return range(first, min(cursor.goals[0]["end"], (first // size + 1) * size))


def _reviews(run: Run) -> bool:
    return run.reviews and run.settings.strategy == "tac" and run.settings.checks != "none"


def _chosen(cursor: Cursor, rows: Batch) -> Batch:
    """The finished rows that advocates have not seen."""
    first = cursor.goals[0]["end"] - TAIL if cursor.run.settings.checks == "tail" else 0
    unseen = (
        i for i, (_, record) in rows.items() if record.tier != "debate" and not record.problem
    )
    return {index: rows[index] for index in unseen if index >= first}
