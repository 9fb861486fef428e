"""Picks the workflow. No other part of the engine tests a domain's type."""

from typing import Any

from ..engine.domain.base import Domain
from ..engine.loop.workflow import Reviewable, Workflow
from ..engine.runtime.working_state import WorkingState
from .code.workflow import Coding
from .planning.episode import Episode
from .planning.goal_stack import GoalStack
from .planning.search import DepthFirst
from .question.workflow import OneQuestion
from .rows.stages.workflow import Stages
from .rows.tabular import RowDomain
from .rows.with_tools.workflow import ToolRows
from .rows.workflow import RowList
from .steps.triage import Triage
from .steps.workflow import ListedSteps
from .tools.acting import ToolDomain
from .tools.goal_workflow import ToolGoal
from .tools.steps_workflow import ToolSteps
from .writing.workflow import Drafting


def workflow_for(domain: Domain[Any], *, has_steps: bool, kind: str | None = "open") -> Workflow:
    """`kind` is what a task in words has been found to be, and None for steps."""
    if domain._workbench:
        return Coding()
    if domain._text_checks or kind in ("question", "text"):
        return OneQuestion() if kind == "question" else Drafting()
    if kind and not has_steps and domain._wording and domain._wording.is_open:
        return Triage()
    has_tools = isinstance(domain, ToolDomain)
    if isinstance(domain, RowDomain):
        return Stages() if domain.stages else ToolRows() if has_tools else RowList()
    if has_tools:
        return ToolSteps() if has_steps else ToolGoal()
    if not domain.undoable:
        return Episode()
    if has_steps or domain.goal is None or domain._wording:
        return ListedSteps()
    return DepthFirst() if domain.backtracks else GoalStack()


def workflow_of(working: WorkingState) -> Workflow:
    root = working.goals[0]
    return workflow_for(working.run.domain, has_steps="steps" in root, kind=root.get("kind"))


def reviewable_of(working: WorkingState) -> Reviewable:
    workflow = workflow_of(working)
    assert isinstance(workflow, Reviewable)
    return workflow
