"""Joins a task file and those of its stages into one job."""

import os
from dataclasses import replace
from typing import Any

from ...files.source import source_of
from ...state.errors import InputError
from .reader import TaskFile, read_task_file


def with_stages(file: TaskFile, folder: str) -> TaskFile:
    """With each stage as a mapping under `rows`. A job's own outputs or state are its first."""
    rows, parts = dict(file.rows or {}), [_read(stage, folder) for stage in file.stages]
    if not (parts or "where" in rows):
        return file
    if rows.keys() & {"outputs", "where"} or file.state is not None:
        own = {key: rows.pop(key) for key in ("outputs", "where") if key in rows}
        parts.insert(
            0, (TaskFile(file.task, file.state, (), file.invariants, file.goal, rows=own), folder)
        )
        file = replace(file, task=None, state=None, invariants=(), goal=None)
    stages = [_mapping(number, *part) for number, part in enumerate(parts, 1)]
    sources = [stage.pop("for_each", None) for stage in stages]
    if not (source := rows.get("for_each") or sources[0]):
        raise InputError("there are no rows; give the job or its first stage a for_each")
    rows |= {"for_each": _absolute(source, folder), "stages": stages}
    notes = [*file.notes, *(note for part, _ in parts for note in part.notes)]
    notes += [
        f"Stage {number} reads the job's rows, and not its own for_each"
        for number, own in enumerate(sources, 1)
        if own and own != rows["for_each"]
    ]
    settings = file.settings.model_copy(update=_settings(file, [part for part, _ in parts]))
    return replace(file, rows=rows, stages=(), settings=settings, notes=tuple(notes))


def _read(stage: TaskFile | str, folder: str) -> tuple[TaskFile, str]:
    if isinstance(stage, TaskFile):
        return stage, folder
    path = os.path.join(folder, os.path.expanduser(stage))
    return read_task_file(path, is_stage=True), os.path.dirname(path)


def _mapping(number: int, stage: TaskFile, folder: str) -> dict[str, Any]:
    if stage.tools or stage.steps or stage.domain or stage.beliefs:
        raise InputError(f"stage {number} must be a task over rows, with no tools and no steps")
    keys = {"task": stage.task, "state": stage.state, "invariants": [*stage.invariants]}
    keys |= {"goal": stage.goal, "prompts": stage.settings.prompts}
    found = {name: value for name, value in keys.items() if value} | (stage.rows or {})
    if "for_each" in found:
        found["for_each"] = _absolute(found["for_each"], folder)
    if "data" in found:
        found["data"] = {name: _absolute(table, folder) for name, table in found["data"].items()}
    return {**found, "folder": os.path.abspath(folder)}


def _absolute(source: Any, folder: str) -> dict[str, Any]:
    return source_of(source, "for_each", folder).model_dump(exclude_defaults=True)


def _settings(job: TaskFile, stages: list[TaskFile]) -> dict[str, Any]:
    """Those that stages give and the job does not. One run has one of each."""
    found: dict[str, Any] = {}
    for stage in stages:
        given = stage.settings.model_fields_set - job.settings.model_fields_set - {"prompts"}
        for name in sorted(given):
            if found.setdefault(name, value := getattr(stage.settings, name)) != value:
                raise InputError(f"the stages differ in the setting {name}; give it in the job")
    return found
