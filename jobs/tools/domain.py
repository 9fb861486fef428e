"""Jobs that call tools: the environment, which makes the calls and takes in their results."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...state import values
from ...state.errors import Illegal
from . import excerpts, history, notebook
from .acting import Call, Doubt, Erred, Failed, Inspection, Refused, Unknown, clipped
from .checks import Checker
from .forms import RETURNED, Form
from .goal_workflow import ToolGoal
from .history import Entry, entry_of
from .notebook import ToolBelief, account
from .results import is_hollow
from .steps_workflow import ToolSteps
from .toolbox.toolbox import with_defaults
from .world import ToolWorld, evidence_in

# The characters of a result that a step's record keeps, for people.
SEEN = 300


class Tools(ToolWorld):
    """A job that calls LangChain tools, Python functions and the tools of MCP servers.

    `policy` says of each tool, by name, what it does to the world and what must hold around it.
    `state`, `invariants` and `goal` are those of `Instructions`, and checks may call tools that
    only read. `beliefs` names the hypotheses of a diagnosis, its probes and its remedies. Servers
    start in `folder`, and a tool given as "module:name" is looked for there.
    """

    def admit(self, belief: ToolBelief, call: Call) -> str | None:
        self._box.tools[call.tool].connect()
        return self._checker(belief).unmet(call)

    def _workflow(self, run: Run, kind: str | None, has_steps: bool) -> Workflow:
        return ToolSteps(run) if has_steps else ToolGoal(run)

    def make(self, call: Call, key: str) -> Any:
        if self.rehearses and call.effect != "read":
            return None
        try:
            return self._box.make(call, key, self._place.stop, self._is_declared)
        except Refused:
            raise
        except Failed as error:
            if Checker(self._box, self._place.stop).shows_effect(call):
                unknown = Erred if call.is_once_only else Unknown
                raise unknown(f"its ensure holds, although {error}") from None
            raise

    def doubt(self, belief: ToolBelief, action: str, call: Call, result: Any) -> Doubt | None:
        if self.rehearses and call.effect != "read":
            return None
        doubt = self._checker(belief).doubt(call, result)
        if doubt and not doubt.firm and self._is_declared(call, result):
            return None
        return doubt and replace(doubt, named=bool(action and self._form(belief, action).target))

    def _is_declared(self, call: Call, result: Any) -> bool:
        return self._diagnosis is not None and self._diagnosis.declares(call, result)

    def undoing(
        self, belief: ToolBelief, tool: str, arguments: dict[str, Any], result: Any
    ) -> Call:
        done = self._box.tools.get(tool)
        if done is None or done.policy.undo is None:
            raise Illegal(f"the policy gives no undo for {tool}")
        given = {**with_defaults(done, arguments), "result": result}
        return self._call(belief, self._form(belief, done.policy.undo), given)

    def wait(self, belief: ToolBelief, action: str, report: Callable[[str], None]) -> None:
        wait = self._wait_in(belief, self._form(belief, action))
        report(wait.condition)
        wait.sit_out(partial(self.inspect, belief=belief), self._place.stop)

    def absorb(self, belief: ToolBelief, action: str, result: Any) -> tuple[ToolBelief, str]:
        form, shelf = self._form(belief, action), self._place.shelf
        if form.function == self._reader:
            return self._looked(belief, form)
        did = f"{action} -> "
        if form.function is None:
            changes = self._run(belief, form.code)
            entry, short = self._entry_of_changes(did, changes), clipped(account(changes, SEEN))
        elif form.function in self._box.tools:
            call = self._call(belief, form)
            # A read that returns nothing does not show that its arguments name anything.
            named = call.arguments if call.effect != "read" or not is_hollow(result) else None
            belief = notebook.observed(belief, [named, result], shelf)
            if self._diagnosis:
                holds = partial(self._is_outcome, belief, {**call.arguments, "result": result})
                evidence = self._diagnosis.observed(evidence_in(belief), call.tool, holds)
                belief = {**belief, "evidence": values.normalise(evidence)}
            if form.then:
                result = self._evaluate(belief, form.then, {RETURNED: result})
            changes = {form.target or "result": result}
            entry, short = entry_of("Did", did, result, shelf), values.show(result, SEEN)
        else:
            changes = self._answer(belief, form) if form.function == "done" else {}
            entry, short = entry_of("Did", did, "done", shelf, quoted=False), "done"
        after = self._with(notebook.assigned(belief, changes, shelf), [entry])
        after.pop("looks", None)
        return after, short

    def _entry_of_changes(self, did: str, changes: Mapping[str, Any]) -> Entry:
        if len(changes) == 1:
            ((name, value),) = changes.items()
            return entry_of("Did", f"{did}{name} = ", value, self._place.shelf)
        # Large values are shown among the variables.
        shown = account(changes, history.LARGEST_INLINE)
        return entry_of("Did", did, shown, self._place.shelf, quoted=False)

    def _looked(self, belief: ToolBelief, form: Form) -> tuple[ToolBelief, str]:
        look, count = self._look_in(belief, form)
        start = look.part["start"]
        did = f"{self._reader}({look.source}, start={start}) -> "
        entry = entry_of("Did", did, look.value, self._place.shelf, start=start)
        entry["length"] = look.limit
        return self._with({**belief, "looks": count}, [entry]), excerpts.place_of(look.part)

    def set_back(self, belief: ToolBelief, action: str, why: str) -> ToolBelief:
        entry = entry_of("Setback", f"{action} -> ", why, self._place.shelf, quoted=False)
        return self._with(belief, [entry])

    def checked(self, belief: ToolBelief, seen: Sequence[str]) -> ToolBelief:
        shelf = self._place.shelf
        new = [entry_of("Checked", "", line, shelf, quoted=False) for line in seen]
        before = [entry for entry in self._entries(belief) if entry["kind"] == "Checked"]
        if not new or [*map(_identity, new)] == [*map(_identity, before[-len(new) :])]:
            return belief
        return self._with(notebook.observed(belief, list(seen), shelf), new)

    def _with(self, belief: ToolBelief, entries: Iterable[Entry]) -> ToolBelief:
        for entry in entries:
            belief = {**belief, "history": self._history.append(belief.get("history"), entry)}
        return belief

    def _is_outcome(self, belief: ToolBelief, seen: Mapping[str, Any], check: str) -> bool:
        try:
            return self._evaluate(belief, check, seen) is True
        except Illegal as error:
            raise Illegal(f"the probe's outcome `{check}` cannot be evaluated: {error}") from None

    def recall(self, earlier: ToolBelief, later: ToolBelief) -> ToolBelief:
        known = Counter(map(_identity, self._entries(earlier)))
        since = []
        for entry in self._entries(later):
            known[_identity(entry)] -= 1
            since += [history.undone(entry)] if known[_identity(entry)] < 0 else []
        recalled = self._with({**earlier, "results": later["results"]}, since)
        recalled.pop("looks", None)
        return {**recalled, "evidence": later["evidence"]} if "evidence" in later else recalled

    def inspect(self, check: str, belief: ToolBelief) -> Inspection:
        if self.rehearses and self._box.called_in(check):
            return Inspection(None)
        return self._checker(belief).inspect(check)

    def inspect_invariants(self, belief: ToolBelief) -> Inspection:
        for check in self._plain.invariants:
            if (found := self.inspect(check, belief)).problem:
                return Inspection(f"the invariant `{check}` {found.problem}", seen=found.seen)
        return Inspection(None)


def _identity(entry: Entry) -> tuple[str, str]:
    return entry["did"], entry.get("key") or entry["part"]["text"]
