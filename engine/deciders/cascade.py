"""How a step is decided: each decider answers it or hands it up. No decider touches the cursor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ...state.debate import Evaluation, Proposal
from ...state.decision_input import DecisionInput
from ...state.tiers import DeciderName
from ...storage.records import StepRecord
from ..runtime.run import Run
from .vote import Sample, VoteCount


@dataclass(slots=True)
class NextStep:
    """A step that is ready to be decided."""

    index: int
    case: DecisionInput  # with the margin of a vote, whatever the tier
    belief: Any  # the case's, loaded
    first_decider: DeciderName = "vote"  # the cheapest that may decide it
    given: str = ""  # all that the user has said
    pinned: frozenset[str] = frozenset()  # what a check ahead will confirm
    reach: int = 1  # how many steps the case's situation asks for
    debates: bool = True  # with no usable sample, it goes to a debate
    debates_splits: bool = True  # so does a winner that has a strong rival
    weights: Mapping[str, float] | None = None  # the panel's models that are to be asked
    carried: Sequence[Sample] = ()
    # The samples that the graph's nodes have drawn for it. With None, a vote draws its own.
    drawn: Sequence[Proposal] | None = None
    alone: Callable[[], DecisionInput] | None = None  # with a reach, the case for this step alone
    count: VoteCount | None = None  # the votes that did not settle it
    question: str | None = None  # what is in doubt about their winner
    detail: str = ""  # a listed step's text, or the goal at hand

    def own_case(self) -> DecisionInput:
        case = self.alone() if self.alone else self.case
        if self.count:
            case = case.copy()
            case["earlier"] = self.count.votes
            if "calls" in case:
                case["calls"] -= self.count.calls
        if self.question:
            case["notes"], case["thorough"] = [*case.get("notes", ()), self.question], True
        return case


@dataclass(slots=True)
class Decision:
    """With a `problem` in place of a finding there is no action, and the record has the votes."""

    record: StepRecord
    evaluation: Evaluation | None = None
    given: str = ""
    errors: tuple[int, int] | None = None  # the samples that were wrong, and all of them
    count: VoteCount | None = None  # its backers' later actions are carried forward
    debate: dict[str, Any] | None = None  # a transcript that is yet to be logged
    problem: str = ""
    doubt: str | None = None  # why it is not to count as agreed


class Decider(Protocol):
    def decide(self, steps: Sequence[NextStep], run: Run) -> Sequence[Decision | NextStep]:
        """Settle each step, or hand it to the next decider with its votes so far."""
        ...


def run_cascade(
    cascade: Sequence[Decider], steps: Sequence[NextStep], run: Run
) -> list[Decision | NextStep]:
    found: list[Decision | NextStep] = list(steps)
    for decider in cascade:
        if not (left := {place: s for place, s in enumerate(found) if isinstance(s, NextStep)}):
            break
        for place, answer in zip(left, decider.decide([*left.values()], run), strict=True):
            found[place] = answer
    return found
