"""A rule's answer to a step, unless the models are to be asked as well."""

from dataclasses import replace

from ...state.rules import Rule, audit_rate, is_drawn
from ...state.schemas import seed_of
from ...storage.records import StepRecord
from ..deciders.cascade import Decision, NextStep
from ..deciders.deciders import counted
from ..deciders.vote import vote
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from .evidence import same
from .subject import EDGE, Answer, Instance, Subject

# The lead of a vote that agrees with a rule. One that does not goes on to the step's own margin.
CHECKING_MARGIN = 3
# Rivals that have agreed with a rule on this many steps are taken to be the same rule.
RIVAL_USES = 2000


def settle(step: NextStep, run: Run, subject: Subject, rule: Rule) -> Decision | NextStep:
    if (
        step.first_decider in ("expert", "debate")
        or step.case.get("notes")
        or rule["status"] == "failed"
    ):
        return step
    if not rule["code"]:
        return replace(step, first_decider="vote")
    at = Instance(step.index, step.belief, step.detail)
    answer = subject.apply(rule, rule["code"], at)
    if answer.action is None:
        return step
    record = StepRecord(answer.action, "rule", rule=rule["number"])
    if not (margin := _margin(run, subject, rule, at, answer)):
        # The numbers of a row's outputs were worked out by the function, and are no assumptions.
        return Decision(record, given="" if subject.is_chained else answer.action)
    return _checked(step, run, record, margin) if subject.is_chained else step


def _margin(run: Run, subject: Subject, rule: Rule, at: Instance, answer: Answer) -> int:
    """By how many samples the models must agree with an answer, before it stands."""
    new = [kind for kind in answer.kinds if kind not in rule["kinds"]]
    if rule["status"] == "trial" or any(not kind.startswith(EDGE) for kind in new):
        return CHECKING_MARGIN
    for code in rule["rivals"] if rule["uses"] < RIVAL_USES else ():
        other = subject.apply(rule, code, at).action
        if other is not None and not same(run.domain, at.belief, answer.action or "", other):
            return CHECKING_MARGIN
    seed = f"{seed_of(run.header)} {rule['number']}"
    return int(bool(new) or is_drawn(seed, at.step, audit_rate(rule["uses"])))


def _checked(step: NextStep, run: Run, record: StepRecord, margin: int) -> Decision | NextStep:
    """The samples are a vote's first, so where they differ the next decider reuses them."""
    alone = replace(
        step, case=step.own_case(), reach=1, carried=(), alone=None, first_decider="vote"
    )
    lead = min(margin, alone.case["margin"])
    evaluator = Evaluator(run.domain, {**alone.case, "margin": lead}, step.belief)
    count = vote(evaluator, run)
    if count.winner is None or not same(run.domain, step.belief, count.winner, record.action):
        return alone
    if margin == 1:
        return Decision(replace(record, votes={record.action: count.votes[count.winner]}))
    voted = StepRecord(count.winner, "vote", count.votes, lead > 1 and not count.is_worded)
    return counted(alone, run, evaluator, count, voted)
