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
from ....state.goals import WORK, Goal, NextNode, Pass, pausing
from ....state.sheet import StoredRows
from ....state.steps import Step
from ....state.tiers import LEARNED
from ....storage.labels import Labels, Outputs
from ....storage.records import StepRecord
from .. import base_workflow
from ..checked import decided
from ..labels.index import RANDOM
from ..tabular import Stage
from . import passes

_LATE = "Stage {}'s bound also holds of the rows that corrections sent to it later ({:,})"


@dataclass(slots=True)
class _Row:
    known: Outputs = field(default_factory=dict)  # with the user's labels
    given: Outputs = field(default_factory=dict)  # with the models' answers in their place
    weakest: StepRecord | None = None
    assumptions: tuple[str, ...] = ()
    problem: str | None = None
    awaits: int | None = None
    passed_by: tuple[str, ...] = ()  # the outputs of the stages that did not take it


class Stages(base_workflow.RowWorkflow):
    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        super().start(root, steps)
        for number, stage in enumerate(passes.stages_of(self.run), 1):
            try:
                stage.require_usable(StoredRows(self.run.journal))
            except InputError as error:
                raise InputError(f"Stage {number}: {error}") from None

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        raise AssertionError("Only a pass takes steps.")

    def check_goals(self, working: WorkingState) -> NextNode:
        done, count = passes.passes_of(working), len(passes.stages_of(working.run))
        if begun := next((own for own in done if "ending" not in own), None):
            current, next_node = passes.work(working, begun)
            working.memory["passes"] = [current if own is begun else own for own in done]
            if next_node["to"] == "work":
                return WORK
            _join(working)
            return _of_stage(next_node, current, count)
        waiting = _join(working)
        held = next((own for own in done if own.get("ending", WORK)["to"] == "pause"), None)
        if held and not waiting:
            reopened = held.copy()
            working.memory["passes"] = [reopened if own is held else own for own in done]
            return _of_stage(reopened.pop("ending", WORK), held, count)
        if ending := _ending(working, is_waiting=bool(waiting)):
            return ending
        assert waiting is not None
        number, rows = waiting
        working.memory["passes"] = [*done, passes.begin(working, number, rows)]
        task = passes.stages_of(working.run)[number].task
        working.run.emit("stage", stage=number + 1, stages=count, task=task, total=len(rows))
        return WORK

    def refit(self, working: WorkingState) -> None:
        """Each pass has done that for its own rows."""

    def relabelled(self, working: WorkingState, before: NextNode) -> NextNode:
        waiting = _join(working)
        if before["to"] != "finish" and "question" in before:
            return before
        if ending := _ending(working, is_waiting=bool(waiting)):
            endings = (own.get("ending", WORK)["to"] for own in passes.passes_of(working))
            return ending if all(to == "finish" for to in endings) else before
        assert waiting is not None
        why = f"Stage {waiting[0] + 1} has rows to do ({len(waiting[1]):,}). Resume the run."
        return pausing(why, WORK)


def _of_stage(next_node: NextNode, own: Pass, count: int) -> NextNode:
    return {**next_node, "why": f"Stage {own['stage'] + 1} of {count}: {next_node.get('why')}"}


def _ending(working: WorkingState, *, is_waiting: bool) -> NextNode | None:
    """None while a stage has rows to do, and none has stopped the run."""
    latest = {own["stage"]: own for own in passes.passes_of(working) if "ending" in own}
    for number, own in latest.items():
        if own["state"]["step_count"] < own["state"]["goals"][0]["end"]:
            return {
                "to": "finish",
                "why": f"Stage {number + 1}: {own.get('ending', WORK).get('why')}",
            }
    if is_waiting:
        return None
    missed = [base_workflow.missed_goal(own.get("ending", WORK)) for own in latest.values()]
    why = " ".join(filter(None, [base_workflow.finish(working, None).get("why"), *missed]))
    return {"to": "finish", "why": why} if why else {"to": "finish"}


