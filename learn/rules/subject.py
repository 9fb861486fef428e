"""What the procedure for rules needs to know of a kind of recurring decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ...runtime.cursor import Cursor
from ...state.rules import Rule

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


class Subject(Protocol):
    needs: int  # decided cases, before workers are asked for code
    trial: int  # decisions to be predicted, before a rule is adopted
    tries: int  # times in a row that workers may be asked in vain
    is_chained: bool  # each step is decided by itself, so a check can ask for fewer samples
    is_checked: bool  # a goal lies ahead, whose failure takes wrong decisions back

    def detail(self, cursor: Cursor, step: int) -> str: ...

    def name(self, detail: str) -> str: ...

    def recurs(self, cursor: Cursor, name: str) -> bool:
        """Whether enough such decisions are to come for a rule to pay."""
        ...

    def write(self, cursor: Cursor, rule: Rule, cases: Sequence[Decided]) -> Drafts: ...

    def attack(self, cursor: Cursor, rule: Rule, cases: Sequence[Decided]) -> list[str]:
        """The advocates' conditions under which the rule may be wrong."""
        ...

    def apply(self, rule: Rule, code: str, instance: Instance) -> Answer:
        """`code` is the rule's own, or a rival's."""
        ...

    def unconfirmed(self, cursor: Cursor) -> int:
        """The first step that no check has confirmed."""
        ...
