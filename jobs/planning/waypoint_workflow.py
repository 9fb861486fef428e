"""The workflow for an open goal: split it into waypoints, and repair the smallest part that failed.

Repair is bounded three ways, since retries at every level would be exponential in depth: a goal
is given up after `MOST_REPAIRS` failures of its subgoals, a subgoal that has failed
`MOST_ATTEMPTS` times from one state is not tried again under any plan, and the run has a cap.
"""

from collections.abc import Sequence
from typing import Any, NotRequired, cast

from typing_extensions import TypedDict

from ...engine.deciders.cascade import NextStep
from ...engine.loop.workflow import Learner, Workflow
from ...engine.roles.worker import refusal
from ...engine.rules.functions import Function
from ...engine.rules.rules import Rules
from ...engine.rules.subject import Instance, is_allowed
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.debate import Transcript
from ...state.escalation import DeciderName, leaf_size, margin_for, may_go_light, subgoal_count
from ...state.goals import WORK, Goal, NextNode, RunMemory, Snapshot, new_goal, size
from ...state.text import digest
from .evaluators import GoalStepInput, WaypointsInput, waypoints

MOST_REPAIRS = 5
MOST_ATTEMPTS = 2
REMEMBERED_FAILURES = 32
# The largest goals that are worth running unsplit, and worth a debate at every step.
LARGEST_UNSPLIT = 512
LARGEST_DEBATED = 64
# A goal may be this much larger than a leaf, so that a drifting error rate does not split it again.
SLACK = 1.5

_PLAN_FAILED = "a subgoal of this plan could not be reached"
# Jobs with fewer decisions to come are not worth a function's trial.
LEAST_STEPS = 2048


class Waypoint(TypedDict):
    check: str
    end: int  # the step count by which the check must hold


class WaypointGoal(Goal):
    """A goal that may be reached through waypoints."""

    plan: NotRequired[str]  # as the planner wrote it
    waypoints: NotRequired[list[Waypoint]]
    starts: NotRequired[list[Snapshot]]  # of the subgoals that have begun
    split: NotRequired[bool]  # true: it must be split; false: it cannot be
    narrowed: NotRequired[bool]  # part of a goal that has already failed under votes
    parts: NotRequired[int]  # the most subgoals that the planner is asked for
    failed: NotRequired[dict[str, int]]  # how often a subgoal has failed under each plan


class WaypointMemory(RunMemory):
    failures: dict[str, int]  # how often a subgoal has failed, by its start state and check


