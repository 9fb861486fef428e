"""The solver's way into and out of a debate, and the nodes that act on a plan or a dispute."""

from typing import Any

from ..engine.deciders.cascade import hold
from ..engine.deciders.vote import SamplesNeeded
from ..engine.loop.revise import settle_dispute
from ..engine.loop.steps import is_short
from ..engine.roles.debate import Update, transcript
from ..engine.roles.debate_turns import view_of
from ..engine.runtime.run import Run
from ..engine.runtime.working_state import WorkingState
from ..jobs.choose import reviewable_of, workflow_of
from ..state.debate import Transcript
from ..state.decision_input import DecisionInput
from ..state.errors import PauseRun
from ..state.goals import pausing
from ..state.schemas import SolverState, no_debate
from ..storage.texts import packed, unpacked
from . import debate


def deliberate(state: SolverState, run: Run) -> Update:
    """Open a debate for the nodes to hold. In a long run, hold all of it here."""
    working, case = WorkingState(state, run), case_of(state)
    run.emit("debate", purpose=case["purpose"], step=case.get("step", working.step) + 1)
    if is_short(working) and run.repairs:
        if (held := state.get("case")) and held["id"] == case["id"]:
            return {"case": held}  # it goes on after a pause
        return {**no_debate(), "case": case, "discredited": run.discredited.is_set()}
    try:
        held = hold(unpacked(case, run.journal), run, [] if is_short(working) else None)
        return {"debate": packed(held, run.journal)}
    except SamplesNeeded as needed:  # the strategy votes in place of a debate
        return {**no_debate(), "agenda": {**needed.vote, "case": case}}
    except PauseRun as pause:
        return {"agenda": pausing(pause, state["agenda"]), "debate": None}


def consolidator(state: SolverState, run: Run) -> Update:
    """Rule on the debate, or pause the run if a model could not be called."""
    update = debate.consolidator(state, run)
    if halts := update.get("halts") or state["halts"]:
        return {**_before_halt(state, run), "agenda": pausing(halts[0], state["agenda"])}
    return {**update, "ruled_for": update["ruling"]["action"]} if "ruling" in update else update


def _before_halt(state: SolverState, run: Run) -> Update:
    """Take back the wave that was cut short, and keep the turns before it, with any edits.

    On resume the whole wave is sent again. The sampler still has the replies that were paid for.
    """
    update: Any = {"halts": []}
    answers = [said for said in state["testimony"] if said["round"] == state["round"] - 1]
    if cut := [p["wave"] for p in state["proposals"] if "halted" in p]:
        update["proposals"] = [p for p in state["proposals"] if p["wave"] < cut[0]]
    elif 0 < len(state["critics"]) < run.settings.advocates:
        update["critics"], update["raised"] = [], []
    elif state["round"] and not 0 < len(state["questions"]) <= len(answers):
        # A round in which nothing was asked is taken again too, or another would follow it.
        update["round"], update["questions"] = state["round"] - 1, []
        update["testimony"] = [t for t in state["testimony"] if t["round"] < update["round"]]
    left = view_of(state | update).actions()
    return {**update, "findings": {a: found for a, found in state["findings"].items() if a in left}}


def split(state: SolverState, run: Run) -> Update:
    """Turn the planner's ruling into goals."""
    working = WorkingState(state, run)
    try:
        held = ruled_debate(state, run)
    except SamplesNeeded as needed:  # an edit has opened the vote again
        return {"agenda": {**needed.vote, "case": case_of(state)}}
    working.log(held["purpose"], **held)
    return no_debate() | working.update(workflow_of(working).adopt_plan(working, held))


def amend(state: SolverState, run: Run) -> Update:
    """Act on the ruling over a finished step that was disputed."""
    working, case = WorkingState(state, run), unpacked(case_of(state), run.journal)
    next_node = settle_dispute(working, reviewable_of(working), case, ruled_debate(state, run))
    return no_debate() | working.update(next_node)


def case_of(state: SolverState) -> DecisionInput:
    """The case that the vote or debate in progress is to decide."""
    case = state["agenda"].get("case")
    assert case is not None
    return case


def ruled_debate(state: SolverState, run: Run) -> Transcript:
    """The transcript of the debate that has just ended, with whatever a person has edited."""
    if state["debate"]:
        return state["debate"]
    if run.repairs:
        held = transcript(debate.verified(state, run))
        if held["ruling"]["action"] != state["ruled_for"]:
            held["ruling"] = {**held["ruling"], "agreed": True, "by_user": True}
        return packed(held, run.journal)
    return packed(hold(unpacked(case_of(state), run.journal), run, state["proposals"]), run.journal)
