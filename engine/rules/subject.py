"""The interface through which a job describes a recurring decision to the rule learner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
    """What a rule's code makes of an instance. With no action, it passes the step on."""

    action: str | None = None
    kinds: Sequence[str] = ()  # the branches that it took, and what else marks the case


# An instance, and the action that the models decided on.
Decided = tuple[Instance, str]


@dataclass(frozen=True)
class Drafts:
    """The code that workers wrote for a rule."""

    codes: Sequence[str]  # the likeliest first
    origin: str = ""
    shown: int = 0  # how many of the first cases the writers saw


def is_allowed(settings: Settings, *, is_checked: bool) -> bool:
    """Whether a rule may answer. A check is enough only if its failure leads to a repair."""
    return settings.max_disagreement > 0 or (is_checked and settings.max_repairs != 0)


class Subject(ABC):
    """A kind of recurring decision, for which `Rules` learns code."""

    needs: int  # decided cases, before workers are asked for code
    tries: int  # times in a row that workers may be asked in vain
    trial: int  # decisions that a rule must predict before it is adopted
    is_chained: bool  # each step is decided by itself, so a check can ask for fewer samples
    is_checked: bool  # a goal lies ahead, whose failure takes wrong decisions back

    @abstractmethod
    def may_answer(self, working: WorkingState) -> bool:
        """Whether a check will confirm a rule's answer to the next step, or the user wants none."""

    @abstractmethod
    def detail(self, working: WorkingState, step: int) -> str:
        """What a step's decision depends on, besides the belief."""

    @abstractmethod
    def name(self, detail: str) -> str:
        """The name of the rule for a step. Steps with the same name share a rule."""

    @abstractmethod
    def recurs(self, working: WorkingState, name: str) -> bool:
        """Whether enough such decisions are to come for a rule to pay."""

    @abstractmethod
    def write(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> Drafts:
        """Ask the workers for code."""

    @abstractmethod
    def apply(self, rule: Rule, code: str, instance: Instance) -> Answer:
        """Run the rule's own code, or a rival's, on one instance."""

    def attack(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> list[str]:
        """The advocates' conditions under which the rule may be wrong."""
        return []

    def note_case(self, rule: Rule, case: Decided) -> None:
        """Take note of a decision of the models that a rule is about to be held against."""
        return None

    def has_passed_trial(self, rule: Rule) -> bool:
        return rule["matched"] >= self.trial

    def unconfirmed(self, working: WorkingState) -> int:
        """The first step that no check has confirmed."""
        return 0
