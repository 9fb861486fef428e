"""The workflow for rows without tools. Each is one step, and they are reviewed in batches.

Rows may be decided side by side, so their debates and reviews cannot be handed to the graph in
turn, and are held on the spot.
"""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from ..decide.ladder import Decision, NextStep, climb
from ..decide.panel import Expert, Panel, Plurality, audit
from ..decide.rungs import Debate, Vote
from ..journal.labels import comparable
from ..journal.records import StepRecord
from ..learn.learner import Learner
from ..learn.quality import weights
from ..loop import earnings, prefetch
from ..loop.commit import failure_of
from ..loop.environment import Failure, Observed
from ..loop.revise import revise
from ..runtime.cursor import SHORT_RUN, Cursor
from ..runtime.run import Run
from ..state import values
from ..state.goals import WORK, Agenda
from ..state.schemas import seed_of
from ..state.tiers import LEARNED, RANGE, TAIL
from . import sheet
from .kept_rows import KeptRows, keep
from .row_cases import Batch, RowCases, accepted, outputs_in

# The expert audits one row of each so many.
AUDIT_EVERY = 40


class RowList(sheet.RowWorkflow):
    ladder = (Panel(), Vote(), Expert(), Plurality(is_last=True))

    def new_learners(self, run: Run) -> Sequence[Learner]:
        learners: list[Learner] = []
        return learners if run.book.stands_alone else ()

    def redo(self, cursor: Cursor, index: int) -> None:
        """What the models had decided is taken as it was."""
        run, root = cursor.run, cursor.goals[0]
        prefetch.end(run)
        if index < cursor.step:
            keep(cursor)
            run.scratch.pop("kept", None)
            self.go_back(cursor, index)
            root["reviewed"] = min(root.get("reviewed", 0), index)

    def prepare(self, cursor: Cursor) -> None:
        super().prepare(cursor)
        run, root = cursor.run, cursor.goals[0]
        self.learners(run)
        if "kept" not in run.scratch:
            run.scratch["kept"] = KeptRows(run, cursor.memory.get("left", ()))
        run.sampler.forget_rows(min(root.get("reviewed", 0), root.get("rechecked", root["end"])))
        prefetch.of(cursor).forget(root.get("reviewed", 0))
        self._rows = RowCases(run, sheet.context(cursor), cursor.memory["epoch"], *_learned(cursor))
        if sheet.teacher(run).labels.given and not run.scratch.get("compared"):
            run.scratch["compared"] = True
            if lacks := sheet.teacher(run).likeness.lacks:
                run.emit("notice", text=f"Rows are compared by their words alone, as {lacks}.")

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

    def _current(self, cursor: Cursor) -> "RowCases":
        rows = self._rows
        self._rows = RowCases(rows.run, rows.context, rows.epoch, *_learned(cursor))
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
        while batch and batch.stop <= prefetch.of(cursor).frontier and _reviews(run):
            self._review_ahead(cursor, batch)
            batch = _batch(cursor, batch.stop)
        return partial(self._current(cursor).step, cursor.belief)

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        found = climb([run.scratch["kept"], *self.shortcuts(run)], [step], run)[0]
        if isinstance(found, Decision):
            return found
        found = climb([*self.ladder, *[Debate()] * run.repairs], [found], run)[0]
        if not isinstance(found, Decision):
            return found
        if _is_audited(run, step.index):
            audit(step, run, found)
        return accepted(step, run, found)

    def completes(self, cursor: Cursor, seen: Observed) -> bool:
        seen.record.outputs = cursor.run.book.outputs(seen.belief)
        seen.record.assumptions = list(dict.fromkeys(seen.record.assumptions))
        _note_skill(cursor, seen.record)
        return True

    def is_refuted(self, cursor: Cursor, index: int, decision: Decision) -> bool:
        return not _fits_label(cursor.run, index, outputs_in(cursor.run, decision.finding))

    def on_failure(self, cursor: Cursor, failure: Failure) -> Agenda | None:
        """A row that breaks an invariant when done as the task says is a finding about the data."""
        assert failure.record is not None
        _note_skill(cursor, failure.record)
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

        return prefetch.of(cursor).after(batch, review) if _is_reviewed(cursor, batch) else None

    def _close(self, cursor: Cursor, batch: range) -> Agenda | None:
        """Review a batch. The first row that comes out differently is taken again."""
        run, changes = cursor.run, {}
        if future := self._review_ahead(cursor, batch):
            if (changes := prefetch.awaited(cursor, future)) is None:
                return WORK
        elif _is_reviewed(cursor, batch):
            taken = cursor.history(batch.start)
            if rows := _chosen(cursor, {i: (run.domain.load(b), r) for i, b, r in taken}):
                run.emit("review", first=min(rows) + 1, last=max(rows) + 1)
                changes = self._rows.review(rows)
        if changes:
            index = min(changes)
            earnings.note(
                cursor, "review", helped=not self.is_refuted(cursor, index, changes[index])
            )
            return self._revise(cursor, index, changes[index])
        earnings.note(cursor, "review", held=_is_reviewed(cursor, batch))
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


