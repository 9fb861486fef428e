"""Rows whose task takes calls of tools. A row is then several actions, and `done` ends it."""

from typing import Any, Protocol

from ....engine.domain.base import Example
from ....engine.loop.workflow import Workflow
from ....engine.runtime.run import Run
from ....sandbox import inspection
from ....state import values
from ....state.errors import Illegal
from ...steps.domain import Instructions
from ...tools import notebook
from ...tools.acting import Inspection
from ...tools.domain import Tools
from ...tools.forms import Form, arguments_of
from ...tools.notebook import Intended, ToolBelief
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

    def changes_world(self) -> bool:
        for check in (*self._rows.plain.invariants, self.goal):
            self._box.require_reads(check, f"The check `{check}`")
        return super().changes_world()

    def _workflow(self, run: Run, kind: str | None, has_steps: bool) -> Workflow:
        return ToolRows(run)

    def start(self) -> Any:
        return self.load(values.dump(self._rows.start()))

    def load(self, text: str) -> Any:
        return self._opened(values.load(text))

    def _opened(self, page: RowBelief) -> Any:
        """Each row begins with a clean notebook, which keeps the state that it began with."""
        return {**notebook.opened({}), "opening": page["variables"], **page}

    def result(self, belief: Any) -> dict[str, Any]:
        return self._rows.result(belief)

    def parse(self, text: str) -> str:
        return super().parse(respelt(text))

    def predict(self, belief: Any, action: str) -> Any:
        self.dataset.require_settled(action)
        form = self._form(belief, action)
        if form.function != "done":
            return super().predict(belief, action)
        page = self._finished(belief, form)
        scope = {**page, "variables": {**page["variables"], **page["out"]}, "at": belief["at"]}
        # One that calls tools has to wait until the row is decided.
        pure = [c for c in self._rows.plain.invariants if not self._box.called_in(c)]
        found = ((check, self.inspect(check, self._opened(scope)).problem) for check in pure)
        said = Intended(
            kind="code",
            tool="",
            key=self.dataset.key(page),
            summary=f"the row is done: {self._rows.brief(page)}",
            arguments=page["out"],
            unmet=[f"the invariant `{check}` {problem}" for check, problem in found if problem],
            wordy=any(output.kind == "str" for output in self.dataset.wanted),
        )
        return {**self._opened(page), "intended": said}

    def absorb(self, belief: Any, action: str, result: Any) -> tuple[ToolBelief, str]:
        form = self._form(belief, action)
        if form.function != "done":
            after, seen = super().absorb(belief, action, result)
            if "looks" in belief:  # a row has no budget of steps, so they count until it ends
                after.setdefault("looks", belief["looks"])
            return after, seen
        page = self._finished(belief, form)
        return self._opened(page), self._rows.brief(page) or "done"

    def inspect_invariants(self, belief: Any) -> Inspection:
        last = {**belief, "variables": {**belief["variables"], **belief["out"]}}
        for check in filter(self._box.called_in, self._rows.plain.invariants):
            if (found := self.inspect(check, {**last, "at": belief["at"] - 1})).problem:  # pyright: ignore[reportArgumentType]
                return Inspection(f"the invariant `{check}` {found.problem}", seen=found.seen)
        return Inspection(None)

    def challenge(self, belief: Any, action: str, given: str) -> str | None:
        looked_up = self.dataset.data.keys() & inspection.reads(action)
        known = values.to_json({**self.dataset.scope(belief["at"], "row"), **belief["variables"]})
        return None if looked_up else super().challenge(belief, action, f"{given}\n{known}")

    def _scope(self, belief: Any, code: str) -> dict[str, Any]:
        row = self.dataset.scope(belief["at"], code, is_check=code in self.dataset.checks)
        return {**super()._scope(belief, code), **row}

    def _run(self, belief: Any, code: str) -> dict[str, Any]:
        changes = super()._run(belief, code)
        if fixed := changes.keys() & {"row", *self.dataset.data}:
            raise Illegal(f"{fixed.pop()} cannot be changed")
        return changes

    def _finished(self, belief: Any, form: Form) -> RowBelief:
        assert form.call is not None
        positional, named = self._evaluate(belief, arguments_of(form.call))
        outputs = [output.name for output in self.dataset.wanted]
        if len(positional) > len(outputs) or named.keys() - {*outputs, *self.dataset.start}:
            raise Illegal(f"write done({', '.join(f'{name}=…' for name in outputs)})")
        variables = notebook.scope(belief, belief["shelved"], self._place.shelf)
        given = dict(zip(outputs, positional, strict=False))
        return self.dataset.finished(belief["at"], {**variables, **given, **named})
