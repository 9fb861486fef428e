"""The workflow for a job with tools and no list of steps, where some checks are functions.

A worker that saw what a check expects could assign just that to its variables. A function's name
and reason may tell as much as an expression, so they go to the user alone.
"""

from ...engine.runtime.working_state import WorkingState
from ...state.goals import NextNode
from ...state.state_checks import is_label
from .goal_workflow import ToolGoal


class FunctionGoal(ToolGoal):
    def _goal_line(self, working: WorkingState) -> str:
        return "" if is_label(working.goals[0]["check"] or "") else super()._goal_line(working)

    def repair(self, working: WorkingState, why: str) -> NextNode:
        next_node = super().repair(working, why)
        if any(is_label(check) and f"`{check}`" in why for check in self.tools.invariants):
            working.goals[0]["notes"] = ["This has gone wrong once: an invariant does not hold"]
        return next_node

    def unchanged(self, working: WorkingState, why: str) -> NextNode:
        goal = working.goals[0]["check"] or ""
        is_at_fault = is_label(goal) and f"`{goal}`" in why
        if is_at_fault and (problem := self.environment.check(working, goal).problem):
            why = f"{why} The goal {problem.rstrip('.')}."
        return super().unchanged(working, why)
