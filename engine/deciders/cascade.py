"""The cascade of deciders, each of which settles a step or hands it on to a dearer one.

The usual order is: shortcuts, one sample (`Light`), a panel, a `Vote`, the expert, and the
plurality (see `panel.py` for those three). A step that is still left goes to a debate. No decider
changes the run's state.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

from ...state.critics import CriticRecord
from ...state.debate import WORLD_MODEL, Evaluation, Proposal, Transcript
from ...state.decision_input import DecisionInput
from ...state.errors import RedFlag
from ...state.escalation import DeciderName, is_audited
from ...state.tally import is_narrow
from ...storage.assurance import covers
from ...storage.records import StepRecord
from ..domain.evaluator import Evaluator
from ..roles import world_model
from ..roles.debate import hold_debate
from ..runtime.run import Run
from . import ballot
from .vote import Sample, VoteCount, vote


@dataclass(slots=True)
class NextStep:
    """A step that is ready to be decided."""

    index: int
    case: DecisionInput  # with the margin of a vote, whichever decider settles it
    belief: Any  # the case's, loaded
    first_decider: DeciderName = "vote"  # the cheapest that may decide it
    given: str = ""  # all that the user has said
    pinned: frozenset[str] = frozenset()  # what a check ahead will confirm
    actions_per_call: int = 1  # how many steps the case's situation asks for
    debates: bool = True  # with no usable sample, it goes to a debate
    debates_splits: bool = True  # so does a winner that has a strong rival
    critics: Sequence[CriticRecord] = ()  # the advocates' records on this job so far
    buffered_actions: Sequence[Sample] = ()
    # The samples that the graph's nodes have drawn for it. With None, a vote draws its own.
    drawn: Sequence[Proposal] | None = None
    alone: Callable[[], DecisionInput] | None = None  # if it asks for several actions: for one
    count: VoteCount | None = None  # the votes that did not settle it
    question: str | None = None  # what is in doubt about their winner
    detail: str = ""  # a listed step's text, or the goal at hand

    def debated_case(self, run: Run) -> DecisionInput:
        """The case for a debate on this step, in which the critics weigh a split vote."""
        case, weights = self.own_case(), run.critic_weights(self.critics)
        return {**case, "weights": weights} if weights and not case.get("many_ways") else case

    def own_case(self) -> DecisionInput:
        """The case for this step alone, with the votes and the doubt that came up so far."""
        case = self.alone() if self.alone else self.case
        if self.count:
            case = case.copy()
            case["earlier"] = self.count.votes
            if "calls" in case:
                case["calls"] -= self.count.calls
        if self.question:
            case["notes"], case["thorough"] = [*case.get("notes", ()), self.question], True
        return case


@dataclass(slots=True)
class Decision:
    """A settled step. One with a `problem` has no action, and its record has only the votes."""

    record: StepRecord
    evaluation: Evaluation | None = None
    given: str = ""
    errors: tuple[int, int] | None = None  # the samples that were wrong, and all of them
    count: VoteCount | None = None  # its backers' later actions are kept for the next steps
    debate: Mapping[str, Any] | None = None  # a transcript that is yet to be logged
    problem: str = ""
    doubt: str | None = None  # why it is not to count as agreed


@dataclass(frozen=True)
class Doubt:
    """A domain's guess that a winner has misread its step. It is no veto.

    It sends the step up the cascade with a question. If it outlasts the debate, the step is
    `unchecked`, or the user is asked.
    """

    question: str  # for the debate
    reason: str  # for the user
    stops: bool = False  # the step cannot be taken until the user answers `reason`


class Decider(Protocol):
    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        """Settle the step, or hand it to the next decider with its votes so far."""
        ...


def run_cascade(cascade: Iterable[Decider], step: NextStep, run: Run) -> Decision | NextStep:
    """Offer a step to each decider in turn, until one settles it."""
    for decider in cascade:
        if isinstance(found := decider.decide(step, run), Decision):
            return found
        step = found
    return step


@dataclass(frozen=True)
class Shortcut:
    """A decider in front of the models. Its answer stands only if the evaluator has no doubt."""

    decider: Decider

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        answer = self.decider.decide(step, run)
        if isinstance(answer, NextStep) or (answer.count and answer.record.decided_by == "vote"):
            return answer  # it abstained, or had the models decide as a check of itself
        evaluator = run.vote_evaluator(step.case, step.belief)
        try:
            action = evaluator.read([answer.record.action])
        except RedFlag:
            return step
        evaluation = evaluator.examine(action)
        is_refused = step.first_decider == "debate" or evaluation["veto"]
        if is_refused or _needs_debate(step, evaluator, action, evaluation):
            return replace(step, first_decider="vote") if step.first_decider == "light" else step
        record = replace(answer.record, action=action)
        return Decision(record, evaluation, answer.given or step.given)


def shortcuts(run: Run) -> list[Decider]:
    """The graph's own shortcuts. Only `tac` has them, so that other strategies stay baselines."""
    return [Shortcut(decider) for decider in run.deciders if run.settings.strategy == "tac"]


