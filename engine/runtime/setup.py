"""Holds what a graph is built with, and says what a caller's `context` may change of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel

from ...models.role_models import RoleModels
from ...state.decision_input import Purpose
from ...state.schemas import RunConfig
from ...state.settings import Settings
from ...state.steps import Step
from ..domain.base import Domain
from ..domain.evaluator import Evaluator


@dataclass(frozen=True)
class Job:
    """The domain and settings of a run, with a task and steps for an input that has none."""

    domain_for: Callable[[RunConfig], Domain[Any]]
    settings: Settings
    task: str | None = None
    steps: Sequence[Step] = ()
    notes: Sequence[str] = ()  # the assumptions that were made in reading it
    system_prompt: str = ""
    personas: Mapping[str, list[str]] = field(default_factory=dict)  # by role


@dataclass(frozen=True)
class GraphSetup:
    """The parts that every run of one graph shares.

    It offers one job and one set of models, and allows any settings. A server's subclass offers
    several to pick from, and limits the settings.
    """

    role_models: RoleModels
    job: Job
    store: BaseStore | None = None
    journals: bool = True  # a single question leaves nothing in a parent's store
    is_served: bool = False  # its callers must not see each other's data
    context_schema: type[BaseModel] = Settings
    deciders: Sequence[Any] = ()  # deciders that come before any model is asked
    # By the purpose of a decision, for a domain that names no evaluator itself.
    evaluators: Mapping[Purpose, type[Evaluator]] = field(default_factory=dict)
    # Lets a run that has a saver but no store be resumed in the same process.
    memory: BaseStore = field(default_factory=InMemoryStore)

    def overrides(self, context: object) -> dict[str, Any]:
        """Return the settings that a `context` sets. A parent graph's own context sets none."""
        if not isinstance(context, self.context_schema):
            return {}
        return context.model_dump(exclude_unset=True, include={*Settings.model_fields})

    def picks(self, context: object) -> dict[str, str]:
        """Return the names of the job and the model that a `context` picks for a new run."""
        return {}

    def job_for(self, picks: dict[str, str]) -> Job:
        return self.job

    def job_in(self, context: object) -> Job:
        """Return the job of a new run, with whatever a `context` may add to it."""
        return self.job_for(self.picks(context))

    def role_models_for(self, picks: dict[str, str]) -> RoleModels:
        return self.role_models

    def allowed(self, picks: dict[str, str], settings: Settings) -> Settings:
        """Return the settings as far as a caller may have them."""
        return settings
