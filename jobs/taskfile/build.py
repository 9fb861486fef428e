"""Build the domain that a task file, or the arguments of a factory, describe."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...engine.domain.adapter import adapted
from ...engine.domain.base import Domain
from ...engine.domain.imports import imported
from ...files.source import source_of
from ...files.textfile import Source, read_noted
from ...state import values
from ...state.arguments import require_type
from ...state.errors import InputError
from ...state.text import suggestion
from ..planning.hanoi import Hanoi
from ..steps.domain import Instructions
from ..writing.domain import Writing
from .reader import TaskFile, read_task_file

# The options of each domain that reads files: those that name one, and then the others.
_FILES = {"pddl": ("domain", "problem"), "pomdp": ("file",)}
_OPTIONS = {"pddl": ("steps",), "pomdp": ("steps", "risks", "lookahead", "particles")}


def read_files(paths: Sequence[str], *, needs_task: bool = True) -> TaskFile:
    """Read the files after -f, with their stages and any PDDL or POMDP file that they name."""
    endings = sorted(os.path.splitext(path)[1].lower() for path in paths)
    if endings == [".pomdp"]:
        return _with_sources(TaskFile(domain="pomdp", options={"file": paths[0]}), "")
    if endings == [".pddl", ".pddl"]:
        options = dict(zip(_FILES["pddl"], paths, strict=True))
        return _with_sources(TaskFile(domain="pddl", options=options), "")
    if ".pddl" in endings:
        raise InputError("PDDL takes two files, as -f DOMAIN.pddl -f PROBLEM.pddl.")
    if len(paths) > 1:
        raise InputError("-f is given more than once. Put the task in one file.")
    file = read_task_file(paths[0], needs_task=needs_task)
    try:
        folder = os.path.dirname(paths[0])
        return _with_sources(_with_stages(file, folder), folder)
    except InputError as error:
        raise InputError(f"{paths[0]}: {error}") from None


def _with_sources(file: TaskFile, folder: str) -> TaskFile:
    if file.domain not in _FILES:
        return file
    options, known = dict(file.options), (*_FILES[file.domain], *_OPTIONS[file.domain])
    if unknown := next((key for key in options if key not in known), None):
        hint = suggestion(str(unknown), known, "options")
        raise InputError(f"{file.domain} has no option {unknown}. {hint}")
    for key in _FILES[file.domain]:
        if not isinstance(options.get(key), str):
            raise InputError(f"{file.domain} needs a file's name; write options: {{{key}: NAME}}")
        path = os.path.join(folder, options[key])
        text, notes = read_noted(path)
        options[key] = [path.encode(errors="replace").decode(), text]
        file = replace(file, notes=(*file.notes, *notes))
    return replace(file, options=options)


def domain_of(file: TaskFile, folder: str) -> Domain[Any]:
    """Build the domain of a task file in `folder`. No tool is imported or started yet."""
    if file.beliefs is not None and (file.tools is None or file.rows is not None):
        raise InputError("beliefs belong to a job with tools, and without for_each")
    if file.code is not None:
        from ..code.domain import Code

        repo = os.path.join(folder, os.path.expanduser(file.code.get("repo", ".")))
        return Code(**{**file.code, "repo": repo})
    if file.rows is not None:
        return _rows(file, file.rows, folder)
    if file.tools is not None:
        return _tools(file, file.tools, folder)
    if file.domain in (None, "instructions"):
        if file.options:
            raise InputError("the instructions domain takes no options; remove them")
        return Instructions(file.state, file.invariants, file.goal)
    is_own = ":" in file.domain
    if file.domain == "writing":
        return _writing(file)
    if not is_own and file.domain not in ("hanoi", *_FILES):
        shown = values.show(file.domain, 40)
        raise InputError(
            f"unknown domain {shown}; use instructions, writing, hanoi, pddl, pomdp or MODULE:NAME"
        )
    if file.state is not None or file.invariants or file.goal or (file.steps and not is_own):
        raise InputError(
            f"{file.domain} has its own state, steps, invariants and goal; remove them"
        )
    if is_own:
        return _own(file.domain, values.plain(file.options), folder)
    return _hanoi(file) if file.domain == "hanoi" else _from_files(file.domain, file.options)


def _rows(file: TaskFile, rows: dict[str, Any], folder: str) -> Domain[Any]:
    from ..rows.domain import Rows

    tools: Any = file.tools and _tools(TaskFile(), file.tools, folder)
    checks: dict[str, Any] = {"invariants": file.invariants, "goal": file.goal}
    if "stages" in rows:
        rows = {**rows, "stages": [_with_model(stage, folder) for stage in rows["stages"]]}
    return Rows(**_with_model(rows, folder), **checks, state=file.state, tools=tools, folder=folder)


def _with_model(given: dict[str, Any], folder: str) -> dict[str, Any]:
    """Import the pydantic model that `outputs` names as MODULE:NAME, from a stage's own folder."""
    keys = dict(given)
    folder = keys.pop("folder", folder)
    if isinstance(keys.get("outputs"), str):
        keys["outputs"] = imported(keys["outputs"], folder)
    return keys


