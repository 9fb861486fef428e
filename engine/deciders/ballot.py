"""Keeps a step's prompt and answers, so that the decision can be replayed and learned from."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ...state.debate import Transcript
from ...state.decision_input import DecisionInput
from ...storage.records import Ballot, StepRecord
from ..domain.evaluator import Evaluator
from ..roles import worker
from ..runtime.run import Run
from .vote import VoteCount

# Beyond these, a light step is stored as its action alone, which keeps a long run small.
KEPT_LIGHT_STEPS = 10_000


def is_kept(run: Run, step: int, record: StepRecord) -> bool:
    return record.decided_by != "light" or step < KEPT_LIGHT_STEPS or run.settings.keep_samples


def of_vote(run: Run, evaluator: Evaluator, count: VoteCount) -> Ballot:
    ballot = _blank(run, evaluator)
    if count.vetoes:
        ballot["vetoes"] = {a: why for a, f in count.evaluations.items() if (why := f["veto"])}
        ballot["tries"] = _merged(evaluator, Counter(count.untold), count.votes)
    if count.reasons:
        ballot["reasons"] = count.reasons
    if count.replies:
        ballot["samples"] = [reply.data or reply.flag or "" for reply in count.replies]
    return ballot


def of_debate(run: Run, case: DecisionInput, debate: Transcript) -> Ballot:
    evaluator = _evaluator(run, case)
    ballot, proposals = (
        _blank(run, evaluator),
        [(p, a) for p in debate["proposals"] if (a := p["action"])],
    )
    evaluations = debate["findings"]
    if vetoes := {a: why for a, evaluation in evaluations.items() if (why := evaluation["veto"])}:
        ballot["vetoes"] = vetoes
    firsts = {p["seat"]: action for p, action in reversed(proposals)}.values()
    if vetoes.keys() & firsts:
        ballot["tries"] = _merged(evaluator, Counter(firsts), debate["votes"])
    if run.domain.reasons:
        offered = {o["alternative"]: o["flaw"] for o in debate["objections"] if o["alternative"]}
        ballot["reasons"] = offered | {action: p.get("reasoning", "") for p, action in proposals}
    return ballot


def overturning(run: Run, case: DecisionInput, new: StepRecord, old: StepRecord) -> None:
    """Note in the ballot of a step that is taken again the answers that were rolled back."""
    if new.ballot is not None:
        tries = (old.ballot or {}).get("tries") or old.votes or {old.action: 1}
        new.ballot["tries"] = _merged(_evaluator(run, case), tries, [new.action, *new.votes])


def _evaluator(run: Run, case: DecisionInput) -> Evaluator:
    return run.vote_evaluator(case, run.domain.load(case["belief"]))


def _blank(run: Run, evaluator: Evaluator) -> Ballot:
    """A ballot that has only its prompt. What the prompts of many steps share is stored once."""
    reply_format, context = worker.format_of(run.domain), evaluator.case["context"]
    name = (*(message.content for message in reply_format.opening(evaluator, run)), context)
    if (key := run.frames.get(name)) is None:
        if len(run.frames) > 256:
            run.frames.clear()
        frame = {"messages": name[:-1], "context": context, "reasons": run.domain.reasons}
        if form := reply_format.form(run):
            frame["form"] = form
        key = run.frames[name] = run.journal.add(frame)
    return reply_format.ballot(key, evaluator.case, run)


def _merged(
    evaluator: Evaluator, counts: Mapping[str, int], spellings: Iterable[str]
) -> dict[str, int]:
    """The counts by outcome, each under the first of `spellings` that has it."""
    named: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for action in dict.fromkeys([*spellings, *counts]):
        evaluation = evaluator.examine(action)
        name = action if evaluation["veto"] else named.setdefault(evaluation["key"], action)
        merged[name] += counts.get(action, 0)
    return dict(+merged)
