"""The edges that depend on the state."""

from collections.abc import Callable, Collection

from langgraph.types import Send

from ..engine.roles.debate_turns import (
    may_question,
    next_advocates,
    next_witnesses,
    next_workers,
    typical_wording,
    view_of,
)
from ..engine.runtime.run import Run
from ..state.schemas import DebateState, SolverState
from ..state.tally import is_scattered

_ACTS_ON = {"plan": "split", "waypoints": "split", "step": "execute", "dispute": "amend"}


def to_workers(state: DebateState, run: Run) -> list[Send]:
    workers = next_workers(state, run, opening=run.settings.workers)
    return [Send("worker", agent_input) for agent_input in workers]


def after_pose(state: DebateState, run: Run) -> list[Send] | str:
    return "answer" if state["ruling"] or state["halts"] else to_workers(state, run)


def after_screen(state: DebateState, run: Run) -> list[Send] | str:
    """More workers until the vote has a quorum or no hope of one, then the advocates."""
    scattered = is_scattered(view_of(state).counts())
    return (
        ([] if scattered else to_workers(state, run))
        or [Send("advocate", agent_input) for agent_input in next_advocates(state, run)]
        or "world_model"
    )


def after_verifier(state: DebateState, run: Run) -> str:
    return "interrogate" if may_question(state, run) else "consolidator"


def to_witnesses(state: DebateState, run: Run) -> list[Send] | str:
    return [
        Send("testify", agent_input) for agent_input in next_witnesses(state, run)
    ] or "consolidator"


def next_wave(state: DebateState, run: Run) -> list[Send] | str:
    if typical_wording(state, run):
        return "declare"
    opening = 0 if state["ruling"] else state["case"]["margin"]
    workers = next_workers(state, run, opening=opening)
    return [Send("worker", agent_input) for agent_input in workers] or "declare"


def by_next_node(direct: Collection[str]) -> Callable[[SolverState], str]:
    return lambda state: to if (to := state["agenda"]["to"]) in direct else "work"


def by_purpose(state: SolverState) -> str:
    return _ACTS_ON[state["debate"]["purpose"]] if state["debate"] else "pause"
