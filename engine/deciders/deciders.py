"""The deciders of the cascade: shortcuts, one sample, a vote and a debate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from ...state.debate import Evaluation, Proposal, Transcript
from ...state.decision_input import DecisionInput
from ...state.errors import RedFlag
from ...state.tiers import is_audited
from ...storage.assurance import covers
from ...storage.records import StepRecord
from ..domain.evaluator import Evaluator
from ..roles import world_model
from ..roles.debate import hold_debate
from ..runtime.run import Run
from . import ballot
from .cascade import Decider, Decision, NextStep
from .doubts import Doubt, narrow_win, unbacked, upheld_against
from .vote import VoteCount, vote


@dataclass(frozen=True)
class Shortcut:
    """A decider in front of the models. Its answer stands only if the evaluator has no doubt."""

    decider: Decider

    def decide(self, steps: Sequence[NextStep], run: Run) -> list[Decision | NextStep]:
        answers = zip(steps, self.decider.decide(steps, run), strict=True)
        return [_examined(s, a, run) if isinstance(a, Decision) else a for s, a in answers]


def shortcuts(run: Run) -> list[Decider]:
    """They belong to `tac` alone, so that the other strategies stay fair baselines."""
    return [Shortcut(decider) for decider in run.deciders if run.settings.strategy == "tac"]


def _examined(step: NextStep, answer: Decision, run: Run) -> Decision | NextStep:
    if answer.count and answer.record.decided_by == "vote":
        return answer  # the models decided it, as a check of the shortcut
    evaluator = run.vote_evaluator(step.case, step.belief)
    try:
        action = evaluator.read([answer.record.action])
    except RedFlag:
        return step
    evaluation = evaluator.examine(action)
    if (
        step.first_decider == "debate"
        or evaluation["veto"]
        or _needs_debate(step, evaluator, action, evaluation)
    ):
        return replace(step, first_decider="vote") if step.first_decider == "light" else step
    return Decision(replace(answer.record, action=action), evaluation, answer.given or step.given)


class StepDecider(ABC):
    def decide(self, steps: Sequence[NextStep], run: Run) -> list[Decision | NextStep]:
        return [self.settle(step, run) for step in steps]

    @abstractmethod
    def settle(self, step: NextStep, run: Run) -> Decision | NextStep: ...


class Light(StepDecider):
    """One sample, if a check ahead covers all that it changes."""

    def settle(self, step: NextStep, run: Run) -> Decision | NextStep:
        strategy = run.settings.strategy
        is_light = (
            strategy == "tac" and step.first_decider == "light" and not is_audited(step.index)
        )
        if not (is_light or strategy == "single"):
            return step
        evaluator = run.vote_evaluator({**step.case, "margin": 1}, step.belief)
        count = vote(evaluator, run, step.carried, step.reach, step.drawn)
        if is_light and not _is_covered(step, run, count):
            return step
        return counted(step, run, evaluator, count, StepRecord(count.winner or ""))


def _is_covered(step: NextStep, run: Run, count: VoteCount) -> bool:
    if count.winner is None:
        return step.reach > 1  # too much was asked for, and a vote would ask for as much
    evaluation, domain = count.evaluations[count.winner], run.domain
    if evaluation["predicted"] is None or "breaks" in evaluation:
        return False
    return "*" in step.pinned or covers(
        step.pinned, domain._fields.changed(step.belief, domain.load(evaluation["predicted"]))
    )


class Vote(StepDecider):
    """Samples, until one outcome leads by the case's margin."""

    def settle(self, step: NextStep, run: Run) -> Decision | NextStep:
        if step.first_decider in ("expert", "debate"):
            return step
        evaluator = run.vote_evaluator(step.case, step.belief)
        count = vote(evaluator, run, step.carried, step.reach, step.drawn)
        agreed = step.case["margin"] > 1 and not count.is_worded
        record = StepRecord(count.winner or "", "vote", count.votes, agreed)
        return counted(step, run, evaluator, count, record)


