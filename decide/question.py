"""A question's way up the ladder, before the graph's own vote or debate."""

from typing import Any

from ..runtime.run import Run
from ..state.errors import Halt
from .ladder import Decision, NextStep, climb
from .panel import Expert, Panel, Plurality
from .ruling import undebated
from .rungs import Vote, shortcuts

_REASONS = {"vote": "it won the vote", "expert": "the workers split, and the expert gave it"}


def settled(step: NextStep, run: Run, *, debate: bool) -> dict[str, Any]:
    """The update for a question that needs no more. A lone model is left to the graph."""
    ladder = shortcuts(run) if debate else []
    if run.has_panel or (run.has_expert and "expert" in run.sampler.gateway.cast):
        ladder += [Panel(), Vote(), Expert(), Plurality(is_last=True)]
    try:
        (found,) = climb(ladder, [step], run)
    except Halt as halt:
        return {"halts": [str(halt)]}
    if not isinstance(found, Decision):
        return {}
    record, count = found.record, found.count
    reason = found.problem or _REASONS.get(record.tier, f"{record.tier} answered it")
    reasoning = count.reasons.get(record.action) if count else None
    ruling = undebated(record.action or None, record.tier, reason, agreed=record.agreed)
    return {
        "case": {**step.case, "earlier": record.votes},
        "findings": count.findings if count else {},
        "ruling": {**ruling, "reasoning": reasoning or ""},
    }
