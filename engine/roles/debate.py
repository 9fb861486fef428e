"""The turns of a debate, and a plain loop that takes them in order.

Each turn returns an update of the `DebateState`. The graphs run the same turns as nodes, with a
checkpoint after each (see `nodes/debate.py`), and `debate_turns.py` says who speaks next in both.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from ...state.debate import Transcript
from ...state.decision_input import DecisionInput
from ...state.schemas import DebateState, opening
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from . import advocate, consolidator, debate_turns, worker, world_model
from .debate_turns import AdvocateInput, WitnessInput, WorkerInput, view_of
from .verifier import refutation

Update = dict[str, Any]
Given = TypeVar("Given")


def hold_debate(case: DecisionInput, run: Run) -> Transcript:
    """Hold a whole debate on the spot, with no checkpoints. Raises `PauseRun`."""
    state: Any = opening(run.header, case)
    evaluator = run.evaluator(debate_turns.shown_to_agents(case))

    def add(update: Update) -> None:
        for key, value in update.items():
            state[key] = (
                state[key] + value if key in ("proposals", "raised", "testimony") else value
            )

    def hear(turn: Callable[[Given, Evaluator, Run], Update], agents: Sequence[Given]) -> None:
        for update in run.sampler.gateway.gather(
            [partial(turn, a, evaluator, run) for a in agents]
        ):
            add(update)

    while workers := debate_turns.next_proposers(state, run):
        hear(propose, workers)
        add(screen(state, run))
    hear(critique, debate_turns.next_advocates(state, run))
    while True:
        add(simulate(state, run))
        add(verify(state, run))
        if not debate_turns.may_question(state, run):
            break
        add(interrogate(state, run))
        if not state["questions"]:
            break
        hear(testify, debate_turns.next_witnesses(state, run))
    add(rule(state, run))
    return transcript(state)


def propose(given: WorkerInput, evaluator: Evaluator, run: Run) -> Update:
    """A worker proposes an action, with its reasons unless it is only asked to vote."""
    agent, wave, notes = given["seat"], given["wave"], given["notes"]
    if given.get("plain"):
        reply = worker.sample(evaluator, run, f"{agent} {wave}", "debate", agent, notes)
        return {"proposals": [{**worker.as_proposal(evaluator, reply, agent, wave), "plain": True}]}
    proposal = worker.propose(evaluator, run, agent, wave, notes)
    run.emit("proposal", worker=agent + 1, action=proposal["action"])
    return {"proposals": [proposal]}


def screen(state: DebateState, run: Run) -> Update:
    """Evaluate the new actions, which merges equal ones and vetoes illegal ones at no cost."""
    evaluator, known = run.evaluator(state["case"]), state["findings"]
    new = [action for action in view_of(state).actions() if action not in known]
    return {"findings": {**known, **{action: evaluator.examine(action) for action in new}}}


def critique(given: AdvocateInput, evaluator: Evaluator, run: Run) -> Update:
    """A devil's advocate objects to the candidates that it finds fault with."""
    objections = advocate.critique(evaluator, run, given["seat"], given["listing"])
    run.emit("critique", advocate=given["seat"] + 1, objections=[o["flaw"] for o in objections])
    return {"critics": [given["seat"]]} | ({"raised": objections} if objections else {})


def simulate(state: DebateState, run: Run) -> Update:
    """The world model predicts the debate's alternatives and revisions, and may offer its own."""
    evaluator, view = run.evaluator(state["case"]), view_of(state)
    raised, known = world_model.objections(evaluator, view), state["findings"]
    actions = [*view.actions(), *(objection["alternative"] for objection in raised)]
    new = {action: evaluator.simulate(action) for action in actions if action not in known}
    return {"findings": {**known, **new}} | ({"raised": raised} if raised else {})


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


def interrogate(state: DebateState, run: Run) -> Update:
    """The consolidator asks one round of questions, or none if nothing is in doubt."""
    evaluator = run.evaluator(state["case"])
    questions = consolidator.interrogate(evaluator, run, view_of(state), state["round"])
    for question in questions:
        run.emit("question", to=question["to"], seat=question["seat"] + 1, text=question["text"])
    return {"questions": questions, "round": state["round"] + 1}


def testify(given: WitnessInput, evaluator: Evaluator, run: Run) -> Update:
    """A worker or an advocate answers the consolidator's question."""
    role = worker if given["question"]["to"] == "worker" else advocate
    return {"testimony": [role.testify(evaluator, run, given["question"], given["own"])]}


def rule(state: DebateState, run: Run) -> Update:
    """The consolidator rules. Its model is called only if something is in dispute."""
    evaluator, is_disputed = run.evaluator(state["case"]), debate_turns.is_disputed(state, run)
    ruling = consolidator.decide(evaluator, run, view_of(state), hear=is_disputed)
    run.emit("ruling", action=ruling["action"], reason=ruling["reason"])
    return {"ruling": ruling}


def transcript(state: DebateState) -> Transcript:
    """Write up a debate that has its ruling."""
    view, case, ruling = view_of(state), state["case"], state["ruling"]
    assert ruling is not None
    backer = view.backer_of(ruling["action"])
    return {
        "ruling": ruling,
        "votes": view.votes(),
        "assumptions": backer.get("assumptions", []) if backer else [],
        "earlier": dict(view.earlier),
        "proposals": state["proposals"],
        "objections": list(view.objections),
        "refuted": state["refuted"],
        "testimony": state["testimony"],
        "findings": state["findings"],
        "purpose": case["purpose"],
        "belief": case["belief"],
        "situation": case["situation"],
    }
