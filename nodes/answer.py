"""The nodes and edges that only the vote and deliberation graphs have, such as their output."""

from functools import partial
from typing import Any

from langgraph.types import Send

from ..engine.deciders.outputs import OutputVotes
from ..engine.roles import debate_turns, worker
from ..engine.roles.debate_turns import view_of
from ..engine.runtime.run import Run
from ..jobs.question import report
from ..state.errors import PauseRun
from ..state.schemas import DebateState
from ..state.tally import is_scattered, lead, next_wave
from . import debate

_UNCHECKED = "The samples all differ in wording. This is the most typical one, and is unchecked."


def vote(given: Any, run: Run) -> dict[str, Any]:
    """The vote graph's worker, which draws one sample."""
    evaluator, agent, wave = run.evaluator(given["case"]), given["seat"], given["wave"]
    try:
        reply = worker.sample(evaluator, run, f"{agent} {wave}", "vote", agent, given["notes"])
    except PauseRun as pause:
        return {"halts": [str(pause)]}
    return {"proposals": [worker.as_proposal(evaluator, reply, agent, wave)]}


def to_voters(state: DebateState, run: Run) -> list[Send] | str:
    """The vote graph's next wave, until an answer leads by the margin or more are in vain."""
    state = debate.examined(state, run)
    if state["ruling"] or _typical_wording(state, run):
        return "declare"
    workers = debate_turns.next_workers(state, run, opening=state["case"]["margin"])
    return debate.sends("worker", workers, state) or "declare"


def after_pose(state: DebateState, run: Run) -> list[Send] | str:
    return "answer" if state["ruling"] or state["halts"] else debate.to_workers(state, run)


def declare(state: DebateState, run: Run) -> dict[str, Any]:
    """The vote graph's output."""
    state = debate.examined(state, run)
    view, margin = view_of(state), state["case"]["margin"]
    output = partial(report.of_vote, run, view)
    if ruling := state["ruling"]:
        reason = None if ruling["action"] else f"No answer: {ruling['reason']}."
        decider = ruling.get("rung", "vote")
        return output(ruling["action"], reason, agreed=ruling["agreed"], decider=decider)
    if view.has_quorum(margin):
        return output(view.candidates()[0].action, None, agreed=margin > 1)
    if typical := _typical_wording(state, run):
        return output(typical, _UNCHECKED, agreed=False)
    refusals = "; ".join(view.refusals()[:3])
    reason = (
        f"No quorum: after {len(state['proposals'])} samples the lead was "
        f"{lead(view.counts())}, and {margin} wins."
        + (f" Samples were thrown away because {refusals}." if refusals else "")
    )
    return output(None, next(iter(state["halts"]), reason), agreed=False)


def answer(state: DebateState, run: Run) -> dict[str, Any]:
    """The deliberation graph's output."""
    state = debate.examined(state, run)
    if ruling := state["ruling"]:
        return report.of_ruling(run, view_of(state), ruling, state["case"]["margin"])
    return report.of_pause(run, view_of(state), state["halts"][0])


def _typical_wording(state: DebateState, run: Run) -> str | None:
    """The most typical answer, if the answers are texts that more samples would not settle."""
    view, evaluator = view_of(state), run.evaluator(state["case"])
    votes, margin = view.votes(), state["case"]["margin"]
    is_spent = not next_wave(view.counts(), margin, len(view.proposals))
    if not votes or not (is_spent or is_scattered(view.counts())):
        return None
    if evaluator.value_schema and (standing := view.standing(margin)):
        return standing.action
    if not all(map(evaluator.is_open, votes)):
        return None
    return OutputVotes(evaluator, view.evaluations, votes.items()).typical()
