"""The workflow for rows that take calls of tools: one after another, and no call taken back."""

from itertools import takewhile

from ....engine.deciders.cascade import NextStep
from ....engine.loop.environment import Failure, Observed
from ....engine.runtime.run import Run
from ....engine.runtime.working_state import WorkingState
from ....state.goals import WORK, NextNode
from ....state.tiers import margin_for
from ....storage.ledger import Ledger
from ....storage.records import StepRecord
from ...tools import setbacks
from ...tools.environment import CallOutcome
from ...tools.state import EFFECTS, Support, state_of
from ...tools.workflow import MOST_REPEATS, ToolWorkflow
from .. import prompts
from ..base_workflow import RowWorkflow
from ..deciding.decider import row_calls
from ..table.dataset import RowSet

MOST_ACTIONS = 20
_HOW = "Make the calls that the row needs, and then write done(OUTPUT=…)."


class ToolRows(RowWorkflow, ToolWorkflow):
    """Decides and makes the calls of one row at a time, until an action says that it is done."""

    def __init__(self, run: Run, dataset: RowSet) -> None:
        super().__init__(run, dataset)
        self.pauses.retried = "the rows that failed since the last call that changed something"

    def check_goals(self, working: WorkingState) -> NextNode | None:
        state, goal = state_of(working), working.goals[0]["check"]
        self.require_in_sync(working)
        # The debate on an irreversible call sees all that its row has done, and no other matters.
        state["reviewed"] = working.step
        if not state["checked"]:
            state["checked"], working.trail = True, {}
        if working.step == working.goals[0]["end"]:
            if pause := self.pauses.at_end(working, _after_effects(working)):
                return pause
            return self.finish(working, goal and self.environment.check(working, goal).problem)
        if self.breaker.trips(None):
            start = max(self.breaker.first_failed, _after_effects(working))
            return self.pauses.for_breaker(working, self.breaker, start)
        if why := self.dataset.obstacle(working.step, self.context(working), self.run):
            return self.undecided(working, why)
        counts = working.trail.values()
        if len(state["setbacks"]) >= setbacks.MOST_SETBACKS - 1:
            return self.undecided(working, "its calls keep failing")
        if sum(counts) >= MOST_ACTIONS or max(counts, default=0) >= MOST_REPEATS:
            return self.undecided(working, "its calls do not come to an end")
        return None

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        run, context = working.run, f"{self.context(working)}\n{_HOW}"
        notes = prompts.code_notes(working.step, self.dataset, run)
        row = "\n".join([*notes, self.dataset.text(working.step)])
        situation = "\n".join(
            filter(None, [row, self.shown(working, working.belief, context, row)])
        )
        margin = margin_for(run.settings, working.rate, working.goals[0]["end"])
        case = working.case("step", working.text, situation, margin, context)
        case = setbacks.with_setbacks(working, {**case, "prescribed": True})
        if run.repairs:
            case["calls"] = row_calls(run.settings)
        if any(setback["kind"] in EFFECTS for setback in setbacks.owed(working)):
            case.setdefault("barred", {})["code"] = "a call for this row has not succeeded"
        return NextStep(working.step, case, working.belief, run.least_tier, f"{context}\n{row}")

    def completes(self, working: WorkingState, seen: Observed) -> bool | Failure:
        state, record = state_of(working), seen.record
        assert isinstance(seen, CallOutcome)
        if seen.pending["kind"] == "look":
            return False
        weakest = _weaker(record, state.get("weakest"))
        if seen.belief["at"] == working.step:
            state["weakest"] = weakest
            state["unsure"] |= seen.is_doubtful
            # Only a call that changes things makes up for one that failed to.
            owed = [setback for setback in state["setbacks"] if setback["kind"] in EFFECTS]
            state["setbacks"] = [] if seen.pending["kind"] in EFFECTS else owed
            return False
        if found := self.tools.broken_invariant(seen.belief):
            return Failure("broken", "; ".join([found.problem or "", *found.gist]))
        record.outputs = self.dataset.dump_outputs(seen.belief)
        record.agreed = weakest["agreed"] and not state["unsure"]
        if record.ballot and weakest["votes"] != record.votes:
            record.ballot = {**record.ballot, "tries": record.answers}  # those to its own prompt
        record.votes = weakest["votes"]
        self.breaker.note(working.step, record, None)
        return super().completes(working, seen)

    def is_prescribed(self, working: WorkingState) -> bool:
        return True

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        if failure.kind == "refused":
            return {"to": "repair", "why": f"`{failure.action}` was not called: {failure.why}"}
        dataset = self.dataset
        if failure.kind == "missing" and (dataset.sets_aside or failure.why in dataset.doubts):
            record = StepRecord("", "vote")
            return self.lacks_fact(working, record, failure.why, is_broken=True) or WORK
        return super().on_failure(working, failure)

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        return self.unresolved(working, StepRecord("", "vote"), why) or WORK

    def unresolved(
        self,
        working: WorkingState,
        record: StepRecord,
        problem: str,
        *,
        is_broken: bool = False,
        question: str | None = None,
    ) -> NextNode | None:
        made = takewhile(lambda e: e.step == working.step, Ledger(working.run.journal).standing())
        last = [f"last: `{s['action']}`: {s['why']}" for s in state_of(working)["setbacks"][-1:]]
        problem = "; ".join([problem, *last, *(f"`{e.shown}` was made, and stands" for e in made)])
        working.trail = {}
        self.breaker.note(working.step, record, Failure("refused", problem))
        if next_node := super().unresolved(
            working, record, problem, is_broken=is_broken, question=question
        ):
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
