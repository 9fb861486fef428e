"""The edges that depend on the state."""

from collections.abc import Callable, Collection

from ..state.schemas import SolverState

_ACTS_ON = {"plan": "split", "waypoints": "split", "step": "execute", "dispute": "amend"}


def by_next_node(direct: Collection[str]) -> Callable[[SolverState], str]:
    return lambda state: to if (to := state["agenda"]["to"]) in direct else "work"


def by_purpose(state: SolverState) -> str:
    return _ACTS_ON[state["debate"]["purpose"]] if state["debate"] else "pause"
