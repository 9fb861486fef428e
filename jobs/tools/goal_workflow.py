"""The workflow for a job that acts on the world and has no list: the workers choose each call."""

import re

from ...engine.deciders.cascade import NextStep
from ...engine.loop.workflow import Reviewable
from ...engine.runtime.working_state import Cursor
from ...state.decision_input import Case, Purpose
from ...state.goals import WORK, Agenda, halted
from ...state.tiers import open_margin
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from . import effects, setbacks, workflow
from .acting import Inspection
from .workflow import MOST_REPEATS


class ToolGoal(workflow.ToolWorkflow, Reviewable):
    def check_goals(self, cursor: Cursor) -> Agenda | None:
        state, domain, root = cursor.outside, cursor.run.acting, cursor.goals[0]
        effects.keep_up(cursor, Ledger(cursor.run.journal))
        if cursor.memory["disputes"]:
            return self.next_dispute(cursor)
        is_done = state["last"] == "done"
        if not state["checked"]:
            if cursor.step and (found := domain.inspect_invariants(cursor.belief)).problem:
                return workflow.failure(cursor, found, f"after step {cursor.step}, ")
            reached = self._reached(cursor)
            state["checked"], state["mending"] = True, 0
            if not reached and (wiser := domain.missed(cursor.belief)) is not cursor.belief:
                cursor.aside(None, wiser, domain.dump(wiser))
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
        if workflow.review_is_due(cursor, closing=is_done):
            return {"to": "review"}
        if is_done:
            return {"to": "finish"}
        if cursor.trail and next(reversed(cursor.trail.values())) >= MOST_REPEATS:
            cursor.trail = {}
            return {
                "to": "repair",
                "why": f"the same call gave the same result {MOST_REPEATS} times",
            }
        if cursor.step >= root["end"]:
            root["end"] += domain.step_budget
            return halted(
                f"{cursor.step} steps did not finish the job. Resume to allow more.", WORK
            )
        return None

    def _reached(self, cursor: Cursor) -> bool:
        goal, domain = cursor.goals[0]["check"], cursor.run.acting
        if goal is None:
            return True
        if cursor.outside["last"] == "read" and not domain._fields.reads(goal):
            return False  # nothing has changed, and the check may be a whole test suite
        found = self.environment.check(cursor, goal)
        workflow.saw(cursor, found if found.problem else Inspection(None))
        return found.problem is None

    def next_step(self, cursor: Cursor, reach: int) -> NextStep:
        if cursor.outside["mending"]:
            return workflow.mending_step(cursor, "")
        case = setbacks.with_setbacks(
            cursor, _case(cursor, "step", cursor.text, cursor.outside["seen"])
        )
        tier = "debate" if cursor.goals[0]["tier"] == "debate" else cursor.run.least_tier
        return NextStep(cursor.step, case, cursor.belief, tier, self.given(cursor, cursor.step))

    def given(self, cursor: Cursor, index: int) -> str:
        said = [cursor.run.header["task"], cursor.goals[0]["check"] or "", *cursor.memory["facts"]]
        return "\n".join([*said, *cursor.outside["seen"]])

    def review_context(self, cursor: Cursor, start: str, *beside: str) -> str:
        goal = _goal(cursor)
        return f"{super().review_context(cursor, start, goal, *beside)}\n{goal}"

    def step_text(self, cursor: Cursor, index: int) -> str:
        return "Go on with the task"

    def dispute_case(self, cursor: Cursor, index: int, belief: str, record: StepRecord) -> Case:
        outcome = workflow.outcome_of(cursor, record)
        case = _case(cursor, "dispute", belief, [], outcome)
        case["id"], case["step"] = f"{case['id']} {index}", index
        return workflow.disputed(case, record, outcome, votes=True)

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        """Go on by debate, then undo all that can be undone and start again, and then give up."""
        root, state = cursor.goals[0], cursor.outside
        if workflow.start_mending(cursor):
            return WORK
        # Whoever saw a check could assign to its variables whatever it expects.
        told = re.sub("`.*`", "a check", why, flags=re.DOTALL)
        root["tier"], root["notes"] = "debate", [f"This has gone wrong once: {told}"]
        if state["checked"] and workflow.first_time(cursor, "debate"):
            return WORK
        if state["barrier"] < cursor.step and workflow.first_time(cursor, "back"):
            return self.redo_from(cursor, state["barrier"])
        return self.unchanged(cursor, f"The job was not finished: {why}.")

    def unchanged(self, cursor: Cursor, why: str) -> Agenda:
        if not cursor.outside["barrier"]:
            return {"to": "finish", "why": why}
        why = f"{why} Repair cannot go further back: {setbacks.barrier(cursor)}."
        return {"to": "pause", "why": why, "question": "What should be done next?"}


def _goal(cursor: Cursor) -> str:
    """A goal that reads variables is not shown, since assigning to them would meet it."""
    if not (goal := cursor.goals[0]["check"]):
        return ""
    names = ", ".join(sorted(cursor.run.domain._fields.reads(goal)))
    return f"The job is checked by its variables {names}." if names else f"Goal: {goal}"


def _case(cursor: Cursor, purpose: Purpose, belief: str, seen: list[str], *beside: str) -> Case:
    lines = [_goal(cursor)]
    lines += [f"The goal's check saw: {line}" for line in seen]
    lines.append("Give the next call, or done(ANSWER) once the whole task has been done.")
    state = workflow.shown(cursor, cursor.run.domain.load(belief), *lines, *beside)
    situation = "\n".join(filter(None, [state, *lines]))
    margin = open_margin(cursor.run.settings, cursor.rate)
    return cursor.case(purpose, belief, situation, margin)
