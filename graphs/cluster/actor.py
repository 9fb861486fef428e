"""The Ray actor that holds the budgets and the rate limits of a driver's jobs."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...models.shared_limits import JobLimits
from ...state.settings import Settings


class Limits:
    """A job's limits are kept after it ends, since Ray may yet rebuild a block that it lost."""

    def __init__(self) -> None:
        self._jobs: dict[str, JobLimits] = {}

    def open(self, job: str, settings: Settings) -> None:
        self._jobs[job] = JobLimits(settings)

    def call(self, job: str, method: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(self._jobs[job], method)(*arguments)


@dataclass(frozen=True)
class ActorLink:
    actor: Any
    job: str

    def ask(self, method: str, *arguments: Any) -> Any:
        # Under `ray.get`, Ray would take the block for idle, and start another on its CPU.
        return self.actor.call.remote(self.job, method, arguments).future().result()

    def tell(self, method: str, *arguments: Any) -> None:
        self.actor.call.remote(self.job, method, arguments)


def open_limits(job: str, settings: Settings) -> ActorLink:
    context = ray.get_runtime_context()
    actor = _actor(context.get_node_id(), context.get_job_id())
    ray.get(actor.open.remote(job, settings))
    return ActorLink(actor, job)


@cache
def _actor(node: str, ray_job: str) -> Any:
    """One for each connection to Ray, on the driver's own node, which no job outlives anyway.

    It is never restarted, because a new one would grant the whole budget again.
    """
    here = NodeAffinitySchedulingStrategy(node, soft=False)
    return ray.remote(Limits).options(num_cpus=0, scheduling_strategy=here).remote()
