"""The goals of a run: those that were reached on the way to its result, and those still open."""

from collections.abc import Iterator
from typing import Any

from .stored import StoredRun

Node = dict[str, Any]


def goal_tree(run: StoredRun, most: int) -> Node | None:
    """The root, with as many whole levels as fit into `most` goals, and at least part of one.

    A goal covers the steps `first` to `last`. `hidden` counts its subgoals that are left out.
    """
    if not run.state:
        return None
    root, status = run.state["goals"][0], run.state["status"]
    closed = {"succeeded": "reached", "failed": "failed"}.get(status, "open")
    last = run.step_count if closed == "reached" else root["end"] or None
    tree = _node(root["check"], 0, last if "steps" in root or root["check"] else None, closed)
    if closed == "reached":
        tree["last"] = run.step_count
    path = [tree]
    for depth, goal in _newest_first(run):
        del path[depth:]
        path[-1]["subgoals"].append(goal)
        path.append(goal)
    _cut([tree], most - 1)
    return tree


def _newest_first(run: StoredRun) -> Iterator[tuple[int, Node]]:
    """In this order a goal comes before its subgoals."""
    for depth, goal in enumerate(run.state["goals"][1:], 1):
        if goal["check"]:
            yield depth, _node(goal["check"], goal["start"]["step"], goal["end"], "open")
    for _, segment in run.journal.backwards(run.head):
        last = segment["first"] + len(segment["rows"])
        for check, first, depth in reversed(segment.get("reached", ())):
            yield depth, _node(check, first, last, "reached")


def _node(check: str | None, before: int, last: int | None, status: str) -> Node:
    return {"check": check, "first": before + 1, "last": last, "status": status, "subgoals": []}


def _cut(level: list[Node], room: int, is_top: bool = True) -> None:
    below = sum(len(goal["subgoals"]) for goal in level)
    for goal in level:
        subgoals = goal["subgoals"][::-1]
        goal["subgoals"] = subgoals if below <= room else subgoals[: room * is_top]
        goal["hidden"] = len(subgoals) - len(goal["subgoals"])
    if kept := [subgoal for goal in level for subgoal in goal["subgoals"]]:
        _cut(kept, room - len(kept), is_top=False)
