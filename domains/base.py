"""What the loop needs to know about a kind of problem."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..state import values
from ..state.errors import Illegal, RedFlag
from ..state.sheet import Shelf

Belief = TypeVar("Belief")

# Stands for all of a belief, in what `changed` and `pins` return.
EVERYTHING = frozenset({"*"})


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


@dataclass(frozen=True)
class Workplace:
    """What one call of a graph lends to its domain."""

    run_id: str
    shelf: Shelf
    stop: threading.Event
    loop: asyncio.AbstractEventLoop | None = None  # the caller's, if the call is asynchronous


class Domain(ABC, Generic[Belief]):
    """A kind of problem: its rules, its world model and its verifier.

    A belief is what is known of the world; a known state is the simplest belief. Beliefs are
    never changed in place, and an action is always one string. No method may call a model or
    have an effect outside the process, since any of them may run many times for one step.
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
    #: Whether a task in words is first turned into a list of steps. Otherwise the workers head
    #: straight for `goal`.
    lists_steps: bool = False
    #: What a planner is told: how to write steps, or checks that serve as waypoints. A goal
    #: is never split without it.
    planning: str | None = None
    planning_examples: Sequence[Example] = ()

    @abstractmethod
    def start(self) -> Belief:
        """The belief before the first step."""

    @abstractmethod
    def predict(self, belief: Belief, action: str) -> Belief:
        """The world model. Raises `Illegal` or `MissingFact` where there is no outcome."""

    def _open(self, workplace: Workplace) -> "Domain[Any]":
        """The domain for one run. Only the built-in ones that use the journal need their own."""
        return self

    def brief(self, belief: Belief) -> str:
        """The belief in a line or two, for the agents."""
        return values.show(values.normalise(belief))

    def setting(self, belief: Belief) -> str:
        """What a planner of steps should know of the start."""
        return f"At the start: {self.brief(belief)}"

    def example_for(self, belief: Belief, step: str) -> Example | None:
        """An example that resembles this step, to be shown after the fixed ones."""
        return None

    def parse(self, text: str) -> str:
        """The action in its one spelling. Raises `RedFlag` if the text is not an action."""
        if not text.strip():
            raise RedFlag("the action is empty")
        return text.strip()

    def key(self, action: str, predicted: Belief) -> str:
        """What makes two proposals the same vote."""
        return action

    def verify(self, belief: Belief, action: str, predicted: Belief) -> Sequence[str]:
        """The verifier: each invariant or safety limit that the action would break."""
        return ()

    def perform(self, belief: Belief, action: str, predicted: Belief) -> Any:
        """The environment: what is observed once the action is taken."""
        return predicted

    def update(self, belief: Belief, action: str, observation: Any) -> Belief:
        """The belief after an observation. Raises `Illegal` if it was impossible."""
        return observation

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
        """The parts of the belief that can have only one value if the check holds."""
        return frozenset()

    def parts(self, belief: Belief) -> frozenset[str]:
        """The names that `pins`, `changed` and `reads` use for the parts of this belief."""
        return EVERYTHING

    def reads(self, action: str) -> frozenset[str]:
        """The parts of the belief that an action's outcome depends on."""
        return EVERYTHING

    def is_free_text(self, before: Belief, after: Belief) -> bool:
        """Whether the outcome is a wording, on which right samples need not agree."""
        return False

    def changed(self, before: Belief, after: Belief) -> frozenset[str]:
        """The parts of the belief that a step changed."""
        return EVERYTHING

    def assumed(self, belief: Belief, action: str, given: str) -> Sequence[str]:
        """What an action rests on that neither the belief nor the `given` text supplies."""
        return ()

    def verify_plan(self, task: str, steps: Sequence[str]) -> Sequence[str]:
        """What a planner's list of steps plainly gets wrong about the task."""
        return ()

    def dump(self, belief: Belief) -> str:
        """The belief as text, for checkpoints. Equal texts mean that a state has come again."""
        return values.dump(values.normalise(belief))

    def load(self, text: str) -> Belief:
        loaded: Any = values.load(text)
        return loaded

    def result(self, belief: Belief) -> Any:
        """What the run reports."""
        return belief