def _join(working: WorkingState) -> tuple[int, dict[int, Outputs]] | None:
    """Write the rows as they now stand. Returns the first stage that has some to do, with those."""
    run, labels = working.run, Labels.load(working.run.journal)
    rows, file, waiting = [_Row() for _ in range(run.dataset.count)], StoredRows(run.journal), None
    state, quality, notes = run.domain.result(run.domain.start()), {}, []
    for number, stage in enumerate(passes.stages_of(run)):
        own = [each for each in passes.passes_of(working) if each["stage"] == number]
        taken = _taken(stage, number, file, rows)
        marks = {index: passes.mark_of(stage, rows[index].known) for index in taken}
        if is_chained := bool(stage.domain.result(stage.domain.start())):
            # Each row rests on all before it, so only a pass over just these rows counts.
            whole = [[index, mark] for index, mark in marks.items()]
            own = [each for each in own if run.journal.read(each["rows"]) == whole][-1:]
        left = set(taken)
        for place, each in reversed(list(enumerate(own))):
            fitted = passes.relabel(run, each)
            for index, given, now in _answers(run, each, fitted, marks):
                if index in left:
                    left.remove(index)
                    _add(rows[index], number, given, now, labels.given.get(index, {}))
            if place == 0:  # a later pass has no random rows of its own
                quality |= fitted.quality
                notes += fitted.notes
                late = marks.keys() - {index for index, _ in run.journal.read(each["rows"])}
                if late and fitted.quality:
                    notes.append(_LATE.format(number + 1, len(late)))
            state = state | passes.state_of(run, each) if is_chained else state
        for index in left:
            rows[index].awaits = number + 1
        if not (taken or waiting or any(row.problem for row in rows)):
            notes.append(f"No row meets the condition of stage {number + 1}")
        if left and waiting is None:
            waiting = number, {i: dict(rows[i].known) for i in taken if is_chained or i in left}
    belief = {"variables": state, "at": len(rows), "out": {}}
    working.rewrite(map(_record, rows), belief)
    labels.needs = {
        index: [name for name in labels.outputs if name not in rows[index].passed_by]
        for index in labels.given
        if rows[index].passed_by
    }
    labels.head, labels.quality = working.flush(), quality
    labels.notes = list(
        dict.fromkeys([*[RANDOM] * bool(run.dataset.has_labels and quality), *notes])
    )
    labels.save(run.journal)
    return waiting


def _taken(stage: Stage, number: int, file: StoredRows, rows: list[_Row]) -> list[int]:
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
    """Those that still hold: each row's index, and its record without and with the labels."""
    records = decided(run.journal.of(own["id"]), own["state"]["head"], labelled=False)
    pairs = zip(run.journal.read(own["rows"]), records, strict=False)
    for place, ((index, mark), given) in enumerate(pairs):
        if marks.get(index) == mark:
            yield index, given, labels.applied(place, given)


def _add(row: _Row, number: int, given: StepRecord, now: StepRecord, labelled: Outputs) -> None:
    answered: dict[str, Any] = values.load(given.outputs or "{}")
    outputs = values.load(now.outputs or "{}")
    row.known |= outputs
    row.given |= outputs | {name: answered[name] for name in labelled if name in answered}
    row.assumptions += tuple(now.assumptions)
    own = StepRecord("", now.decided_by, now.votes, now.agreed or now.by_user, audit=now.audit)
    own.votes = dict(sorted(own.votes.items(), key=lambda vote: vote[0] != given.action))
    if now.problem:
        row.problem, row.weakest = f"stage {number + 1}: {now.problem}", own
    else:
        row.weakest = min(own, row.weakest or own, key=_backing)


def _backing(record: StepRecord) -> tuple[bool, float, bool]:
    share = next(iter(record.votes.values()), 1) / (sum(record.votes.values()) or 1)
    return record.agreed, share, record.decided_by in LEARNED


def _record(row: _Row) -> StepRecord:
    """A row is as sure as its weakest stage, and shows that stage's votes."""
    record = row.weakest or StepRecord("", "rule", agreed=True)
    record.action = base_workflow.SET_ASIDE if row.problem else assignments(row.given) or "pass"
    if record.votes and not row.problem:
        (_, won), *rest = record.votes.items()
        record.votes = {**dict(rest), record.action: won}
    record.outputs, record.assumptions = values.dump(row.given), list(row.assumptions)
    record.problem, record.awaits, record.changed = row.problem, row.awaits, []
    return record
