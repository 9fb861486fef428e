"""Rows whose task takes calls of tools. A row is then several actions, and `done` ends it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ....engine.domain.base import Example
from ....engine.loop.workflow import Workflow
from ....engine.runtime.run import Run
from ....sandbox import inspection
from ....state import values
from ....state.errors import Illegal
from ...tools.belief import ToolBelief, new_belief, new_intention
from ...tools.builtin_actions import ActionForm
from ...tools.checks import Inspection
from ...tools.domain import Tools
from ...tools.interpreter import Interpreter
from ...tools.toolbox.call import BoundCall
from ..table.columns import respelt
from ..table.dataset import RowBelief, RowSet
from .workflow import ToolRows

if TYPE_CHECKING:
    from ..domain import Rows

_CONTEXT = (
    "Tools: find_pet(name: str)\nTask: Find each pet's age.\nSet age to a whole number.\n"
    "row = {'name': 'Rex'}"
)


class _RowInterpreter(Interpreter):
    """Lets an action read its row and the lookup tables, and change neither."""

    dataset: RowSet

    def scope(self, belief: Any, code: str) -> dict[str, Any]:
        row = self.dataset.scope(belief["at"], code, is_check=code in self.dataset.invariants)
        return {**super().scope(belief, code), **row}

    def run(self, belief: Any, code: str) -> dict[str, Any]:
        changes = super().run(belief, code)
        if fixed := changes.keys() & {"row", *self.dataset.data}:
            raise Illegal(f"{fixed.pop()} cannot be changed")
        return changes


class RowsWithTools(Tools):
    """The domain of one run that has both `Rows` and `Tools`."""

    examples = (
        Example(_CONTEXT, "pet = find_pet(name=row['name'])", "It must be looked up."),
        Example(
            f"{_CONTEXT}\nDid: pet = find_pet(name=row['name']) -> {{'age': 4}}",
            "done(age=pet['age'])",
            "All is known.",
            mistake="done(age=5)",
            flaw="The age is 4.",
            quote="'age': 4",
        ),
    )

    def __init__(self, rows: "Rows", tools: Tools) -> None:
        vars(self).update(vars(tools))
        self._rows, self.dataset, self.goal = rows, rows.dataset, rows.goal

    @cached_property
    def interpreter(self) -> Interpreter:
        interpreter = _RowInterpreter(self.toolbox, self.scratchpad, self._context, self.rules)
        interpreter.dataset = self.dataset
        return interpreter

    def changes_world(self) -> bool:
        for check in (*self._rows.plain.invariants, self.goal):
            self.toolbox.require_reads(check, f"The check `{check}`")
        return super().changes_world()

    def _workflow(self, run: Run, kind: str | None, has_steps: bool) -> Workflow:
        return ToolRows(run, self.dataset)

    def start(self) -> Any:
        return self.load(values.dump(self._rows.start()))

    def load(self, text: str) -> Any:
        return self._opened(values.load(text))

    def _opened(self, after_row: RowBelief) -> Any:
        """Each row begins with a clean belief, which keeps the state that it began with."""
        return {**new_belief({}), "opening": after_row["variables"], **after_row}

    def result(self, belief: Any) -> dict[str, Any]:
        return self._rows.result(belief)

    def parse(self, text: str) -> str:
        return super().parse(respelt(text))

    def predict(self, belief: Any, action: str) -> Any:
        self.dataset.require_readable(action)
        form = self.interpreter.form(belief, action)
        if form.function != "done":
            return super().predict(belief, action)
        after_row = self._finished(belief, form)
        scope = {
            **after_row,
            "variables": {**after_row["variables"], **after_row["out"]},
            "at": belief["at"],
        }
        intention = new_intention(
            "code",
            self.dataset.vote_key(after_row),
            f"the row is done: {self._rows.brief(after_row)}",
        )
        intention["arguments"] = after_row["out"]
        intention["unmet"] = self._unmet(self._rows.plain.invariants, self._opened(scope))
        intention["wordy"] = self.dataset.has_free_text
        return {**self._opened(after_row), "intended": intention}

    def absorb(self, belief: Any, action: str, result: Any) -> tuple[ToolBelief, str]:
        form = self.interpreter.form(belief, action)
        if form.function != "done":
            after, seen = super().absorb(belief, action, result)
            if "looks" in belief:  # a row has no budget of steps, so they count until it ends
                after.setdefault("looks", belief["looks"])
            return after, seen
        after_row = self._finished(belief, form)
        return self._opened(after_row), self._rows.brief(after_row) or "done"

    def broken_invariant(self, belief: Any) -> Inspection | None:
        """The invariants that call tools are checked on the row that has just been finished."""
        last = {**belief, "variables": {**belief["variables"], **belief["out"]}}
        checks = filter(self.toolbox.called_in, self._rows.plain.invariants)
        return next(self._broken(checks, {**last, "at": belief["at"] - 1}), None)  # pyright: ignore[reportArgumentType]

    def made_up(self, belief: Any, action: str, call: BoundCall, given: str) -> list[str]:
        looked_up = self.dataset.data.keys() & inspection.reads(action)
        known = values.to_json({**self.dataset.scope(belief["at"], "row"), **belief["variables"]})
        return [] if looked_up else super().made_up(belief, action, call, f"{given}\n{known}")

    def _finished(self, belief: Any, form: ActionForm) -> RowBelief:
        positional, named = self.interpreter.arguments(belief, form)
        outputs = [output.name for output in self.dataset.outputs]
        if len(positional) > len(outputs) or named.keys() - {*outputs, *self.dataset.state}:
            raise Illegal(f"write done({', '.join(f'{name}=…' for name in outputs)})")
        variables = self.scratchpad.scope(belief, belief["shelved"])
        given = dict(zip(outputs, positional, strict=False))
        return self.dataset.finished(belief["at"], {**variables, **given, **named})
