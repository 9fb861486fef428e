"""What a node works with, beside the graph's state."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...models import role_models
from ...state import critics
from ...state.context_window import ContextWindow
from ...state.decision_input import DecisionInput, Purpose
from ...state.escalation import DeciderName
from ...state.profile import Profile
from ...state.prompts import ROLES, Role, Speaker, filled
from ...state.schemas import RunConfig
from ...state.settings import Settings
from ...storage.journal import Journal
from ..domain.base import Domain, Example, SmallModelExample
from ..domain.evaluator import Evaluator
from .sampler import Sampler

if TYPE_CHECKING:
    from ..loop.workflow import Workflow


@dataclass
class CopyTimer:
    """When `listing` next copies the state: infinity if the run is not listed, None if unknown."""

    due: float | None = None


@dataclass(frozen=True)
class Run:
    """One run's collaborators, for as long as one call of its graph lasts."""

    header: RunConfig
    domain: Domain[Any]
    settings: Settings
    journal: Journal
    sampler: Sampler
    stop: threading.Event
    write: Callable[[dict[str, Any]], None]
    deciders: Sequence[Any]
    evaluators: Mapping[Purpose, type[Evaluator]] = field(default_factory=dict)
    forgetful: bool = False  # the checkpoints may outlast the journal
    is_served: bool = False  # its caller can read neither the store nor this machine's files
    is_async: bool = False  # its store is reached through the caller's event loop
    caller: str = ""  # whose memory it may use
    paused: threading.Event = field(default_factory=threading.Event)
    # Set once checks or labels have refuted the consolidator's rulings.
    discredited: threading.Event = field(default_factory=threading.Event)
    # Those that this call has made, by the root goal's `kind`.
    workflows: dict[str | None, "Workflow"] = field(default_factory=dict, init=False)
    # The journal's key for each fixed part of a prompt that this call has stored.
    frames: dict[tuple[Any, ...], str] = field(default_factory=dict, init=False)
    next_copy: CopyTimer = field(default_factory=CopyTimer, init=False)
    # Set once the state that this call began from, which a caller may have edited, is checked.
    state_checked: threading.Event = field(default_factory=threading.Event, init=False)

    @property
    def window(self) -> ContextWindow:
        return self.sampler.window

    def evaluator(self, case: DecisionInput) -> Evaluator:
        """The evaluator for a debate: the one that the domain names, or else the graph's."""
        domain, kind = self.domain, self._evaluator_type(case)
        named = domain._evaluator(self, case)
        return named or kind(domain, case, domain.load(case["belief"]), foresees=True)

    def vote_evaluator(self, case: DecisionInput, belief: Any) -> Evaluator:
        """The evaluator for a vote on an action, given the case's belief as it was loaded."""
        return self._evaluator_type(case)(self.domain, case, belief)

    def _evaluator_type(self, case: DecisionInput) -> type[Evaluator]:
        return self.domain._action_evaluator or self.evaluators.get(case["purpose"], Evaluator)

    def profile(self, role: Speaker | None = None) -> Profile:
        """What all the models of a role can take, or all those of the run."""
        return self.sampler.gateway.profile(role)

    def shown(self, belief: Any, *beside: str) -> str:
        """A belief for a prompt that also holds the texts `beside`, and the task."""
        return self.domain._shown(belief, self.window, self.header["task"], *beside)

    @property
    def reply_tokens(self) -> int:
        """The room that a reply is given at first."""
        first = self.profile().reply_tokens
        return min(first, self.settings.max_reply_tokens or first)

    @property
    def repairs(self) -> bool:
        """Whether the strategy debates and repairs, as opposed to only sampling."""
        return self.settings.strategy in ("tac", "debate")

    @property
    def reviews(self) -> bool:
        """Unless the user asks for them, reviews are held only where they could change a step."""
        is_wanted = self.settings.checks != "auto" or self.trusts_consolidator
        return self.repairs and self.settings.advocates > 0 and is_wanted

    @property
    def trusts_consolidator(self) -> bool:
        """Whether its opinion may overrule a vote, by its profile and its record on this run."""
        return self.profile("consolidator").trusted_critic and not self.discredited.is_set()

    def critic_weights(self, records: Sequence[critics.CriticRecord] = ()) -> list[float]:
        """What each advocate's objection counts for on a split vote, given the records so far."""
        count, is_trusted = self.settings.advocates, self.profile("advocate").trusted_critic
        weights: list[float] = []
        for agent in range(count):
            is_other = self.sampler.gateway.is_other_model(agent)
            prior = is_trusted * (critics.OTHER_MODEL if is_other else critics.OWN_MODEL)
            weights.append(round(critics.weight(prior, *records[agent : agent + 1]) / count, 4))
        return weights if any(weights) else []

    def persona(self, role: Role, agent: int) -> str:
        """The user's persona for an agent, or an empty text."""
        personas = self.header.get("personas", {}).get(role)
        return personas[agent % len(personas)] if personas else ""

    @cached_property
    def has_panel(self) -> bool:
        return role_models.has_panel(self.sampler.gateway.endpoints, self.settings.strategy)

    @cached_property
    def has_expert(self) -> bool:
        return role_models.has_expert(self.sampler.gateway.endpoints, self.settings.strategy)

    @property
    def first_decider(self) -> DeciderName:
        """The cheapest decider that may take a step which no check ahead will confirm."""
        return "debate" if self.settings.strategy == "debate" else "vote"

    def own_prompt(self, role: Role, rules: str) -> str | None:
        """The user's text for a role, if there is one."""
        own = self.settings.prompts.get(role)
        return filled(own["system"], rules) if own and "system" in own else None

    def told(self, role: Role, rules: str) -> str:
        """A role's standing instructions: the user's text around the rules, or the rules alone."""
        return self.own_prompt(role, rules) or rules

    def policy(self, role: Role = "worker") -> str:
        """The user's text for the proposers, for a critic who is not shown their rules."""
        own = (self.own_prompt(role, "") or "").strip()
        return own and f"The workers were told: {own}"

    def examples_for(self, role: Speaker, examples: Sequence[Example]) -> tuple[Example, ...]:
        """Those of a domain's examples that the models of a role need."""
        takes_all = self.profile(role).needs_examples
        return tuple(e for e in examples if takes_all or not isinstance(e, SmallModelExample))

    @cached_property
    def own_examples(self) -> dict[Role, tuple[Example, ...]]:
        given = {role: self.settings.prompts.get(role, {}).get("examples", ()) for role in ROLES}
        return {role: tuple(Example(**e) for e in given[role]) for role in ROLES}

    def emit(self, event: str, **details: Any) -> None:
        """Send progress to the `custom` stream."""
        self.write({"event": event, **details})