class Light:
    """Takes a single sample, where a check ahead will confirm all that its action changes."""

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        strategy = run.settings.strategy
        is_light = (
            strategy == "tac" and step.first_decider == "light" and not is_audited(step.index)
        )
        if not (is_light or strategy == "single"):
            return step
        evaluator = run.vote_evaluator({**step.case, "margin": 1}, step.belief)
        count = vote(evaluator, run, step.buffered_actions, step.actions_per_call, step.drawn)
        if is_light and not _is_covered(step, run, count):
            return step
        return counted(step, run, evaluator, count, StepRecord(count.winner or ""))


def _is_covered(step: NextStep, run: Run, count: VoteCount) -> bool:
    if count.winner is None:
        return step.actions_per_call > 1  # too much was asked for, and a vote would ask for as much
    evaluation, domain = count.evaluations[count.winner], run.domain
    if evaluation["predicted"] is None or "breaks" in evaluation:
        return False
    return "*" in step.pinned or covers(
        step.pinned, domain._fields.changed(step.belief, domain.load(evaluation["predicted"]))
    )


class Vote:
    """Draws samples until one outcome leads by the case's margin."""

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        if step.first_decider in ("expert", "debate"):
            return step
        evaluator = run.vote_evaluator(step.case, step.belief)
        count = vote(evaluator, run, step.buffered_actions, step.actions_per_call, step.drawn)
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
        judge = "debate" if is_final else "expert"
        return replace(step, first_decider=judge, count=count, question=doubt and doubt.question)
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
    is_reworded = count.is_prose and evaluator.is_inquiry(evaluation)  # which is no error
    is_sampled = record.decided_by == "vote" and not (count.is_panel or is_reworded)
    errors = (max(0, count.valid - count.votes[record.action]), count.valid) if is_sampled else None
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


class Debate:
    """Debates on the spot. Without it, a step that is left goes to the `deliberate` node."""

    def decide(self, step: NextStep, run: Run) -> Decision:
        if step.count and step.count.is_refused:
            return Decision(StepRecord("", "vote"), problem=step.count.why_undecided())
        return ruled(step, run, hold(step.debated_case(run), run))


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
    """Turn a debate's ruling into the decision on its step."""
    ruling, votes = debate["ruling"], debate["votes"]
    if (action := ruling["action"]) is None:
        return Decision(StepRecord("", "debate", votes), debate=debate, problem=ruling["reason"])
    record = StepRecord(action, "debate", votes, ruling["agreed"], by_user="by_user" in ruling)
    record.assumptions = [*debate["assumptions"], *_unbacked(debate, action)]
    record.ballot = ballot.of_debate(run, step.case, debate)
    decision = Decision(record, debate["findings"][action], step.given, dissent(record))
    # An advocate's offer is no rival, or any false alarm would cost a step its assurance.
    voted = {*votes, *(proposal["action"] for proposal in debate["proposals"]), action}
    evaluations = {a: evaluation for a, evaluation in debate["findings"].items() if a in voted}
    decision = _qualified(
        replace(decision, debate=debate), run.domain._doubt(step, action, evaluations)
    )
    if (sure := ruling.get("unsure")) is not None:
        decision.doubt = f"`{action}` is right, although its workers were only {sure:.0%} sure"
    decision.doubt = upheld_against(debate) or decision.doubt
    return decision


def dissent(record: StepRecord) -> tuple[int, int] | None:
    """The votes that missed the leader of an agreed step, and all its votes."""
    valid = sum(record.votes.values())
    return (valid - max(record.votes.values()), valid) if record.agreed and valid else None


def _unbacked(debate: Transcript, action: str) -> list[str]:
    """The assumption behind a ruling that only critics back, as weak ones often do wrongly."""
    evaluations = debate["findings"]
    revised = (testimony.get("revised") for testimony in debate["testimony"])
    backed = (a for a in (*debate["votes"], *revised) if a)
    offered = (o["alternative"] for o in debate["objections"] if o["seat"] == WORLD_MODEL)
    if any(evaluations[a]["key"] == evaluations[action]["key"] for a in (*backed, *offered)):
        return []
    return [f"`{action}` is right, although no worker gave it"]


def upheld_against(debate: Mapping[str, Any]) -> str | None:
    """The assumption behind a ruling that stands although an objection to it was upheld."""
    ruling = debate["ruling"]
    upheld = ruling.get("upheld", ()) if ruling["action"] == ruling.get("standing") else ()
    flaws = dict.fromkeys(o["flaw"] for o in debate.get("objections", ()) if o["id"] in upheld)
    said = f"`{ruling['action']}` is right, although an objection was upheld: {' '.join(flaws)}"
    return said if upheld else None


def narrow_win(action: str, votes: Mapping[str, int]) -> str | None:
    won, cast = votes.get(action, 0), sum(votes.values())
    is_close = is_narrow(votes.values()) and won == max(votes.values())
    return (
        f"`{action}` is right, although only {won} of {cast} samples gave it" if is_close else None
    )
