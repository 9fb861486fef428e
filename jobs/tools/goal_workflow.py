"""The workflow for a job that acts on the world and has no list: the workers choose each call."""

import re

from ...engine.deciders.cascade import NextStep
from ...engine.loop.workflow import Reviewable
from ...engine.runtime.working_state import WorkingState
from ...state.decision_input import DecisionInput, Purpose
from ...state.goals import WORK, NextNode, pausing
from ...state.tiers import open_margin
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from . import effects, setbacks, workflow
from .acting import Inspection
from .state import state_of, tools_of
from .workflow import MOST_REPEATS


class ToolGoal(workflow.ToolWorkflow, Reviewable):
    def check_goals(self, working: WorkingState) -> NextNode | None:
        state, domain, root = state_of(working), tools_of(working), working.goals[0]
        effects.keep_up(working, Ledger(working.run.journal))
        if working.memory["disputes"]:
            return self.next_dispute(working)
        is_done = state["last"] == "done"
        if not state["checked"]:
            if working.step and (found := domain.inspect_invariants(working.belief)).problem:
                return workflow.failure(working, found, f"after step {working.step}, ")
            reached = self._reached(working)
            state["checked"], state["mending"] = True, 0
            if not reached and (wiser := domain.missed(working.belief)) is not working.belief:
                working.aside(None, wiser, domain.dump(wiser))
            if reached and state["last"] is None:
                state["needs_done"] = True
            elif reached and not state["needs_done"]:
                return {"to": "finish"}
            elif is_done and not reached:
                state["last"] = "code"
                return {
                    "to": "repair",
                    "why": f"the workers say done, and `{root['check']}` is false",
                }
        if workflow.review_is_due(working, closing=is_done):
            return {"to": "review"}
        if is_done:
            return {"to": "finish"}
        if working.trail and next(reversed(working.trail.values())) >= MOST_REPEATS:
            working.trail = {}
            return {
                "to": "repair",
                "why": f"the same call gave the same result {MOST_REPEATS} times",
            }
        if working.step >= root["end"]:
            root["end"] += domain.step_budget
            return pausing(
                f"{working.step} steps did not finish the job. Resume to allow more.", WORK
            )
        return None

    def _reached(self, working: WorkingState) -> bool:
        goal, domain = working.goals[0]["check"], tools_of(working)
        if goal is None:
            return True
        if state_of(working)["last"] == "read" and not domain._fields.reads(goal):
            return False  # nothing has changed, and the check may be a whole test suite
        found = self.environment.check(working, goal)
        workflow.saw(working, found if found.problem else Inspection(None))
        return found.problem is None

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        if state_of(working)["mending"]:
            return workflow.mending_step(working, "")
        case = setbacks.with_setbacks(
            working, _case(working, "step", working.text, state_of(working)["seen"])
        )
        tier = "debate" if working.goals[0]["tier"] == "debate" else working.run.least_tier
        return NextStep(working.step, case, working.belief, tier, self.given(working, working.step))

    def given(self, working: WorkingState, index: int) -> str:
        said = [
            working.run.header["task"],
            working.goals[0]["check"] or "",
            *working.memory["facts"],
        ]
        return "\n".join([*said, *state_of(working)["seen"]])

    def review_context(self, working: WorkingState, start: str, *beside: str) -> str:
        goal = _goal(working)
        return f"{super().review_context(working, start, goal, *beside)}\n{goal}"

    def step_text(self, working: WorkingState, index: int) -> str:
        return "Go on with the task"

    def dispute_case(
        self, working: WorkingState, index: int, belief: str, record: StepRecord
    ) -> DecisionInput:
        outcome = workflow.outcome_of(working, record)
        case = _case(working, "dispute", belief, [], outcome)
        case["id"], case["step"] = f"{case['id']} {index}", index
        return workflow.disputed(case, record, outcome, votes=True)

    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Go on by debate, then undo all that can be undone and start again, and then give up."""
        root, state = working.goals[0], state_of(working)
        if workflow.start_mending(working):
            return WORK
        # Whoever saw a check could assign to its variables whatever it expects.
        told = re.sub("`.*`", "a check", why, flags=re.DOTALL)
        root["tier"], root["notes"] = "debate", [f"This has gone wrong once: {told}"]
        if state["checked"] and workflow.first_time(working, "debate"):
            return WORK
        if state["barrier"] < working.step and workflow.first_time(working, "back"):
            return self.redo_from(working, state["barrier"])
        return self.unchanged(working, f"The job was not finished: {why}.")

    def unchanged(self, working: WorkingState, why: str) -> NextNode:
        if not state_of(working)["barrier"]:
            return {"to": "finish", "why": why}
        why = f"{why} Repair cannot go further back: {setbacks.barrier(working)}."
        return {"to": "pause", "why": why, "question": "What should be done next?"}


def _goal(working: WorkingState) -> str:
    """A goal that reads variables is not shown, since assigning to them would meet it."""
    if not (goal := working.goals[0]["check"]):
        return ""
    names = ", ".join(sorted(working.run.domain._fields.reads(goal)))
    return f"The job is checked by its variables {names}." if names else f"Goal: {goal}"


def _case(
    working: WorkingState, purpose: Purpose, belief: str, seen: list[str], *beside: str
) -> DecisionInput:
    lines = [_goal(working)]
    lines += [f"The goal's check saw: {line}" for line in seen]
    lines.append("Give the next call, or done(ANSWER) once the whole task has been done.")
    state = workflow.shown(working, working.run.domain.load(belief), *lines, *beside)
    situation = "\n".join(filter(None, [state, *lines]))
    margin = open_margin(working.run.settings, working.rate)
    return working.case(purpose, belief, situation, margin)
