"""The workflow for a task that turned out to be a question. Its answer becomes `value`."""

from dataclasses import replace

from ...engine.deciders.cascade import Decision, NextStep, run_cascade
from ...engine.deciders.deciders import Debate, Light, Vote, shortcuts
from ...engine.deciders.panel import Expert, Panel, Plurality
from ...engine.loop.environment import AsDecided
from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.cross_check import Working
from ...state.goals import NextNode
from ...state.tiers import margin_for
from ...storage.records import StepRecord
from .cascade import case_of
from .cross_check import ProgramCrossCheck


def _asking(run: Run) -> Run:
    """The same run on the domain of questions. A debate's graph finds it by its id."""
    assert run.domain._wording is not None
    name = f"{run.header['id']}-question"
    if name not in run.parts:
        domain = run.domain._wording.question()
        run.parts[name] = replace(run, header={**run.header, "id": name}, domain=domain, scratch={})
    return run.parts[name]


class OneQuestion(Workflow):
    environment = AsDecided()
    cascade = (ProgramCrossCheck(), Light(), Panel(), Vote(), Expert(), Plurality(is_last=True))

    def check_goals(self, working: WorkingState) -> NextNode | None:
        working.goals[0]["end"] = 1
        return {"to": "finish"} if working.step else None

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        run = _asking(working.run)
        case = case_of(run, working.memory["facts"], margin_for(run.settings, working.rate, 1))
        case["id"] = f"{working.memory['epoch']} question"
        tier = "debate" if run.settings.strategy == "debate" else "vote"
        return NextStep(0, case, run.domain.start(), tier)

    def decide(self, step: NextStep) -> Decision:
        run = _asking(self.run)
        last = [Debate()] if run.repairs else []
        (found,) = run_cascade([*shortcuts(run), *self.cascade, *last], [step], run)
        if isinstance(found, NextStep):
            assert found.count is not None
            return Decision(StepRecord("", "vote"), problem=found.count.why_undecided())
        if found.debate:
            evaluations = found.debate["findings"].items()
            found.debate["findings"] = {a: {**f, "predicted": None} for a, f in evaluations}
        if found.evaluation is None:
            return found
        record = found.record
        if record.channels is None:
            reasons = (
                found.count.reasons if found.count else (record.ballot or {}).get("reasons", {})
            )
            words = Working(answer=record.action, working=reasons.get(record.action, ""))
            record.channels = {"words": words, "program": None, "agreed": False}
        answer = values.dump({"value": run.domain.result(record.action)})
        return replace(found, evaluation={**found.evaluation, "predicted": answer})

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        return {"to": "finish", "why": f"The question has no answer: {why}."}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        return self.undecided(working, why)
