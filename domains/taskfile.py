"""Reads a step list or a task file, and refuses a bad one before any model is called."""

import ast
import difflib
import gc
import keyword
import os
import re
import unicodedata
from collections.abc import Collection, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..state.errors import InputError
from ..state.settings import Settings
from ..state.steps import Step
from ..state.values import plain, show
from .document import Node, parse_json, parse_yaml, to_value
from .sandbox import CodeError, UnknownName, check_syntax, holds
from .steplist import step_lines
from .textfile import LineError, read_text

MAX_STEPS = 2_000_000

_ROW_KEYS = ("for_each", "outputs", "independent", "on_unresolved", "data")
_KEYS = (
    "task",
    "state",
    "steps",
    "invariants",
    "goal",
    "settings",
    "tools",
    "domain",
    "options",
    *_ROW_KEYS,
)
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


@contextmanager
def _collector_paused() -> Generator[None]:
    """Scanning a million new steps for cycles would take longer than reading them."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@_collector_paused()
def read_task_file(path: str | os.PathLike[str]) -> TaskFile:
    """Raises InputError, as `FILE:LINE: cause; what to do`."""
    text = read_text(path)
    suffix = Path(path).suffix.lower()
    try:
        if suffix in (".txt", ".md"):
            found = TaskFile(steps=_listed_steps(text))
        elif suffix in _PARSERS:
            if text.startswith("```"):
                raise LineError(1, "the file is wrapped in a Markdown fence; remove the ``` lines")
            found = _task_file(_PARSERS[suffix](text))
        else:
            raise InputError(
                f"{path}: the kind of file is unknown; end its name with .txt or .md for a step "
                "on each line, or with .yaml or .json for a task file"
            )
        if not (found.task or found.steps or found.domain):
            raise LineError(1, "the task is empty; give a task or at least one step")
    except LineError as error:
        raise InputError(f"{path}:{error.line}: {error}") from None
    return found


def _listed_steps(text: str) -> tuple[Step, ...]:
    lines = text.count("\n")
    if lines > 2 * MAX_STEPS:
        raise LineError(2 * MAX_STEPS + 1, f"there are over {2 * MAX_STEPS:,} lines; split them")
    found = list(step_lines(text))
    if len(found) > MAX_STEPS:
        raise LineError(found[MAX_STEPS][0], f"there are over {MAX_STEPS:,} steps; split them")
    return tuple(_new_step(line, do=step) for line, step in found)


def _task_file(root: Node | None) -> TaskFile:
    if root is None:
        return TaskFile()
    if isinstance(root.content, list):
        return TaskFile(steps=_steps(root, python=True))
    keys = _fields(root, _KEYS, "a task file")
    domain = _text(keys["domain"], "domain") if "domain" in keys else None
    python = domain in (None, "instructions")
    state = _state(keys["state"]) if "state" in keys else None
    invariants = []
    if node := keys.get("invariants"):
        for item in node.content if isinstance(node.content, list) else [node]:
            invariants.append(_condition(item, "invariant", python))
            if python and state is not None and not keys.keys() & {"tools", "for_each"}:
                _check_start(invariants[-1], state, item.line)
    if "options" in keys:
        _mapping(keys["options"], "options")
    return TaskFile(
        task=_text(keys["task"], "task") if "task" in keys else None,
        state=state,
        steps=_steps(keys["steps"], python) if "steps" in keys else (),
        invariants=tuple(invariants),
        goal=_condition(keys["goal"], "goal", python) if "goal" in keys else None,
        settings=_settings(keys["settings"]) if "settings" in keys else Settings(),
        domain=domain,
        options=to_value(keys["options"]) if "options" in keys else {},
        tools=_tools(keys["tools"]) if "tools" in keys else None,
        rows=_rows(keys) if keys.keys() & {*_ROW_KEYS} else None,
    )


def _rows(keys: dict[str, Node]) -> dict[str, Any]:
    from .rows.outputs import outputs_of
    from .rows.source import source_of

    if "for_each" not in keys:
        name = next(name for name in _ROW_KEYS if name in keys)
        raise LineError(keys[name].line, f"{name} belongs to a job over rows; add for_each")
    if clash := next((name for name in ("steps", "domain", "options") if name in keys), None):
        raise LineError(keys[clash].line, f"a job over rows takes a task and no {clash}")
    found = {name: to_value(keys[name]) for name in _ROW_KEYS if name in keys}
    if not isinstance(found.get("independent", False), bool):
        raise LineError(keys["independent"].line, "independent must be true or false")
    if found.get("on_unresolved", "stop") not in ("stop", "flag"):
        raise LineError(keys["on_unresolved"].line, "on_unresolved must be stop or flag")
    with _on_line(keys["for_each"].line):
        source_of(found["for_each"], "for_each", "")
    for key in {"data", "outputs"} & keys.keys():
        for name, (label, entry) in _mapping(keys[key], key).items():
            with _on_line(label.line):
                if key == "data":
                    source_of(to_value(entry), f"The table {name}", "")
                else:
                    outputs_of({name: to_value(entry)})
    return found


@contextmanager
def _on_line(line: int) -> Generator[None]:
    try:
        yield
    except InputError as error:
        raise LineError(line, str(error)) from None


def _tools(node: Node) -> dict[str, Any]:
    # Imported here, since it brings in much that other jobs do not need.
    from .tools.policy import policy_of
    from .tools.servers import address_of, written_secret
    from .tools.tool import for_json

    keys = _fields(node, ("python", "mcp", "policy"), "tools")
    listed = keys["python"].content if "python" in keys else []
    specs = listed if isinstance(listed, list) else [keys["python"]]
    found: dict[str, Any] = {"python": [_text(spec, "tool's MODULE:NAME") for spec in specs]}
    for key, read in (("mcp", address_of), ("policy", policy_of)):
        found[key] = {}
        for name, (label, entry) in _mapping(keys[key], key).items() if key in keys else ():
            found[key][name] = for_json(to_value(entry))
            with _on_line(label.line):
                made = read(name, found[key][name])
            if key == "mcp" and (secret := written_secret(made)):  # pyright: ignore[reportArgumentType]
                raise LineError(
                    label.line,
                    f"the server's {secret} looks like a secret, and a task is stored with its "
                    "run; put it in the environment or in .env, and write ${NAME} here",
                )
    if not found["python"] and not found["mcp"]:
        raise LineError(node.line, "there are no tools; give some under python or mcp")
    return found


def _mapping(node: Node, what: str) -> dict[str, tuple[Node, Node]]:
    if not isinstance(node.content, dict):
        raise LineError(node.line, f"{what} must be a mapping; write it as 'key: value' pairs")
    return node.content


def _fields(node: Node, known: Collection[str], what: str) -> dict[str, Node]:
    """The mapping's values, without the null ones."""
    fields = {}
    for name, (key, value) in _mapping(node, what).items():
        if name not in known:
            nearest = _nearest(name, known, 0.6)
            hint = f"did you mean '{nearest}'?" if nearest else f"use {', '.join(known)}"
            if value.is_null and not node.bare and not nearest:
                hint += ", and put text that holds a comma in quotes"
            raise LineError(key.line, f"unknown key {show(name, 40)} in {what}; {hint}")
        if not value.is_null:
            fields[name] = value
    return fields


