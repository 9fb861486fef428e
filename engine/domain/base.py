"""What the loop needs to know about a kind of problem."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ...state import values
from ...state.context_window import ContextWindow
from ...state.debate import Evaluation, Kind
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal, RedFlag
from ...state.forecast import Forecast
from ...storage.journal import Journal

if TYPE_CHECKING:
    from ..deciders.cascade import NextStep
    from ..deciders.doubts import Doubt
    from ..loop.workflow import Workflow
    from ..roles.worker import ReplyFormat
    from ..runtime.run import Run
    from .evaluator import Evaluator

Belief = TypeVar("Belief")

# Stands for all of a belief, in what `Fields` and `pins` return.
EVERYTHING = frozenset({"*"})
WHOLE = ""


@dataclass(frozen=True, eq=False)
class Example:
    """A worked case. With a `mistake` and its `flaw`, it also teaches the advocates."""

    situation: str
    action: str
    reasoning: str = ""
    mistake: str = ""
    flaw: str = ""
    quote: str = ""
    check: str = ""


class SmallModelExample(Example):
    """One that is shown only to a model whose profile has `needs_examples`."""


@dataclass(frozen=True)
class RunContext:
    """What one call of a graph lends to its domain."""

    run_id: str
    shelf: Journal
    stop: threading.Event
    loop: asyncio.AbstractEventLoop | None = None  # the caller's, if the call is asynchronous
    seed: str = ""  # for a domain's own random numbers
    closers: list[Callable[..., None]] = field(default_factory=list)  # each is told `paused`
    window: ContextWindow = field(default_factory=ContextWindow)  # fits material into a prompt


class Part(NamedTuple):
    """One output of an outcome."""

    key: str  # equal for values that count as one vote
    exact: str
    value: Any = None
    is_text: bool = False
    words: int = 1
    # For a list, a record or a number: keys that ignore ever more of what right answers differ in.
    looser: tuple[str, ...] = ()


class Fields:
    """What the engine may know of the inside of a belief. By default it is one whole."""

    def names(self, belief: Any) -> frozenset[str]:
        """Those that `pins`, `changed` and `reads` use for the parts of this belief."""
        return EVERYTHING

    def reads(self, action: str) -> frozenset[str]:
        """The parts that an action's outcome depends on."""
        return EVERYTHING

    def changed(self, before: Any, after: Any) -> frozenset[str]:
        return EVERYTHING

    def loses(self, action: str) -> frozenset[str]:
        """The parts whose earlier value cannot be worked out from the outcome."""
        return frozenset()

    def is_free_text(self, before: Any, after: Any) -> bool:
        """Whether the outcome is a wording, on which right samples need not agree."""
        return False

    def parts(self, predicted: Any) -> dict[str, Part]:
        """The outputs that each have their own vote. Under `WHOLE` is all the rest."""
        return {}

    def amended(self, action: str, predicted: Any, changes: Mapping[str, Any]) -> str:
        """An action that does the same, with other values for some of its `parts`."""
        return action

    def assumed(self, belief: Any, action: str, given: str) -> Sequence[str]:
        """What an action rests on that neither the belief nor the `given` text supplies."""
        return ()

    def nature(self, predicted: Any) -> tuple[Kind, str] | None:
        """In a job with tools, what kind of action led to a prediction, and its tool's name."""
        return None


