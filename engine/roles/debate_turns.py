"""Who speaks next in a debate, and what each agent is shown. No function here calls a model."""

import sys
from collections import Counter
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ...state import allowance
from ...state.debate import WORLD_MODEL, DebateQuestion, DebateView, Lookup
from ...state.decision_input import DecisionInput
from ...state.schemas import DebateState
from ...state.tally import FIRST_SAMPLES, is_scattered, lead, next_wave
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from . import dossier, worker
from .lookups import visible_to

# Where critics weigh a split vote, samples beyond so many for each vote of the margin gain little.
WEIGHED_SAMPLES = 3


class WorkerInput(TypedDict):
    """What a worker is given beside the case."""

    seat: int  # the agent's index, which picks its model and its style
    wave: int
    notes: list[str]  # why its own earlier proposals were vetoed
    plain: bool  # it is asked for an action alone, as in a vote
    seen: NotRequired[list[Lookup]]


class AdvocateInput(TypedDict):
    """What a devil's advocate is given beside the case."""

    seat: int
    listing: dict[str, str]  # each candidate's action, and the text that shows it
    seen: NotRequired[list[Lookup]]


class WitnessInput(TypedDict):
    """What a worker or an advocate is given when the consolidator questions it."""

    question: DebateQuestion
    own: list[str]  # what this agent has itself said and been asked
    seen: NotRequired[list[Lookup]]


def view_of(state: DebateState) -> DebateView:
    case = state["case"]
    return DebateView(
        case.get("earlier", {}),
        state["proposals"],
        [*case.get("objections", ()), *state["raised"]],
        state["testimony"],
        state["findings"],
        state["refuted"],
        case.get("weights", ()),
        state.get("lookups", ()),
    )


def shown_to_agents(case: DecisionInput) -> DecisionInput:
    """The case without the votes and objections of others, which no agent may see."""
    shown: Any = {key: value for key, value in case.items() if key not in ("earlier", "objections")}
    return shown


def next_proposers(state: DebateState, run: Run) -> list[WorkerInput]:
    """A debate's next wave of workers. There is none once their answers all differ."""
    case, counts = state["case"], view_of(state).counts()
    if state["proposals"] and is_scattered(counts):
        return []
    workers = next_workers(state, run, opening=_opening(case, run))
    if state["proposals"] and case.get("weights") and not case.get("earlier"):
        return workers[
            : max(0, WEIGHED_SAMPLES * max(case["margin"], run.settings.workers) - sum(counts))
        ]
    return workers


def _opening(case: DecisionInput, run: Run) -> int:
    """The first wave. Before a harmless action, the samples of a short vote count towards it."""
    if _completes_a_vote(case):
        evaluator, (action,) = run.evaluator(case), case.get("earlier", {})
        if evaluator.is_harmless(evaluator.simulate(action)):
            return max(1, run.settings.workers - FIRST_SAMPLES)
    return run.settings.workers


def needs_grouping(state: DebateState, run: Run) -> bool:
    """Whether a candidate has come up that may be another one in different words."""
    if state["halts"] or state["ruling"] or not run.trusts_consolidator:
        return False
    view, evaluator = view_of(state), run.evaluator(state["case"])
    actions = [candidate.action for candidate in view.candidates()]
    new = [action for action in actions if view.evaluations[action]["key"] not in view.groups]
    return any(a != b and evaluator.may_mean_same(a, b) for a in new for b in actions)


def next_workers(state: DebateState, run: Run, *, opening: int) -> list[WorkerInput]:
    """The next wave: `opening` workers at first, then as many as the lead falls short by.

    A worker whose proposal was vetoed tries again, and is told why. No other worker is.
    """
    view, case = view_of(state), state["case"]
    proposals, evaluator = state["proposals"], run.evaluator(case)
    if state["halts"] or case.get("closed"):
        return []
    # Reasons and evidence are for critics, and cost a small model more than its answer does.
    is_vote = _is_only_a_vote(state, run) and (evaluator.may_be_voted or _only_doubts_a_vote(case))
    # A small model proposes worse than it votes, and only a proposal has a persona or a lookup.
    is_bare = not (evaluator.tools or run.persona("worker", 0))
    is_small = evaluator.takes_best and is_bare and run.profile(evaluator.role).answers_first
    if not proposals:
        return [
            WorkerInput(seat=agent, wave=0, notes=[], plain=is_vote or is_small)
            for agent in range(opening)
        ]
    if is_vote and case.get("earlier"):
        return []  # the vote before the debate has had its share of samples
    if 3 * sum("overran" in proposal for proposal in proposals) > 2 * len(proposals):
        return []
    counts = view.counts()
    wanted = next_wave(counts, case["margin"], len(proposals) - max(0, opening - case["margin"]))
    wanted = max(0, min(wanted, _calls_left(state, run) - allowance.ROUND))
    notes: dict[int, list[str]] = {}
    vetoed: dict[int, bool] = {}
    for proposal in proposals:
        action, agent = proposal["action"], proposal["seat"]
        veto = state["findings"][action]["veto"] if action else None
        vetoed[agent] = veto is not None
        if action and veto:
            note = worker.refusal(evaluator.show(action), veto)
            notes[agent] = list(dict.fromkeys([*notes.get(agent, ()), note]))
    agents = [agent for agent in vetoed if vetoed[agent]]
    agents += range(max(vetoed) + 1, max(vetoed) + 1 + wanted)
    wave = proposals[-1]["wave"] + 1
    # A vote that is only doubted goes on as a vote after the opening wave.
    plain = is_vote or is_small or _only_doubts_a_vote(case)
    return [
        WorkerInput(
            seat=agent,
            wave=wave,
            notes=notes.get(agent, [])[-2:],
            plain=plain,
            seen=visible_to("worker", agent, view.lookups),
        )
        for agent in agents[:wanted]
    ]