class GoalStack(Workflow):
    """Keeps a stack of open goals, with the task's own at the bottom."""

    def new_memory(self) -> WaypointMemory:
        return {**super().new_memory(), "failures": {}}

    def new_learners(self) -> Sequence[Learner]:
        return (Rules(NextActionFunction(self.run)),)

    def check_goals(self, working: WorkingState) -> NextNode | None:
        while True:
            goal = _goals(working)[-1]
            found = self.environment.check(working, goal["check"] or "")
            if found.fault:
                return {"to": "repair", "why": found.fault}
            if not found.problem:
                _close(working)
                if len(working.goals) == 1:
                    working.flush(working.run.domain.pins(goal["check"] or ""))
                    return {"to": "finish"}
                working.note_reached(goal["check"] or "", goal)
                working.goals.pop()
            elif "waypoints" in goal:
                if _is_hopeless(working, child := _open_subgoal(working, goal)):
                    return _give_up(
                        working, f"{child['check']} has failed too often from this state"
                    )
            elif working.step >= goal["end"]:
                return {"to": "repair", "why": f"{size(goal)} steps did not reach {goal['check']}"}
            elif working.step == goal["start"]["step"] and _needs_split(working, goal):
                return _split(working, goal)
            elif working.run.repairs and _is_repeated(working):
                return {"to": "repair", "why": f"a state came again at step {working.step}"}
            else:
                return None

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        run, goal = working.run, _goals(working)[-1]
        check, budget = goal["check"] or "", size(goal)
        pinned = run.domain.pins(check) & run.domain.pins(working.goals[0]["check"] or "")
        first: DeciderName = "debate" if run.settings.strategy == "debate" else goal["tier"]
        if first == "light" and not (pinned and may_go_light(working.rate, int(budget / SLACK))):
            first = "vote"
        actions_per_call = (
            1 if first == "debate" else min(actions_per_call, goal["end"] - working.step)
        )
        situation = f"{run.shown(working.belief, check, *working.memory['facts'])}\nGoal: {check}"
        if actions_per_call > 1:
            situation += f"\nGive the next {actions_per_call} actions."
        margin = margin_for(
            run.settings, working.rate, budget, checked=run.repairs and bool(pinned)
        )
        case: GoalStepInput = {**working.case("step", working.text, situation, margin)}
        if goal["notes"]:
            case["notes"] = goal["notes"]
        if budget == 1 and run.repairs:
            case["check"] = check
        task = run.header["task"]
        return NextStep(
            working.step, case, working.belief, first, task, pinned, actions_per_call, detail=check
        )

    def adopt_plan(self, working: WorkingState, debate: Transcript) -> NextNode:
        """Act on the planner's ruling, keeping the subgoals that a new plan shares with the old."""
        goal, plan = _goals(working)[-1], debate["ruling"]["action"]
        starts = goal.get("starts", [])
        if "plan" not in goal and plan is None:
            goal["split"] = False
            if len(working.goals) > 1 and size(goal) > LARGEST_UNSPLIT:
                return _give_up(working, "the planner found no way to split a subgoal")
            return WORK
        kept = max(0, len(starts) - 1)
        if plan is not None and (debate["ruling"]["agreed"] or "plan" not in goal):
            old, new = goal.get("waypoints", []), _deadlines(plan, goal)
            changed = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
            kept = min(kept, next(changed, kept), len(new) - 1)
            goal["plan"], goal["waypoints"] = plan, new
        elif len(goal.get("failed", {})) == 1 and _is_hopeless(working, _latest_subgoal(goal)):
            child = _latest_subgoal(goal)
            why = f"{child['check']} was not reached in {size(child)} steps"
            return _give_up(working, f"{why}, and there is no other plan")
        if starts:
            working.restore(starts[kept])
        goal["starts"] = starts[:kept]
        return WORK

    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Retry with the next decider, then split to narrow the fault, then blame the waypoint."""
        goal = _goals(working)[-1]
        if "waypoints" in goal:
            return _give_up(working, why)
        if working.memory["light"] and not goal.get("narrowed"):
            working.rate = working.rate.seen(1, working.memory["light"] / 2 + 1)
        had_votes = working.memory["light"] < working.step - goal["start"]["step"]
        # Only a rule takes so large a goal whole, and its fault is found faster by splitting.
        is_long = size(goal) > SLACK * LARGEST_UNSPLIT and _can_split(working, goal)
        if goal["tier"] == "light" and not goal.get("narrowed") and not is_long:
            goal["tier"] = "vote"
        elif _can_split(working, goal):
            goal["split"] = True
        elif goal["tier"] != "debate" and (
            size(goal) <= LARGEST_DEBATED or len(working.goals) == 1
        ):
            goal["tier"] = "debate"
        else:
            return _give_up(working, why)
        goal["notes"] = [f"An earlier attempt failed: {why[:300]}"]
        attempt = {"check": goal["check"], "start": goal["start"]["head"], "head": working.flush()}
        # Only where one way alone reaches the goal does a later way show which step was wrong.
        is_telling = had_votes and working.run.domain.pins(goal["check"] or "")
        working.restore(goal["start"], **{"attempt": attempt} if is_telling else {})
        return WORK


def _close(working: WorkingState) -> None:
    if working.memory["light"] and not _goals(working)[-1].get("narrowed"):
        working.rate = working.rate.seen(0, working.memory["light"])
    working.memory["light"], working.memory["carried"] = 0, []
    working.trail = {}


def _is_repeated(working: WorkingState) -> bool:
    return working.trail.setdefault(digest(working.text), working.step) != working.step


def _open_subgoal(working: WorkingState, parent: WaypointGoal) -> WaypointGoal:
    parent["starts"] = [*parent.get("starts", []), working.snapshot()]
    child = _latest_subgoal(parent)
    if parent.get("narrowed") or parent.get("split"):
        child["narrowed"] = True
    working.goals.append(child)
    return child


def _latest_subgoal(parent: WaypointGoal) -> WaypointGoal:
    starts = parent.get("starts", [])
    waypoint = parent.get("waypoints", [])[len(starts) - 1]
    return {**new_goal(waypoint["check"], starts[-1], waypoint["end"])}


def _is_hopeless(working: WorkingState, goal: WaypointGoal) -> bool:
    failures = _memory(working)["failures"]
    return bool(failures) and failures.get(_failure_key(goal), 0) >= MOST_ATTEMPTS


def _can_split(working: WorkingState, goal: WaypointGoal) -> bool:
    allowed = working.run.repairs and working.run.domain.planning is not None
    return allowed and size(goal) > 1 and goal.get("split") is not False


def _needs_split(working: WorkingState, goal: WaypointGoal) -> bool:
    is_large = size(goal) > SLACK * leaf_size(working.rate) and not _has_adopted_rule(working)
    return _can_split(working, goal) and (goal.get("split") or is_large)


def _split(working: WorkingState, goal: WaypointGoal) -> NextNode:
    """Have the planner split a goal, refusing the plans that have failed most."""
    domain, budget = working.run.domain, size(goal)
    leaves = budget if goal.get("split") else -(-budget // leaf_size(working.rate))
    # A plan derived afresh must answer the same question, or it would differ for no reason.
    parts = goal["parts"] = goal.get("parts") or subgoal_count(leaves)
    start = goal["start"]["belief"]
    asked = f"Goal: {goal['check']} in {budget}\nSplit it into 2 to {parts} subgoals."
    situation = f"{working.run.shown(domain.load(start), asked, *working.memory['facts'])}\n{asked}"
    margin = margin_for(working.run.settings, working.rate, LARGEST_DEBATED, checked=True)
    plain = working.case("waypoints", start, situation, margin)
    case: WaypointsInput = {**plain, "check": goal["check"] or "", "budget": budget}
    if failed := goal.get("failed"):
        worst = [plan for plan, times in failed.items() if times >= failed[goal.get("plan", "")]]
        case["refused"] = dict.fromkeys(worst, _PLAN_FAILED)
        case["notes"] = [refusal(plan.replace("\n", " | "), _PLAN_FAILED) for plan in worst]
    return {"to": "deliberate", "case": case}


def _deadlines(plan: str, goal: WaypointGoal) -> list[Waypoint]:
    """Budgets as step counts, so that what one subgoal saves passes to the next."""
    end = goal["start"]["step"]
    parts: list[Waypoint] = [{"check": c, "end": (end := end + n)} for c, n in waypoints(plan)]
    parts[-1]["end"] = goal["end"]
    return parts


def _give_up(working: WorkingState, why: str) -> NextNode:
    """Fail upward, to the first goal that may still derive its waypoints afresh."""
    while len(working.goals) > 1:
        child = _goals(working).pop()
        key = _failure_key(child)
        failures = {
            **_memory(working)["failures"],
            key: _memory(working)["failures"].get(key, 0) + 1,
        }
        _memory(working)["failures"] = dict(list(failures.items())[-REMEMBERED_FAILURES:])
        parent = _goals(working)[-1]
        plan, failed = parent.get("plan", ""), parent.get("failed", {})
        failed = parent["failed"] = {**failed, plan: failed.get(plan, 0) + 1}
        if sum(failed.values()) <= MOST_REPAIRS:
            working.memory["epoch"] += 1
            return _split(working, parent)
    return {"to": "finish", "why": f"The goal was not reached, and repair gave up: {why}."}


def _failure_key(goal: WaypointGoal) -> str:
    return digest(f"{goal['start']['belief']} {goal['check']} {size(goal)}")


class NextActionFunction(Function):
    """The subject of a rule that gives the next action towards any goal."""

    trial, tries = 30, 3
    is_chained, is_checked = True, True
    arguments = ("state", "goal")

    def may_answer(self, working: WorkingState) -> bool:
        checks = (goal["check"] or "" for goal in (working.goals[0], working.goals[-1]))
        is_pinned = all("*" in self.run.domain.pins(check) for check in checks)
        return is_allowed(self.run.settings, is_checked=is_pinned)

    def detail(self, working: WorkingState, step: int) -> str:
        return working.goals[-1]["check"] or ""

    def name(self, detail: str) -> str:
        return "the next action"

    def recurs(self, working: WorkingState, name: str) -> bool:
        return working.goals[0]["end"] - working.step >= LEAST_STEPS

    def task(self, working: WorkingState) -> str:
        lines = [self.run.domain.rules, working.task_line, *working.memory["facts"]]
        return "\n".join([*filter(None, lines), "The decision is the next action to any goal."])

    def inputs(self, instance: Instance, code: str) -> dict[str, Any]:
        state = values.normalise(self.run.domain.result(instance.belief))
        return {"state": state, "goal": instance.detail}

    def result(self, instance: Instance, action: str) -> str:
        return action

    def action(self, result: Any) -> str | None:
        return self.run.domain.parse(result) if isinstance(result, str) else None

    def unconfirmed(self, working: WorkingState) -> int:
        return working.goals[-1]["start"]["step"]


def _has_adopted_rule(working: WorkingState) -> bool:
    facts = len(working.memory["facts"])
    rules = working.memory.get("rules", ())
    return any(rule["status"] == "adopted" and rule["facts"] == facts for rule in rules)


def _goals(working: WorkingState) -> list[WaypointGoal]:
    return cast("list[WaypointGoal]", working.goals)


def _memory(working: WorkingState) -> WaypointMemory:
    return cast(WaypointMemory, working.memory)
