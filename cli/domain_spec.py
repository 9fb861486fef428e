"""Store a description of a run's domain as JSON, and build the domain again from it."""

import os
from contextlib import AbstractContextManager, chdir, suppress
from typing import Any

from ..engine.domain.base import Domain
from ..engine.runtime.setup import GraphSetup, Job
from ..jobs.planning.hanoi import Hanoi
from ..jobs.rows.domain import Rows
from ..jobs.rows.domain_spec import read
from ..jobs.rows.table.sampling import Sample
from ..jobs.steps.domain import Instructions
from ..jobs.taskfile.build import domain_of
from ..jobs.taskfile.reader import TaskFile
from ..jobs.writing.domain import Writing
from ..models.role_models import ModelChoice, RoleModels
from ..state import values
from ..state.settings import Settings
from ..storage.catalog import FROM_PROGRAM, CatalogEntry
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


def domain_from(spec: dict[str, Any]) -> Domain[Any]:
    if FROM_PROGRAM in spec:
        return _stand_in(spec)
    domain = domain_of(
        TaskFile(
            domain=spec["domain"],
            options=values.load(spec["options"]),
            state=values.load(spec["state"]),
            invariants=tuple(spec["invariants"]),
            goal=spec["goal"],
            tools=spec["tools"],
            rows=values.load(spec["rows"]),
            beliefs=values.load(spec["beliefs"]),
            code=spec["code"],
        ),
        spec["folder"],
    )
    if isinstance(domain, Rows) and "sample" in spec:
        domain.dataset.sample = Sample(**spec["sample"])
    return domain


def setup_of(
    entry: CatalogEntry, domain: Domain[Any], models: ModelChoice, database: Database
) -> GraphSetup:
    settings, notes = Settings(**entry.settings), entry.recipe["notes"]
    job = Job(lambda _: domain, settings, domain.task, notes=notes)
    return GraphSetup(RoleModels(models), job, database.store)


def _stand_in(spec: dict[str, Any]) -> Domain[Any]:
    """For a run that a Python program began: enough of its domain to read and review the run."""
    if "rows" in spec:
        keys, has_tools = read(spec["rows"])
        if any(keys.get(key) for key in ("outputs", "state", "stages")):
            rows = Rows([], **keys)
            rows.dataset.has_tools = has_tools
            return rows
    if "disks" in spec:
        return Hanoi(spec["disks"])
    if "writing" in spec:
        return Writing()
    return Instructions() if "instructions" in spec else OpaqueDomain()


def where_it_began(spec: dict[str, Any]) -> AbstractContextManager[None]:
    """Enter the folder where a run began, so that its tools' relative paths keep their meaning."""
    return chdir(spec["cwd"] if spec["tools"] else os.getcwd())


class OpaqueDomain(Domain[str]):
    """Stands in for a user's own domain, which is not stored. A belief is its stored text."""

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
