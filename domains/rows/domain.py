"""One task, done for each row of a table. An action is the code for one row."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from ...files.source import source_of
from ...sandbox import inspection
from ...state import values
from ...state.errors import Illegal, InputError, MissingFact
from ...state.sheet import StoredRows
from ...state.text import suggestion
from ..base import WHOLE, Domain, Example, Part, RunContext
from ..instructions import Instructions, VariableFields
from ..tabular import RowDomain
from .book import Records, RowBelief, RowSet, respelt
from .columns import label_columns, used_columns
from .outputs import outputs_of

if TYPE_CHECKING:
    from ..tools.domain import Tools

File = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]]


class _RowFields(VariableFields):
    def __init__(self, book: RowSet) -> None:
        self.book, self.reply = book, book.reply

    def names(self, belief: RowBelief) -> frozenset[str]:
        return frozenset(belief["variables"])

    def changed(self, before: RowBelief, after: RowBelief) -> frozenset[str]:
        return super().changed(before["variables"], after["variables"]) | {*after["out"]}

    def is_free_text(self, before: RowBelief, after: RowBelief) -> bool:
        return any(output.kind == "str" for output in self.book.wanted)

    def assumed(self, belief: RowBelief, action: str, given: str) -> list[str]:
        return super().assumed(belief["variables"], action, given)

    def parts(self, predicted: RowBelief) -> dict[str, Part]:
        parts = {
            output.name: output.part(predicted["out"][output.name]) for output in self.book.wanted
        }
        state = values.canonical(predicted["variables"])
        return {WHOLE: Part(state, state), **parts} if self.book.start else parts

    def amended(self, action: str, predicted: RowBelief, changes: Mapping[str, Any]) -> str:
        if self.book.start:
            return f"{action}\n{inspection.assignments(changes)}"
        return inspection.assignments(predicted["out"] | changes)


class Rows(Domain[RowBelief], RowDomain):
    """The task is done once for each row of `for_each`: a file, or a list of records.

    `outputs` are set afresh for each row, and `state` runs from one row to the next. `invariants`
    hold after each row, and `goal` at the end. `data` names tables that code can look things up
    in. The checked rows are written to the CSV file `save_as` whenever the run ends or pauses.

    `labels` names the column that holds the user's own answers to an output, and `use` the only
    columns that models see.
    """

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
        Example(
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
        outputs: Mapping[str, Any] | None = None,
        state: Mapping[str, Any] | None = None,
        invariants: Sequence[str] = (),
        goal: str | None = None,
        data: Mapping[str, File] | None = None,
        independent: bool = False,
        on_unresolved: Literal["stop", "flag"] = "stop",
        tools: "Tools | None" = None,
        limit: int | None = None,
        save_as: str | os.PathLike[str] | None = None,
        folder: str | os.PathLike[str] = "",
        labels: Mapping[str, str] | None = None,
        use: Sequence[str] | None = None,
    ) -> None:
        invariants = [invariants] if isinstance(invariants, str) else invariants
        self.plain = Instructions(state or {}, [*map(respelt, invariants)], goal and respelt(goal))
        self.goal, self.tools = self.plain.goal, tools
        if tools is not None and (isinstance(tools, list | tuple) or tools.goal):
            raise InputError("Write tools=Tools([…], policy=…), and give state and checks to Rows.")
        if tools is not None and tools._diagnosis:
            raise InputError("A job over rows takes no beliefs.")
        if on_unresolved not in ("stop", "flag"):
            raise InputError(f"on_unresolved is stop or flag, not {on_unresolved!r}.")
        if limit is not None and limit < 1:
            raise InputError(f"The limit must be at least 1 row, not {limit}.")
        folder = os.path.abspath(folder)
        self._book = RowSet(
            _records(for_each, "for_each", folder),
            {name: _records(f, f"The table {name}", folder) for name, f in (data or {}).items()},
            outputs_of(outputs or {}),
            self.plain.start(),
            list(self.plain.invariants),
            independent,
            on_unresolved == "flag",
            save_as and os.path.abspath(save_as),  # pyright: ignore[reportArgumentType]
            limit,
            label_columns(labels, list(outputs or ())),
            used_columns(use),
            has_tools=tools is not None,
        )
        self._check_names()
        self._check_save_as()

    def _check_names(self) -> None:
        book = self._book
        outputs, lasting = [output.name for output in book.wanted], [*book.start, *book.data]
        if not outputs and not book.start and self.tools is None:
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
        book = self._book
        inputs = [getattr(source, "file", None) for source in (book.rows, *book.data.values())]
        if not (path := book.save_as):
            return
        if path in inputs or os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
            raise InputError("save_as must name a file in a folder that exists, and not an input.")

    @property
    def book(self) -> RowSet:
        return self._book

    def _open(self, workplace: RunContext) -> Domain[Any]:
        bound = copy.copy(self)
        bound._book = copy.copy(self._book)
        bound._book.open(StoredRows(workplace.shelf))
        bound._fields = _RowFields(bound._book)
        if self.tools is None:
            return bound
        from .with_tools import RowsWithTools

        return RowsWithTools(bound, self.tools)._open(workplace)

    def start(self) -> RowBelief:
        return {"variables": self.plain.start(), "at": 0, "out": {}}

    def brief(self, belief: RowBelief) -> str:
        variables = {**belief["variables"], **belief["out"]}
        return self.plain.brief(variables) if variables else ""

    def result(self, belief: RowBelief) -> dict[str, Any]:
        return self._book.turned_to(belief, 0)["variables"]

    def dump(self, belief: RowBelief) -> str:
        return values.dump(belief)

    def parse(self, text: str) -> str:
        action = self.plain.parse(text)
        return respelt(action) if "row" in inspection.reads(action) else action

    def predict(self, belief: RowBelief, action: str) -> RowBelief:
        index = belief["at"]
        scope = {**belief["variables"], **self._book.scope(index, action)}
        try:
            return self._book.finished(index, self.plain.predict(scope, action))
        except MissingFact as question:
            if "ask" in inspection.called(action):
                raise
            name = str(question).removeprefix("What is ").rstrip("?")
            raise Illegal(f"there is no variable {name}; a column is row['column']") from None

    def key(self, action: str, predicted: RowBelief) -> str:
        return self._book.key(predicted)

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
        return {
            **belief["variables"],
            **belief["out"],
            **self._book.scope(belief["at"] - 1, code, is_check=True),
        }


def _records(given: File, what: str, folder: str) -> Records:
    if isinstance(given, Iterator):
        raise InputError(f"{what} may be read again, so it must be a list and not an iterator.")
    return given if isinstance(given, list | tuple) else source_of(given, what, folder)
