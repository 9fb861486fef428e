"""The planner's rulings, turned into goals. Its prompts come from the domain."""

from typing import Any

from ..decide.evaluator import evaluator_of
from ..decide.vote import vote
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state.case import Case
from ..state.errors import Halt
from ..state.goals import WORK
from ..state.schemas import SolverState
from ..state.steps import Step
from ..workflows import goal_stack, step_list

_UNAGREED = "The plan is one reading of the task: the planners did not agree on it."
_UNPLANNED = "The task can be done as one step: the planners gave no usable plan."


def split(state: SolverState, run: Run) -> dict[str, Any]:
    cursor, debate = Cursor(state, run), state["debate"] or {}
    ruling, purpose = debate["ruling"], debate["purpose"]
    cursor.log(purpose, **debate)
    if purpose == "waypoints":
        return cursor.update(goal_stack.adopt(cursor, ruling["action"], agreed=ruling["agreed"]))

    # With no plan at all, the task as the user wrote it is the only step.
    lines = ruling["action"].split("\n") if ruling["action"] else [run.header["task"]]
    root = cursor.goals[0]
    steps = [Step.model_construct(do=line) for line in lines]
    root["steps"], root["end"] = step_list.store(run, steps, planned=True), len(steps)
    unagreed = ruling["action"] and not ruling["agreed"] and run.settings.strategy != "single"
    doubts = [_UNAGREED] if unagreed else [] if ruling["action"] else [_UNPLANNED]
    root["caveats"] = [*debate["assumptions"], *doubts]
    run.emit("plan", steps=lines)
    return cursor.update(WORK)


def plan_by_vote(case: Case, run: Run) -> dict[str, Any]:
    """A plan for the strategies that hold no debates, in the form of a debate's transcript."""
    try:
        count = vote(evaluator_of(run.domain, case), run)
    except Halt as halt:
        return {"halt": str(halt)}
    action = count.winner or max(count.votes, key=lambda plan: count.votes[plan], default=None)
    ruling = {"action": action, "agreed": count.winner is not None, "reason": "by vote"}
    return {"halt": None, "ruling": ruling, "votes": count.votes, "assumptions": []}
