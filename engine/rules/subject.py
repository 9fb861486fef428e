"""What the procedure for rules needs to know of a kind of recurring decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ...state.rules import Rule
from ...state.settings import Settings
from ..runtime.working_state import WorkingState

# Begins the name of a kind of case for which one sample is check enough.
EDGE = "~"


class Instance(NamedTuple):
    """One decision's input."""

    step: int
    belief: Any
    detail: str  # the step's text, or the goal


class Answer(NamedTuple):
    action: str | None = None
    kinds: Sequence[str] = ()  # the branches that it took, and what else marks the case


# An instance, and the action that the models decided on.
Decided = tuple[Instance, str]


@dataclass(frozen=True)
class Drafts:
    codes: Sequence[str]  # the likeliest first
    origin: str = ""
    shown: int = 0  # how many of the first cases the writers saw


def is_allowed(settings: Settings, *, is_checked: bool) -> bool:
    """Whether a rule may answer. A check is enough only if its failure leads to a repair."""
    return settings.max_disagreement > 0 or (is_checked and settings.max_repairs != 0)


class Subject(Protocol):
    needs: int  # decided cases, before workers are asked for code
    tries: int  # times in a row that workers may be asked in vain
    is_chained: bool  # each step is decided by itself, so a check can ask for fewer samples
    is_checked: bool  # a goal lies ahead, whose failure takes wrong decisions back

    @property
    def trial(self) -> int:
        """The decisions that a rule must predict before it is adopted."""
        ...

    def may_answer(self, working: WorkingState) -> bool:
        """Whether a check will confirm a rule's answer to the next step, or the user wants none."""
        ...

    @property
    def classes(self) -> Sequence[str]:
        """The values of a decision, each of which has a trial of its own."""
        ...

    def classes_in(self, case: Decided) -> Sequence[str]: ...

    def detail(self, working: WorkingState, step: int) -> str: ...

    def name(self, detail: str) -> str: ...

    def recurs(self, working: WorkingState, name: str) -> bool:
        """Whether enough such decisions are to come for a rule to pay."""
        ...

    def write(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> Drafts: ...

    def attack(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> list[str]:
        """The advocates' conditions under which the rule may be wrong."""
        ...

    def apply(self, rule: Rule, code: str, instance: Instance) -> Answer:
        """`code` is the rule's own, or a rival's."""
        ...

    def unconfirmed(self, working: WorkingState) -> int:
        """The first step that no check has confirmed."""
        ...
