"""How a question is put to the deciders.

`OneQuestion` does so for a solver's task that turned out to be a question, and `open_question` for
the vote and deliberation graphs.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from ...engine.deciders.cascade import (
    Decider,
    Decision,
    Light,
    NextStep,
    Vote,
    ruled,
    run_cascade,
    shortcuts,
)
from ...engine.deciders.panel import Expert, Panel, Plurality
from ...engine.loop.environment import AsDecided
from ...engine.loop.workflow import Workflow
from ...engine.roles.ruling import undebated
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import cross_check, values
from ...state.chat import ChatReply
from ...state.cross_check import Working
from ...state.debate import Transcript
from ...state.decision_input import DecisionInput
from ...state.errors import PauseRun
from ...state.escalation import ErrorRate, margin_for
from ...state.goals import NextNode
from ...state.schemas import opening
from ...storage.records import StepRecord
from .cross_check import ProgramCrossCheck, says
from .domain import QuestionDomain

_REASONS = {"vote": "it won the vote", "expert": "the workers split, and the expert gave it"}
_SPLIT = {
    "expert": "words and a program disagreed, and the expert gave it",
    "debate": "words and a program disagreed, and the consolidator chose it in both orders",
    "vote": "words and a program did not agree, and no answer had more samples",
}


class OneQuestion(Workflow):
    """Answers the task in one step. The answer becomes the variable `value`."""

    environment = AsDecided()
    cascade = (ProgramCrossCheck(), Light(), Panel(), Vote(), Expert(), Plurality(is_last=True))

    @cached_property
    def _asking(self) -> Run:
        """The same run on the domain of questions."""
        return replace(self.run, domain=QuestionDomain())

    def check_goals(self, working: WorkingState) -> NextNode | None:
        working.goals[0]["end"] = 1
        return {"to": "finish"} if working.step else None

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        run = self._asking
        case = case_of(run, working.memory["facts"], margin_for(run.settings, working.rate, 1))
        case["id"] = f"{working.memory['epoch']} question"
        return NextStep(0, case, run.domain.start(), run.first_decider)

    def decide(self, step: NextStep) -> Decision | NextStep:
        run = self._asking
        found = run_cascade([*shortcuts(run), *self.cascade], step, run)
        if isinstance(found, Decision):
            return self._as_value(found)
        if found.count and (found.count.is_refused or not run.repairs):
            return Decision(StepRecord("", "vote"), problem=found.count.why_undecided())
        return found

    def ruled(self, step: NextStep, debate: Transcript) -> Decision:
        found = ruled(step, self._asking, debate)
        # The log's readers would take a predicted answer for a state of the run's own domain.
        evaluations: Any = {a: {**f, "predicted": None} for a, f in debate["findings"].items()}
        found.debate = {**debate, "findings": evaluations}
        return self._as_value(found)

    def _as_value(self, found: Decision) -> Decision:
        """The decision with its working, and with the answer as the state that it leads to."""
        if found.evaluation is None:
            return found
        record = found.record
        if record.channels is None:
            reasons = (
                found.count.reasons if found.count else (record.ballot or {}).get("reasons", {})
            )
            words = Working(answer=record.action, working=reasons.get(record.action, ""))
            record.channels = {"words": words, "program": None, "agreed": False}
        answer = values.dump({"value": self._asking.domain.result(record.action)})
        return replace(found, evaluation={**found.evaluation, "predicted": answer})

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        return {"to": "finish", "why": f"The question has no answer: {why}."}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        return self.undecided(working, why)

    def reply(self, working: WorkingState, result: str, failure: str | None) -> ChatReply:
        workings = next((record.channels for _, _, record in working.history(0)), None)
        reply = super().reply(working, result, failure)
        return reply._replace(notes=cross_check.told(workings)) if workings else reply


def case_of(run: Run, earlier: Sequence[str], margin: int) -> DecisionInput:
    """The input of the decision on the run's question, after a chat's `earlier` turns."""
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


def open_question(run: Run, earlier: Sequence[str], *, debate: bool) -> dict[str, Any]:
    """The opening state of the vote or deliberation graph. It has a ruling if neither is needed."""
    settings, margin = run.settings, margin_for(run.settings, ErrorRate(), 1)
    if debate:
        margin = min(margin, settings.margin or settings.workers)
    step = NextStep(0, case_of(run, earlier, margin), run.domain.start())
    if not debate:
        return opening(run.header, step.case) | _settled(step, run, [])
    state = opening(run.header, step.debated_case(run))
    if not _is_bare(run):
        return state
    return state | _settled(step, run, [*shortcuts(run), ProgramCrossCheck()])


def _is_bare(run: Run) -> bool:
    """Whether the question comes with nothing that calls for a debate, such as documents."""
    domain = cast(QuestionDomain, run.domain)
    given = (domain.format, domain.tools, domain.checks.verifiers, domain.checks.world_model)
    return not (any(given) or run.header.keys() & {"documents", "personas"})


def _settled(step: NextStep, run: Run, cascade: list[Decider]) -> dict[str, Any]:
    """The update for a question that a decider has answered before the graph begins its vote."""
    if run.has_panel or (run.has_expert and "expert" in run.sampler.gateway.endpoints):
        cascade += [Panel(), Vote(), Expert(), Plurality(is_last=True)]
    try:
        found = run_cascade(cascade, step, run)
    except PauseRun as pause:
        return {"halts": [str(pause)]}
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
