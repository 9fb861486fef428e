"""What a finished vote or debate tells its caller."""

from typing import Any

from langchain_core.messages import AIMessage

from ..state.debate import Docket, Proposal
from ..state.schemas import DebateState
from ..state.tally import lead
from ..state.text import storable
from .debate import docket_of
from .run import Run


def votes_of(docket: Docket) -> dict[str, int]:
    return {c.action: c.votes for c in docket.candidates() if c.votes}


def backer_of(docket: Docket, action: str | None) -> Proposal | None:
    """The first worker who proposed the action, or one with the same outcome."""
    key = docket.key(action)
    return next((p for p in docket.proposals if key and docket.key(p["action"]) == key), None)


def transcript(state: DebateState) -> dict[str, Any]:
    """A debate as the solver acts on it and the journal keeps it."""
    docket, ruling = docket_of(state), state["ruling"]
    backer = backer_of(docket, ruling["action"] if ruling else None)
    return {
        "halt": next(iter(state["halts"]), None),
        "ruling": ruling,
        "votes": votes_of(docket),
        "assumptions": backer.get("assumptions", []) if backer else [],
        "earlier": dict(docket.earlier),
        "proposals": state["proposals"],
        "objections": list(docket.objections),
        "refuted": state["refuted"],
        "testimony": state["testimony"],
        "findings": state["findings"],
    }


def declare(state: DebateState, run: Run) -> dict[str, Any]:
    """The vote graph's output."""
    docket, margin = docket_of(state), state["case"]["margin"]
    if docket.has_quorum(margin):
        return _output(run, docket, docket.candidates()[0].action, None)
    refusals = "; ".join(docket.refusals()[:3])
    reason = (
        f"No quorum: after {len(state['proposals'])} samples the lead was "
        f"{lead(docket.counts())}, and {margin} wins."
        + (f" Samples were thrown away because {refusals}." if refusals else "")
    )
    return _output(run, docket, None, next(iter(state["halts"]), reason))


def answer(state: DebateState, run: Run) -> dict[str, Any]:
    """The deliberation graph's output."""
    docket, ruling = docket_of(state), state["ruling"]
    if ruling is None:
        empty = {"reasoning": "", "objections": [], "dissent": [], "assumptions": []}
        return {**_output(run, docket, None, state["halts"][0]), **empty}
    action = ruling["action"]
    backer = backer_of(docket, action)
    live = {objection["id"] for objection in docket.live_objections()}

    def fate(name: str) -> str:
        if name in state["refuted"]:
            return f"dropped: {state['refuted'][name]}"
        return (
            "upheld" if name in ruling["upheld"] else "overruled" if name in live else "withdrawn"
        )

    unsure = [] if ruling["agreed"] or action is None else ["The workers reached no quorum."]
    reasons = [backer.get("reasoning", "") if backer else "", f"Ruling: {ruling['reason']}."]
    shown = ("against", "flaw", "quote", "check", "alternative")
    return {
        **_output(run, docket, action, None if action else f"No answer: {ruling['reason']}."),
        "reasoning": " ".join(filter(None, reasons)),
        "objections": [
            {**{name: objection[name] for name in shown}, "outcome": fate(objection["id"])}
            for objection in docket.objections
        ],
        "dissent": [*unsure, *ruling["dissent"]],
        "assumptions": backer.get("assumptions", []) if backer else [],
    }


def _output(run: Run, docket: Docket, action: str | None, reason: str | None) -> dict[str, Any]:
    return {
        "status": "failed" if action is None else "succeeded",
        "reason": reason and storable(reason),
        "answer": action,
        "votes": votes_of(docket),
        "usage": run.panel.meter.usage(),
        "messages": [AIMessage(action or reason or "")],
    }
