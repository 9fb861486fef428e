"""What the controller needs from a way of working through a task."""

from dataclasses import dataclass
from typing import Protocol

from ..state.case import Case
from ..state.goals import Agenda
from ..state.tiers import Tier
from .position import Position


@dataclass(slots=True)
class Move:
    """The next micro step, ready to be decided."""

    case: Case  # with the margin of a vote, whatever the tier
    tier: Tier
    reach: int  # how many steps the case's situation asks for
    given: str
    pinned: frozenset[str]  # what a check ahead will confirm, and so a light step may change


class Course(Protocol):
    """A list of steps to follow (`step_list`), or a goal to reach (`goal_stack`)."""

    def attend(self, at: Position) -> Agenda | None:
        """Open and close goals. Returns None once the next thing to do is a micro step."""
        ...

    def move(self, at: Position, reach: int) -> Move: ...

    def undecided(self, at: Position, why: str) -> Agenda:
        """What to do about a step that not even a debate could decide."""
        ...

    def repair(self, at: Position, why: str) -> Agenda:
        """Answer a failure."""
        ...
