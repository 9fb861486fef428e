"""What the loop needs from a domain whose actions reach the world outside the process."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...engine.domain.base import Belief, Domain
from ...engine.loop.environment import CheckResult
from ...state import values
from ...state.context_window import without_middle

EffectKind = Literal["read", "idempotent", "reversible", "irreversible"]
_CONSEQUENCES = {
    "read": "which only reads",
    "idempotent": "which changes things and is safe to repeat",
    "reversible": "which changes things and can be undone",
    "irreversible": "which cannot be undone",
}
# The characters of an error that a checkpoint or a message for people keeps.
LONGEST_MESSAGE = 500


def clipped(text: str) -> str:
    """A message on one line, with its middle left out if it is long. The history has it whole."""
    if len(text) > LONGEST_MESSAGE + 100:
        text = without_middle(text, LONGEST_MESSAGE)
    return " ".join(text.split())


def written(tool: str, arguments: Mapping[str, Any], limit: int = values.WHOLE) -> str:
    """A call as Python, with each argument cut at `limit` characters."""
    pairs = (f"{name}={values.show(value, limit)}" for name, value in arguments.items())
    return f"{tool}({', '.join(pairs)})"


class Failed(Exception):
    """A call came back with an error."""


class Refused(Failed):
    """A call is known to have done nothing: its tool says so, or never began."""


class Unknown(Exception):
    """There is no telling whether a call took effect."""


class Erred(Unknown):
    """A call that must not be made twice reported an error, which may have followed its effect."""


class Oversized(Unknown):
    """A call returned more than can be kept. Another try would return as much."""


@dataclass(frozen=True)
class Call:
    """A call with its arguments worked out."""

    tool: str
    arguments: dict[str, Any]
    shown: str
    stamp: str  # the same for equal calls, however they were written
    effect: EffectKind
    repeatable: bool  # making it twice does no more than making it once
    undoable: bool
    approve: bool

    @property
    def is_once_only(self) -> bool:
        """Whether a second one would do harm that nothing can take back."""
        return self.effect == "irreversible" and not self.repeatable

    def prediction(self, shown: str | None = None) -> str:
        return f"the call {shown or self.shown}, {_CONSEQUENCES[self.effect]}"


@dataclass(frozen=True)
class Doubt:
    """What is wrong with a result. One that is not `firm` may be right all the same."""

    why: str
    firm: bool
    named: bool = False  # the action gives the result a name, so later steps will use it


@dataclass(frozen=True)
class Inspection(CheckResult):
    """A user's check, run against the world."""

    seen: tuple[str, ...] = ()  # what the tools that it called returned

    @property
    def gist(self) -> list[str]:
        """What it saw last, for a checkpoint or a message."""
        return [clipped(line) for line in self.seen[-3:]]


@dataclass(frozen=True)
class OpenLikelihood:
    """A likelihood that is left to a model: that of a probe's outcome under a hypothesis."""

    key: str
    hypothesis: str
    tool: str
    outcome: str


class ToolDomain(Domain[Belief]):
    """`predict` only works out what would be called, so samples never touch the world."""

    #: For a pilot: calls that change things are not made, and so nothing is checked.
    rehearses = False

    @abstractmethod
    def changes_world(self) -> bool:
        """Whether any action can have an effect. Raises `InputError` if the tools cannot be had."""

    @abstractmethod
    def call_in(self, belief: Belief, action: str) -> Call | None:
        """The call that an action makes. Raises `Illegal`."""

    @abstractmethod
    def challenge(self, belief: Belief, action: str, given: str) -> str | None:
        """The identifiers in an action that neither `given` nor any result supplied."""

    @abstractmethod
    def admit(self, belief: Belief, call: Call) -> str | None:
        """Why a call may not be made now. Raises `PauseRun` if its tool cannot be reached."""

    @abstractmethod
    def make(self, call: Call, key: str) -> Any:
        """Make a call once, under an idempotency key. Raises `Failed` or `Unknown`."""

    @abstractmethod
    def doubt(self, belief: Belief, action: str, call: Call, result: Any) -> Doubt | None:
        """The strict layer's verdict on a result."""

    @abstractmethod
    def undoing(self, belief: Belief, tool: str, arguments: dict[str, Any], result: Any) -> Call:
        """The call that undoes a finished one. Raises `Illegal`."""

    @abstractmethod
    def wait(self, belief: Belief, action: str, report: Callable[[str], None]) -> None:
        """Return once the action's condition holds. Raises `Failed` at its timeout."""

    @abstractmethod
    def absorb(self, belief: Belief, action: str, result: Any) -> tuple[Belief, str]:
        """The belief after an action, and a short account of what it gave. Raises `Illegal`."""

    @abstractmethod
    def set_back(self, belief: Belief, action: str, why: str) -> Belief:
        """The belief with an action that did not complete its step, and the reason."""

    @abstractmethod
    def checked(self, belief: Belief, seen: Sequence[str]) -> Belief:
        """The belief with what the tools of a failed check returned, if that is new."""

    @abstractmethod
    def shown_since(self, earlier: Belief, later: Belief, *beside: str) -> str:
        """For a review's prompt: an earlier belief, and then all that was done and seen since."""

    @abstractmethod
    def latest_result(self, belief: Belief) -> str:
        """For a prompt: what the last action gave."""

    @abstractmethod
    def description(self, tool: str) -> str: ...

    @abstractmethod
    def unweighed(self, belief: Belief) -> list[OpenLikelihood]: ...

    @abstractmethod
    def weighed(self, belief: Belief, estimates: dict[str, float]) -> Belief:
        """The belief with these likelihoods, by key."""

    def missed(self, belief: Belief) -> Belief:
        """The belief once the goal is seen not to hold."""
        return belief

    @abstractmethod
    def recall(self, earlier: Belief, later: Belief) -> Belief:
        """An earlier belief, with what has been observed since."""

    @abstractmethod
    def inspect(self, check: str, belief: Belief) -> Inspection:
        """Run a user's check, which may call read-only tools. `holds` never calls one."""

    @abstractmethod
    def inspect_invariants(self, belief: Belief) -> Inspection:
        """The first invariant that is broken, if any is."""
