"""The rungs of the ladder: shortcuts, one sample, a vote and a debate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..journal.assurance import covers
from ..journal.records import StepRecord
from ..runtime.run import Run
from ..state.case import Case
from ..state.debate import FINAL, Finding
from ..state.errors import Halt, RedFlag
from ..state.tiers import is_audited
from . import ballot, world_model
from .doubts import Doubt, misreading, narrow_win
from .evaluator import Evaluator, FirmEvaluator, evaluator_of
from .ladder import Decider, Decision, NextStep
from .vote import VoteCount, vote


@dataclass(frozen=True)
class Shortcut:
    """A rung in front of the models. Its answer stands only if the evaluator has no doubt."""

    rung: Decider

    def decide(self, steps: Sequence[NextStep], run: Run) -> list[Decision | NextStep]:
        answers = zip(steps, self.rung.decide(steps, run), strict=True)
        return [_examined(s, a, run) if isinstance(a, Decision) else a for s, a in answers]


def shortcuts(run: Run) -> list[Decider]:
    """They belong to `tac` alone, so that the other strategies stay fair baselines."""
    return [Shortcut(rung) for rung in run.rungs if run.settings.strategy == "tac"]


def _examined(step: NextStep, answer: Decision, run: Run) -> Decision | NextStep:
    evaluator = Evaluator(run.domain, step.case, step.belief)
    try:
        action = evaluator.read([answer.record.action])
    except RedFlag:
        return step
    finding = evaluator.examine(action)
    if step.tier == "debate" or finding["veto"] or _is_doubtful(step, evaluator, action, finding):
        return step
    return Decision(replace(answer.record, action=action), finding, step.given)


class Rung(ABC):
    def decide(self, steps: Sequence[NextStep], run: Run) -> list[Decision | NextStep]:
        return [self.settle(step, run) for step in steps]

    @abstractmethod
    def settle(self, step: NextStep, run: Run) -> Decision | NextStep: ...


class Light(Rung):
    """One sample, if a check ahead covers all that it changes."""

    def settle(self, step: NextStep, run: Run) -> Decision | NextStep:
        strategy = run.settings.strategy
        is_light = strategy == "tac" and step.tier == "light" and not is_audited(step.index)
        if not (is_light or strategy == "single"):
            return step
        evaluator = Evaluator(run.domain, {**step.case, "margin": 1}, step.belief)
        count = vote(evaluator, run, step.carried, step.reach)
        if is_light and not _is_covered(step, run, count):
            return step
        return _counted(step, run, evaluator, count, StepRecord(count.winner or ""))


def _is_covered(step: NextStep, run: Run, count: VoteCount) -> bool:
    if count.winner is None:
        return step.reach > 1  # too much was asked for, and a vote would ask for as much
    finding, domain = count.findings[count.winner], run.domain
    if finding["predicted"] is None or "breaks" in finding:
        return False
    return "*" in step.pinned or covers(
        step.pinned, domain._fields.changed(step.belief, domain.load(finding["predicted"]))
    )


class Vote(Rung):
    """Samples, until one outcome leads by the case's margin."""

    def settle(self, step: NextStep, run: Run) -> Decision | NextStep:
        if step.tier == "debate":
            return step
        evaluator = Evaluator(run.domain, step.case, step.belief)
        count, agreed = vote(evaluator, run, step.carried, step.reach), step.case["margin"] > 1
        if count.winner is None and _is_worded(run, count):
            # Its first samples are those that were just drawn.
            count, agreed = vote(FirmEvaluator(run.domain, step.case, step.belief), run), False
        record = StepRecord(count.winner or "", "vote", count.votes, agreed)
        return _counted(step, run, evaluator, count, record)


def _is_worded(run: Run, count: VoteCount) -> bool:
    """Whether the votes are scattered over wordings, with something else left to vote on."""
    predicted = next((count.findings[action]["predicted"] for action in count.votes), None)
    if predicted is None or 3 * max(count.votes.values()) > count.valid:
        return False
    return run.domain._fields.firm_key(run.domain.load(predicted)) is not None


