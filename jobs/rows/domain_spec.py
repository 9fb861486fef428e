"""Stores the arguments of `Rows` as text, so that a run that a program began can be reviewed."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ...state import values
from ...state.state_checks import is_label
from .outputs import Output
from .stages.domain import Stage
from .table.dataset import RowSet


def written(dataset: RowSet, goal: str | None, stages: Sequence[Stage]) -> str:
    own = {"stages": [_stage(stage) for stage in stages]} if stages else _keys(dataset, goal)
    job = {**own, "labels": dataset.label_columns, "has_tools": dataset.has_tools}
    return values.dump(values.normalise(job))


def read(text: str) -> tuple[dict[str, Any], bool]:
    """The arguments of `Rows`, and whether the job has tools."""
    job = values.load(text)
    for keys in job.get("stages") or [job]:
        keys["outputs"] = {output["name"]: _output(**output) for output in keys["outputs"]}
    return job, job.pop("has_tools")


def _stage(stage: Stage) -> dict[str, Any]:
    return {"task": stage.task, "where": stage.where, **_keys(stage.dataset, stage.domain.goal)}


def _keys(dataset: RowSet, goal: str | None) -> dict[str, Any]:
    """Functions are left out, since only the program that began the run has them."""
    return {
        "outputs": [_stored(output) for output in dataset.outputs],
        "state": dataset.state,
        "invariants": [check for check in dataset.invariants if not is_label(check)],
        "goal": None if goal and is_label(goal) else goal,
        "use": dataset.use,
        "data": {name: [] for name in dataset.data},
        "on_unresolved": "flag" if dataset.sets_aside else "stop",
    }


def _stored(output: Output) -> dict[str, Any]:
    return {own.name: getattr(output, own.name) for own in fields(output) if own.compare}


def _output(choices: list[Any], descriptions: list[str], shape: Any, **rest: Any) -> Output:
    shape = values.plain(shape)
    return Output(choices=tuple(choices), descriptions=tuple(descriptions), shape=shape, **rest)
