"""The workflow for a job with tools and no list of steps, in which the workers choose each call."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...engine.deciders.cascade import NextStep
from ...engine.loop.environment import Failure, Observed
from ...engine.loop.workflow import Reviewable
from ...engine.runtime.working_state import WorkingState
from ...state.decision_input import DecisionInput, Purpose
from ...state.escalation import open_margin
from ...state.goals import WORK, Goal, NextNode, pausing
from ...storage.records import StepRecord
from . import setbacks
from .belief import evidence_in, with_evidence
from .checks import Inspection
from .environment import CallOutcome
from .prompts import CHAT_REPLY
from .recap import made_before
from .state import set_belief, state_of
from .workflow import MOST_REPEATS, ToolWorkflow, is_first_use


class ToolGoal(ToolWorkflow, Reviewable):
    def follow_chat(self, root: Goal, given: Mapping[str, Any], shown: Sequence[str]) -> None:
        if made := made_before(given):
            root["made"] = made

    def check_goals(self, working: WorkingState) -> NextNode | None:
        state, root = state_of(working), working.goals[0]
        self.require_in_sync(working)
        if working.memory["disputes"]:
            return self.next_dispute(working)
        is_done = state["last"] == "done"
        if not state["checked"]:
            if working.step and (found := self.tools.broken_invariant(working.belief)):
                return self.after_failed_check(working, found, f"after step {working.step}, ")
            if next_node := self._check_goal(working):
                return next_node
        if self.is_review_due(working, closing=is_done):
            return {"to": "review"}
        if is_done:
            return {"to": "finish"}
        if working.trail and next(reversed(working.trail.values())) >= MOST_REPEATS:
            working.trail = {}
            return {
                "to": "repair",
                "why": f"the same call gave the same result {MOST_REPEATS} times",
            }
        if working.step >= root["end"]:
            root["end"] += self.tools.step_budget
            return pausing(
                f"{working.step} steps did not finish the job. Resume to allow more.", WORK
            )
        return None

    def _check_goal(self, working: WorkingState) -> NextNode | None:
        state, goal, reached = (
            state_of(working),
            working.goals[0]["check"],
            self._is_reached(working),
        )
        state["checked"], state["mending"] = True, 0
        if reached:
            state["needs_done"] |= state["last"] is None
            return None if state["needs_done"] else {"to": "finish"}
        if self.tools.diagnosis and (evidence := evidence_in(working.belief))["remedy"]:
            set_belief(
                working, with_evidence(working.belief, self.tools.diagnosis.missed(evidence))
            )
        if state["last"] != "done":
            return None
        state["last"] = "code"
        return {"to": "repair", "why": f"the workers say done, and `{goal}` is false"}

    def _is_reached(self, working: WorkingState) -> bool:
        if (goal := working.goals[0]["check"]) is None:
            return True
        if state_of(working)["last"] == "read" and not self.tools._fields.reads(goal):
            return False  # nothing has changed, and the check may be a whole test suite
        found = self.environment.check(working, goal)
        self.note_check(working, found if found.problem else Inspection(None))
        return found.problem is None

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        if state_of(working)["mending"]:
            return self.forward_repair_step(working, "")
        case = self._case(working, "step", working.text, state_of(working)["seen"])
        case, given = setbacks.with_setbacks(working, case), self.given(working, working.step)
        made = working.goals[0].get("made", ())
        case["barred_calls"] |= dict.fromkeys(made, "this call was made before the job paused")
        settings = self.run.settings
        # In a diagnosis, which probe comes next is the very thing to decide.
        if settings.strategy == "tac" and settings.margin is None and not self.tools.diagnosis:
            case["open_choice"] = True
        first = "debate" if working.goals[0]["tier"] == "debate" else self.run.first_decider
        return NextStep(working.step, case, working.belief, first, given)

    def completes(self, working: WorkingState, seen: Observed) -> bool | Failure:
        state, is_complete = state_of(working), super().completes(working, seen)
        is_next = state["reviewed"] == working.step and self.run.settings.checks == "auto"
        if is_complete is True and is_next and not self._needs_review(working, seen):
            state["reviewed"] += 1
        return is_complete

    def _needs_review(self, working: WorkingState, seen: Observed) -> bool:
        """A read can simply be made again, and advocates have just debated a final action.

        The advocates of the next final action see the results of both.
        """
        assert isinstance(seen, CallOutcome)
        kind, record = seen.pending["kind"], seen.record
        if kind == "read" and not seen.is_doubtful:
            return bool(self.tools.interpreter.form(working.belief, record.action).then)
        return not (kind in ("irreversible", "done") and record.decided_by == "debate")

    def _case(
        self, working: WorkingState, purpose: Purpose, belief: str, seen: list[str], *beside: str
    ) -> DecisionInput:
        lines = [self._goal_line(working), *(f"The goal's check saw: {line}" for line in seen)]
        lines.append("Give the next call, or done(ANSWER) once the whole task has been done.")
        lines += [CHAT_REPLY] if "chat" in self.run.header else []
        state = self.shown(working, self.tools.load(belief), *lines, *beside)
        situation = "\n".join(filter(None, [state, *lines]))
        return working.case(
            purpose, belief, situation, open_margin(self.run.settings, working.rate)
        )

    def _goal_line(self, working: WorkingState) -> str:
        """A goal that reads variables is not shown, since assigning to them would meet it."""
        if not (goal := working.goals[0]["check"]):
            return ""
        names = ", ".join(sorted(self.tools._fields.reads(goal)))
        return f"The job is checked by its variables {names}." if names else f"Goal: {goal}"

    def given(self, working: WorkingState, index: int) -> str:
        task, goal = self.run.header["task"], working.goals[0]["check"] or ""
        return "\n".join([task, goal, *working.memory["facts"], *state_of(working)["seen"]])

    def review_context(self, working: WorkingState, start: str, *beside: str) -> str:
        goal = self._goal_line(working)
        return f"{super().review_context(working, start, goal, *beside)}\n{goal}"

    def step_text(self, working: WorkingState, index: int) -> str:
        return "Go on with the task"

    def dispute_case(
        self, working: WorkingState, index: int, belief: str, record: StepRecord
    ) -> DecisionInput:
        outcome = self.outcome_of(record)
        case = self._case(working, "dispute", belief, [], outcome)
        case["id"], case["step"] = f"{case['id']} {index}", index
        return {**case, "notes": [outcome], "earlier": record.votes or {record.action: 1}}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Try forward repair, then debates, then undo all that can be undone and start again."""
        root, state, redacted = working.goals[0], state_of(working), why
        if self.start_forward_repair(working):
            return WORK
        # A worker that saw a check could assign to its variables whatever it expects.
        for check in (root["check"], *self.tools.invariants):
            redacted = redacted.replace(f"`{check}`", "a check")
        root["tier"], root["notes"] = "debate", [f"This has gone wrong once: {redacted}"]
        if state["checked"] and is_first_use(working, "debate"):
            return WORK
        if state["barrier"] < working.step and is_first_use(working, "back"):
            return self.redo_from(working, state["barrier"])
        return self.unchanged(working, f"The job was not finished: {why}.")

    def unchanged(self, working: WorkingState, why: str) -> NextNode:
        if not (obstacle := self.environment.blocks_rewind(working, 0)):
            return {"to": "finish", "why": why}
        why = f"{why} Repair cannot go further back: {obstacle}."
        return {"to": "pause", "why": why, "question": "What should be done next?"}
