"""Rows whose task takes calls of tools. A row is then several actions, and `done` ends it."""

from functools import cached_property
from typing import Any, Protocol

from ....engine.domain.base import Example
from ....engine.loop.workflow import Workflow
from ....engine.runtime.run import Run
from ....sandbox import inspection
from ....state import values
from ....state.errors import Illegal
from ...steps.domain import Instructions
from ...tools.belief import ToolBelief, new_belief, new_intention
from ...tools.builtin_actions import ActionForm
from ...tools.checks import Inspection
from ...tools.domain import Tools
from ...tools.interpreter import Interpreter
from ...tools.toolbox.call import BoundCall
from ..columns import respelt
from ..dataset import RowBelief, RowSet
from ..tabular import RowDomain
from .workflow import ToolRows

_CONTEXT = (
    "Tools: find_pet(name: str)\nTask: Find each pet's age.\nSet age to a whole number.\n"
    "row = {'name': 'Rex'}"
)


class PlainRows(Protocol):
    """The same rows without tools."""

    plain: Instructions
    goal: str | None

    @property
    def dataset(self) -> RowSet: ...
    def start(self) -> RowBelief: ...
    def brief(self, belief: RowBelief) -> str: ...
    def result(self, belief: RowBelief) -> dict[str, Any]: ...


class _RowInterpreter(Interpreter):
    """Lets an action read its row and the lookup tables, and change neither."""

    dataset: RowSet

    def scope(self, belief: Any, code: str) -> dict[str, Any]:
        row = self.dataset.scope(belief["at"], code, is_check=code in self.dataset.checks)
        return {**super().scope(belief, code), **row}

    def run(self, belief: Any, code: str) -> dict[str, Any]:
        changes = super().run(belief, code)
        if fixed := changes.keys() & {"row", *self.dataset.data}:
            raise Illegal(f"{fixed.pop()} cannot be changed")
        return changes


class RowsWithTools(Tools, RowDomain):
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

    def __init__(self, rows: PlainRows, tools: Tools) -> None:
        vars(self).update(vars(tools))
        self._rows, self.goal = rows, rows.goal

    @property
    def dataset(self) -> RowSet:
        return self._rows.dataset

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
        return ToolRows(run)

    def start(self) -> Any:
        return self.load(values.dump(self._rows.start()))

    def load(self, text: str) -> Any:
        return self._opened(values.load(text))

    def _opened(self, page: RowBelief) -> Any:
        """Each row begins with a clean belief, which keeps the state that it began with."""
        return {**new_belief({}), "opening": page["variables"], **page}

    def result(self, belief: Any) -> dict[str, Any]:
        return self._rows.result(belief)

    def parse(self, text: str) -> str:
        return super().parse(respelt(text))

    def predict(self, belief: Any, action: str) -> Any:
        self.dataset.require_settled(action)
        form = self.interpreter.form(belief, action)
        if form.function != "done":
            return super().predict(belief, action)
        page = self._finished(belief, form)
        scope = {**page, "variables": {**page["variables"], **page["out"]}, "at": belief["at"]}
        said = new_intention(
            "code", self.dataset.key(page), f"the row is done: {self._rows.brief(page)}"
        )
        said["arguments"] = page["out"]
        said["unmet"] = self._unmet(self._rows.plain.invariants, self._opened(scope))
        said["wordy"] = any(output.kind == "str" for output in self.dataset.wanted)
        return {**self._opened(page), "intended": said}

    def absorb(self, belief: Any, action: str, result: Any) -> tuple[ToolBelief, str]:
        form = self.interpreter.form(belief, action)
        if form.function != "done":
            after, seen = super().absorb(belief, action, result)
            if "looks" in belief:  # a row has no budget of steps, so they count until it ends
                after.setdefault("looks", belief["looks"])
            return after, seen
        page = self._finished(belief, form)
        return self._opened(page), self._rows.brief(page) or "done"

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
        outputs = [output.name for output in self.dataset.wanted]
        if len(positional) > len(outputs) or named.keys() - {*outputs, *self.dataset.start}:
            raise Illegal(f"write done({', '.join(f'{name}=…' for name in outputs)})")
        variables = self.scratchpad.scope(belief, belief["shelved"])
        given = dict(zip(outputs, positional, strict=False))
        return self.dataset.finished(belief["at"], {**variables, **given, **named})
