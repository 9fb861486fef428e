"""The nodes and edges that only the vote and deliberation graphs have, such as their output."""

from typing import Any

from langgraph.types import Send

from ..engine.deciders.cascade import narrow_win
from ..engine.deciders.outputs import OutputVotes
from ..engine.roles import debate_turns, worker
from ..engine.roles.debate_turns import view_of
from ..engine.runtime.run import Run
from ..state import chat
from ..state.debate import DebateView
from ..state.errors import PauseRun
from ..state.schemas import DebateState
from ..state.tally import is_scattered, lead, next_wave
from ..state.text import SENTENCE, storable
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
    if ruling := state["ruling"]:
        reason = None if ruling["action"] else f"No answer: {ruling['reason']}."
        return _output(run, view, ruling["action"], reason, ruling.get("rung", "vote"))
    if view.has_quorum(margin):
        return _output(run, view, view.candidates()[0].action, None)
    if typical := _typical_wording(state, run):
        return _output(run, view, typical, _UNCHECKED)
    refusals = "; ".join(view.refusals()[:3])
    reason = (
        f"No quorum: after {len(state['proposals'])} samples the lead was "
        f"{lead(view.counts())}, and {margin} wins."
        + (f" Samples were thrown away because {refusals}." if refusals else "")
    )
    return _output(run, view, None, next(iter(state["halts"]), reason))


def answer(state: DebateState, run: Run) -> dict[str, Any]:
    """The deliberation graph's output."""
    state = debate.examined(state, run)
    view, ruling = view_of(state), state["ruling"]
    if ruling is None:
        empty: dict[str, Any] = {
            "reasoning": "",
            "objections": [],
            "dissent": [],
            "assumptions": [],
        }
        empty["channels"] = None
        return {**_output(run, view, None, state["halts"][0]), **empty}
    action = ruling["action"]
    backer = view.backer_of(action)
    live = {objection["id"] for objection in view.live_objections()}

    def fate(name: str) -> str:
        if name in state["refuted"]:
            return f"dropped: {state['refuted'][name]}"
        return (
            "upheld" if name in ruling["upheld"] else "overruled" if name in live else "withdrawn"
        )

    is_settled = ruling["agreed"] or action is None or ruling.get("won")
    unsure = [] if is_settled else ["The workers reached no quorum."]
    if (channels := ruling.get("channels")) and not channels["agreed"]:
        unsure = ["The working in words and the program did not agree."]
    elif action and not channels and narrow_win(action, view.votes()):
        unsure.append("Little more than half of the samples, or fewer, gave this answer.")
    reasons = [
        backer.get("reasoning", "") if backer else ruling.get("reasoning"),
        f"Ruling: {ruling['reason']}.",
    ]
    shown = ("against", "flaw", "quote", "check", "alternative")
    return {
        **_output(
            run,
            view,
            action,
            None if action else f"No answer: {ruling['reason']}.",
            ruling.get("rung", "debate"),
        ),
        "reasoning": " ".join(filter(None, reasons)),
        "channels": channels,
        "objections": [
            {**{name: objection[name] for name in shown}, "outcome": fate(objection["id"])}
            for objection in view.objections
        ],
        "dissent": [*unsure, *ruling["dissent"]],
        "assumptions": backer.get("assumptions", []) if backer else [],
    }


def _typical_wording(state: DebateState, run: Run) -> str | None:
    """The most typical answer, if the answers are sentences that more samples would not settle."""
    view, evaluator = view_of(state), run.evaluator(state["case"])
    if not (votes := view.votes()) or any(len(answer.split()) < SENTENCE for answer in votes):
        return None
    is_spent = not next_wave(view.counts(), state["case"]["margin"], len(view.proposals))
    if not (is_spent or is_scattered(view.counts())) or evaluator.choices:
        return None
    return OutputVotes(evaluator, view.evaluations, votes.items()).typical()


def _output(
    run: Run, view: DebateView, action: str | None, reason: str | None, decider: str = "vote"
) -> dict[str, Any]:
    notes = [("Shortened", what) for what in run.window.shortened]
    return {
        "status": "failed" if action is None else "succeeded",
        "reason": reason and storable(reason),
        "answer": action,
        "decided_by": {decider: 1} if action else {},
        "votes": view.votes(),
        "shortened": run.window.shortened,
        "usage": run.sampler.meter.usage(),
        "messages": [chat.reply(action or reason or "", run.header["task"], notes)],
    }
