"""The workflow for rows that take calls of tools: one after another, and no call taken back."""

from itertools import takewhile

from ....engine.deciders.cascade import NextStep
from ....engine.loop.environment import Failure, Observed
from ....engine.runtime.working_state import Cursor
from ....state import allowance
from ....state.debate import EFFECTS
from ....state.goals import WORK, Agenda
from ....state.tool_state import Backing
from ....storage.ledger import Ledger
from ....storage.records import StepRecord
from ...tools import effects, setbacks
from ...tools.workflow import MOST_REPEATS, ToolWorkflow, shown
from .. import base_workflow, prompts

MOST_ACTIONS = 20
_HOW = "Make the calls that the row needs, and then write done(OUTPUT=…)."
_RETRIED = "the rows that failed since the last call that changed something"


class ToolRows(base_workflow.RowWorkflow, ToolWorkflow):
    def check_goals(self, cursor: Cursor) -> Agenda | None:
        state, goal = cursor.outside, cursor.goals[0]["check"]
        effects.keep_up(cursor, Ledger(cursor.run.journal))
        # The debate on an irreversible call sees all that its row has done, and no other matters.
        state["reviewed"] = cursor.step
        if not state["checked"]:
            state["checked"], cursor.trail = True, {}
        if cursor.step == cursor.goals[0]["end"]:
            if pause := base_workflow.pause_at_end(cursor, _after_effects(cursor), _RETRIED):
                return pause
            return base_workflow.finish(
                cursor, goal and self.environment.check(cursor, goal).problem
            )
        if (breaker := base_workflow.breaker(cursor)).trips(None):
            start = max(breaker.first_failed, _after_effects(cursor))
            return base_workflow.pause_for_all(cursor, start, _RETRIED)
        if why := base_workflow.obstacle(cursor.run, base_workflow.context(cursor), cursor.step):
            return self.undecided(cursor, why)
        counts = cursor.trail.values()
        if len(state["setbacks"]) >= setbacks.MOST_SETBACKS - 1:
            return self.undecided(cursor, "its calls keep failing")
        if sum(counts) >= MOST_ACTIONS or max(counts, default=0) >= MOST_REPEATS:
            return self.undecided(cursor, "its calls do not come to an end")
        return None

    def next_step(self, cursor: Cursor, reach: int) -> NextStep:
        run, context = cursor.run, f"{base_workflow.context(cursor)}\n{_HOW}"
        row = prompts.with_reading(cursor.step, run)
        situation = "\n".join(filter(None, [row, shown(cursor, cursor.belief, context, row)]))
        case = cursor.case("step", cursor.text, situation, base_workflow.margin(cursor), context)
        case = setbacks.with_setbacks(cursor, {**case, "prescribed": True})
        if run.repairs:
            case["calls"] = allowance.row_calls(run.settings)
        if any(setback["kind"] in EFFECTS for setback in setbacks.owed(cursor)):
            case.setdefault("barred", {})["code"] = "a call for this row has not succeeded"
        return NextStep(cursor.step, case, cursor.belief, run.least_tier, f"{context}\n{row}")

    def completes(self, cursor: Cursor, seen: Observed) -> bool | Failure:
        run, state, record = cursor.run, cursor.outside, seen.record
        assert seen.deed is not None
        if seen.deed["kind"] == "look":
            return False
        weakest = _weaker(record, state.get("weakest"))
        if run.book.index(seen.belief) == cursor.step:
            state["weakest"] = weakest
            state["unsure"] |= seen.is_doubtful
            # Only a call that changes things makes up for one that failed to.
            owed = [setback for setback in state["setbacks"] if setback["kind"] in EFFECTS]
            state["setbacks"] = [] if seen.deed["kind"] in EFFECTS else owed
            return False
        if (found := run.acting.inspect_invariants(seen.belief)).problem:
            return Failure("broken", "; ".join([found.problem, *found.gist]))
        record.outputs = run.book.outputs(seen.belief)
        record.agreed = weakest["agreed"] and not state["unsure"]
        if record.ballot and weakest["votes"] != record.votes:
            record.ballot = {**record.ballot, "tries": record.answers}  # those to its own prompt
        record.votes = weakest["votes"]
        base_workflow.breaker(cursor).note(cursor.step, record, None)
        return super().completes(cursor, seen)

    def is_prescribed(self, cursor: Cursor) -> bool:
        return True

    def on_failure(self, cursor: Cursor, failure: Failure) -> Agenda | None:
        if failure.kind == "refused":
            return {"to": "repair", "why": f"`{failure.action}` was not called: {failure.why}"}
        book = cursor.run.book
        if failure.kind == "missing" and (book.flags or failure.why in book.doubts):
            return {"to": "repair", "why": f"{base_workflow.LACKS}{failure.why}"}
        return super().on_failure(cursor, failure)

    def undecided(self, cursor: Cursor, why: str) -> Agenda:
        return self.unresolved(cursor, StepRecord("", "vote"), why, is_broken=False) or WORK

    def unresolved(
        self, cursor: Cursor, record: StepRecord, problem: str, *, is_broken: bool
    ) -> Agenda | None:
        made = takewhile(lambda e: e.step == cursor.step, Ledger(cursor.run.journal).standing())
        last = [f"last: `{s['action']}`: {s['why']}" for s in cursor.outside["setbacks"][-1:]]
        problem = "; ".join([problem, *last, *(f"`{e.shown}` was made, and stands" for e in made)])
        cursor.trail = {}
        base_workflow.breaker(cursor).note(cursor.step, record, Failure("refused", problem))
        if agenda := super().unresolved(cursor, record, problem, is_broken=is_broken):
            return agenda
        setbacks.moved_on(cursor)
        cursor.outside["checked"] = True
        return None


def _after_effects(cursor: Cursor) -> int:
    """The first row since which no call has changed anything."""
    last = next(Ledger(cursor.run.journal).standing(), None)
    return last.step + 1 if last else 0


def _weaker(record: StepRecord, earlier: Backing | None) -> Backing:
    """A row is as sure as its weakest action. Of equals, the later counts."""
    share = record.votes.get(record.action, 0) / (sum(record.votes.values()) or 1)
    own = Backing(agreed=record.agreed, share=share, votes=record.votes)
    return min(own, earlier or own, key=lambda backing: (backing["agreed"], backing["share"]))