def _nearest(name: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name[:50].lower(), known, 1, cutoff)), None)


def _text(node: Node, what: str, comments: bool = False) -> str:
    if not isinstance(node.content, str):
        raise LineError(node.line, f"the {what} must be text; put it in quotes")
    if not comments:
        node.refuse_cut()
    if node.is_null or not node.content.strip():
        raise LineError(node.line, f"the {what} is empty; fill it in or remove it")
    if "\0" in node.content:
        raise LineError(node.line, f"the {what} holds a NUL character; remove it")
    return node.content.replace("\u00a0", " ").strip()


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
    fields = _fields(node, _STEP_KEYS, "a step")
    if "do" not in fields:
        raise LineError(node.line, "this step has no instruction; give it one under 'do'")
    flag = _text(fields["critical"], "flag", True).lower() if "critical" in fields else "false"
    if flag not in _FLAGS:
        raise LineError(fields["critical"].line, "critical must be true or false; write either")
    check = _condition(fields["check"], "check", python) if "check" in fields else None
    return _new_step(node.line, do=_step_text(fields["do"]), check=check, critical=_FLAGS[flag])


def _step_text(node: Node) -> str:
    text = _text(node, "step")
    if node.bare and _SPLIT_NUMBER.match(node.source, node.end):
        raise LineError(node.line, f"a comma ends the step at {show(text, 40)}; put it in quotes")
    return text


def _sentence_with_colon(node: Node, pairs: dict[str, tuple[Node, Node]]) -> str | None:
    """The text of a step such as `- Add 5: the fee`, which YAML reads as a mapping."""
    if not node.bare or len(pairs) != 1:
        return None
    ((name, (key, value)),) = pairs.items()
    nested = value.bare and not isinstance(value.content, str)
    if nested or value.start < key.end or (" " not in name and _nearest(name, _STEP_KEYS, 0.75)):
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
    text = _text(node, what, comments=python)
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
        nearest = _nearest(error.name, state, 0.6)
        hint = f"did you mean '{nearest}'?" if nearest else "give it a starting value there"
        fault = f"names '{error.name}', which is not in the state; {hint}"
    except CodeError as error:
        fault = f"fails on the starting state ({error}); correct one of them"
    raise LineError(line, f"the invariant {show(invariant, 80)} {fault}")


def _settings(node: Node) -> Settings:
    _fields(node, Settings.model_fields, "settings")
    nodes = {name: value for name, (_, value) in _mapping(node, "settings").items()}
    given = {name: to_value(value) for name, value in nodes.items()}
    try:
        # Strict, or `workers: true` would mean one worker.
        return Settings.model_validate({k: _setting(v) for k, v in given.items()}, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        advice = first["msg"].replace("Input", "it")
        raise LineError(
            nodes[name].line, f"the setting {name} cannot be {show(given[name], 40)}; {advice}"
        ) from None


def _setting(value: Any) -> Any:
    return float(plain(value)) if isinstance(value, Fraction) else value
