"""What a finished vote or debate tells its caller."""

from typing import Any

from ..engine.deciders.doubts import narrow_win
from ..engine.roles.debate_turns import backer_of, typical_wording, view_of, votes_of
from ..engine.runtime.run import Run
from ..state import chat
from ..state.debate import DebateView
from ..state.schemas import DebateState
from ..state.tally import lead
from ..state.text import storable

_UNCHECKED = "The samples all differ in wording. This is the most typical one, and is unchecked."


def declare(state: DebateState, run: Run) -> dict[str, Any]:
    """The vote graph's output."""
    view, margin = view_of(state), state["case"]["margin"]
    if ruling := state["ruling"]:
        reason = None if ruling["action"] else f"No answer: {ruling['reason']}."
        return _output(run, view, ruling["action"], reason, ruling.get("rung", "vote"))
    if view.has_quorum(margin):
        return _output(run, view, view.candidates()[0].action, None)
    if typical := typical_wording(state, run):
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
    backer = backer_of(view, action)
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
    elif action and not channels and narrow_win(action, votes_of(view)):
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


def _output(
    run: Run, view: DebateView, action: str | None, reason: str | None, decider: str = "vote"
) -> dict[str, Any]:
    notes = [("Shortened", what) for what in run.window.shortened]
    return {
        "status": "failed" if action is None else "succeeded",
        "reason": reason and storable(reason),
        "answer": action,
        "decided_by": {decider: 1} if action else {},
        "votes": votes_of(view),
        "shortened": run.window.shortened,
        "usage": run.sampler.meter.usage(),
        "messages": [chat.reply(action or reason or "", run.header["task"], notes)],
    }
