"""Finds the workflow of a run: the one that its domain names, or else one that fits the domain."""

from ..engine.domain.evaluator import Evaluator
from ..engine.loop.workflow import Reviewable, Workflow
from ..engine.runtime.run import Run
from ..engine.runtime.working_state import WorkingState
from ..state.decision_input import Purpose
from .planning.episode_workflow import Episode
from .planning.evaluators import GoalStepEvaluator, WaypointEvaluator
from .planning.search_workflow import DepthFirst
from .planning.waypoint_workflow import GoalStack
from .steps.workflow import ListedSteps

# For the decisions of the workflows below, since a user's own domain names no evaluator.
EVALUATORS: dict[Purpose, type[Evaluator]] = {
    "step": GoalStepEvaluator,
    "waypoints": WaypointEvaluator,
}


def workflow_for(run: Run, kind: str | None, *, has_steps: bool) -> Workflow:
    """Each workflow is made once in a call of the graph."""
    if kind not in run.workflows:
        named = run.domain._workflow(run, kind, has_steps)
        run.workflows[kind] = named or _fitting(run, has_steps)
    return run.workflows[kind]


def _fitting(run: Run, has_steps: bool) -> Workflow:
    """The workflow that the public attributes of a domain, such as a user's own, call for."""
    if not run.domain.undoable:
        return Episode(run)
    if has_steps or run.domain.goal is None:
        return ListedSteps(run)
    return DepthFirst(run) if run.domain.backtracks else GoalStack(run)


def workflow_of(working: WorkingState) -> Workflow:
    root = working.goals[0]
    return workflow_for(working.run, root.get("kind"), has_steps="steps" in root)


def reviewable_of(working: WorkingState) -> Reviewable:
    workflow = workflow_of(working)
    assert isinstance(workflow, Reviewable)
    return workflow
