"""Opens a stored job over rows for review: picks the rows to check, and applies the labels."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from langgraph.runtime import Runtime

from ...engine.runtime.compile import Graph
from ...engine.runtime.run import Run
from ...engine.runtime.session import OWNER, Session
from ...engine.runtime.working_state import WorkingState
from ...graphs.solver import solver_graph
from ...jobs.choose import workflow_for
from ...jobs.rows.base_workflow import RowWorkflow
from ...jobs.rows.checked import decided, input_cells
from ...jobs.rows.deciding.cache import correct
from ...jobs.rows.domain import Rows
from ...jobs.rows.labels.quality import doubt, draw
from ...nodes import ending
from ...state import values
from ...state.errors import InputError
from ...state.goals import WORK, pausing
from ...state.schemas import seed_of
from ...storage.assurance import assured
from ...storage.catalog import CatalogEntry
from ...storage.database import Database, thread
from ...storage.labels import Labels, Outputs
from ..domain_spec import domain_from, setup_of
from ..reports import summary
from ..reports.passages import TracedValue, abridged, traced_outputs, traced_values

# Where the values come with their passages, so much of a document is shown.
_LONGEST_CELL = 1000


@dataclass(frozen=True)
class Selection:
    """The rows to check, each with the reason for showing it."""

    why: dict[int, str]  # by row, in the order in which to show them
    counts: dict[str, int]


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


class ReviewedJob:
    """A run under review. `answers` are its outputs as they stood when the review began."""

    def __init__(self, database: Database, solver: Graph | None, state: Any, run: Run) -> None:
        self._database, self._solver, self._state, self._run = database, solver, state, run
        self._workflow = cast(RowWorkflow, workflow_for(run, None, has_steps=False))
        self.id, self.journal, self.dataset = run.header["id"], run.journal, self._workflow.dataset
        self.labels = Labels.load(run.journal)
        # A run of an earlier version has no record of labels.
        self.labels.outputs = [output.name for output in self.dataset.outputs]
        self.labels.stands_alone = self.dataset.stands_alone
        self.answers = self._answers()
        self.labels.outgrow(len(self.answers))
        # The file's own column of labels would be a second place to write one.
        names = self.dataset.stored.contents["layout"]["names"]
        hidden = self.dataset.label_columns.values()
        self.places = [place for place, name in enumerate(names) if name not in hidden]
        self.traced_outputs = traced_outputs(self.dataset.stored)
        self.is_from_program = solver is None
        self.taken: dict[int, Outputs] = {}

    def _answers(self) -> list[Outputs]:
        return [values.load(r.outputs or "{}") for r in decided(self.journal, self._state["head"])]

    def answer(self, index: int) -> Outputs:
        return self.answers[index] if index < len(self.answers) else {}

    def lacks(self, index: int, name: str) -> bool:
        """Whether a row that is done has no such output, since its stage passed the row by."""
        return (
            index < len(self.answers)
            and index not in self._undone
            and name not in self.answer(index)
        )

    @cached_property
    def _undone(self) -> set[int]:
        records = enumerate(decided(self.journal, self._state["head"]))
        return {index for index, record in records if record.problem or record.awaits}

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
        steps = assured(self.journal, self._state["head"]) if self.traced_outputs else ()
        for index, record, level in steps:
            if index in found:
                traced = traced_values(self.dataset.stored, index, record, level, self.labels)
                found[index] = {own["output"]: own for own in traced}
        return found

    def select(self, size: int) -> Selection:
        """The rows to check. Those drawn at random are noted in the journal."""
        labels, doubts, flagged = self.labels, {}, set[int]()
        whole, earlier = set(filter(labels.is_whole, labels.given)), set(labels.drawn)
        for index, record, level in assured(self.journal, self._state["head"]):
            if record.problem and index not in whole:
                flagged.add(index)
            # Picked for its doubt, a row of a larger draw would yet count as random.
            if (index in flagged or index not in earlier) and (found := doubt(record, level)):
                doubts[index] = found
        ranked = sorted(doubts, key=lambda index: (doubts[index][0], index))
        seed, done = seed_of(self._run.header), len(self.answers)
        drawn, random, picked = draw(self.dataset.count, size, seed, ranked, whole, done)
        labels.note_drawn(drawn, done, self.dataset.count)
        labels.save(self.journal)
        why = {index: doubts[index][1] for index in picked}
        why |= {i: f"random, {doubts[i][1]}" if i in flagged else "random" for i in random}
        counts = {
            "random": len(random),
            "flagged": len(flagged.intersection(picked)),
            "doubtful": len(set(picked) - flagged),
            "flagged_left_out": len(flagged - why.keys()),
        }
        return Selection(why, counts)

    def take(self, given: dict[int, Outputs]) -> None:
        for index, own in given.items():
            self.labels.given[index] = self.labels.given.get(index, {}) | own
            self.taken[index] = self.taken.get(index, {}) | own
        self.labels.save(self.journal)

    def settle(self) -> dict[str, Any]:
        """Bring the run up to date with its labels. Returns its result, and what changed."""
        run = self._run
        had = {*Labels.load(self.journal).precedents}
        self._relabel()
        lost = had - Labels.load(self.journal).precedents.keys()
        pairs = enumerate(zip(self.answers, self._answers(), strict=True))
        changed = {index for index, (was, now) in pairs if was != now}
        correct(run, self.dataset, self._state["head"], changed & self.taken.keys())
        return {
            **summary.result(self._database, self.id, self._database.state(self.id), run.domain),
            "labels": sum(map(len, self.taken.values())),
            "corrected": len(changed & self.taken.keys()),
            "improved": len(changed - self.taken.keys()),
            "withdrawn": len(changed & lost - self.taken.keys()),
        }

    def _relabel(self) -> None:
        """Update the checkpoint. The `work` node would build the models, and decide rows again."""
        state, run = self._state, self._run
        working, has_ended = WorkingState(state, run), state["status"] in ("succeeded", "failed")
        update: dict[str, Any] = {"agenda": self._workflow.relabelled(working, state["agenda"])}
        is_rewritten = working.flush() != state["head"]
        if is_rewritten:
            update = working.update(update["agenda"])
        state |= update
        if has_ended and state["agenda"]["to"] == "finish":
            self._write(update | ending.finish(state, run), "finish")
        elif is_rewritten and state["status"] == "running":
            self._write({**update, "agenda": WORK}, "wait")
        elif is_rewritten:
            if state["agenda"]["to"] != "pause":
                state["agenda"] = update["agenda"] = pausing("Resume the run to end it.", WORK)
            self._write(update | ending.paused(state, run), "pause")
        else:  # its checkpoint holds the pause, and readers lay the labels over it
            self._workflow.report(working, "paused")

    def _write(self, update: dict[str, Any], node: str) -> None:
        if self._solver:
            self._solver.update_state(thread(self.id), update, as_node=node)
