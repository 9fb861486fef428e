"""The student: a classifier that learns from a job's rows, and takes those that it is sure of.

The student changes only at a *look*, when it reads from the journal the rows since the last look.
So its state in the checkpoint is always whole, and going back returns to that of an earlier look.
"""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np

from ....engine.deciders.cascade import Decision, NextStep
from ....engine.runtime.run import Run
from ....engine.runtime.working_state import WorkingState
from ....state import values
from ....state.errors import Cancelled
from ....state.escalation import LEARNED
from ....state.schemas import seed_of
from ....storage import migrations
from ....storage.labels import Outputs
from ....storage.records import StepRecord
from ..labels.quality import error_bound
from ..state import Student, memory_of
from ..table.dataset import RowSet
from . import policy
from .model import Classifier, StudentRows, held_out, trained
from .policy import Answer, Check

T = TypeVar("T")

# Raised whenever the test for adoption changes, so that a stored student must pass it anew.
_VERSION = 2
_UNPROVEN: Any = {"threshold": None, "checks": 0, "differed": 0, "bound": None, "since": None}
_COUNTS = ("seen", "taken", "trained", "audits", "wary", "steps_back", "learned", "fitted", "idle")
_NEW: Any = {
    **_UNPROVEN,
    **dict.fromkeys(_COUNTS, 0),
    **dict.fromkeys(("why", "basis", "labels"), ""),
    **dict.fromkeys(("model", "notes", "prev")),
    "status": "learning",
}


def students(run: Run, dataset: RowSet, labels: Mapping[int, Outputs]) -> list["StudentDecider"]:
    """A student, if the outputs are all choices and the job is large enough, or else none."""
    limit = run.settings.max_disagreement
    if not (dataset.stands_alone and dataset.is_classification):
        return []
    rows = StudentRows(dataset, dataset.listed, labels)
    return (
        [StudentDecider(run, rows)]
        if dataset.count >= policy.fewest_rows(limit, rows.widest)
        else []
    )


@dataclass
class StudentData:
    """The student's examples and checks, which the journal keeps."""

    examples: dict[int, Answer]  # by row
    checks: list[Check]

    @property
    def audits(self) -> list[Check]:
        return [check for check in self.checks if check.is_audit]

    def dump(self) -> dict[str, Any]:
        return {"examples": [*self.examples.items()], "checks": self.checks}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "StudentData":
        checks = [
            Check(row, odds, tuple(guess), given and tuple(given), is_audit)
            for row, odds, guess, given, is_audit in migrations.student_checks(stored["checks"])
        ]
        return cls({row: tuple(answer) for row, answer in stored["examples"]}, checks)


@dataclass(frozen=True)
class StudentSnapshot:
    """All that the threads that decide rows know of the student."""

    classifier: Classifier
    threshold: float
    audit_rate: float
    known: frozenset[int]  # the hashes of its examples' texts


