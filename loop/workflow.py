"""What the controller needs from a way of working through a task."""

from dataclasses import dataclass
from typing import Protocol

from ..journal.records import StepRecord
from ..runtime.cursor import Cursor
from ..state.case import Case
from ..state.goals import Agenda
from ..state.tiers import Tier


@dataclass(slots=True)
class NextStep:
    """The next micro step, ready to be decided."""

    case: Case  # with the margin of a vote, whatever the tier
    tier: Tier
    reach: int  # how many steps the case's situation asks for
    given: str
    pinned: frozenset[str]  # what a check ahead will confirm, and so a light step may change
    debates: bool = True  # a step with no usable sample goes to a debate


class Workflow(Protocol):
    """Steps to follow, or a goal to reach. `controller.course_of` picks one."""

    def attend(self, cursor: Cursor) -> Agenda | None:
        """Open and close goals. Returns None once the next thing to do is a micro step."""
        ...

    def move(self, cursor: Cursor, reach: int) -> NextStep: ...

    def undecided(self, cursor: Cursor, why: str) -> Agenda:
        """What to do about a step that not even a debate could decide."""
        ...

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        """Answer a failure."""
        ...


class Reviewable(Workflow, Protocol):
    """A course whose finished steps can be reviewed, and decided again one by one."""

    def unreviewed(self, cursor: Cursor) -> list[tuple[int, str, StepRecord]]:
        """The steps of the next review: each one's index, the belief before it, and its record."""
        ...

    def mark_reviewed(self, cursor: Cursor, count: int) -> None: ...

    def step_text(self, cursor: Cursor, index: int) -> str: ...

    def given(self, cursor: Cursor, index: int) -> str:
        """What the user said that bears on a step."""
        ...

    def dispute_case(self, cursor: Cursor, index: int, belief: str, record: StepRecord) -> Case: ...

    def unchanged(self, cursor: Cursor, why: str) -> Agenda:
        """What to do when a failure remains, and every step was decided the same way again."""
        ...
