"""The workflow for rows that take calls of tools: one after another, and no call taken back."""

from itertools import takewhile

from ....engine.deciders.cascade import NextStep
from ....engine.loop.environment import Failure, Observed
from ....engine.runtime.working_state import WorkingState
from ....state.goals import WORK, NextNode
from ....storage.ledger import Ledger
from ....storage.records import StepRecord
from ...tools import setbacks
from ...tools.environment import CallOutcome
from ...tools.state import EFFECTS, Support, state_of
from ...tools.workflow import MOST_REPEATS, ToolWorkflow
from .. import base_workflow, prompts
from ..cases import row_calls

MOST_ACTIONS = 20
_HOW = "Make the calls that the row needs, and then write done(OUTPUT=…)."
_RETRIED = "the rows that failed since the last call that changed something"


class ToolRows(base_workflow.RowWorkflow, ToolWorkflow):
    def check_goals(self, working: WorkingState) -> NextNode | None:
        state, goal = state_of(working), working.goals[0]["check"]
        self.require_in_sync(working)
        # The debate on an irreversible call sees all that its row has done, and no other matters.
        state["reviewed"] = working.step
        if not state["checked"]:
            state["checked"], working.trail = True, {}
        if working.step == working.goals[0]["end"]:
            if pause := base_workflow.pause_at_end(working, _after_effects(working), _RETRIED):
                return pause
            return base_workflow.finish(
                working, goal and self.environment.check(working, goal).problem
            )
        if (breaker := base_workflow.breaker(working)).trips(None):
            start = max(breaker.first_failed, _after_effects(working))
            return base_workflow.pause_for_all(working, start, _RETRIED)
        if why := base_workflow.obstacle(working.run, base_workflow.context(working), working.step):
            return self.undecided(working, why)
        counts = working.trail.values()
        if len(state["setbacks"]) >= setbacks.MOST_SETBACKS - 1:
            return self.undecided(working, "its calls keep failing")
        if sum(counts) >= MOST_ACTIONS or max(counts, default=0) >= MOST_REPEATS:
            return self.undecided(working, "its calls do not come to an end")
        return None

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        run, context = working.run, f"{base_workflow.context(working)}\n{_HOW}"
        row = "\n".join(
            [*prompts.code_notes(working.step, run.dataset, run), run.dataset.text(working.step)]
        )
        situation = "\n".join(
            filter(None, [row, self.shown(working, working.belief, context, row)])
        )
        case = working.case("step", working.text, situation, base_workflow.margin(working), context)
        case = setbacks.with_setbacks(working, {**case, "prescribed": True})
        if run.repairs:
            case["calls"] = row_calls(run.settings)
        if any(setback["kind"] in EFFECTS for setback in setbacks.owed(working)):
            case["barred"]["code"] = "a call for this row has not succeeded"
        return NextStep(working.step, case, working.belief, run.least_tier, f"{context}\n{row}")

    def completes(self, working: WorkingState, seen: Observed) -> bool | Failure:
        run, state, record = working.run, state_of(working), seen.record
        assert isinstance(seen, CallOutcome)
        if seen.pending["kind"] == "look":
            return False
        weakest = _weaker(record, state.get("weakest"))
        if run.dataset.index(seen.belief) == working.step:
            state["weakest"] = weakest
            state["unsure"] |= seen.is_doubtful
            # Only a call that changes things makes up for one that failed to.
            owed = [setback for setback in state["setbacks"] if setback["kind"] in EFFECTS]
            state["setbacks"] = [] if seen.pending["kind"] in EFFECTS else owed
            return False
        if found := self.tools.broken_invariant(seen.belief):
            return Failure("broken", "; ".join([found.problem or "", *found.gist]))
        record.outputs = run.dataset.outputs(seen.belief)
        record.agreed = weakest["agreed"] and not state["unsure"]
        if record.ballot and weakest["votes"] != record.votes:
            record.ballot = {**record.ballot, "tries": record.answers}  # those to its own prompt
        record.votes = weakest["votes"]
        base_workflow.breaker(working).note(working.step, record, None)
        return super().completes(working, seen)

    def is_prescribed(self, working: WorkingState) -> bool:
        return True

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        if failure.kind == "refused":
            return {"to": "repair", "why": f"`{failure.action}` was not called: {failure.why}"}
        dataset = working.run.dataset
        if failure.kind == "missing" and (dataset.flags or failure.why in dataset.doubts):
            return {"to": "repair", "why": f"{base_workflow.LACKS}{failure.why}"}
        return super().on_failure(working, failure)

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        return self.unresolved(working, StepRecord("", "vote"), why, is_broken=False) or WORK

    def unresolved(
        self, working: WorkingState, record: StepRecord, problem: str, *, is_broken: bool
    ) -> NextNode | None:
        made = takewhile(lambda e: e.step == working.step, Ledger(working.run.journal).standing())
        last = [f"last: `{s['action']}`: {s['why']}" for s in state_of(working)["setbacks"][-1:]]
        problem = "; ".join([problem, *last, *(f"`{e.shown}` was made, and stands" for e in made)])
        working.trail = {}
        base_workflow.breaker(working).note(working.step, record, Failure("refused", problem))
        if next_node := super().unresolved(working, record, problem, is_broken=is_broken):
            return next_node
        setbacks.clear(working)
        state_of(working)["checked"] = True
        return None


def _after_effects(working: WorkingState) -> int:
    """The first row since which no call has changed anything."""
    last = next(Ledger(working.run.journal).standing(), None)
    return last.step + 1 if last else 0


def _weaker(record: StepRecord, earlier: Support | None) -> Support:
    """A row is as sure as its weakest action. Of equals, the later counts."""
    share = record.votes.get(record.action, 0) / (sum(record.votes.values()) or 1)
    own = Support(agreed=record.agreed, share=share, votes=record.votes)
    return min(own, earlier or own, key=lambda backing: (backing["agreed"], backing["share"]))
