"""Tells from a row's first samples whether it will be easy. Its vote then counts the same ones."""

from functools import partial

from ...engine.deciders.cascade import NextStep
from ...engine.deciders.panel import first_sample
from ...engine.deciders.vote import VoteCount, read
from ...engine.domain.base import Part
from ...engine.domain.evaluator import Evaluator
from ...engine.roles import worker
from ...engine.runtime.run import Run
from ...state.debate import Evaluation
from ...state.text import SENTENCE
from ...state.tiers import LEAST_UNCHECKED_MARGIN

# What counts of an answer where two are compared.
Gist = tuple[str, ...]


def gist_of(
    evaluator: Evaluator, action: str, evaluation: Evaluation, *, is_strict: bool = False
) -> Gist:
    """A sentence is left out, as its wording always varies, and so is order unless `is_strict`."""

    def gist(part: Part) -> str:
        if part.looser and not is_strict:
            return part.looser[0]
        return "" if part.is_text and part.words >= SENTENCE else part.key

    return tuple(map(gist, evaluator.parts({action: evaluation})[action].values()))


def first_look(step: NextStep, run: Run, *, at_once: bool) -> tuple[bool, int]:
    """Whether the samples are sound and alike, and the calls that they took.

    Unless they are drawn `at_once`, the first that is not ends the look.
    """
    evaluator, count = Evaluator(run.domain, step.case, step.belief), VoteCount()
    gateway, margin = run.sampler.gateway, step.case["margin"]
    if run.has_panel:
        seats = [gateway.panel[name] for name in step.weights or gateway.panel]
        voters = [(first_sample(seat), seat) for seat in seats]
    else:
        voters = [(seat, seat) for seat in range(min(margin, LEAST_UNCHECKED_MARGIN))]
    tier = "light" if margin == 1 else "vote"
    jobs = [partial(worker.sample, evaluator, run, name, tier, seat) for name, seat in voters]
    gists = set()
    for reply in gateway.gather(jobs) if at_once else (job() for job in jobs):
        sample = read(evaluator, reply, 1, count)
        evaluation = evaluator.examine(sample[0]) if sample else None
        if (
            not evaluation
            or evaluation["veto"]
            or "missing" in evaluation
            or "breaks" in evaluation
        ):
            return False, count.calls
        gists.add(gist_of(evaluator, sample[0], evaluation))
        if len(gists) > 1:
            return False, count.calls
    return True, count.calls