def _calls_left(state: DebateState, run: Run) -> int:
    """Of the case's allowance, once the advocates and the rulings are paid for."""
    proposed = sum(allowance.OVERRUN_CALLS if "overran" in p else 1 for p in state["proposals"])
    made = proposed + state["round"] + len(state["testimony"])
    kept = run.settings.advocates + allowance.RULINGS
    return state["case"].get("calls", sys.maxsize) - made - kept


def _completes_a_vote(case: DecisionInput) -> bool:
    """Whether the vote stopped at its first samples, because they agreed on a final action."""
    return "open_choice" in case and [*case.get("earlier", {}).values()] == [FIRST_SAMPLES]


def _only_doubts_a_vote(case: DecisionInput) -> bool:
    """Whether nothing but opinion stands against a vote. After a failed check, more does."""
    return bool(case.get("earlier")) and (case["purpose"] == "step" or "objections" in case)


def _is_only_a_vote(state: DebateState, run: Run) -> bool:
    """Critics who cannot overrule are heard only on request, or before a final action."""
    is_final = any(map(run.evaluator(state["case"]).is_final, state["findings"].values()))
    is_wanted = state["case"].get("thorough") or run.settings.strategy == "debate" or is_final
    return not (is_wanted or "objections" in state["case"] or run.trusts_consolidator)


def next_advocates(state: DebateState, run: Run) -> list[AdvocateInput]:
    """All the advocates, or none where their objections could change nothing."""
    evaluator, view = run.evaluator(state["case"]), view_of(state)
    listing = dossier.listing(evaluator, run, view)
    plain = _is_only_a_vote(state, run) or (
        len(listing) == 1 and evaluator.is_beyond_doubt(*listing)
    )
    agents = range(run.settings.advocates if listing and not plain and not state["halts"] else 0)
    return [
        AdvocateInput(seat=agent, listing=listing, seen=visible_to("advocate", agent, view.lookups))
        for agent in agents
    ]


def is_disputed(state: DebateState, run: Run) -> bool:
    """Whether the consolidator must be asked. Against a quorum, that takes a better offer."""
    view, case = view_of(state), state["case"]
    standing = view.standing(case["margin"])
    if standing is None:
        return False
    objections = view.objections_to(standing)
    if any(objection["seat"] == WORLD_MODEL for objection in objections):
        return True
    if case.get("closed"):  # only an upheld objection can change its outcome
        return bool(objections)
    if _is_only_a_vote(state, run):
        return not lead(view.counts())
    if _completes_a_vote(case) and not (objections or view.candidates()[1:]):
        return False  # with no rival and no objection, there is nothing to rule on
    offers = Counter(view.key(objection["alternative"]) for objection in objections)
    del offers[None]
    # One advocate cannot overrule a vote, and most lone objections are false alarms.
    needed = 2 if _only_doubts_a_vote(case) and run.settings.advocates > 1 else 1
    settled = view.has_quorum(case["margin"]) and max(offers.values(), default=0) < needed
    evaluation = view.evaluations[standing.action]
    is_final = case["purpose"] == "step" and run.evaluator(case).is_final(evaluation)
    has_say = run.trusts_consolidator or bool(objections)
    return (case.get("thorough", False) and has_say) or is_final or not settled


def may_question(state: DebateState, run: Run) -> bool:
    """Whether the consolidator gets a round of questions before it rules.

    An untrusted one does not. It could change no vote, and its questions unsettle weak workers.
    """
    rounds = run.settings.rounds
    is_over = state["halts"] or (rounds is not None and state["round"] >= rounds)
    is_over = is_over or _calls_left(state, run) < allowance.ROUND
    return not is_over and run.trusts_consolidator and is_disputed(state, run)


def next_witnesses(state: DebateState, run: Run) -> list[WitnessInput]:
    """The agents who have yet to answer this round's questions."""
    evaluator, view = run.evaluator(state["case"]), view_of(state)
    answered = {(t["to"], t["seat"], t["round"]) for t in view.testimony}
    return [
        WitnessInput(
            question=question,
            own=_own_words(evaluator, run, view, question),
            seen=visible_to(question["to"], question["seat"], view.lookups),
        )
        for question in state["questions"]
        if (question["to"], question["seat"], question["round"]) not in answered
    ]


def _own_words(
    evaluator: Evaluator, run: Run, view: DebateView, question: DebateQuestion
) -> list[str]:
    """All that a witness may be reminded of."""
    agent = question["seat"]
    if question["to"] == "worker":
        lines = []
        for p in [p for p in view.proposals if p["seat"] == agent and p["action"]][-1:]:
            action = p["action"] or ""
            lines.append(f"You proposed `{evaluator.show(action)}`. {p.get('reasoning', '')}")
            lines += [f"You assumed: {assumption}" for assumption in p.get("assumptions", ())]
            if foreseen := view.evaluations[action]["summary"]:
                lines.append(f"The world model says of it: {foreseen}")
    else:
        lines = [f"Candidate: {line}" for line in dossier.listing(evaluator, run, view).values()]
        lines += [
            f"You objected to `{evaluator.show(objection['against'])}`: {objection['flaw']}"
            for objection in view.objections
            if objection["seat"] == agent
        ]
    before = [t for t in view.testimony if (t["to"], t["seat"]) == (question["to"], agent)]
    return lines + [f"You were asked: {t['text']} You said: {t['answer']}" for t in before[-3:]]
