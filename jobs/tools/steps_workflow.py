"""The workflow for a list of steps that act on the world."""

from collections.abc import Iterator

from ...engine.deciders.cascade import NextStep
from ...engine.runtime.working_state import Cursor
from ...state.decision_input import Case
from ...state.goals import WORK, Agenda, halted
from ...state.tiers import RANGE
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from ..steps import workflow
from . import effects, setbacks
from . import workflow as tools
from .acting import Inspection


class ToolSteps(tools.ToolWorkflow, workflow.ListedSteps):
    def check_goals(self, cursor: Cursor) -> Agenda | None:
        state = cursor.outside
        effects.keep_up(cursor, Ledger(cursor.run.journal))
        if cursor.memory["disputes"]:
            return self.next_dispute(cursor)
        if not state["checked"]:
            for name, found in self._checks(cursor):
                if found.problem:
                    return tools.failure(cursor, found, name)
            state["checked"], state["mending"], state["setbacks"], state["seen"] = True, 0, [], []
        closing = cursor.step == cursor.goals[0]["end"]
        if tools.review_is_due(cursor, closing=closing):
            return {"to": "review"}
        return {"to": "finish"} if closing else None

    def _checks(self, cursor: Cursor) -> Iterator[tuple[str, Inspection]]:
        """The user's checks that are due, each run only if those before it held."""
        domain, root = cursor.run.acting, cursor.goals[0]
        if cursor.step == 0:
            return
        yield f"after step {cursor.step}, ", domain.inspect_invariants(cursor.belief)
        if check := cursor.listed(cursor.step - 1).check:
            yield (
                f"the check of step {cursor.step}, `{check}`, ",
                self.environment.check(cursor, check),
            )
            if cursor.step < root["end"]:
                cursor.outside["passed"] = cursor.step
        if root["check"] and cursor.step == root["end"]:
            yield f"the goal, `{root['check']}`, ", self.environment.check(cursor, root["check"])

    def next_step(self, cursor: Cursor, reach: int) -> NextStep:
        if cursor.outside["mending"]:
            return tools.mending_step(
                cursor, f"The last step was: {self.step_text(cursor, cursor.step - 1)}"
            )
        step = super().next_step(cursor, 1)
        step.case = setbacks.with_setbacks(cursor, step.case)
        return step

    def given(self, cursor: Cursor, index: int) -> str:
        """A step may rely on a name that one of the steps before it gave."""
        earlier = (self.step_text(cursor, step) for step in range(max(0, index - RANGE), index))
        return "\n".join([*earlier, super().given(cursor, index)])

    def dispute_case(self, cursor: Cursor, index: int, belief: str, record: StepRecord) -> Case:
        outcome = tools.outcome_of(cursor, record)
        case = workflow.step_case(cursor, "dispute", index, belief)
        step = f"Step: {self.step_text(cursor, index)}"
        state = tools.shown(cursor, cursor.run.domain.load(belief), step, outcome)
        case["situation"] = f"{state}\n{step}".lstrip()  # with room for the outcome
        case["barred"] = {"done": "carry out the step instead"}
        return tools.disputed(case, record, outcome, votes=cursor.memory["recheck"] is None)

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        """Go forward if that may help. Then decide again each step that can be taken back."""
        if tools.start_mending(cursor):
            return WORK
        first = max(cursor.goals[0].get("settled", 0), cursor.outside["barrier"])
        cursor.memory["recheck"] = {"why": why, "step": first, "tier": "debate"}
        return {"to": "repair"}

    def unchanged(self, cursor: Cursor, why: str) -> Agenda:
        """No step came out differently. The world may be at fault, so they are redone once."""
        state = cursor.outside
        first = max(state["barrier"], state["passed"])
        is_check = not state["checked"]
        if is_check and first < cursor.step and tools.first_time(cursor, "redo"):
            return self.redo_from(cursor, first)
        if is_check and state["barrier"]:
            advice = "Put it right and resume, and the check will run again."
            cursor.outside["tried"] = [t for t in state["tried"] if not t.startswith("forward")]
            return halted(
                f"{why} Repair cannot go further back: {setbacks.barrier(cursor)}. {advice}", WORK
            )
        return {"to": "finish", "why": why}
