"""The domain that a task file describes, and the recipe from which it is built again."""

from typing import Any

from ..domains.base import Domain
from ..domains.hanoi import Hanoi
from ..domains.instructions import Instructions
from ..domains.taskfile import TaskFile
from ..state import values
from ..state.errors import InputError


def domain_of(file: TaskFile) -> Domain[Any]:
    if file.domain == "hanoi":
        return _hanoi(file)
    if file.domain not in (None, "instructions"):
        shown = values.show(file.domain, 40)
        raise InputError(f"unknown domain {shown}; use instructions or hanoi")
    if file.options:
        raise InputError("the instructions domain takes no options; remove them")
    return Instructions(file.state, file.invariants, file.goal)


def _hanoi(file: TaskFile) -> Hanoi:
    if file.state is not None or file.invariants or file.goal or file.steps:
        raise InputError("hanoi has its own state, steps, invariants and goal; remove them")
    if file.options.keys() != {"disks"}:
        raise InputError("hanoi takes one option, the number of disks; write options: {disks: 10}")
    return Hanoi(file.options["disks"])


def recipe_of(file: TaskFile) -> dict[str, Any]:
    """All that `domain_of` reads, as plain JSON with its numbers exact."""
    return {
        "domain": file.domain,
        "options": values.dump(file.options),
        "state": values.dump(file.state),
        "invariants": list(file.invariants),
        "goal": file.goal,
    }


def domain_from(recipe: dict[str, Any]) -> Domain[Any]:
    return domain_of(
        TaskFile(
            domain=recipe["domain"],
            options=values.load(recipe["options"]),
            state=values.load(recipe["state"]),
            invariants=tuple(recipe["invariants"]),
            goal=recipe["goal"],
        )
    )
