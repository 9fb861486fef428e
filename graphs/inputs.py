"""A caller's input, checked before it is checkpointed and takes the place of a paused run."""

from collections.abc import Collection
from typing import Any

from ..domains.taskfile import KEYS
from ..state.errors import InputError
from ..state.text import storable

_OWN = ("task", "steps", "choices")


def admitted(given: Any, keys: Collection[str], *, is_node: bool) -> Any:
    """`keys` are the input's. A node is handed its parent's whole state, whatever that holds."""
    if not isinstance(given, dict) or "task" not in keys:
        return given
    if not is_node:
        _require_known(given, keys)
    task = given.get("task")
    if task is not None and not isinstance(task, str):
        raise InputError(f"`task` must be text, not {type(task).__name__}.")
    for name in {"steps", "choices"} & {*keys}:
        if not isinstance(given.get(name) or [], list | tuple):
            raise InputError(f"`{name}` must be a list, not {type(given[name]).__name__}.")
    if task is None and not given.get("messages"):
        task = ""  # or the thread's last message, which has had its answer, would be the task
    # Keys that are left out are emptied, since input that a node refused is still on the thread.
    emptied = {name: None for name in _OWN if name in keys}
    return {**emptied, **given, "task": task and storable(task)}


def _require_known(given: dict[str, Any], keys: Collection[str]) -> None:
    """Clients add keys of their own, so only those that are surely a slip are refused."""
    others = [name for name in given if name not in keys]
    if name := next((name for name in others if name in KEYS), None):
        raise InputError(
            f"`{name}` is a key of task files, and not of the input. Build the graph with it; on "
            "a server, the operator's jobs give it."
        )
    if others and len(others) == len(given):
        raise InputError(
            f"The input has {str(others[0])[:40]!r}, and none of {', '.join(keys)}. To reply to "
            "a pause, send Command(resume=…)."
        )
