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
from .lookups import Agent, visible_to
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
                state[key] + value
                if key in ("proposals", "critics", "raised", "testimony", "lookups")
                else value
            )

    def hear(turn: Callable[[Given, Evaluator, Run], Update], agents: Sequence[Given]) -> None:
        for update in run.sampler.gateway.gather(
            [partial(turn, a, evaluator, run) for a in agents]
        ):
            add(update)

    def group_if_needed() -> None:
        if debate_turns.needs_grouping(state, run):
            add(group(state, run))

    while workers := debate_turns.next_proposers(state, run):
        hear(propose, workers)
        add(screen(state, run))
        group_if_needed()
    hear(critique, debate_turns.next_advocates(state, run))
    while True:
        add(simulate(state, run))
        add(verify(state, run))
        group_if_needed()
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
    own = Agent(evaluator, run, evaluator.role, agent, given.get("seen", ()))
    proposal = worker.propose(own, wave, notes)
    run.emit("proposal", worker=agent + 1, action=proposal["action"])
    return _update(proposals=[proposal], lookups=own.made)


def _update(**lists: Sequence[Any]) -> Update:
    """An update that adds to lists of the state. An empty list would replace the one there."""
    return {key: items for key, items in lists.items() if items}


def screen(state: DebateState, run: Run) -> Update:
    """Evaluate the new actions, which merges equal ones and vetoes illegal ones at no cost."""
    evaluator, known = run.evaluator(state["case"]), state["findings"]
    new = [action for action in view_of(state).actions() if action not in known]
    return {"findings": {**known, **{action: evaluator.examine(action) for action in new}}}


def group(state: DebateState, run: Run) -> Update:
    """The consolidator says which answers mean the same, so that they count as one."""
    return {"findings": consolidator.group(run.evaluator(state["case"]), run, view_of(state))}


def critique(given: AdvocateInput, evaluator: Evaluator, run: Run) -> Update:
    """A devil's advocate objects to the candidates that it finds fault with."""
    agent = Agent(evaluator, run, "advocate", given["seat"], given.get("seen", ()))
    objections = advocate.critique(agent, given["listing"])
    run.emit("critique", advocate=given["seat"] + 1, objections=[o["flaw"] for o in objections])
    return _update(critics=[given["seat"]], raised=objections, lookups=agent.made)


def simulate(state: DebateState, run: Run) -> Update:
    """The world model predicts the debate's alternatives and revisions, and may offer its own."""
    evaluator, view = run.evaluator(state["case"]), view_of(state)
    raised, known = world_model.objections(evaluator, view), state["findings"]
    actions = [*view.actions(), *(objection["alternative"] for objection in raised)]
    new = {action: evaluator.simulate(action) for action in actions if action not in known}
    return {"findings": {**known, **new}} | _update(raised=raised)


def verify(state: DebateState, run: Run) -> Update:
    """The verifier judges the new predictions, and the evidence of each objection."""
    evaluator = run.evaluator(state["case"])
    evaluations = {
        action: evaluation if evaluation.get("verified") else evaluator.verify(action, evaluation)
        for action, evaluation in state["findings"].items()
    }
    view = view_of({**state, "findings": evaluations})
    verdicts = {o["id"]: refutation(evaluator, o, view, run.header) for o in view.objections}
    return {"findings": evaluations, "refuted": {id_: why for id_, why in verdicts.items() if why}}


def interrogate(state: DebateState, run: Run) -> Update:
    """The consolidator asks one round of questions, or none if nothing is in doubt."""
    agent = _consolidator(state, run)
    questions = consolidator.interrogate(agent, view_of(state), state["round"])
    for question in questions:
        run.emit("question", to=question["to"], seat=question["seat"] + 1, text=question["text"])
    return {"questions": questions, "round": state["round"] + 1} | _update(lookups=agent.made)


def testify(given: WitnessInput, evaluator: Evaluator, run: Run) -> Update:
    """A worker or an advocate answers the consolidator's question."""
    question, seen = given["question"], given.get("seen", ())
    is_worker = question["to"] == "worker"
    agent = Agent(
        evaluator, run, evaluator.role if is_worker else "advocate", question["seat"], seen
    )
    testimony = (worker if is_worker else advocate).testify(agent, question, given["own"])
    return _update(testimony=[testimony], lookups=agent.made)


def rule(state: DebateState, run: Run) -> Update:
    """The consolidator rules. Its model is called only if something is in dispute."""
    agent, is_disputed = _consolidator(state, run), debate_turns.is_disputed(state, run)
    ruling, synthesis = consolidator.decide(agent, view_of(state), hear=is_disputed)
    run.emit("ruling", action=ruling["action"], reason=ruling["reason"])
    findings = {"findings": state["findings"] | synthesis} if synthesis else {}
    return {"ruling": ruling, **findings} | _update(lookups=agent.made)


def _consolidator(state: DebateState, run: Run) -> Agent:
    seen = visible_to("consolidator", 0, state.get("lookups", ()))
    return Agent(run.evaluator(state["case"]), run, "consolidator", 0, seen)


def transcript(state: DebateState) -> Transcript:
    """Write up a debate that has its ruling."""
    view, case, ruling = view_of(state), state["case"], state["ruling"]
    assert ruling is not None
    backers = view.backers(ruling["action"])
    return {
        "ruling": ruling,
        "votes": view.votes(),
        "assumptions": backers[0].get("assumptions", []) if backers else [],
        "earlier": dict(view.earlier),
        "proposals": state["proposals"],
        "critics": sorted(state["critics"]),
        "objections": list(view.objections),
        "refuted": state["refuted"],
        "testimony": state["testimony"],
        "findings": state["findings"],
        "purpose": case["purpose"],
        "belief": case["belief"],
        "situation": case["situation"],
    }
