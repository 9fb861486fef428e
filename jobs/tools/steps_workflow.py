"""The workflow for a list of steps that call tools."""

from collections.abc import Iterator

from ...engine.deciders.cascade import NextStep
from ...engine.runtime.working_state import WorkingState
from ...state.decision_input import DecisionInput
from ...state.escalation import RANGE
from ...state.goals import WORK, NextNode, pausing
from ...storage.records import StepRecord
from ..steps.workflow import ListedSteps, step_case
from . import setbacks
from .checks import Inspection
from .state import state_of
from .workflow import ToolWorkflow, is_first_use, repair_key


class ToolSteps(ToolWorkflow, ListedSteps):
    def check_goals(self, working: WorkingState) -> NextNode | None:
        state = state_of(working)
        self.require_in_sync(working)
        if working.memory["disputes"]:
            return self.next_dispute(working)
        if not state["checked"]:
            for name, found in self._checks(working) if working.step else ():
                if found.problem:
                    return self.after_failed_check(working, found, name)
            state["checked"], state["mending"], state["setbacks"], state["seen"] = True, 0, [], []
        closing = working.step == working.goals[0]["end"]
        if self.is_review_due(working, closing=closing):
            return {"to": "review"}
        return {"to": "finish"} if closing else None

    def _checks(self, working: WorkingState) -> Iterator[tuple[str, Inspection]]:
        """The user's checks that are due after a step, each run only if those before it held."""
        root, step, run_check = working.goals[0], working.step, self.environment.check
        if broken := self.tools.broken_invariant(working.belief):
            yield f"after step {step}, ", broken
        if check := working.listed(step - 1).check:
            yield f"the check of step {step}, `{check}`, ", run_check(working, check)
            if step < root["end"]:
                state_of(working)["passed"] = step
        if root["check"] and step == root["end"]:
            yield f"the goal, `{root['check']}`, ", run_check(working, root["check"])

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        if state_of(working)["mending"]:
            done = f"The last step was: {self.step_text(working, working.step - 1)}"
            return self.forward_repair_step(working, done)
        step = super().next_step(working, 1)
        step.case = setbacks.with_setbacks(working, step.case)
        return step

    def given(self, working: WorkingState, index: int) -> str:
        """A step may rely on a name that one of the steps before it gave."""
        earlier = (self.step_text(working, step) for step in range(max(0, index - RANGE), index))
        return "\n".join([*earlier, super().given(working, index)])

    def dispute_case(
        self, working: WorkingState, index: int, belief: str, record: StepRecord
    ) -> DecisionInput:
        """The votes that the step won count again, unless a check has failed since."""
        outcome, step = self.outcome_of(record), f"Step: {self.step_text(working, index)}"
        case = setbacks.with_done_barred(step_case(working, "dispute", index, belief))
        state = self.shown(working, self.tools.load(belief), step, outcome)
        case["situation"], case["notes"] = f"{state}\n{step}".lstrip(), [outcome]
        case["earlier"] = {} if working.memory["recheck"] else record.votes or {record.action: 1}
        return case

    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Try forward repair, and then decide again each step that can be taken back."""
        if self.start_forward_repair(working):
            return WORK
        first = max(working.goals[0].get("settled", 0), state_of(working)["barrier"])
        working.memory["recheck"] = {"why": why, "step": first, "tier": "debate"}
        return {"to": "repair"}

    def unchanged(self, working: WorkingState, why: str) -> NextNode:
        """No step came out differently. The world may be at fault, so they are redone once."""
        state = state_of(working)
        if state["checked"]:  # the failure was not that of a check
            return {"to": "finish", "why": why}
        first = max(state["barrier"], state["passed"])
        if first < working.step and is_first_use(working, "redo"):
            return self.redo_from(working, first)
        if not (obstacle := self.environment.blocks_rewind(working, 0)):
            return {"to": "finish", "why": why}
        state["tried"] = [key for key in state["tried"] if key != repair_key(working, "forward")]
        advice = "Put it right and resume, and the check will run again."
        return pausing(f"{why} Repair cannot go further back: {obstacle}. {advice}", WORK)
