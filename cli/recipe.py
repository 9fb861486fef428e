"""The recipe from which a stored run's domain is built again."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

from ..config.build import domain_of
from ..config.taskfile import TaskFile
from ..domains.base import Domain
from ..state import values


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
        "beliefs": values.dump(file.beliefs),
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
            beliefs=values.load(recipe["beliefs"]),
        ),
        recipe["folder"],
    )


@contextmanager
def where_it_began(recipe: dict[str, Any]) -> Iterator[None]:
    """A tool's relative paths must mean the same files from whichever folder a run is resumed."""
    with chdir(recipe["cwd"] if recipe["tools"] else os.getcwd()):
        yield
