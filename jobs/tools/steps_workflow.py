"""The workflow for a list of steps that act on the world."""

from collections.abc import Iterator

from ...engine.deciders.cascade import NextStep
from ...engine.runtime.working_state import WorkingState
from ...state.decision_input import DecisionInput
from ...state.goals import WORK, NextNode, pausing
from ...state.tiers import RANGE
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from ..steps import workflow
from . import effects, setbacks
from . import workflow as tools
from .acting import Inspection
from .state import state_of, tools_of


class ToolSteps(tools.ToolWorkflow, workflow.ListedSteps):
    def check_goals(self, working: WorkingState) -> NextNode | None:
        state = state_of(working)
        effects.keep_up(working, Ledger(working.run.journal))
        if working.memory["disputes"]:
            return self.next_dispute(working)
        if not state["checked"]:
            for name, found in self._checks(working):
                if found.problem:
                    return tools.failure(working, found, name)
            state["checked"], state["mending"], state["setbacks"], state["seen"] = True, 0, [], []
        closing = working.step == working.goals[0]["end"]
        if tools.review_is_due(working, closing=closing):
            return {"to": "review"}
        return {"to": "finish"} if closing else None

    def _checks(self, working: WorkingState) -> Iterator[tuple[str, Inspection]]:
        """The user's checks that are due, each run only if those before it held."""
        domain, root = tools_of(working), working.goals[0]
        if working.step == 0:
            return
        yield f"after step {working.step}, ", domain.inspect_invariants(working.belief)
        if check := working.listed(working.step - 1).check:
            yield (
                f"the check of step {working.step}, `{check}`, ",
                self.environment.check(working, check),
            )
            if working.step < root["end"]:
                state_of(working)["passed"] = working.step
        if root["check"] and working.step == root["end"]:
            yield f"the goal, `{root['check']}`, ", self.environment.check(working, root["check"])

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        if state_of(working)["mending"]:
            return tools.mending_step(
                working, f"The last step was: {self.step_text(working, working.step - 1)}"
            )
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
        outcome = tools.outcome_of(working, record)
        case = workflow.step_case(working, "dispute", index, belief)
        step = f"Step: {self.step_text(working, index)}"
        state = tools.shown(working, working.run.domain.load(belief), step, outcome)
        case["situation"] = f"{state}\n{step}".lstrip()  # with room for the outcome
        case["barred"] = {"done": "carry out the step instead"}
        return tools.disputed(case, record, outcome, votes=working.memory["recheck"] is None)

    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Go forward if that may help. Then decide again each step that can be taken back."""
        if tools.start_mending(working):
            return WORK
        first = max(working.goals[0].get("settled", 0), state_of(working)["barrier"])
        working.memory["recheck"] = {"why": why, "step": first, "tier": "debate"}
        return {"to": "repair"}

    def unchanged(self, working: WorkingState, why: str) -> NextNode:
        """No step came out differently. The world may be at fault, so they are redone once."""
        state = state_of(working)
        first = max(state["barrier"], state["passed"])
        is_check = not state["checked"]
        if is_check and first < working.step and tools.first_time(working, "redo"):
            return self.redo_from(working, first)
        if is_check and state["barrier"]:
            advice = "Put it right and resume, and the check will run again."
            state_of(working)["tried"] = [t for t in state["tried"] if not t.startswith("forward")]
            return pausing(
                f"{why} Repair cannot go further back: {setbacks.barrier(working)}. {advice}", WORK
            )
        return {"to": "finish", "why": why}
