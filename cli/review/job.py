"""Opens a stored job over rows for review, and shows its rows."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any

from langgraph.runtime import Runtime

from ...engine.runtime.compile import Graph
from ...engine.runtime.run import Run
from ...engine.runtime.session import OWNER, Session
from ...graphs.solver import solver_graph
from ...jobs.rows.checked import input_cells
from ...jobs.rows.correcting.review import Review
from ...jobs.rows.domain import Rows
from ...nodes.relabel import relabel, row_workflow
from ...state.errors import InputError
from ...storage.assurance import assured
from ...storage.catalog import CatalogEntry
from ...storage.database import Database, thread
from ..domain_spec import domain_from, setup_of
from ..reports import summary
from ..reports.passages import TracedValue, abridged, traced_outputs, traced_values

# Where the values come with their passages, so much of a document is shown.
_LONGEST_CELL = 1000


@contextmanager
def reviewing(database: Database, entry: CatalogEntry) -> Iterator["ReviewedJob"]:
    """Open and lock a run for review. No model is built, and no tool is started."""
    run_id, domain = entry.id, domain_from(entry.recipe)
    if not isinstance(domain, Rows) or not domain.dataset.outputs:
        raise InputError(
            f"Run {run_id} has no rows with outputs to review. See it with `tachava show`."
        )
    setup = setup_of(entry, domain, entry.models, database)
    owner = database.journal(run_id).get(OWNER) or run_id
    with database.holding(run_id), closing(Session(setup, saved=False, thread=owner)) as session:
        if not (state := database.state(run_id)) or not state["step_count"]:
            raise InputError(f"Run {run_id} has decided no row yet. Resume it first.")
        # A program's checkpoints are out of reach. Ending the run anew updates their copy.
        solver = None if entry.is_from_program else solver_graph(setup, database.saver)
        yield ReviewedJob(database, solver, state, session.run(state["header"], Runtime()))


class ReviewedJob(Review):
    """A stored run under review, with its rows as a sheet and the terminal show them."""

    def __init__(self, database: Database, solver: Graph | None, state: Any, run: Run) -> None:
        super().__init__(state, run, row_workflow(run).dataset, self._update_checkpoint)
        self._database, self._solver = database, solver
        # The file's own column of labels would be a second place to write one.
        names = self.dataset.stored.contents["layout"]["names"]
        hidden = self.dataset.label_columns.values()
        self.places = [place for place, name in enumerate(names) if name not in hidden]
        self.traced_outputs = traced_outputs(self.dataset.stored)
        self.is_from_program = solver is None

    def whole_cells(self, index: int) -> list[str]:
        cells = input_cells(self.dataset.stored, index)
        return [cells[place] for place in self.places]

    def cells(self, index: int) -> list[str]:
        """The row's cells as a review shows them."""
        cells = self.whole_cells(index)
        if not self.traced_outputs:
            return cells
        # With all its line breaks, a document would make its row taller than the screen.
        return [" ".join(abridged(cell, _LONGEST_CELL).split()) for cell in cells]

    def traced(self, rows: Collection[int]) -> dict[int, dict[str, TracedValue]]:
        """By row and output, the values that were taken from the text, with their passages."""
        found: dict[int, dict[str, TracedValue]] = {index: {} for index in rows}
        steps = assured(self.journal, self.state["head"]) if self.traced_outputs else ()
        for index, record, level in steps:
            if index in found:
                traced = traced_values(self.dataset.stored, index, record, level, self.labels)
                found[index] = {own["output"]: own for own in traced}
        return found

    def result(self) -> dict[str, Any]:
        state = self._database.state(self.id)
        return summary.result(self._database, self.id, state, self._run.domain)

    def _update_checkpoint(self) -> None:
        if (written := relabel(self.state, self._run)) and self._solver:
            update, node = written
            self._solver.update_state(thread(self.id), update, as_node=node)
