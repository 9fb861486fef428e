"""Write a task file again with a new wording, and keep the rest as its author typed it."""

import json
import os
import re
from dataclasses import replace
from typing import Any

import yaml

from ...files.textfile import read_text
from ...files.yaml_tree import Node, mapping_of, parse_json, parse_yaml, to_value
from ...state import values
from ...state.errors import InputError
from ..rows.improve.wording import Wording
from .reader import TaskFile


def described(file: TaskFile) -> list[str]:
    """The outputs whose values can be given descriptions."""
    outputs = (file.rows or {}).get("outputs")
    return [
        name
        for name, spec in (outputs.items() if isinstance(outputs, dict) else ())
        if isinstance(spec, list | dict) and all(isinstance(value, str) for value in spec)
    ]


def reworded(file: TaskFile, wording: Wording) -> TaskFile:
    rows, prompts = dict(file.rows or {}), dict(file.settings.prompts)
    for name, new in wording.descriptions.items():
        old = rows["outputs"][name]
        before = old if isinstance(old, dict) else dict.fromkeys(old)
        rows["outputs"] = {**rows["outputs"], name: {v: new.get(v, before[v]) for v in before}}
    if wording.examples:
        own = prompts.get("worker", {})
        prompts["worker"] = {**own, "examples": [*own.get("examples", ()), *wording.examples][-50:]}
    settings = file.settings.model_copy(update={"prompts": prompts})
    return replace(file, task=wording.task(file.task or ""), rows=rows, settings=settings)


def _keys(file: TaskFile) -> dict[str, Any]:
    own = {key: (file.rows or {}).get(key) for key in ("for_each", "data", "outputs")}
    return {"task": file.task, **own, "prompts": file.settings.prompts}


def _moved(source: Any, old: str, new: str) -> Any:
    """A file's name, as it is found from another folder."""
    if isinstance(source, dict):
        return {**source, "file": _moved(source["file"], old, new)}
    is_fixed = os.path.isabs(os.path.expanduser(source))
    return source if is_fixed else os.path.relpath(os.path.join(old, source), new)


def text_of(path: str, old: TaskFile, new: TaskFile, destination: str) -> str:
    """The text of the file at `path`, changed from `old` to `new`, to save as `destination`."""
    before, after = _keys(old), _keys(new)
    here, there = (os.path.realpath(os.path.dirname(own) or ".") for own in (path, destination))
    if here != there:
        if isinstance(after["outputs"], str):
            raise InputError("The outputs come from a module, so keep the new task in its folder.")
        after["for_each"] = _moved(after["for_each"], here, there)
        after["data"] = after["data"] and {
            name: _moved(source, here, there) for name, source in after["data"].items()
        }
    changed = {key: value for key, value in after.items() if value != before[key]}
    text, is_json = read_text(path), path.lower().endswith(".json")
    root = (parse_json if is_json else parse_yaml)(text)
    assert root is not None
    if destination.lower().endswith(".json"):
        return text if is_json and not changed else _as_json(to_value(root) | changed)
    if is_json or not root.bare:
        return _as_yaml(to_value(root) | changed)
    return _spliced(text, root, changed)


def _spliced(text: str, root: Node, changed: dict[str, Any]) -> str:
    lines = f"{text.rstrip()}\n".splitlines(keepends=True)
    starts = {name: key.line - 1 for name, (key, _) in mapping_of(root, "a task file").items()}
    indent = re.findall(r"^ *", lines[min(starts.values())])[0]
    lines += [_as_yaml({key: changed[key]}, indent) for key in changed if key not in starts]
    ends = [*starts.values(), len(text.rstrip().splitlines())][1:]
    for (name, start), end in reversed([*zip(starts.items(), ends, strict=True)]):
        while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
            end -= 1  # such lines belong to the next key
        if name in changed:
            lines[start:end] = [_as_yaml({name: changed[name]}, indent)]
    return "".join(lines)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        is_text = tag.endswith(":str")
        style = (
            "|" if "\n" in value else '"' if is_text and re.search(r"#|^\W|^\d", value) else style
        )
        return super().represent_scalar(tag, value, style)


def _as_yaml(keys: dict[str, Any], indent: str = "") -> str:
    text = yaml.dump(
        values.plain(keys), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20
    )
    return "".join(indent + line for line in text.splitlines(keepends=True))


def _as_json(keys: dict[str, Any]) -> str:
    return json.dumps(values.plain(keys), indent=2, ensure_ascii=False) + "\n"