class Domain(ABC, Generic[Belief]):
    """A kind of problem: its rules, its world model, its verifier and its environment.

    A belief is what is known of the world; a known state is the simplest belief. Beliefs are
    never changed in place, and an action is always one string. No method may call a model. Only
    `perform` may know more than the belief, and all others may run many times for one step.
    """

    #: What a worker is told first: the rules, and how to write an action.
    rules: str
    examples: Sequence[Example] = ()
    #: Whether a voting sample reasons before it acts. Samples in a debate always do.
    reasons: bool = False
    #: The only actions there are, if they are few.
    choices: Sequence[str] = ()

    #: The task, where the domain itself implies one.
    task: str | None = None
    #: A check that holds when the task is done.
    goal: str | None = None
    #: The most steps that a task without a step list may take.
    step_budget: int = 1000
    #: Whether going back to an earlier belief takes a step back. If not, nothing is rolled back.
    undoable: bool = True
    #: Whether any way to the goal will do, so that it is searched for, depth first.
    backtracks: bool = False
    #: Chance constraints: the highest probability that a step may have of each outcome.
    risks: Mapping[str, float] = MappingProxyType({})
    #: What a planner is told: how to write checks that serve as waypoints. A goal is never split
    #: without it.
    planning: str | None = None
    planning_examples: Sequence[Example] = ()

    @abstractmethod
    def start(self) -> Belief:
        """The belief before the first step."""

    def brief(self, belief: Belief) -> str:
        """The belief in a few lines. If a domain defines it, agents see no more than this."""
        return values.show(values.normalise(belief))

    def parse(self, text: str) -> str:
        """The action in its one spelling. Raises `Illegal` if the text is not an action."""
        if not text.strip():
            raise RedFlag("the action is empty")
        return text.strip()

    @abstractmethod
    def predict(self, belief: Belief, action: str) -> Belief:
        """The world model: the belief after an action, before anything is observed.

        Raises `Illegal` where there is no outcome.
        """

    def forecast(self, belief: Belief, action: str) -> Forecast | None:
        """The world model, where a legal action can turn out in several ways."""
        return None

    def key(self, action: str, predicted: Belief) -> str:
        """What makes two proposals the same vote."""
        return action

    def verify(self, belief: Belief, action: str, predicted: Belief) -> Sequence[str]:
        """The verifier: each invariant or safety limit that the action would break."""
        return ()

    def perform(self, belief: Belief, action: str, predicted: Belief) -> Any:
        """The environment: what is observed once the action is taken.

        It runs once for each step, and again for the last one after a crash.
        """
        return predicted

    def update(self, belief: Belief, action: str, observation: Any) -> Belief:
        """The belief after an observation. Raises `Illegal` if it was impossible."""
        return observation

    def uncertainty(self, belief: Belief) -> float | None:
        """The belief's entropy in bits. Above a half, a step needs a debate."""
        return None

    def surprise(self, predicted: Belief, updated: Belief) -> bool:
        """Whether the outcome was so far from the prediction that the next step needs a debate."""
        return updated is not predicted and updated != predicted

    def parse_check(self, text: str) -> str:
        """The check in its one spelling. Raises `Illegal` if the text is not a check."""
        return text.strip()

    def holds(self, check: str, belief: Belief) -> bool:
        """Whether a check is true. Raises `Illegal` if it cannot be evaluated."""
        raise Illegal("this domain has no checks")

    def pins(self, check: str) -> frozenset[str]:
        """`{"*"}` if only right steps can make the check hold, so that it verifies them."""
        return frozenset()

    def dump(self, belief: Belief) -> str:
        """The belief as text, for checkpoints. Equal texts mean that a state has come again."""
        return values.dump(values.normalise(belief))

    def load(self, text: str) -> Belief:
        loaded: Any = values.load(text)
        return loaded

    def result(self, belief: Belief) -> Any:
        """What the run reports."""
        return belief

    # The rest is for the built-in domains, and may change. Their `pins` also name single parts.

    _fields: Fields = Fields()
    # How the samples of a vote are asked for and read, if not as a list of actions.
    _reply_format: "ReplyFormat | None" = None
    # Whether each branch of a run has a world of its own, so that the user may roll it back.
    _is_simulated: bool = False

    def _workflow(self, run: "Run", kind: str | None, has_steps: bool) -> "Workflow | None":
        """The workflow for a run, or None to have one chosen from the attributes above.

        `kind` is None at first. A workflow hands over to another by setting it in the root goal.
        """
        return None

    def _evaluator(self, run: "Run", case: DecisionInput) -> "Evaluator | None":
        """The evaluator for a decision that is not on an action of this domain, such as a plan."""
        return None

    def _doubt(
        self, step: "NextStep", action: str, evaluations: Mapping[str, Evaluation]
    ) -> "Doubt | None":
        """A sign that the winning action has misread its step. `evaluations` has its rivals too."""
        return None

    def _roll_back_to(self, belief: Belief) -> None:
        """Bring what lies outside the run in line with a belief that the user has gone back to."""
        return None

    def _shown(self, belief: Belief, window: ContextWindow, *beside: str) -> str:
        """The belief for a prompt: the domain's own `brief`, or else all of it."""
        if type(self).brief is Domain.brief:
            return window.show(values.normalise(belief), "the state", *beside)
        return window.fit(self.brief(belief), "the state", *beside)

    def _require_ready(self) -> None:
        """Raise `InputError` now, for what would stop a run before its first step."""
        return None

    def _open(self, workplace: RunContext) -> "Domain[Any]":
        """The domain for one run."""
        return self

    def _spec(self) -> dict[str, Any]:
        """Plain JSON, from which a reader of a run can build as much of the domain as it needs."""
        return {}

    def _noted(self, updated: Belief) -> Sequence[str]:
        """What the latest update of a belief had to assume."""
        return ()
