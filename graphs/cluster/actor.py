"""The Ray actor that holds what the blocks of a job share: its limits, and finished answers."""

import pickle
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...models.shared_limits import JobLimits
from ...state.settings import Settings


class SharedState:
    """Ray loses finished blocks with their node, and rebuilds them whenever they are next read.

    So a job's answers and limits are kept after it ends, and such a block is not paid for again.
    """

    def __init__(self) -> None:
        self._jobs: dict[str, JobLimits] = {}
        self._finished: dict[str, ray.ObjectRef] = {}

    def open(self, job: str, settings: Settings) -> None:
        self._jobs[job] = JobLimits(settings)

    def call(self, job: str, method: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(self._jobs[job], method)(*arguments)

    def keep(self, key: str, packed: bytes) -> None:
        self._finished[key] = ray.put(packed)  # in this node's store, which spills to disk

    def recall(self, key: str) -> bytes | None:
        return ray.get(self._finished[key]) if key in self._finished else None


@dataclass(frozen=True)
class ActorLink:
    actor: Any
    job: str

    def ask(self, method: str, *arguments: Any) -> Any:
        return _awaited(self.actor.call.remote(self.job, method, arguments))

    def tell(self, method: str, *arguments: Any) -> None:
        self.actor.call.remote(self.job, method, arguments)

    def keep(self, digest: str, added: pa.Table) -> None:
        _awaited(self.actor.keep.remote(self.job + digest, zlib.compress(pickle.dumps(added))))

    def recall(self, digest: str) -> pa.Table | None:
        packed = _awaited(self.actor.recall.remote(self.job + digest))
        return None if packed is None else pickle.loads(zlib.decompress(packed))


def _awaited(answer: ray.ObjectRef) -> Any:
    """Under `ray.get`, Ray would take the block for idle, and start another on its CPU."""
    return answer.future().result()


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
    return ray.remote(SharedState).options(num_cpus=0, scheduling_strategy=here).remote()