def _counted(
    step: NextStep, run: Run, evaluator: Evaluator, count: VoteCount, record: StepRecord
) -> Decision | NextStep:
    """The winner stands, unless it needs a debate all the same."""
    finding = count.findings.get(count.winner or "")
    if finding is None:
        return replace(step, tier="debate", count=count)
    doubt = misreading(step, run, record.action, count.findings)
    if run.repairs and (
        doubt or _is_doubtful(step, evaluator, record.action, finding, count.is_contested)
    ):
        return replace(step, tier="debate", count=count, question=doubt and doubt.question)
    if ballot.is_kept(run, step.index, record):
        own = Evaluator(run.domain, step.own_case(), step.belief)
        record.ballot = ballot.of_vote(run, own, count)
    errors = (count.valid - count.votes[record.action], count.valid) if record.votes else None
    return _qualified(Decision(record, finding, step.given, errors, count), doubt)


def _qualified(decision: Decision, doubt: Doubt | None) -> Decision:
    """Note the doubt that no model has put to rest."""
    record = decision.record
    if doubt and doubt.stops and decision.finding:
        decision.finding = {**decision.finding, "missing": doubt.reason}
    decision.doubt = doubt.reason if doubt else narrow_win(record.action, record.votes)
    return decision


def _is_doubtful(
    step: NextStep, evaluator: Evaluator, action: str, finding: Finding, is_contested: bool = False
) -> bool:
    if "breaks" in finding or finding.get("kind") in FINAL:
        return True
    if "*" in step.pinned:
        return False
    return is_contested or world_model.calls_for_debate(evaluator, action, finding)


class Debate(Rung):
    """Held on the spot. Without this rung, a step that is left goes to the `deliberate` node."""

    def settle(self, step: NextStep, run: Run) -> Decision:
        return ruled(step, run, hold(step.own_case(), run))


def hold(case: Case, run: Run) -> dict[str, Any]:
    """A debate's transcript. A strategy that holds none gets a vote in that form."""
    held = run.debate(case, run) if run.repairs else _voted(case, run)
    if halt := held.pop("halt", None):
        raise Halt(halt)
    return held | {key: case[key] for key in ("purpose", "belief", "situation")}


def _voted(case: Case, run: Run) -> dict[str, Any]:
    count = vote(evaluator_of(run.domain, case), run)
    action = count.winner or max(count.votes, key=lambda plan: count.votes[plan], default=None)
    ruling = {"action": action, "agreed": count.winner is not None, "reason": "by vote"}
    return {"ruling": ruling, "votes": count.votes, "assumptions": []}


def ruled(step: NextStep, run: Run, debate: dict[str, Any]) -> Decision:
    ruling, votes = debate["ruling"], debate["votes"]
    if (action := ruling["action"]) is None:
        return Decision(StepRecord("", "debate", votes), debate=debate, problem=ruling["reason"])
    record = StepRecord(action, "debate", votes, ruling["agreed"])
    record.assumptions = debate["assumptions"]
    record.ballot = ballot.of_debate(run, step.case, debate)
    decision = Decision(record, debate["findings"][action], step.given, dissent(record))
    # An advocate's offer is no rival, or any false alarm would cost a step its assurance.
    voted = {*votes, *(proposal["action"] for proposal in debate["proposals"]), action}
    findings = {a: finding for a, finding in debate["findings"].items() if a in voted}
    return _qualified(replace(decision, debate=debate), misreading(step, run, action, findings))


def dissent(record: StepRecord) -> tuple[int, int] | None:
    """The votes that missed the leader of an agreed step, and all its votes."""
    valid = sum(record.votes.values())
    return (valid - max(record.votes.values()), valid) if record.agreed and valid else None
