"""Tells from a row's first samples whether it will be easy. Its vote then counts the same ones."""

from functools import partial

from ...engine.deciders.cascade import NextStep
from ...engine.deciders.outputs import gist_of
from ...engine.deciders.panel import first_sample
from ...engine.deciders.vote import VoteCount, read
from ...engine.domain.evaluator import Evaluator
from ...engine.roles import worker
from ...engine.runtime.run import Run
from ...state.tiers import LEAST_UNCHECKED_MARGIN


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
