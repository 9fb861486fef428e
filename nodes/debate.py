"""The nodes of the vote and deliberation graphs."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from ..engine.roles import advocate, consolidator, worker, world_model
from ..engine.roles.debate_turns import AgentInput, is_heard, view_of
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
def vote(agent_input: AgentInput, run: Run) -> Update:
    evaluator = run.evaluator(agent_input["case"])
    seat, wave = agent_input["seat"], agent_input["wave"]
    tier = "debate" if agent_input.get("plain") else "vote"
    reply = worker.sample(evaluator, run, f"{seat} {wave}", tier, seat, agent_input["notes"])
    proposal = worker.as_proposal(evaluator, reply, seat, wave)
    return {"proposals": [{**proposal, "plain": True} if agent_input.get("plain") else proposal]}


@_may_pause
def propose(agent_input: AgentInput, run: Run) -> Update:
    if agent_input.get("plain"):
        return vote(agent_input, run)
    evaluator = run.evaluator(agent_input["case"])
    proposal = worker.propose(
        evaluator, run, agent_input["seat"], agent_input["wave"], agent_input["notes"]
    )
    run.emit("proposal", worker=agent_input["seat"] + 1, action=proposal["action"])
    return {"proposals": [proposal]}


def screen(state: DebateState, run: Run) -> Update:
    """Merge equal proposals and veto illegal ones, before any critique is paid for."""
    evaluator, evaluations = run.evaluator(state["case"]), state["findings"]
    new = [action for action in view_of(state).actions() if action not in evaluations]
    return {"findings": {**evaluations, **{action: evaluator.examine(action) for action in new}}}


@_may_pause
def critique(agent_input: AgentInput, run: Run) -> Update:
    evaluator = run.evaluator(agent_input["case"])
    objections = advocate.critique(evaluator, run, agent_input["seat"], agent_input["listing"])
    run.emit(
        "critique", advocate=agent_input["seat"] + 1, objections=[o["flaw"] for o in objections]
    )
    return {"raised": objections}


def simulate(state: DebateState, run: Run) -> Update:
    """The world model predicts the debate's alternatives and revisions, and may offer its own."""
    evaluator, view = run.evaluator(state["case"]), view_of(state)
    raised, evaluations = world_model.objections(evaluator, view), state["findings"]
    actions = [*view.actions(), *(objection["alternative"] for objection in raised)]
    new = {action: evaluator.simulate(action) for action in actions if action not in evaluations}
    return {"findings": {**evaluations, **new}, "raised": raised}


def verify(state: DebateState, run: Run) -> Update:
    """The verifier judges the new predictions, and the evidence of each objection."""
    evaluator = run.evaluator(state["case"])
    evaluations = {
        action: evaluation if evaluation.get("verified") else evaluator.verify(action, evaluation)
        for action, evaluation in state["findings"].items()
    }
    objections = view_of(state).objections
    verdicts = {o["id"]: refutation(evaluator, o, evaluations, run.header) for o in objections}
    return {"findings": evaluations, "refuted": {id_: why for id_, why in verdicts.items() if why}}


@_may_pause
def interrogate(state: DebateState, run: Run) -> Update:
    evaluator = run.evaluator(state["case"])
    questions = consolidator.interrogate(evaluator, run, view_of(state), state["round"])
    for question in questions:
        run.emit("question", to=question["to"], seat=question["seat"] + 1, text=question["text"])
    return {"questions": questions, "round": state["round"] + 1}


@_may_pause
def testify(agent_input: AgentInput, run: Run) -> Update:
    role = worker if agent_input["question"]["to"] == "worker" else advocate
    evaluator = run.evaluator(agent_input["case"])
    return {
        "testimony": [role.testify(evaluator, run, agent_input["question"], agent_input["own"])]
    }


@_may_pause
def rule(state: DebateState, run: Run) -> Update:
    if state["halts"]:
        return {}
    evaluator = run.evaluator(state["case"])
    ruling = consolidator.decide(evaluator, run, view_of(state), hear=is_heard(state, run))
    run.emit("ruling", action=ruling["action"], reason=ruling["reason"])
    return {"ruling": ruling}
