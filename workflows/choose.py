"""Picks the workflow. No other part of the engine tests a domain's type."""

from typing import Any

from ..domains.acting import ToolDomain
from ..domains.base import Domain
from ..domains.tabular import RowDomain
from ..loop.workflow import Reviewable, Workflow
from ..runtime.cursor import Cursor
from .episode import Episode
from .goal_stack import GoalStack
from .rows import RowList
from .search import DepthFirst
from .stages import Stages
from .step_list import ListedSteps
from .tool_goal import ToolGoal
from .tool_rows import ToolRows
from .tool_steps import ToolSteps


def workflow_for(domain: Domain[Any], *, has_steps: bool) -> Workflow:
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
    return workflow_for(cursor.run.domain, has_steps="steps" in cursor.goals[0])


def reviewable_of(cursor: Cursor) -> Reviewable:
    workflow = workflow_of(cursor)
    assert isinstance(workflow, Reviewable)
    return workflow
