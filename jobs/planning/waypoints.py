"""Waypoints: the subgoals into which the planner splits a goal, and the check of such a plan."""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from ...engine.runtime.working_state import WorkingState
from ...state.goals import Goal, RunMemory, Snapshot


class Waypoint(TypedDict):
    check: str
    end: int  # the step count by which the check must hold


class WaypointGoal(Goal):
    """A goal that may be reached through waypoints."""

    plan: NotRequired[str]  # as the planner wrote it
    waypoints: NotRequired[list[Waypoint]]
    starts: NotRequired[list[Snapshot]]  # of the subgoals that have begun
    split: NotRequired[bool]  # true: it must be split; false: it cannot be
    narrowed: NotRequired[bool]  # part of a goal that has already failed under votes
    parts: NotRequired[int]  # the most subgoals that the planner is asked for
    failed: NotRequired[dict[str, int]]  # how often a subgoal has failed under each plan


class WaypointMemory(RunMemory):
    failures: dict[str, int]  # how often a subgoal has failed, by its start state and check


def goals_of(working: WorkingState) -> list[WaypointGoal]:
    return cast("list[WaypointGoal]", working.goals)


def memory_of(working: WorkingState) -> WaypointMemory:
    return cast(WaypointMemory, working.memory)
