"""Runs the solver on one block, and adds its answers to the block's own columns."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Protocol

import pyarrow as pa
from langgraph.store.base import BaseStore

from ...engine.runtime.setup import GraphSetup, Job
from ...files.records import arrow_cells, stored_cell
from ...jobs.rows.block import NOT_DONE, BlockRows
from ...models.shared_limits import Halt, SharedModels
from ...state.errors import InputError, PauseRun
from ...storage.connect import open_database
from ..solver import solver_graph
from .columns import Column, arrow_value
from .job import BlockJob

_FAILING = "Nearly every row of a block fails"
_UNBUILT = "A node lacks what its model needs. Each has the variables with which Ray began on it."

# A row's cells in the added columns, by heading.
Answer = dict[str, Any]


class FinishedBlocks(Protocol):
    """Keeps the added columns of each block, by a digest of its rows, beyond its worker's life."""

    def recall(self, digest: str) -> pa.Table | None: ...

    def keep(self, digest: str, added: pa.Table) -> None: ...


@dataclass(frozen=True)
class _Headings:
    assurance: str
    problem: str
    decided_by: str

    def marked(self, assurance: str, problem: str) -> Answer:
        return {self.assurance: assurance, self.problem: problem}


@dataclass(frozen=True)
class _Records:
    readable: dict[int, dict[str, Any]]  # by index
    unreadable: dict[int, str]  # likewise, with the reason
    digest: str


def decide_block(
    block: pa.Table, job: BlockJob, models: SharedModels, finished: FinishedBlocks
) -> pa.Table:
    """The block with the job's columns added. Its schema is `job.schema`, whatever happens."""
    block = _conformed(block, job.inputs)
    records = _records(block, job)
    if (added := finished.recall(records.digest)) is None:
        rows = _decided(records, job, models)
        arrays = [pa.array([row.get(c.heading) for row in rows], c.field.type) for c in job.added]
        added = pa.table(arrays, [column.heading for column in job.added])
        finished.keep(records.digest, added)
    return pa.Table.from_arrays([*block.columns, *added.columns], schema=job.schema)


def _decided(records: _Records, job: BlockJob, models: SharedModels) -> list[Answer]:
    named = {column.verdict: column.heading for column in job.added}
    headings = _Headings(named["assurance"], named["problem"], named["decided_by"])
    answers = {i: headings.marked("flagged", why) for i, why in records.unreadable.items()}
    failure = None
    models.join()
    try:
        halt = models.allowance.halt
        # With no budget left, the cache may still know some rows.
        if records.readable and (halt is None or (job.rows.db and not halt.is_error)):
            answers |= _answers(records.readable, job, models)
            failure = _failure(list(answers.values()), headings)
    except InputError as error:
        models.halt(Halt(str(error), is_error=True))
    halt, count = models.allowance.halt, len(records.readable) + len(records.unreadable)
    done = {i: own for i, own in answers.items() if not _is_pending(own, headings)}
    paid = sum(own.get(headings.decided_by) not in (None, "memory") for own in done.values())
    models.leave(paid, count - len(done), None if halt else failure)
    pending = headings.marked("pending", halt.reason if halt else failure or "")
    return [_fitted(done.get(index, pending), job.added, headings) for index in range(count)]


def _conformed(block: pa.Table, schema: pa.Schema) -> pa.Table:
    """A block may lack a column, or have no type for one in which it has only nulls."""
    columns = [
        block[own.name] if own.name in block.column_names else pa.nulls(block.num_rows)
        for own in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _records(block: pa.Table, job: BlockJob) -> _Records:
    """A column that the job does not read stays in as None, so that every name stays the same."""
    columns = [
        arrow_cells(block[own.name], own) if own.name in job.needed else repeat(None, len(block))
        for own in block.schema
    ]
    readable, unreadable, names, digest = {}, {}, block.column_names, hashlib.blake2b()
    for index, cells in enumerate(zip(*columns, strict=True)):
        try:
            digest.update(ascii([*map(stored_cell, cells)]).encode())
            readable[index] = dict(zip(names, cells, strict=True))
        except (ValueError, RecursionError) as error:
            unreadable[index] = f"it cannot be read: {error}"
            digest.update(ascii(unreadable[index]).encode())
    return _Records(readable, unreadable, digest.hexdigest())


def _answers(
    records: dict[int, dict[str, Any]], job: BlockJob, models: SharedModels
) -> dict[int, Answer]:
    def halt(error: PauseRun | InputError) -> None:
        models.halt(Halt(str(error), isinstance(error, InputError)))

    task = job.rows
    try:
        models.endpoints(task.settings)
    except InputError as error:
        raise InputError(f"{_UNBUILT} {error}") from None
    rows = BlockRows(list(records.values()), job.whole, halt, **task.arguments())
    own = Job(lambda _: rows, task.settings, system_prompt=task.system_prompt)
    with _store(job) as store:
        output = solver_graph(GraphSetup(models, own, store)).invoke({"task": task.task})
        # Rows with tools are done one by one, and pause. Such a pause for calls asks nothing.
        if any(not pause.value["question"] for pause in output.get("__interrupt__", ())):
            models.halt(Halt(output["reason"]))
        return dict(zip(records, rows.records(output), strict=True))


@contextmanager
def _store(job: BlockJob) -> Iterator[BaseStore | None]:
    if job.rows.db is None:
        yield None
        return
    with open_database(job.rows.db, create=True) as database:
        yield database.store


def _is_pending(answer: Answer, headings: _Headings) -> bool:
    return answer[headings.assurance] == "pending" or answer[headings.problem] == NOT_DONE


def _failure(answers: list[Answer], headings: _Headings) -> str | None:
    """Why the block has failed, if the run gave up on it or flagged three quarters of it."""
    problems = [own[headings.problem] for own in answers if own[headings.problem]]
    has_given_up = any(own[headings.assurance] == "pending" for own in answers)
    if not (has_given_up or 4 * len(problems) >= 3 * len(answers)):
        return None
    return f"{_FAILING}. One has this problem: {problems[-1]}" if problems else f"{_FAILING}."


def _fitted(answer: Answer, columns: list[Column], headings: _Headings) -> Answer:
    """A value that its column cannot hold flags the row, and stands in its problem."""
    cells, misfits = {}, []
    for column in columns:
        try:
            cells[column.heading] = arrow_value(answer.get(column.heading), column.shape)
        except ValueError as error:
            misfits.append(f"{column.heading}: {error}")
    problem = "; ".join(filter(None, [answer[headings.problem], *misfits]))
    return cells | headings.marked("flagged", problem) if misfits else cells
