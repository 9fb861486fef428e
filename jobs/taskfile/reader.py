"""Reads a step list or a task file, and refuses a bad one before any model is called."""

import ast
import gc
import keyword
import os
import re
import unicodedata
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError

from ...files.lines import spelt_lines
from ...files.source import TableSource
from ...files.textfile import LineError, read_noted
from ...files.yaml_tree import (
    Node,
    fields_of,
    mapping_of,
    nearest_to,
    parse_json,
    parse_yaml,
    text_of,
    to_value,
)
from ...sandbox.python import CodeError, UnknownName, check_syntax, holds
from ...state.errors import InputError
from ...state.schemas import KEYS, ROW_KEYS
from ...state.settings import SettingError, Settings
from ...state.steps import Step
from ...state.values import plain, show
from .sections import beliefs_section, code_section, prompts_section, rows_section, tools_section
from .steplist import step_list

MAX_STEPS = 2_000_000
_NAMED_COMMENTS = 5

_STEP_KEYS = tuple(Step.model_fields)
_PARSERS = {".yaml": parse_yaml, ".yml": parse_yaml, ".json": parse_json}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SPLIT_NUMBER = re.compile(r"(?<=\d),\d")


@dataclass(frozen=True)
class TaskFile:
    """What a file asks for. `settings.model_fields_set` tells which settings it gave."""

    task: str | None = None
    state: dict[str, Any] | None = None
    steps: tuple[Step, ...] = ()
    invariants: tuple[str, ...] = ()
    goal: str | None = None
    settings: Settings = field(default_factory=Settings)
    domain: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    tools: dict[str, Any] | None = None  # python, mcp and policy, as plain JSON
    rows: dict[str, Any] | None = None  # the keys of a job over rows
    beliefs: dict[str, Any] | None = None
    code: dict[str, Any] | None = None
    stages: tuple["TaskFile | str", ...] = ()  # each written out, or the name of its file
    notes: tuple[str, ...] = ()  # what was taken for granted in reading it
    is_titled: bool = False  # `task` is a step list's heading, which another task does not replace


