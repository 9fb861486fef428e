"""Runs an extraction past a model that gives values, and returns the rows with their details."""

import itertools

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from panels import THREAD, answering

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows


def cycling(*answers, **handlers):
    """A model that gives these outputs in turn, for ever."""
    turns = itertools.cycle(answers)
    return answering(lambda row: next(turns), **handlers)


def extract(model, given, outputs, settings=None, store=None, **job):
    """The rows as `export --json` has them. A text stands for one row that holds it."""
    given = [{"text": given}] if isinstance(given, str) else given
    rows = Rows(given, outputs=outputs, **{"on_unresolved": "flag", **job})
    solver = create_solver(
        model,
        domain=rows,
        settings=Settings(**{"seed": 1, **(settings or {})}),
        checkpointer=InMemorySaver(),
        store=store or InMemoryStore(),
    )
    output = solver.invoke({"task": "Read it."}, THREAD)
    return Extracted(output, rows)


class Extracted:
    def __init__(self, output, rows):
        self.output, self.records = output, rows.records()
        checked = rows.dataset.results[output["run_id"]]
        self.rows = list(checked_rows(checked._journal, checked._head))
        self.row = self.rows[0]
        self.values, self.details = self.row["outputs"], self.row["details"]

    @property
    def assurances(self):
        return {name: own["assurance"] for name, own in self.details.items()}
