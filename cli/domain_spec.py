"""The recipe from which a stored run's domain is built again."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from typing import Any

from ..engine.domain.base import Domain
from ..engine.runtime.setup import GraphSetup, Job
from ..jobs.planning.hanoi import Hanoi
from ..jobs.steps.domain import Instructions
from ..jobs.taskfile.build import domain_of
from ..jobs.taskfile.reader import TaskFile
from ..jobs.writing.domain import Writing
from ..models.role_models import ModelChoice, RoleModels
from ..state import values
from ..state.settings import Settings
from ..storage.catalog import FROM_PROGRAM, Entry
from ..storage.database import Database


def spec_of(file: TaskFile, folder: str) -> dict[str, Any]:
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
        "code": file.code,
        "notes": list(file.notes),
        "folder": folder,
        "cwd": os.getcwd(),
    }


def domain_from(recipe: dict[str, Any]) -> Domain[Any]:
    if FROM_PROGRAM in recipe:
        return _likeness(recipe)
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
            code=recipe.get("code"),
        ),
        recipe["folder"],
    )


def setup_of(
    entry: Entry, domain: Domain[Any], models: ModelChoice, database: Database
) -> GraphSetup:
    notes = entry.recipe.get("notes", ())
    job = Job(lambda _: domain, Settings(**entry.settings), domain.task, notes=notes)
    return GraphSetup(RoleModels(models), job, database.store)


def _likeness(recipe: dict[str, Any]) -> Domain[Any]:
    """Enough of a program's domain to read its run and to review it."""
    if "rows" in recipe:
        from ..jobs.rows.domain import Rows
        from ..jobs.rows.domain_spec import read

        keys, has_tools = read(recipe["rows"])
        if any(keys.get(key) for key in ("outputs", "state", "stages")):
            rows = Rows([], **keys)
            rows.dataset.has_tools = has_tools
            return rows
    if "disks" in recipe:
        return Hanoi(recipe["disks"])
    if "writing" in recipe:
        return Writing()
    return Instructions() if "instructions" in recipe else Unknown()


@contextmanager
def where_it_began(recipe: dict[str, Any]) -> Iterator[None]:
    """A tool's relative paths must mean the same files from whichever folder a run is resumed."""
    with chdir(recipe["cwd"] if recipe["tools"] else os.getcwd()):
        yield


class Unknown(Domain[str]):
    """A belief is its stored text."""

    rules = ""

    def start(self) -> str:
        return ""

    def predict(self, belief: str, action: str) -> str:
        return "Not stored: only the program that began the run can work it out."

    def brief(self, belief: str) -> str:
        with suppress(ValueError):
            return values.show(values.load(belief))
        return belief

    def dump(self, belief: str) -> str:
        return belief

    def load(self, text: str) -> str:
        return text

    def result(self, belief: str) -> Any:
        return self.brief(belief)
