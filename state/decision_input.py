"""One thing to be decided, in the form in which it passes between graphs."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from .debate import Objection

Purpose = Literal["question", "step", "dispute", "plan", "waypoints"]


class DecisionInput(TypedDict):
    """Everything that a vote or a debate may know."""

    id: str  # the same whenever this decision is replayed, and for no other
    purpose: Purpose
    belief: str
    context: str  # the task and the user's answers
    situation: str  # the belief in brief, and the step or goal at hand
    margin: int
    prescribed: NotRequired[bool]  # the step says what to do, so no invariant may bend it
    notes: NotRequired[list[str]]  # what failed before
    earlier: NotRequired[dict[str, int]]  # votes already cast, by action
    objections: NotRequired[list[Objection]]  # raised at review
    closed: NotRequired[bool]  # only the earlier votes are candidates, and no worker is asked
    settled: NotRequired[list[str]]  # the outputs that a vote has decided, which count no more
    thorough: NotRequired[bool]  # hear the consolidator even if nothing is disputed
    step: NotRequired[int]
    calls: NotRequired[int]  # the most that its vote or its debate may make
    many_ways: NotRequired[bool]  # several actions may be right, so a tie need not be settled
    open_choice: NotRequired[bool]  # no step says what to do, so its vote may end early
    weights: NotRequired[list[float]]  # of each advocate's objections, if the vote is split
    hints: NotRequired[list[str]]  # lines that follow the context, and that no ballot stores
    has_images: NotRequired[bool]  # its calls carry images, which an objection may quote
    pieces: NotRequired[str]  # in a checkpoint, the journal's key for a long situation


def background(case: DecisionInput) -> str:
    """The part of a prompt that comes before the situation."""
    return "\n".join([case["context"], *case["hints"]]) if "hints" in case else case["context"]
