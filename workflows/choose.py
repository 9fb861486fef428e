"""Picks the workflow. No other part of the engine tests a domain's type."""

from typing import Any

from ..engine.domain.base import Domain
from ..engine.loop.workflow import Reviewable, Workflow
from ..engine.runtime.working_state import Cursor
from ..jobs.code.workflow import Coding
from ..jobs.planning.episode import Episode
from ..jobs.planning.goal_stack import GoalStack
from ..jobs.planning.search import DepthFirst
from ..jobs.question.workflow import OneQuestion
from ..jobs.rows.stages.workflow import Stages
from ..jobs.rows.tabular import RowDomain
from ..jobs.rows.with_tools.workflow import ToolRows
from ..jobs.rows.workflow import RowList
from ..jobs.steps.triage import Triage
from ..jobs.steps.workflow import ListedSteps
from ..jobs.tools.acting import ToolDomain
from ..jobs.tools.goal_workflow import ToolGoal
from ..jobs.tools.steps_workflow import ToolSteps
from ..jobs.writing.workflow import Drafting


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


def workflow_of(cursor: Cursor) -> Workflow:
    root = cursor.goals[0]
    return workflow_for(cursor.run.domain, has_steps="steps" in root, kind=root.get("kind"))


def reviewable_of(cursor: Cursor) -> Reviewable:
    workflow = workflow_of(cursor)
    assert isinstance(workflow, Reviewable)
    return workflow
