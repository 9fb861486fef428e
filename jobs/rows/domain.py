"""One task, done for each row of a table. An action is the code for one row."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ...engine.deciders.cascade import NextStep
from ...engine.deciders.doubts import Doubt
from ...engine.domain.base import WHOLE, Domain, Example, Part, RunContext, SmallModelExample
from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...files.documents import names_documents
from ...files.export import is_xlsx
from ...files.overwriting import EXPORT, why_not
from ...files.records import is_frame
from ...files.source import TableSource, source_of
from ...files.table import Records
from ...sandbox import inspection
from ...state import values
from ...state.context_window import ContextWindow
from ...state.debate import Evaluation
from ...state.errors import Illegal, InputError, MissingFact
from ...state.sheet import StoredRows
from ...state.text import suggestion
from ..steps.domain import Instructions, VariableFields
from ..steps.misreading import omitted_number
from . import domain_spec, frames
from .columns import label_columns, respelt, used_columns
from .dataset import RowBelief, RowSet
from .outputs import outputs_of
from .shapes import is_model
from .stages.domain import Stage, stages_of
from .stages.workflow import Stages
from .tabular import CheckedTable, RowDomain
from .workflow import RowList

if TYPE_CHECKING:
    from ..tools.domain import Tools

# A path, a mapping with a file's settings, a list of records, or a frame.
File = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Any


class _RowFields(VariableFields):
    def __init__(self, dataset: RowSet) -> None:
        self.dataset, self.reply = dataset, dataset.reply

    def names(self, belief: RowBelief) -> frozenset[str]:
        return frozenset(belief["variables"])

    def changed(self, before: RowBelief, after: RowBelief) -> frozenset[str]:
        return super().changed(before["variables"], after["variables"]) | {*after["out"]}

    def is_free_text(self, before: RowBelief, after: RowBelief) -> bool:
        return any(output.kind == "str" for output in self.dataset.wanted)

    def assumed(self, belief: RowBelief, action: str, given: str) -> list[str]:
        return super().assumed(belief["variables"], action, given)

    def parts(self, predicted: RowBelief) -> dict[str, Part]:
        parts = {
            output.name: output.part(predicted["out"][output.name])
            for output in self.dataset.wanted
        }
        state = values.canonical(predicted["variables"])
        return {WHOLE: Part(state, state), **parts} if self.dataset.start else parts

    def amended(self, action: str, predicted: RowBelief, changes: Mapping[str, Any]) -> str:
        if self.dataset.start:
            return f"{action}\n{inspection.assignments(changes)}"
        return inspection.assignments(predicted["out"] | changes)


class Rows(Domain[RowBelief], RowDomain):
    """The task is done once for each row of `for_each`: a file, a folder, a frame or records.

    `outputs` are set afresh for each row, and `state` runs from one row to the next. `invariants`
    hold after each row, and `goal` at the end. `data` names tables that code can look things up
    in. The checked rows are written to the CSV or xlsx file `save_as` whenever the run ends or
    pauses, and `records` and `frame` give them back.

    `labels` names the column that holds the user's own answers to an output, and `use` the only
    columns that models see. Each of `stages` is a mapping of such keys, with its own `task`. It
    reads the outputs of those before it as columns, and does the rows for which `where` holds.
    """

    stages: Sequence[Stage] = ()  # pyright: ignore[reportIncompatibleVariableOverride]
    rules = (
        "Do the task for one row, as Python statements on one line. Set each output, and update "
        "the variables as the task says. Use row['column'] in a formula, and do no sums yourself."
    )
    examples = (
        Example(
            "Task: Say what each animal is, and keep count of the legs.\n"
            "Set kind to one of 'bird', 'insect', 'mammal'.\n"
            "legs = 6\nrow = {'name': 'Barn owl', 'legs': 2}",
            "kind = 'bird'; legs = legs + row['legs']",
            "An owl is a bird.",
            mistake="kind = 'mammal'; legs = legs + row['legs']",
            flaw="An owl is a bird.",
            quote="Barn owl",
            check="kind == 'bird'",
        ),
        Example(
            "Task: Read each booking.\nSet city to text.\nSet nights to a whole number.\n"
            "row = {'text': 'Oslo please, for three nights'}",
            "city = 'Oslo'; nights = 3",
            "Both are in the text.",
        ),
        # A small model copies the form of the last example, and most jobs have one output.
        SmallModelExample(
            "Task: Sort the tools.\nSet room to one of 'kitchen', 'garden', 'office'.\n"
            "row = {'tool': 'Hedge shears'}",
            "room = 'garden'",
            "Hedges grow in a garden.",
        ),
    )

    def __init__(
        self,
        for_each: File,
        *,
        outputs: Mapping[str, Any] | type | None = None,
        state: Mapping[str, Any] | None = None,
        invariants: Sequence[str] = (),
        goal: str | None = None,
        data: Mapping[str, File] | None = None,
        independent: bool = False,
        on_unresolved: Literal["stop", "flag"] | None = None,
        tools: "Tools | None" = None,
        limit: int | None = None,
        save_as: str | os.PathLike[str] | None = None,
        folder: str | os.PathLike[str] = "",
        labels: Mapping[str, str] | None = None,
        use: Sequence[str] | None = None,
        stages: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        folder = os.path.abspath(folder)
        rows = _records(for_each, "for_each", folder)
        if on_unresolved is None and isinstance(rows, TableSource) and names_documents(rows.file):
            on_unresolved = "flag"
        if stages is not None:
            if outputs or state or invariants or goal or tools:
                raise InputError(
                    "With stages, outputs, state, invariants and goal belong in a stage, and there "
                    "are no tools."
                )
            shared = {"use": use, "data": data, "independent": independent}
            shared["on_unresolved"] = on_unresolved
            built, whole = stages_of(stages, shared, partial(Rows, [], folder=folder))
            outputs, state, data, use = whole["outputs"], whole["state"], whole["data"], None
            labels, on_unresolved = {**whole["labels"], **(labels or {})}, "flag"
            self.task = " Then: ".join(stage.task for stage in built)
            self.stages = built  # pyright: ignore[reportIncompatibleVariableOverride]
            for stage in built:
                stage.hidden = [*label_columns(labels, whole["outputs"]).values()]
        invariants = [invariants] if isinstance(invariants, str) else invariants
        self.plain = Instructions(state or {}, [*map(respelt, invariants)], goal and respelt(goal))
        self.goal, self.tools = self.plain.goal, tools
        if tools is not None and (isinstance(tools, list | tuple) or tools.goal):
            raise InputError("Write tools=Tools([…], policy=…), and give state and checks to Rows.")
        if tools is not None and tools.diagnosis:
            raise InputError("A job over rows takes no beliefs.")
        if on_unresolved not in (None, "stop", "flag"):
            raise InputError(f"on_unresolved is stop or flag, not {on_unresolved!r}.")
        if limit is not None and limit < 1:
            raise InputError(f"The limit must be at least 1 row, not {limit}.")
        self._dataset = RowSet(
            rows,
            {name: _records(f, f"The table {name}", folder) for name, f in (data or {}).items()},
            wanted := outputs_of(outputs or {}),
            self.plain.start(),
            list(self.plain.invariants),
            independent,
            on_unresolved == "flag",
            save_as and os.path.abspath(save_as),  # pyright: ignore[reportArgumentType]
            limit,
            label_columns(labels, [output.name for output in wanted]),
            used_columns(use),
            model=outputs if is_model(outputs) else None,
            has_tools=tools is not None,
            has_stages=bool(self.stages),
        )
        self._check_names()
        self._check_save_as()

    def _check_names(self) -> None:
        dataset = self._dataset
        outputs, lasting = (
            [output.name for output in dataset.wanted],
            [*dataset.start, *dataset.data],
        )
        if not outputs and not dataset.start and self.tools is None:
            raise InputError("A job over rows would change nothing. Give it outputs or a state.")
        names = ["row", *outputs, *lasting]
        for name in names:
            if names.count(name) > 1 or not str(name).isidentifier():
                raise InputError(
                    f"The name {name!r} is taken or unusable. Each output, variable and table "
                    "needs one of its own, in letters, digits and _, and it cannot be row."
                )
        checks = [*((check, names) for check in self.plain.invariants), (self.goal, lasting)]
        for check, known in checks:
            if check and (unknown := sorted(inspection.variables(check) - set(known))):
                hint = suggestion(unknown[0], known, "names that it can read")
                raise InputError(f"The check `{check}` cannot read {unknown[0]}. {hint}")

    def _check_save_as(self) -> None:
        dataset = self._dataset
        if not (path := dataset.save_as):
            return
        inputs = [
            s.file for s in (dataset.rows, *dataset.data.values()) if isinstance(s, TableSource)
        ]
        if fault := why_not(path, EXPORT, inputs):
            raise InputError(
                f"save_as cannot be {path}: {fault}. Name another file in a folder that exists."
            )
        is_xlsx(path)

    def records(self, output: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """The checked rows of the run that gave `output`, or else of the latest."""
        return frames.records(self._checked(output))

    def frame(self, output: Mapping[str, Any] | None = None) -> Any:
        """The same as a frame: of Polars if `for_each` was one, and otherwise of pandas."""
        return frames.frame(self._checked(output), self._dataset.rows)

    def _checked(self, output: Mapping[str, Any] | None) -> CheckedTable:
        results = dict(self._dataset.results)
        run_id = output["run_id"] if output else next(reversed(results), None)
        if run_id not in results:
            raise InputError(
                "These rows hold no such run. They keep the latest few that have ended or paused."
            )
        return results[run_id]

    @property
    def dataset(self) -> RowSet:
        return self._dataset

    def _spec(self) -> dict[str, Any]:
        return {"rows": domain_spec.written(self._dataset, self.goal, self.stages)}

    def _open(self, workplace: RunContext) -> Domain[Any]:
        bound = copy.copy(self)
        bound._dataset = copy.copy(self._dataset)
        bound._dataset.open(StoredRows(workplace.shelf))
        bound._fields = _RowFields(bound._dataset)
        if self.tools is None:
            return bound
        from .with_tools.domain import RowsWithTools

        return RowsWithTools(bound, self.tools)._open(workplace)

    def _workflow(self, run: Run, kind: str | None, has_steps: bool) -> Workflow:
        return Stages(run) if self.stages else RowList(run)

    def _doubt(
        self, step: NextStep, action: str, evaluations: Mapping[str, Evaluation]
    ) -> Doubt | None:
        return omitted_number(step, action, evaluations)

    def start(self) -> RowBelief:
        return {"variables": self.plain.start(), "at": 0, "out": {}}

    def brief(self, belief: RowBelief) -> str:
        variables = {**belief["variables"], **belief["out"]}
        return self.plain.brief(variables) if variables else ""

    def _shown(self, belief: RowBelief, window: ContextWindow, *beside: str) -> str:
        variables = {**belief["variables"], **belief["out"]}
        return self.plain._shown(variables, window, *beside) if variables else ""

    def result(self, belief: RowBelief) -> dict[str, Any]:
        return self._dataset.turned_to(belief, 0)["variables"]

    def dump(self, belief: RowBelief) -> str:
        return values.dump(belief)

    def parse(self, text: str) -> str:
        action = self.plain.parse(text)
        return respelt(action) if "row" in inspection.reads(action) else action

    def predict(self, belief: RowBelief, action: str) -> RowBelief:
        index = belief["at"]
        self._dataset.require_settled(action)
        scope = belief["variables"] | self._dataset.scope(
            index, action, variables=belief["variables"]
        )
        try:
            return self._dataset.finished(index, self.plain.predict(scope, action))
        except MissingFact as question:
            if "ask" in inspection.called(action):
                raise
            name = str(question).removeprefix("What is ").rstrip("?")
            raise Illegal(f"there is no variable {name}; a column is row['column']") from None

    def key(self, action: str, predicted: RowBelief) -> str:
        return self._dataset.key(predicted)

    def verify(self, belief: RowBelief, action: str, predicted: RowBelief) -> list[str]:
        scope = self._scope(predicted, "\n".join(self.plain.invariants))
        return self.plain.verify({}, action, scope)

    def parse_check(self, text: str) -> str:
        return self.plain.parse_check(respelt(text))

    def holds(self, check: str, belief: RowBelief) -> bool:
        return self.plain.holds(check, self._scope(belief, check))

    def pins(self, check: str) -> frozenset[str]:
        return self.plain.pins(check)

    def surprise(self, predicted: RowBelief, updated: RowBelief) -> bool:
        return False

    def _scope(self, belief: RowBelief, code: str) -> dict[str, Any]:
        """What a check sees once a row is done."""
        known = {**belief["variables"], **belief["out"]}
        return known | self._dataset.scope(belief["at"] - 1, code, is_check=True, variables=known)


def _records(given: File, what: str, folder: str) -> Records:
    if isinstance(given, Iterator):
        raise InputError(f"{what} may be read again, so it must be a list and not an iterator.")
    is_ready = isinstance(given, list | tuple | TableSource) or is_frame(given)
    return given if is_ready else source_of(given, what, folder)