def _tools(file: TaskFile, tools: dict[str, Any], folder: str) -> Domain[Any]:
    from ..tools.domain import Tools

    if file.domain not in (None, "tools") or file.options:
        raise InputError("a job with tools takes no domain and no options; remove them")
    return Tools(
        tools["python"],
        mcp=tools["mcp"],
        policy=tools["policy"],
        state=file.state,
        invariants=file.invariants,
        goal=file.goal,
        beliefs=file.beliefs,
        folder=folder,
    )


def _writing(file: TaskFile) -> Writing:
    checks = file.options.get("checks", [])
    checks = checks if isinstance(checks, list) else [checks]
    is_plain = file.state is None and not (file.invariants or file.goal)
    if not (
        is_plain and file.options.keys() <= {"checks"} and all(isinstance(c, str) for c in checks)
    ):
        raise InputError(
            "writing takes a task, its parts as steps, and options: {checks: [EXPRESSION, …]}"
        )
    return Writing(checks)


def _hanoi(file: TaskFile) -> Hanoi:
    if file.options.keys() != {"disks"}:
        raise InputError("hanoi takes one option, the number of disks; write options: {disks: 10}")
    return Hanoi(file.options["disks"])


def _from_files(kind: str, options: dict[str, Any]) -> Domain[Any]:
    from ..planning.pddl.domain import Pddl
    from ..planning.pomdp.domain import Pomdp

    given = {
        key: Source(*value) if key in _FILES[kind] else value for key, value in options.items()
    }
    return (Pddl if kind == "pddl" else Pomdp)(**given)  # pyright: ignore[reportArgumentType]


def _own(spec: str, options: dict[str, Any], folder: str) -> Domain[Any]:
    """Import a user's domain, or a class or function that makes one from the options."""
    found = imported(spec, folder)
    if callable(found) and not isinstance(found, Domain):
        try:
            found = found(**options)
        except TypeError as error:
            raise InputError(f"{spec} cannot be made from these options: {error}") from None
    elif options:
        raise InputError(f"{spec} is made already, so it takes no options; remove them")
    if not isinstance(found, Domain):
        raise InputError(f"{spec} must be a tachava.Domain, and is a {type(found).__name__}")
    return _with_sound_attributes(found)


def _with_sound_attributes(domain: Domain[Any]) -> Domain[Any]:
    """Check what a user's subclass sets. A property is passed over, since it may start a tool."""
    domain = adapted(domain)
    for name in ("rules", "examples", "task", "goal", "planning", "planning_examples"):
        value = inspect.getattr_static(domain, name, None) or getattr(domain, name, None)
        if inspect.isfunction(value) or not hasattr(value, "__get__"):
            require_type(f"{type(domain).__name__}.{name}", value, Domain.__annotations__[name])
    return domain


def given_domain(
    domain: Domain[Any] | None, tools: Sequence[Any] | None, policy: Mapping[str, Any] | None
) -> Domain[Any]:
    if tools is None and policy is None:
        return Instructions() if domain is None else _with_sound_attributes(domain)
    if domain is not None or tools is None:
        raise InputError(
            "Give either domain=, or tools= with its policy=. For tools with a goal, a state or "
            "MCP servers, write domain=Tools(tools, policy=…, goal=…)."
        )
    from ..tools.domain import Tools

    return tools if isinstance(tools, Tools) and policy is None else Tools(tools, policy=policy)


def _with_stages(file: TaskFile, folder: str) -> TaskFile:
    """Join a task file and those of its stages, each of which becomes a mapping under `rows`.

    A job's own outputs or state make its first stage.
    """
    rows, parts = dict(file.rows or {}), [_read_stage(stage, folder) for stage in file.stages]
    if not (parts or "where" in rows):
        return file
    if rows.keys() & {"outputs", "where"} or file.state is not None:
        own = {key: rows.pop(key) for key in ("outputs", "where") if key in rows}
        parts.insert(
            0, (TaskFile(file.task, file.state, (), file.invariants, file.goal, rows=own), folder)
        )
        file = replace(file, task=None, state=None, invariants=(), goal=None)
    stages = [_stage_keys(number, *part) for number, part in enumerate(parts, 1)]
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
    settings = file.settings.model_copy(update=_stage_settings(file, [part for part, _ in parts]))
    return replace(file, rows=rows, stages=(), settings=settings, notes=tuple(notes))


def _read_stage(stage: TaskFile | str, folder: str) -> tuple[TaskFile, str]:
    if isinstance(stage, TaskFile):
        return stage, folder
    path = os.path.join(folder, os.path.expanduser(stage))
    return read_task_file(path, is_stage=True), os.path.dirname(path)


def _stage_keys(number: int, stage: TaskFile, folder: str) -> dict[str, Any]:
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


def _stage_settings(job: TaskFile, stages: list[TaskFile]) -> dict[str, Any]:
    """The settings that stages give and the job does not. The stages must agree on each."""
    found: dict[str, Any] = {}
    for stage in stages:
        given = stage.settings.model_fields_set - job.settings.model_fields_set - {"prompts"}
        for name in sorted(given):
            if found.setdefault(name, value := getattr(stage.settings, name)) != value:
                raise InputError(f"the stages differ in the setting {name}; give it in the job")
    return found
