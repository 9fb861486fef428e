"""The domain that a task file describes, and the recipe from which it is built again."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

from ..domains.base import Domain
from ..domains.hanoi import Hanoi
from ..domains.instructions import Instructions
from ..domains.taskfile import TaskFile
from ..state import values
from ..state.errors import InputError


def domain_of(file: TaskFile, folder: str) -> Domain[Any]:
    """`folder` holds the task file. Nothing is imported or started until the domain is used."""
    if file.rows is not None:
        return _rows(file, file.rows, folder)
    if file.tools is not None:
        return _tools(file, file.tools, folder)
    if file.domain == "hanoi":
        return _hanoi(file)
    if file.domain not in (None, "instructions"):
        shown = values.show(file.domain, 40)
        raise InputError(f"unknown domain {shown}; use instructions or hanoi")
    if file.options:
        raise InputError("the instructions domain takes no options; remove them")
    return Instructions(file.state, file.invariants, file.goal)


def _rows(file: TaskFile, rows: dict[str, Any], folder: str) -> Domain[Any]:
    from ..domains.rows.domain import Rows

    tools: Any = file.tools and _tools(TaskFile(), file.tools, folder)
    checks: dict[str, Any] = {"invariants": file.invariants, "goal": file.goal}
    return Rows(**rows, **checks, state=file.state, tools=tools, folder=folder)


def _tools(file: TaskFile, tools: dict[str, Any], folder: str) -> Domain[Any]:
    from ..domains.tools.domain import Tools

    if file.domain not in (None, "tools") or file.options:
        raise InputError("a job with tools takes no domain and no options; remove them")
    return Tools(
        tools["python"],
        mcp=tools["mcp"],
        policy=tools["policy"],
        state=file.state,
        invariants=file.invariants,
        goal=file.goal,
        folder=folder,
    )


def _hanoi(file: TaskFile) -> Hanoi:
    if file.state is not None or file.invariants or file.goal or file.steps:
        raise InputError("hanoi has its own state, steps, invariants and goal; remove them")
    if file.options.keys() != {"disks"}:
        raise InputError("hanoi takes one option, the number of disks; write options: {disks: 10}")
    return Hanoi(file.options["disks"])


def recipe_of(file: TaskFile, folder: str) -> dict[str, Any]:
    """All that `domain_of` reads, as plain JSON with its numbers exact."""
    return {
        "domain": file.domain,
        "options": values.dump(file.options),
        "state": values.dump(file.state),
        "invariants": list(file.invariants),
        "goal": file.goal,
        "tools": file.tools,
        "rows": values.dump(file.rows),
        "folder": folder,
        "cwd": os.getcwd(),
    }


def domain_from(recipe: dict[str, Any]) -> Domain[Any]:
    return domain_of(
        TaskFile(
            domain=recipe["domain"],
            options=values.load(recipe["options"]),
            state=values.load(recipe["state"]),
            invariants=tuple(recipe["invariants"]),
            goal=recipe["goal"],
            tools=recipe["tools"],
            rows=values.load(recipe["rows"]),
        ),
        recipe["folder"],
    )


@contextmanager
def where_it_began(recipe: dict[str, Any]) -> Iterator[None]:
    """A tool's relative paths must mean the same files from whichever folder a run is resumed."""
    with chdir(recipe["cwd"] if recipe["tools"] else os.getcwd()):
        yield
