"""The workflow for rows in stages. Its steps are the file's rows, as the stages leave them.

A stage has one pass over its rows, and a further one over any whose earlier outputs a label has
changed since.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....engine.deciders.cascade import NextStep
from ....engine.runtime.run import Run
from ....engine.runtime.working_state import WorkingState
from ....sandbox.inspection import assignments
from ....state import values
from ....state.errors import Illegal, InputError
from ....state.escalation import LEARNED
from ....state.goals import WORK, Goal, NextNode, pausing
from ....state.steps import Step
from ....storage import migrations
from ....storage.labels import Labels, Outputs
from ....storage.records import OutputRecord, StepRecord
from ..base_workflow import SET_ASIDE, RowWorkflow
from ..checked import decided
from ..labels.refit import RANDOM
from ..state import Pass, memory_of
from ..table.dataset import RowSet
from ..table.stored_rows import StoredRows
from .domain import Stage
from .passes import PassRunner, passes_of

_LATE = "Stage {}'s bound also holds of the rows that corrections sent to it later ({:,})"

# A stage's number from 0, and the rows that it has yet to do, each with its outputs so far.
Waiting = tuple[int, dict[int, Outputs]]


@dataclass(slots=True)
class _JoinedRow:
    """What the stages so far have made of one row."""

    known: Outputs = field(default_factory=dict)  # with the user's labels
    given: Outputs = field(default_factory=dict)  # with the models' answers in their place
    weakest: StepRecord | None = None
    details: dict[str, OutputRecord] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    problem: str | None = None
    awaits: int | None = None
    passed_by: tuple[str, ...] = ()  # the outputs of the stages that did not take it


class Stages(RowWorkflow):
    """Runs one pass at a time, and after each joins the results of all passes by row."""

    def __init__(self, run: Run, dataset: RowSet, stages: Sequence[Stage]) -> None:
        super().__init__(run, dataset)
        self._stages, self._runner = stages, PassRunner(run, stages)

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        super().start(root, steps)
        for number, stage in enumerate(self._stages, 1):
            try:
                stage.require_usable(self.dataset.stored)
            except InputError as error:
                raise InputError(f"Stage {number}: {error}") from None

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        raise AssertionError("Only a pass takes steps.")

    def check_goals(self, working: WorkingState) -> NextNode:
        passes, memory = passes_of(working), memory_of(working)
        if begun := next((own for own in passes if "ending" not in own), None):
            current, next_node = self._runner.work(working, begun)
            memory["passes"] = [current if own is begun else own for own in passes]
            if next_node["to"] == "work":
                return WORK
            self._join(working)
            return self._of_stage(next_node, current)
        waiting = self._join(working)
        held = next((own for own in passes if own.get("ending", WORK)["to"] == "pause"), None)
        if held and not waiting:
            reopened = held.copy()
            memory["passes"] = [reopened if own is held else own for own in passes]
            return self._of_stage(reopened.pop("ending", WORK), held)
        if ending := self._ending(working, waiting):
            return ending
        assert waiting is not None
        number, rows = waiting
        memory["passes"] = [*passes, self._runner.begin(working, number, rows)]
        task, count = self._stages[number].task, len(self._stages)
        self.run.emit("stage", stage=number + 1, stages=count, task=task, total=len(rows))
        return WORK

    def roll_back(self, working: WorkingState) -> tuple[NextNode, list[str]]:
        raise InputError(
            f"Run {self.run.header['id']} is in stages, and cannot be rolled back. Correct its "
            "rows with `tachava review`, or run the job again with --fresh."
        )

    def apply_labels(self, working: WorkingState) -> None:
        """Each pass has done that for its own rows."""

    def relabelled(self, working: WorkingState, before: NextNode) -> NextNode:
        waiting = self._join(working)
        if before["to"] != "finish" and "question" in before:
            return before
        if ending := self._ending(working, waiting):
            endings = (own.get("ending", WORK)["to"] for own in passes_of(working))
            return ending if all(to == "finish" for to in endings) else before
        assert waiting is not None
        why = f"Stage {waiting[0] + 1} has rows to do ({len(waiting[1]):,}). Resume the run."
        return pausing(why, WORK)

    def _of_stage(self, next_node: NextNode, own: Pass) -> NextNode:
        stage = f"Stage {own['stage'] + 1} of {len(self._stages)}"
        return {**next_node, "why": f"{stage}: {next_node.get('why')}"}

    def _ending(self, working: WorkingState, waiting: Waiting | None) -> NextNode | None:
        """The end of the run. None while a stage has rows to do, and none has stopped the run."""
        latest = {own["stage"]: own for own in passes_of(working) if "ending" in own}
        goal_failures = []
        for number, own in latest.items():
            root, ending = own["state"]["goals"][0], own.get("ending", WORK)
            if own["state"]["step_count"] < root["end"]:
                return {"to": "finish", "why": f"Stage {number + 1}: {ending.get('why')}"}
            goal_failures.append(migrations.goal_failure(root, ending))
        return None if waiting else self.ending(working, *goal_failures)

    def _join(self, working: WorkingState) -> Waiting | None:
        """Write the rows as they now stand. Returns the first stage that has some to do."""
        run, labels = self.run, Labels.load(self.run.journal)
        rows, waiting = [_JoinedRow() for _ in range(self.dataset.count)], None
        state, quality, notes = run.domain.result(run.domain.start()), {}, []
        for number, stage in enumerate(self._stages):
            passes = [own for own in passes_of(working) if own["stage"] == number]
            taken = _taken(stage, number, self.dataset.stored, rows)
            marks = {index: stage.mark(rows[index].known) for index in taken}
            if is_chained := bool(stage.dataset.state):
                # Each row rests on all before it, so only a pass over just these rows counts.
                whole = [[index, mark] for index, mark in marks.items()]
                passes = [own for own in passes if run.journal.read(own["rows"]) == whole][-1:]
            left = set(taken)
            for place, own in reversed(list(enumerate(passes))):
                fitted = self._runner.relabel(own)
                for index, given, now in _answers(run, own, fitted, marks):
                    if index in left:
                        left.remove(index)
                        _add(rows[index], number, given, now, labels.given.get(index, {}))
                if place == 0:  # a later pass has no random rows of its own
                    quality |= fitted.quality
                    notes += fitted.notes
                    late = marks.keys() - {index for index, _ in run.journal.read(own["rows"])}
                    if late and fitted.quality:
                        notes.append(_LATE.format(number + 1, len(late)))
                state = state | stage.domain.result(stage.domain.load(own["state"]["belief"]))
            for index in left:
                rows[index].awaits = number + 1
            if not (taken or waiting or any(row.problem for row in rows)):
                notes.append(f"No row meets the condition of stage {number + 1}")
            if left and waiting is None:
                waiting = number, {i: dict(rows[i].known) for i in taken if is_chained or i in left}
        working.rewrite(map(_record, rows), {"variables": state, "at": len(rows), "out": {}})
        labels.needs = {
            index: [name for name in labels.outputs if name not in rows[index].passed_by]
            for index in labels.given
            if rows[index].passed_by
        }
        labels.head, labels.quality = working.flush(), quality
        is_random = bool(self.dataset.label_columns and quality)
        labels.notes = list(dict.fromkeys([*[RANDOM] * is_random, *notes]))
        labels.save(run.journal)
        return waiting


def _taken(stage: Stage, number: int, file: StoredRows, rows: list[_JoinedRow]) -> list[int]:
    taken = []
    for index, row in enumerate(rows):
        try:
            if row.problem or row.awaits:
                continue
            if stage.takes(file, index, row.known):
                taken.append(index)
            else:
                row.passed_by += tuple(stage.outputs)
        except Illegal as error:
            row.problem = f"stage {number + 1}: {error}"
    return taken


def _answers(
    run: Run, own: Pass, labels: Labels, marks: dict[int, str]
) -> Iterator[tuple[int, StepRecord, StepRecord]]:
    """The answers that still hold: each index, with its record without and with the labels."""
    records = decided(run.journal.of(own["id"]), own["state"]["head"], labelled=False)
    pairs = zip(run.journal.read(own["rows"]), records, strict=False)
    for place, ((index, mark), given) in enumerate(pairs):
        if marks.get(index) == mark:
            yield index, given, labels.applied(place, given)


def _add(
    row: _JoinedRow, number: int, given: StepRecord, now: StepRecord, labelled: Outputs
) -> None:
    answered: dict[str, Any] = values.load(given.outputs or "{}")
    outputs = values.load(now.outputs or "{}")
    row.known |= outputs
    row.given |= outputs | {name: answered[name] for name in labelled if name in answered}
    row.assumptions += tuple(now.assumptions)
    for name in {**outputs, **(now.details or {})}:
        row.details[name] = now.output(name)
    own = StepRecord("", now.decided_by, now.votes, now.agreed or now.by_user, audit=now.audit)
    own.votes = dict(sorted(own.votes.items(), key=lambda vote: vote[0] != given.action))
    if now.problem:
        row.problem, row.weakest = f"stage {number + 1}: {now.problem}", own
    else:
        row.weakest = min(own, row.weakest or own, key=_backing)


def _backing(record: StepRecord) -> tuple[bool, float, bool]:
    share = next(iter(record.votes.values()), 1) / (sum(record.votes.values()) or 1)
    return record.agreed, share, record.decided_by in LEARNED


def _record(row: _JoinedRow) -> StepRecord:
    """A row is as sure as its weakest stage, and shows that stage's votes."""
    record = row.weakest or StepRecord("", "rule", agreed=True)
    record.action = SET_ASIDE if row.problem else assignments(row.given) or "pass"
    if record.votes and not row.problem:
        (_, won), *rest = record.votes.items()
        record.votes = {**dict(rest), record.action: won}
    record.outputs, record.assumptions = values.dump(row.given), list(row.assumptions)
    record.details = row.details or None
    record.problem, record.awaits, record.changed = row.problem, row.awaits, []
    return record