class StudentDecider:
    """A learner that trains the classifier, tests it, and answers the rows that it is sure of."""

    def __init__(self, run: Run, rows: StudentRows) -> None:
        self._run, self._rows, self._limit = run, rows, run.settings.max_disagreement
        self._seed, self._labels = seed_of(run.header), _digest(values.dump(dict(rows.labels)))
        self._snapshot: StudentSnapshot | None = None
        self._opened: Student | None = None  # the state that the snapshot is from
        self._is_void = False  # it has gone back, and the answers that it gave ahead still stand

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        """A labelled row is answered blind, like any other, so that the labels measure it too."""
        if not (snapshot := self._snapshot) or self._rows.images(step.index):
            return step
        rows, row = self._rows, step.index
        is_learned = row in rows.labels and hash(rows.words(row)) in snapshot.known
        if is_learned or policy.is_drawn(self._seed, row, snapshot.audit_rate):
            return step
        answer, confidence = snapshot.classifier.guess(rows.vector(row))
        is_sure = confidence >= snapshot.threshold
        return Decision(StepRecord(rows.action(answer), "student")) if is_sure else step

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        self._go_back(working, working.step - 1)

    def prepare(self, working: WorkingState) -> int | None:
        self._go_back(working, working.step)
        state: Student = memory_of(working).get("student", _NEW)
        doubted = None
        if state["status"] != "given up" and self._is_due(working, state):
            doubted = self._look(working, state)
        if (state := memory_of(working).get("student", _NEW)) is not self._opened:
            if not self._opened or state["prev"] != self._opened["prev"] or self._is_void:
                self._snapshot = self._snapshot_of(state)
            self._opened = state
        is_void, self._is_void = self._is_void, False
        return working.step if doubted is None and is_void else doubted

    def _go_back(self, working: WorkingState, row: int) -> None:
        """Forget all that came of the rows from this one on."""
        state: Student = memory_of(working).get("student", _NEW)
        if state["seen"] > row:
            self._is_void |= state["since"] is not None
            while state["seen"] > row:
                state = self._run.journal.read(state["prev"]) if state["prev"] else _NEW
            memory_of(working)["student"] = state

    def _is_due(self, working: WorkingState, state: Student) -> bool:
        waiting = working.step - state["seen"]
        is_last = waiting > 0 and working.step == working.goals[0]["end"]
        if is_last or waiting >= policy.stretch(state["seen"] - state["wary"]):
            return True
        is_changed = state["model"] and (state["basis"], state["labels"]) != self._grounds(working)
        return bool(is_changed)

    def _grounds(self, working: WorkingState) -> tuple[str, str]:
        grounds = [_VERSION, self._rows.source.name, *working.memory["facts"]]
        return _digest(repr(grounds)), self._labels

    def _snapshot_of(self, state: Student) -> StudentSnapshot | None:
        if state["status"] != "adopted" or state["threshold"] is None or not state["model"]:
            return None
        classifier = self._classifier(state["model"])
        known = self._rows.known(self._notes(state).examples)
        return StudentSnapshot(
            classifier, state["threshold"], policy.audit_rate(state["audits"]), known
        )

    def _classifier(self, key: str) -> Classifier:
        return Classifier.load(self._run.journal.read(key))

    def _notes(self, state: Student) -> StudentData:
        key = state["notes"]
        return StudentData.load(self._run.journal.read(key)) if key else StudentData({}, [])

    def _look(self, working: WorkingState, last: Student) -> int | None:
        """Returns the first row that must be decided again, if it steps back."""
        state, notes = last.copy(), self._notes(last)
        if state["model"]:
            self._reground(working, state, notes)
        new = self._read(working, state, notes)
        if latest := policy.drift(notes.checks, self._limit):
            if state["since"] is not None:
                sign, share = (
                    latest[0].row,
                    f"{sum(a.differed for a in latest):,} of {len(latest):,}",
                )
                row = policy.sound_until(notes.audits, sign, state["since"])
                why = f"it differed on {share} audits from row {self._rows.number(sign):,} on"
                return self._step_back(working, row, why)
            _begin_again(state, notes, working.step)
        notes.examples = policy.downsampled(notes.examples | new)
        notes.checks = notes.checks[-policy.kept_checks(self._limit, self._rows.widest) :]
        state["seen"], state["learned"] = working.step, state["learned"] + len(new)
        if working.step < working.goals[0]["end"]:
            self._learn(working, state, notes)
        if state["threshold"] is not None:
            sure = [c.differed for c in notes.checks if c.confidence >= state["threshold"]]
            state["checks"], state["differed"] = len(sure), sum(sure)
            state["bound"] = error_bound(sum(sure), len(sure))
            state["loss"] = policy.worst_loss(notes.checks, state["threshold"])
        self._save(working, state, notes)
        return None

    def _reground(self, working: WorkingState, state: Student, notes: StudentData) -> None:
        """Take in what has changed while the run was paused."""
        basis, labels = self._grounds(working)
        if state["labels"] != labels:
            labelled = self._rows.labelled
            seen = (r for r in self._rows.labels if r < state["seen"] and not self._rows.images(r))
            own = {r: a for r in seen if (a := labelled(r, None))}
            notes.examples = {r: labelled(r, a) or a for r, a in notes.examples.items()} | own
            notes.checks = [c._replace(given=labelled(c.row, c.given)) for c in notes.checks]
            state["labels"], state["fitted"] = labels, 0
        if state["basis"] != basis:
            _begin_again(state, notes, working.step)
            state["status"], state["model"], state["trained"] = "learning", None, 0

    def _read(self, working: WorkingState, state: Student, notes: StudentData) -> dict[int, Answer]:
        """Check its classifier on the rows since the last look. Returns the new examples."""
        rows, least = self._rows, state["threshold"]
        classifier = self._classifier(state["model"]) if state["model"] else None
        rate = policy.audit_rate(state["audits"]) if state["status"] == "adopted" else 1.0
        known, new = set(rows.known(notes.examples)), {}
        for row, record in _records_since(working, state["seen"]):
            state["taken"] += record.decided_by == "student" and not record.problem
            if rows.images(row):
                continue
            is_models = record.decided_by not in LEARNED
            if not (is_models or row in rows.labels) or (text := hash(rows.words(row))) in known:
                continue  # a row that came before is no new evidence
            known.add(text)
            is_answered = is_models and not record.problem
            given = rows.answer(record.outputs) if record.outputs and is_answered else None
            if answer := rows.labelled(row, given):
                new[row] = answer
            is_evidence = is_models and row >= state["wary"]
            if classifier and is_evidence and policy.is_drawn(self._seed, row, rate):
                guess, confidence = classifier.guess(self._unless_stopped(rows.vector(row)))
                is_audit = least is not None and confidence >= least
                notes.checks.append(Check(row, confidence, guess, answer, is_audit))
                state["audits"], state["idle"] = state["audits"] + is_audit, state["idle"] + 1
        return new

    def _step_back(self, working: WorkingState, row: int, why: str) -> int:
        times, found = memory_of(working).get("student", _NEW)["steps_back"] + 1, working.step
        self._go_back(working, row)
        state: Student = memory_of(working).get("student", _NEW).copy()
        notes = self._notes(state)
        _begin_again(state, notes, found)
        state["status"], state["why"], state["steps_back"] = "stepped back", why, times
        self._save(working, state, notes)
        again = f"Its rows from row {self._rows.number(row):,} on are decided again."
        self._run.emit("notice", text=f"The student steps back, because {why}. {again}")
        return row

    def _learn(self, working: WorkingState, state: Student, notes: StudentData) -> None:
        answers = [*notes.examples.values()]
        value, count = policy.rarest(answers, self._rows.values)
        needed = policy.fewest_checks(self._limit)
        state["rare"] = self._rows.named(value) if count < needed else ""
        if state["since"] is None and count < min(needed, policy.FIRST_EXAMPLES):
            # Training would be in vain, since no student could pass the test of this value.
            if state["learned"] >= policy.kept_checks(self._limit, self._rows.widest):
                state["status"] = "given up"
                state["why"] = f"too few rows have {state['rare']} to show that it would find them"
            return
        if is_stale := state["learned"] >= (1 + policy.GROWTH) * state["fitted"]:
            self._train(working, state, notes)
        if is_stale or state["since"] is not None:  # each try at adoption adds to the risk
            self._judge(state, notes)

    def _train(self, working: WorkingState, state: Student, notes: StudentData) -> None:
        rows, answers, hints = [*notes.examples], [*notes.examples.values()], self._rows.hints
        vectors = np.array([*map(self._unless_stopped, self._rows.held(rows))])
        model = trained(vectors, answers, hints).dump()
        state["model"], state["trained"] = self._run.journal.add(model), len(rows)
        state["basis"], state["labels"] = self._grounds(working)
        state["fitted"] = max(1, state["learned"])
        # Its first answers came from far fewer examples, and say little of what it can do now.
        # Only the rows from before its adoption are a fair sample of the job.
        checks = {check.row: check for check in notes.checks}
        fair = range(state["wary"], state["since"] or state["seen"])
        for block in map(self._unless_stopped, policy.blocks(rows, fair, self._limit)):
            for place, guess, odds in held_out(vectors, answers, hints, block):
                checks[rows[place]] = Check(rows[place], odds, guess, answers[place])
        notes.checks = sorted(checks.values())

    def _judge(self, state: Student, notes: StudentData) -> None:
        if (least := policy.threshold(notes.checks, self._limit, self._rows.values)) is not None:
            state["status"], state["threshold"], state["idle"] = "adopted", least, 0
            state["since"] = state["seen"] if state["since"] is None else state["since"]
        elif policy.is_hopeless(notes.checks, state["idle"], self._limit, self._rows.widest):
            state["status"] = "given up"
            state["why"] = "it differs from the models too often, or a value is too rare to test"
        elif state["status"] == "adopted":
            state["status"] = "paused"

    def _save(self, working: WorkingState, state: Student, notes: StudentData) -> None:
        journal, last = self._run.journal, memory_of(working).get("student")
        state["notes"], state["prev"] = journal.add(notes.dump()), last and journal.add(last)
        memory_of(working)["student"] = state

    def _unless_stopped(self, item: T) -> T:
        if self._run.stop.is_set():
            raise Cancelled
        return item


def _begin_again(state: Student, notes: StudentData, row: int) -> None:
    """Its examples still hold, but its checks say nothing of the rows to come."""
    state.update(_UNPROVEN)
    state["wary"], notes.checks = max(row, state["wary"]), []
    state["audits"] = state["learned"] = state["fitted"] = 0


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _records_since(working: WorkingState, first: int) -> Iterator[tuple[int, StepRecord]]:
    """Unlike `working.history`, this works out no beliefs."""
    chain = (segment for _, segment in working.run.journal.backwards(working.flush()))
    for segment in reversed([*takewhile(lambda s: s["first"] + len(s["rows"]) > first, chain)]):
        for index, row in enumerate(segment["rows"], segment["first"]):
            if index >= first:
                yield index, StepRecord.from_row(row)