def counted(
    step: NextStep, run: Run, evaluator: Evaluator, count: VoteCount, record: StepRecord
) -> Decision | NextStep:
    """The winner stands, unless there is none, or a rival or a doubt calls for another opinion."""
    if count.winner is None:
        return replace(step, first_decider="expert", count=count)
    doubt = run.domain._doubt(step, record.action, count.evaluations)
    is_contested = count.is_contested and (count.is_panel or "*" not in step.pinned)
    is_final = run.repairs and evaluator.is_final(count.evaluations[count.winner])
    is_debated = run.repairs and (is_final or count.is_panel or run.trusts_consolidator)
    if (doubt or is_contested) and (is_debated or run.has_expert):
        tier = "debate" if is_final else "expert"
        return replace(step, first_decider=tier, count=count, question=doubt and doubt.question)
    return standing(step, run, evaluator, count, record)


def standing(
    step: NextStep,
    run: Run,
    evaluator: Evaluator,
    count: VoteCount,
    record: StepRecord,
    *,
    is_last: bool = False,
) -> Decision | NextStep:
    """The decision for an action, unless a machine calls for a debate on it."""
    evaluation = count.evaluations[record.action]
    if run.repairs and not is_last and _needs_debate(step, evaluator, record.action, evaluation):
        return replace(step, first_decider="debate", count=count)
    if ballot.is_kept(run, step.index, record):
        own = run.vote_evaluator(step.own_case(), step.belief)
        record.ballot = ballot.of_vote(run, own, count)
    is_sampled = record.decided_by == "vote" and not count.is_panel
    errors = (count.valid - count.votes[record.action], count.valid) if is_sampled else None
    doubt = run.domain._doubt(step, record.action, count.evaluations)
    return _qualified(Decision(record, evaluation, step.given, errors, count), doubt)


def _qualified(decision: Decision, doubt: Doubt | None) -> Decision:
    """Note the doubt that no model has put to rest."""
    record = decision.record
    if doubt and doubt.stops and decision.evaluation:
        decision.evaluation = {**decision.evaluation, "missing": doubt.reason}
    decision.doubt = doubt.reason if doubt else narrow_win(record.action, record.votes)
    return decision


def _needs_debate(
    step: NextStep, evaluator: Evaluator, action: str, evaluation: Evaluation
) -> bool:
    if "breaks" in evaluation or evaluator.is_final(evaluation):
        return True
    return "*" not in step.pinned and world_model.calls_for_debate(evaluator, action, evaluation)


class Debate(StepDecider):
    """Held on the spot. Without this decider, a step that is left goes to the `deliberate` node."""

    def settle(self, step: NextStep, run: Run) -> Decision:
        if step.count and step.count.is_refused:
            return Decision(StepRecord("", "vote"), problem=step.count.why_undecided())
        return ruled(step, run, hold(step.own_case(), run))


def hold(case: DecisionInput, run: Run, drawn: Sequence[Proposal] | None = None) -> Transcript:
    """Debate a case on the spot. A strategy that holds no debates gets a `vote` in that form."""
    if run.repairs:
        return hold_debate(case, run)
    count = vote(run.evaluator(case), run, drawn=drawn)
    action = count.winner or max(count.votes, key=lambda plan: count.votes[plan], default=None)
    ruling = {"action": action, "agreed": count.winner is not None, "reason": "by vote"}
    matter = {key: case[key] for key in ("purpose", "belief", "situation")}
    return cast(Transcript, {"ruling": ruling, "votes": count.votes, "assumptions": [], **matter})


def ruled(step: NextStep, run: Run, debate: Transcript) -> Decision:
    ruling, votes = debate["ruling"], debate["votes"]
    if (action := ruling["action"]) is None:
        return Decision(StepRecord("", "debate", votes), debate=debate, problem=ruling["reason"])
    record = StepRecord(action, "debate", votes, ruling["agreed"], by_user="by_user" in ruling)
    record.assumptions = [*debate["assumptions"], *unbacked(debate)]
    record.ballot = ballot.of_debate(run, step.case, debate)
    decision = Decision(record, debate["findings"][action], step.given, dissent(record))
    # An advocate's offer is no rival, or any false alarm would cost a step its assurance.
    voted = {*votes, *(proposal["action"] for proposal in debate["proposals"]), action}
    evaluations = {a: evaluation for a, evaluation in debate["findings"].items() if a in voted}
    decision = _qualified(
        replace(decision, debate=debate), run.domain._doubt(step, action, evaluations)
    )
    decision.doubt = upheld_against(debate) or decision.doubt
    return decision


def dissent(record: StepRecord) -> tuple[int, int] | None:
    """The votes that missed the leader of an agreed step, and all its votes."""
    valid = sum(record.votes.values())
    return (valid - max(record.votes.values()), valid) if record.agreed and valid else None
