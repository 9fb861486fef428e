"""Checks the arguments of `map_rows`, and settles all that must be alike in every block."""

import datetime
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa
from langgraph.store.memory import InMemoryStore

from ...jobs.rows.checked import CheckedFile
from ...jobs.rows.domain import Rows
from ...jobs.rows.table import intake
from ...jobs.rows.table.dataset import WholeTable
from ...jobs.rows.table.stored_rows import StoredRows
from ...jobs.tools.domain import Tools
from ...jobs.tools.toolbox.policy import policy_of
from ...jobs.tools.toolbox.toolbox import Toolbox
from ...models.role_models import ModelChoice, RoleModels
from ...models.schemes import parse_spec
from ...state.errors import InputError
from ...state.settings import Settings
from ...storage.connect import open_database
from ...storage.journal import Journal
from ...storage.location import PostgresUrl, locate
from .columns import Column, added_columns

_IN_ONE_PROCESS = "Run this job in one process, with Rows and create_solver."
_DEPENDENT = "Blocks run side by side and in no order, so no row can depend on another."
_LABELS = "Labels are fitted within one run, and each block is a run of its own."
# The arguments of `Rows` that a cluster cannot honour.
_REFUSED = {
    "state": f"{_DEPENDENT} {_IN_ONE_PROCESS}",
    "goal": f"A goal checks a state that runs through all rows. {_DEPENDENT} {_IN_ONE_PROCESS}",
    "labels": f"{_LABELS} {_IN_ONE_PROCESS}",
    "labels_from": f"{_LABELS} {_IN_ONE_PROCESS}",
    "stages": "Call map_rows once for each stage.",
    "limit": "Pass it dataset.limit(…).",
    "save_as": "Write the Dataset that it returns, as with write_parquet.",
    "on_unresolved": "Nobody can answer a block that pauses, so such rows are always flagged.",
}


@dataclass(frozen=True)
class RowTask:
    """The arguments of `map_rows` that say what is to be done. Workers get a copy."""

    model: ModelChoice
    task: str
    outputs: Mapping[str, Any] | type
    invariants: Sequence[Any] = ()
    use: Sequence[str] | None = None
    data: Mapping[str, Any] | None = None
    tools: Sequence[Any] | None = None
    policy: Mapping[str, Mapping[str, Any]] | None = None
    system_prompt: str = ""
    settings: Settings = field(default_factory=Settings)
    db: PostgresUrl | None = None
    folder: str = field(default_factory=os.getcwd)

    def arguments(self) -> dict[str, Any]:
        """Those of `Rows`."""
        tools = Tools(self.tools, policy=self.policy, folder=self.folder) if self.tools else None
        names = ("outputs", "invariants", "use", "data", "folder")
        return {**{name: getattr(self, name) for name in names}, "tools": tools}

    def check(self) -> None:
        """Raise `InputError` for whatever is wrong, as far as that needs no rows and no call."""
        if not self.task.strip():
            raise InputError("`task` must say what is to be done for each row.")
        if not self.outputs:
            raise InputError("`outputs` must name the columns to add, as {'team': ['a', 'b']}.")
        if self.settings.max_disagreement:
            raise InputError(
                "map_rows takes no max_disagreement. Each block would learn its own shortcuts, "
                f"and a row's answer would depend on its block. {_IN_ONE_PROCESS}"
            )
        self._check_tools()
        Rows([], **self.arguments())
        self._check_models()
        if self.db:
            with open_database(self.db, create=True):
                pass

    def _check_tools(self) -> None:
        if not self.tools:
            if self.policy:
                raise InputError("`policy` is for `tools`, and none are given.")
            return
        if not isinstance(self.tools, list | tuple):
            raise InputError("`tools` must be a list of functions or LangChain tools.")
        policies = {name: policy_of(name, own) for name, own in (self.policy or {}).items()}
        for name, tool in Toolbox(self.tools, {}, policies, self.folder).tools.items():
            if tool.effect != "read":
                raise InputError(
                    f"map_rows takes no tool that changes things, as {name} may. Ray runs a block "
                    "again when its worker is lost, and its calls would then be made twice. "
                    f"If {name} only reads, give it the policy {{'effect': 'read'}}. "
                    f"Otherwise: {_IN_ONE_PROCESS}"
                )
            if tool.policy.approve:
                raise InputError(f"{name} needs approval, and nobody can answer a block's pause.")

    def _check_models(self) -> None:
        by_role = self.model if isinstance(self.model, Mapping) else {"default": self.model}
        lists = (own if isinstance(own, list | tuple) else [own] for own in by_role.values())
        names = list(chain(*lists))
        if not all(isinstance(name, str) for name in names):
            raise InputError(
                "map_rows takes models as strings, such as 'openai:gpt-4o-mini'. An object would "
                "carry its key into Ray's object store, so each worker builds its own."
            )
        (models := RoleModels(self.model)).check()
        # Building shows a missing key, extra or price. An embedded model is too large for that.
        if all(parse_spec(str(name)).provider != "local" for name in names):
            models.endpoints(self.settings)


@dataclass(frozen=True)
class BlockJob:
    """A task, with what was settled for the whole table."""

    rows: RowTask
    whole: WholeTable
    inputs: pa.Schema
    needed: frozenset[str]  # the headings of the input's columns that the job may read
    added: list[Column]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([*self.inputs, *(column.field for column in self.added)])


def refuse(others: Mapping[str, Any]) -> None:
    """Raise `InputError` for the first of the arguments that `map_rows` does not have."""
    for name in others:
        hint = " It belongs in settings=Settings(…)." * (name in Settings.model_fields)
        raise InputError(f"map_rows takes no `{name}`. {_REFUSED.get(name, '')}".strip() + hint)


def database(given: str | None) -> PostgresUrl | None:
    if given is None:
        return None
    if not isinstance(given, str) or not isinstance(found := locate(given), PostgresUrl):
        raise InputError("`db` must be a postgresql:// URL, since every node must reach it.")
    return found


def planned(task: RowTask, schemas: Sequence[pa.Schema], count: int) -> BlockJob:
    """Judge the table by the types of its columns, which the `schemas` of its blocks give.

    The engine reads one made-up row of those types, and so refuses what it would in a block.
    """
    try:
        inputs = pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
    except pa.ArrowException as error:
        raise InputError(f"The blocks of the Dataset have no schema in common: {error}") from None
    row = {own.name: _typical(own.type) for own in inputs}
    dataset = Rows([row], on_unresolved="flag", **task.arguments()).dataset
    dataset.open(StoredRows(journal := Journal(InMemoryStore(), "trial")))
    contents = intake.read_files(dataset, task.task)
    names = contents["layout"]["names"]
    read = names if task.invariants else dataset.visible(names)
    return BlockJob(
        task,
        WholeTable(count, contents.get("has_figures", True)),
        inputs,
        frozenset(heading for heading, name in zip(row, names, strict=True) if name in read),
        added_columns(dataset.outputs, CheckedFile(journal, None).headings[len(row) :]),
    )


def _typical(kind: pa.DataType) -> Any:
    if pa.types.is_dictionary(kind):
        return _typical(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return 1
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return datetime.date(2000, 1, 1)
    return [] if pa.types.is_nested(kind) else ""