@contextmanager
def _collector_paused() -> Generator[None]:
    """Pause the garbage collector, which takes longer over a million steps than reading does."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@_collector_paused()
def read_task_file(
    path: str | os.PathLike[str], *, needs_task: bool = True, is_stage: bool = False
) -> TaskFile:
    """Read a step list or a task file. Errors read `FILE:LINE: cause; what to do`."""
    text, notes = read_noted(path)
    suffix = Path(path).suffix.lower()
    try:
        if suffix in (".txt", ".md"):
            found = _step_list(text, os.path.basename(path), is_markdown=suffix == ".md")
        elif suffix in _PARSERS:
            if text.startswith("```"):
                raise LineError(1, "the file is wrapped in a Markdown fence; remove the ``` lines")
            found = _task_file(_PARSERS[suffix](text), is_stage=is_stage)
        else:
            raise InputError(
                f"{path}: the kind of file is unknown; end its name with .txt or .md for a step "
                "on each line, with .yaml or .json for a task file, or with .pddl or .pomdp"
            )
        if needs_task and not (found.task or found.steps or found.domain or found.stages):
            raise LineError(1, "the task is empty; give a task or at least one step")
    except LineError as error:
        raise InputError(f"{path}:{error.line}: {error}") from None
    return replace(found, notes=(*notes, *found.notes))


def _step_list(text: str, name: str, *, is_markdown: bool) -> TaskFile:
    lines = text.count("\n")
    if lines > 2 * MAX_STEPS:
        raise LineError(2 * MAX_STEPS + 1, f"there are over {2 * MAX_STEPS:,} lines; split them")
    found, title, skipped = step_list(text, is_markdown=is_markdown)
    if len(found) > MAX_STEPS:
        raise LineError(found[MAX_STEPS][0], f"there are over {MAX_STEPS:,} steps; split them")
    steps = tuple(_new_step(line, do=step) for line, step in found)
    notes = [
        f"Line {line} of {name} is no step, and no model sees it: {show(words, 80)}"
        for line, words in skipped[:_NAMED_COMMENTS]
    ]
    if rest := [line for line, _ in skipped[_NAMED_COMMENTS:]]:
        notes.append(f"{spelt_lines(rest)} of {name} went unseen too")
    return TaskFile(task=title or None, is_titled=bool(title), steps=steps, notes=tuple(notes))


def _task_file(root: Node | None, *, is_stage: bool = False) -> TaskFile:
    if root is None:
        return TaskFile()
    if isinstance(root.content, list):
        return TaskFile(steps=_steps(root, python=True))
    for name, (key, _) in mapping_of(root, "a task file").items():
        if name in Settings.model_fields and name not in KEYS:
            raise LineError(key.line, f"{name} is a setting; put it under settings")
        if name in TableSource.model_fields and name not in KEYS:
            raise LineError(key.line, _misplaced(name))
    keys = fields_of(root, KEYS, "a task file")
    domain = text_of(keys["domain"], "domain") if "domain" in keys else None
    python = domain in (None, "instructions")
    state = _state(keys["state"]) if "state" in keys else None
    invariants = []
    if node := keys.get("invariants"):
        for item in node.content if isinstance(node.content, list) else [node]:
            invariants.append(_condition(item, "invariant", python))
            is_over_rows = is_stage or keys.keys() & {"for_each", "stages"}
            if python and state is not None and not (is_over_rows or "tools" in keys):
                _check_start(invariants[-1], state, item.line)
    if "options" in keys:
        mapping_of(keys["options"], "options")
    settings = settings_of(keys["settings"]) if "settings" in keys else Settings()
    if "prompts" in keys:
        settings = settings.model_copy(update={"prompts": prompts_section(keys["prompts"])})
    return TaskFile(
        task=text_of(keys["task"], "task") if "task" in keys else None,
        state=state,
        steps=_steps(keys["steps"], python) if "steps" in keys else (),
        invariants=tuple(invariants),
        goal=_condition(keys["goal"], "goal", python) if "goal" in keys else None,
        settings=settings,
        domain=domain,
        options=to_value(keys["options"]) if "options" in keys else {},
        tools=tools_section(keys["tools"]) if "tools" in keys else None,
        beliefs=beliefs_section(keys["beliefs"]) if "beliefs" in keys else None,
        code=code_section(keys) if "code" in keys else None,
        rows=rows_section(keys, is_stage=is_stage) if keys.keys() & {*ROW_KEYS} else None,
        stages=_stages(keys["stages"], is_stage) if "stages" in keys else (),
    )


def _misplaced(name: str) -> str:
    example = "{file: rows.csv}" if name == "file" else f"{{file: rows.csv, {name}: …}}"
    other = ", or use outputs for the columns to fill in" * (name == "columns")
    return f"{name} describes a file of rows; put it there, as for_each: {example}{other}"


def _stages(node: Node, is_stage: bool) -> tuple[TaskFile | str, ...]:
    if is_stage:
        raise LineError(node.line, "a stage has no stages of its own; list them all in the job")
    if not isinstance(node.content, list) or not node.content:
        raise LineError(node.line, "stages must be a list; start each stage with '- '")
    return tuple(
        _task_file(item, is_stage=True)
        if isinstance(item.content, dict)
        else text_of(item, "stage's file name")
        for item in node.content
    )


def _state(node: Node) -> dict[str, Any]:
    if not isinstance(node.content, dict):
        return {"value": to_value(node)}
    for name, (key, _) in node.content.items():
        usable = name.isidentifier() and name == unicodedata.normalize("NFKC", name)
        if not usable or keyword.iskeyword(name) or name.startswith("_"):
            raise LineError(
                key.line,
                f"{show(name, 40)} cannot name a variable; use letters, digits and _, start with "
                "a letter, avoid Python's keywords, and put a space after the ':'",
            )
    return to_value(node)


def _steps(node: Node, python: bool) -> tuple[Step, ...]:
    if not isinstance(node.content, list):
        raise LineError(node.line, "steps must be a list; start each step's line with '- '")
    if len(node.content) > MAX_STEPS:
        line = node.content[MAX_STEPS].line
        raise LineError(line, f"there are over {MAX_STEPS:,} steps; split them")
    return tuple(_step(item, python) for item in node.content)


def _step(node: Node, python: bool) -> Step:
    if not isinstance(node.content, dict):
        return _new_step(node.line, do=_step_text(node))
    if sentence := _sentence_with_colon(node, node.content):
        return _new_step(node.line, do=sentence)
    fields = fields_of(node, _STEP_KEYS, "a step")
    if "do" not in fields:
        raise LineError(node.line, "this step has no instruction; give it one under 'do'")
    flag = text_of(fields["critical"], "flag", True).lower() if "critical" in fields else "false"
    if flag not in _FLAGS:
        raise LineError(fields["critical"].line, "critical must be true or false; write either")
    check = _condition(fields["check"], "check", python) if "check" in fields else None
    return _new_step(node.line, do=_step_text(fields["do"]), check=check, critical=_FLAGS[flag])


def _step_text(node: Node) -> str:
    text = text_of(node, "step")
    if node.bare and _SPLIT_NUMBER.match(node.source, node.end):
        raise LineError(node.line, f"a comma ends the step at {show(text, 40)}; put it in quotes")
    return text


def _sentence_with_colon(node: Node, pairs: dict[str, tuple[Node, Node]]) -> str | None:
    """The text of a step such as `- Add 5: the fee`, which YAML reads as a mapping."""
    if not node.bare or len(pairs) != 1:
        return None
    ((name, (key, value)),) = pairs.items()
    nested = value.bare and not isinstance(value.content, str)
    if nested or value.start < key.end or (" " not in name and nearest_to(name, _STEP_KEYS, 0.75)):
        return None
    value.refuse_cut()
    return " ".join(line.strip() for line in node.source[key.start : value.end].split("\n"))


def _new_step(line: int, **fields: Any) -> Step:
    try:
        return Step(**fields)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].replace("String", "a step")
        raise LineError(line, f"{cause}; shorten or split it") from None


def _condition(node: Node, what: str, python: bool) -> str:
    text = text_of(node, what, comments=python)
    if python and (fault := _fault(text)):
        raise LineError(node.line, f"the {what} {fault}")
    return text


@lru_cache(maxsize=256)
def _fault(condition: str) -> str | None:
    """Why the text cannot be a condition, and what to do."""
    quoted = show(condition, 80)
    advice = "write a Python comparison such as balance == 120, and put wishes in words under task"
    try:
        tree = check_syntax(condition, "eval")
    except CodeError as error:
        if re.search(r"(?<![=!<>])=(?![=<>])", condition) and "(" not in condition.split("=")[0]:
            return f"{quoted} does not parse; compare with ==, not ="
        return f"{error}; {advice}"
    nodes = list(ast.walk(tree))
    body = nodes[1]
    if isinstance(body, ast.BinOp) and not isinstance(body.op, ast.BitAnd | ast.BitOr | ast.BitXor):
        return f"{quoted} compares nothing; {advice}"
    if isinstance(body, ast.Tuple) or (isinstance(body, ast.Constant) and body.value is not True):
        return f"{quoted} can never be True; {advice}"
    # "balance is positive" parses, but asks whether two objects are one.
    for node in nodes:
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            singleton = ast.unparse(node.comparators[0]) in ("None", "True", "False")
            if not singleton and not isinstance(node.left, ast.Call):
                return f"{quoted} uses 'is', which does not compare values; {advice}"
    return None


def _check_start(invariant: str, state: dict[str, Any], line: int) -> None:
    try:
        if holds(invariant, state):
            return
        fault = "is false in the starting state; correct one of them"
    except UnknownName as error:
        nearest = nearest_to(error.name, state, 0.6)
        hint = f"did you mean '{nearest}'?" if nearest else "give it a starting value there"
        fault = f"names '{error.name}', which is not in the state; {hint}"
    except CodeError as error:
        fault = f"fails on the starting state ({error}); correct one of them"
    raise LineError(line, f"the invariant {show(invariant, 80)} {fault}")


class _StrictSettings(Settings):
    """Converts no value, or `workers: true` would mean one worker."""

    model_config = ConfigDict(strict=True)


def settings_of(node: Node) -> Settings:
    for name, (key, _) in mapping_of(node, "settings").items():
        if name in TableSource.model_fields and name not in Settings.model_fields:
            raise LineError(key.line, _misplaced(name))
    if prompts := fields_of(node, Settings.model_fields, "settings").get("prompts"):
        raise LineError(prompts.line, "prompts stand at the top of a task file; move them there")
    nodes = {name: value for name, (_, value) in mapping_of(node, "settings").items()}
    given = {name: _setting(to_value(value)) for name, value in nodes.items()}
    try:
        _StrictSettings(**given)
    except SettingError as error:
        name = error.path[0]
        shown = show(to_value(nodes[name]), 40)
        raise LineError(
            nodes[name].line, f"the setting {name} cannot be {shown}; {error.advice}"
        ) from None
    return Settings(**given)


def _setting(value: Any) -> Any:
    return float(plain(value)) if isinstance(value, Fraction) else value
