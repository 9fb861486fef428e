"""langgraph.json as Aegra takes it. Aegra loads a graph from a file, and never from a module."""

import json
from pathlib import Path
from typing import Any

# The other settings that may name a file, from the folder of the config.
_FILES = (("auth", "path"), ("http", "app"))


def translated(source: Path, folder: Path) -> Path:
    """Writes the same config into `folder`, with a file there for each graph in a module."""
    config: dict[str, Any] = json.loads(source.read_text("utf-8"))
    home = source.resolve().parent
    config["dependencies"] = [str(home / path) for path in config.get("dependencies", ())]
    for section, key in _FILES:
        if target := (config.get(section) or {}).get(key):
            config[section][key] = _anchored(target, home)
    for number, (name, given) in enumerate(config["graphs"].items()):
        entry = given if isinstance(given, dict) else {"path": given}
        module, _, export = (target := _anchored(entry["path"], home)).rpartition(":")
        if not _is_file(module):
            (file := folder / f"graph{number}.py").write_text(f"from {module} import {export}\n")
            target = f"{file}:{export}"
        config["graphs"][name] = {**entry, "path": target}
    (written := folder / "aegra.json").write_text(json.dumps(config))
    return written


def _anchored(target: str, home: Path) -> str:
    place, _, export = target.rpartition(":")
    return f"{home / place}:{export}" if _is_file(place) else target


def _is_file(place: str) -> bool:
    return place.endswith(".py") or "/" in place
