"""A question's way up the cascade, before the graph's own vote or debate."""

from collections.abc import Sequence
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep, run_cascade
from ...engine.deciders.deciders import Vote, shortcuts
from ...engine.deciders.panel import Expert, Panel, Plurality
from ...engine.roles.ruling import undebated
from ...engine.runtime.run import Run
from ...state.decision_input import DecisionInput
from ...state.errors import PauseRun
from .cross_check import ProgramCrossCheck, says

_REASONS = {"vote": "it won the vote", "expert": "the workers split, and the expert gave it"}
_SPLIT = {
    "expert": "words and a program disagreed, and the expert gave it",
    "debate": "words and a program disagreed, and the consolidator chose it in both orders",
    "vote": "words and a program did not agree, and no answer had more samples",
}


def case_of(run: Run, earlier: Sequence[str], margin: int) -> DecisionInput:
    lines = [f"Question: {run.header['task']}"]
    if choices := run.domain.choices:
        lines.append(f"Choices: {'; '.join(choices)}")
    return {
        "id": "question",
        "purpose": "question",
        "belief": run.domain.dump(run.domain.start()),
        "context": "\n".join(earlier),
        "situation": "\n".join(lines),
        "margin": margin,
        "thorough": True,
    }


def settled(step: NextStep, run: Run, *, debate: bool) -> dict[str, Any]:
    """The update for a question that needs no more. Any other is left to the graph."""
    cascade = [*shortcuts(run), ProgramCrossCheck()] if debate else []
    if run.has_panel or (run.has_expert and "expert" in run.sampler.gateway.cast):
        cascade += [Panel(), Vote(), Expert(), Plurality(is_last=True)]
    try:
        (found,) = run_cascade(cascade, [step], run)
    except PauseRun as halt:
        return {"halts": [str(halt)]}
    if not isinstance(found, Decision):
        return {}
    record, count = found.record, found.count
    reason = found.problem or _REASONS.get(record.decided_by, f"{record.decided_by} answered it")
    reasoning = count.reasons.get(record.action) if count else None
    if channels := record.channels:
        reason = _SPLIT[record.decided_by] if found.doubt else "words and a program agreed"
        workings = (channels["words"], channels["program"])
        reasoning = next(
            (w["working"] for w in workings if w and says(w["answer"], record.action)), ""
        )
    ruling = undebated(record.action or None, record.decided_by, reason, agreed=record.agreed)
    return {
        "case": {**step.case, "earlier": record.votes},
        "findings": count.evaluations if count else {},
        "ruling": {**ruling, "reasoning": reasoning or "", "channels": channels},
    }
