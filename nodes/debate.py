"""The nodes of the vote and deliberation graphs."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from ..engine.domain.evaluator import evaluator_of
from ..engine.roles import advocate, consolidator, worker, world_model
from ..engine.roles.debate_turns import Brief, is_heard, view_of
from ..engine.roles.verifier import refutation
from ..engine.runtime.run import Run
from ..state.errors import PauseRun
from ..state.schemas import DebateState

Update = dict[str, Any]
S = TypeVar("S")


def _may_pause(node: Callable[[S, Run], Update]) -> Callable[[S, Run], Update]:
    """An exception in one branch would cancel its siblings, and lose the replies they paid for."""

    @wraps(node)
    def guarded(state: S, run: Run) -> Update:
        try:
            return node(state, run)
        except PauseRun as halt:
            return {"halts": [str(halt)]}

    return guarded


@_may_pause
def vote(brief: Brief, run: Run) -> Update:
    evaluator = evaluator_of(run.domain, brief["case"])
    seat, wave = brief["seat"], brief["wave"]
    tier = "debate" if brief.get("plain") else "vote"
    reply = worker.sample(evaluator, run, f"{seat} {wave}", tier, seat, brief["notes"])
    proposal = worker.as_proposal(evaluator, reply, seat, wave)
    return {"proposals": [{**proposal, "plain": True} if brief.get("plain") else proposal]}


@_may_pause
def propose(brief: Brief, run: Run) -> Update:
    if brief.get("plain"):
        return vote(brief, run)
    evaluator = evaluator_of(run.domain, brief["case"])
    proposal = worker.propose(evaluator, run, brief["seat"], brief["wave"], brief["notes"])
    run.emit("proposal", worker=brief["seat"] + 1, action=proposal["action"])
    return {"proposals": [proposal]}


def screen(state: DebateState, run: Run) -> Update:
    """Merge equal proposals and veto illegal ones, before any critique is paid for."""
    evaluator, findings = evaluator_of(run.domain, state["case"]), state["findings"]
    new = [action for action in view_of(state).actions() if action not in findings]
    return {"findings": {**findings, **{action: evaluator.examine(action) for action in new}}}


@_may_pause
def critique(brief: Brief, run: Run) -> Update:
    evaluator = evaluator_of(run.domain, brief["case"])
    objections = advocate.critique(evaluator, run, brief["seat"], brief["listing"])
    run.emit("critique", advocate=brief["seat"] + 1, objections=[o["flaw"] for o in objections])
    return {"raised": objections}


def simulate(state: DebateState, run: Run) -> Update:
    """The world model predicts the debate's alternatives and revisions, and may offer its own."""
    evaluator, view = evaluator_of(run.domain, state["case"]), view_of(state)
    raised, findings = world_model.objections(evaluator, view), state["findings"]
    actions = [*view.actions(), *(objection["alternative"] for objection in raised)]
    new = {action: evaluator.simulate(action) for action in actions if action not in findings}
    return {"findings": {**findings, **new}, "raised": raised}


def verify(state: DebateState, run: Run) -> Update:
    """The verifier judges the new predictions, and the evidence of each objection."""
    evaluator = evaluator_of(run.domain, state["case"])
    findings = {
        action: finding if finding.get("verified") else evaluator.verify(action, finding)
        for action, finding in state["findings"].items()
    }
    objections = view_of(state).objections
    verdicts = {o["id"]: refutation(evaluator, o, findings, run.header) for o in objections}
    return {"findings": findings, "refuted": {id_: why for id_, why in verdicts.items() if why}}


@_may_pause
def interrogate(state: DebateState, run: Run) -> Update:
    evaluator = evaluator_of(run.domain, state["case"])
    questions = consolidator.interrogate(evaluator, run, view_of(state), state["round"])
    for question in questions:
        run.emit("question", to=question["to"], seat=question["seat"] + 1, text=question["text"])
    return {"questions": questions, "round": state["round"] + 1}


@_may_pause
def testify(brief: Brief, run: Run) -> Update:
    role = worker if brief["question"]["to"] == "worker" else advocate
    evaluator = evaluator_of(run.domain, brief["case"])
    return {"testimony": [role.testify(evaluator, run, brief["question"], brief["own"])]}


@_may_pause
def rule(state: DebateState, run: Run) -> Update:
    if state["halts"]:
        return {}
    evaluator = evaluator_of(run.domain, state["case"])
    ruling = consolidator.decide(evaluator, run, view_of(state), hear=is_heard(state, run))
    run.emit("ruling", action=ruling["action"], reason=ruling["reason"])
    return {"ruling": ruling}