def _batch(cursor: Cursor, first: int) -> range:
    size = 1 if cursor.run.settings.checks == "every" else RANGE
    return range(first, min(cursor.goals[0]["end"], (first // size + 1) * size))


def _reviews(run: Run) -> bool:
    """A panel's models have had their say, so by default only other models review its rows."""
    checks = run.settings.checks
    is_heard = checks != "auto" or not run.has_panel or run.sampler.gateway.has_own_advocates
    return run.reviews and run.settings.strategy == "tac" and checks != "none" and is_heard


def _is_reviewed(cursor: Cursor, batch: range) -> bool:
    is_thinned = earnings.is_thinned(cursor, "review")
    return _reviews(cursor.run) and earnings.is_heard(is_thinned, batch.start // RANGE)


def _is_audited(run: Run, index: int) -> bool:
    """One row at random in each full block, so that the share is the same in every run."""
    block, place = divmod(index, AUDIT_EVERY)
    if not run.has_expert or (block + 1) * AUDIT_EVERY > run.book.count:
        return False
    return place == zlib.crc32(f"{block} {seed_of(run.header)}".encode()) % AUDIT_EVERY


def _learned(cursor: Cursor) -> tuple[int, bool, dict[str, float] | None]:
    skill = cursor.memory.get("skill")
    panel = weights(skill, [*cursor.run.sampler.gateway.panel]) if skill else None
    return sheet.margin(cursor), earnings.is_thinned(cursor, "debate"), panel


def _fits_label(run: Run, index: int, outputs: str | None) -> bool:
    """True of any answer to a row that has no label."""
    own, found = sheet.teacher(run).labels.given.get(index, {}), values.load(outputs or "{}")
    return all(
        name in found and comparable(found[name]) == comparable(label)
        for name, label in own.items()
    )


def _note_skill(cursor: Cursor, record: StepRecord) -> None:
    is_labelled = cursor.step in sheet.teacher(cursor.run).labels.given
    if record.panel and is_labelled and not cursor.run.scratch["kept"].has(cursor.step):
        skill = cursor.memory["skill"] = dict(cursor.memory.get("skill", {}))
        for name, outputs in record.panel.items():
            right, rows = skill.get(name, (0, 0))
            skill[name] = [right + _fits_label(cursor.run, cursor.step, outputs), rows + 1]


def _chosen(cursor: Cursor, rows: Batch) -> Batch:
    """The rows that the models finished, and that advocates have not seen."""
    first = cursor.goals[0]["end"] - TAIL if cursor.run.settings.checks == "tail" else 0
    kept, passed = cursor.run.scratch["kept"], {"debate", *LEARNED}
    unseen = (i for i, (_, r) in rows.items() if r.tier not in passed and not r.problem)
    return {i: rows[i] for i in unseen if i >= first and not kept.was_reviewed(i)}
