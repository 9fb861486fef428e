"""The workflow for a list of steps.

The list is worked through in ranges, each of which ends at a step with a check or after `RANGE`
steps. A range is reviewed and checked before the next one opens.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NotRequired, cast

from ...engine.deciders.cascade import NextStep
from ...engine.loop import role_sampling
from ...engine.loop.environment import Failure, Observed
from ...engine.loop.workflow import Learner, Reviewable, Taken
from ...engine.runtime.working_state import WorkingState
from ...sandbox.losses import discarded
from ...state.decision_input import DecisionInput, Purpose
from ...state.escalation import LEARNED, RANGE, TAIL, DeciderName, margin_for, may_go_light
from ...state.goals import WORK, Goal, NextNode, new_goal, size
from ...state.steps import Step
from ...storage.assurance import covers, pinned_before
from ...storage.records import StepRecord
from .misreading import StepInput
from .prompts import PART_OF_TASK
from .repeats import Repeats


class StepsGoal(Goal):
    """The whole list of steps, or a range of it."""

    learned: NotRequired[int]  # a range's steps that a learner decided
    rules_from: NotRequired[int]  # no check could confirm a rule's answer before this step


def root_of(working: WorkingState) -> StepsGoal:
    return cast(StepsGoal, working.goals[0])


class ListedSteps(Reviewable):
    """Follows a list of steps in any domain. With no list, the task is the only step."""

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        self.store_steps(root, steps or [self.run.header["task"]])

    def new_learners(self) -> Sequence[Learner]:
        return (Repeats(),)

    def plan(self, working: WorkingState) -> NextNode:
        """Work towards a list, in a subclass whose `start` may leave the root goal without one."""
        raise NotImplementedError

    def finish(self, working: WorkingState) -> NextNode:
        """What comes after the last step, once the goal holds."""
        return {"to": "finish"}

    def replan(self, working: WorkingState, flaw: str) -> NextNode | None:
        """Give up a list that has failed, if a planner wrote it. A user's is never rewritten."""
        return None

    def completes(self, working: WorkingState, seen: Observed) -> bool | Failure:
        if seen.record.decided_by in LEARNED:
            goal = cast(StepsGoal, working.goals[-1])
            goal["learned"] = goal.get("learned", 0) + 1
        return True

    def go_back(self, working: WorkingState, index: int) -> int | None:
        # A recheck has voted on the light steps before this one; a review has not.
        light = 0 if working.memory["recheck"] else working.memory["light"]
        super().go_back(working, index)
        working.memory["light"] = light
        open_range(working)

    def check_goals(self, working: WorkingState) -> NextNode | None:
        root = working.goals[0]
        if "steps" not in root:
            return self.plan(working)
        if working.memory["disputes"]:
            return self.next_dispute(working)
        if len(working.goals) == 1:
            if working.step == root["end"]:
                return self._check(working, root) or self.finish(working)
            open_range(working)
        goal = working.goals[-1]
        if working.step < goal["end"]:
            return None
        is_learned = goal.get("learned") == size(goal)
        is_heard = role_sampling.is_heard(
            role_sampling.is_downsampled(working, "review"), working.step // RANGE
        )
        reviews = working.run.settings.strategy == "tac" and working.run.reviews and is_heard
        if reviews and not (is_learned and _spares_learned(working)) and self.unreviewed(working):
            return {"to": "review"}
        next_node = self._check(working, goal)
        if working.goals[-1] is goal:  # unless going back has opened another range
            working.goals.pop()
        # Steps that cost nothing need no checkpoint of their own.
        return next_node or (self.check_goals(working) if is_learned else WORK)

    def _check(self, working: WorkingState, goal: Goal) -> NextNode | None:
        """Run the trusted check of a range that has closed, or that of the whole list."""
        run, root, check = working.run, working.goals[0], goal["check"]
        if check is None:
            return None
        name = "the goal" if goal is root else f"the check of step {working.step}"
        if problem := self.environment.check(working, check).problem:
            state = run.domain.brief(working.belief)
            return {"to": "repair", "why": f"{name}, `{check}`, {problem}: {state}"}
        if (pinned := run.domain.pins(check)) and self._voids_rules(working, pinned):
            return WORK
        if goal is not root:
            working.note_reached(check, goal)
        return _note_passed(working, pinned)

    def _voids_rules(self, working: WorkingState, pinned: frozenset[str]) -> bool:
        """Go back for the models to decide any step of a rule that `pinned` does not confirm."""
        if working.run.settings.max_disagreement or not (void := unconfirmed(working, pinned)):
            return False
        root_of(working)["rules_from"] = void.stop
        self.go_back(working, void.start)
        return True

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        """One sample decides a step that a check ahead will confirm, and a vote any other."""
        settings = working.run.settings
        pinned, checked_at = pinned_ahead(working, working.step)
        first_decider: DeciderName = "vote"
        critical = working.listed(working.step).critical
        if settings.strategy == "debate" or (working.run.repairs and critical):
            first_decider, actions_per_call = "debate", 1
        elif pinned and may_go_light(working.rate, checked_at - working.step):
            first_decider = "light"
        actions_per_call = min(actions_per_call, working.goals[-1]["end"] - working.step)
        case = step_case(working, "step", working.step, working.text, actions_per_call)
        if critical:
            case["thorough"] = True
        given, text = self.given(working, working.step), working.listed(working.step).do
        return NextStep(
            working.step,
            case,
            working.belief,
            first_decider,
            given,
            pinned,
            actions_per_call,
            detail=text,
        )

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        if self._voids_rules(working, frozenset()):  # a flawed rule may have led to this state
            return WORK
        step = f"Step {working.step + 1} ({working.listed(working.step).do[:200]})"
        if not working.run.repairs:
            return {"to": "finish", "why": f"{step} could not be decided: {why}."}
        if next_node := self.replan(
            working, f"the workers could not carry out its step {working.step + 1}"
        ):
            return next_node
        question = f'How should "{working.listed(working.step).do[:200]}" be done?'
        return {"to": "pause", "why": f"{step} could not be decided: {why}.", "question": question}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Start to decide each step again, from the last point that is known to be right."""
        if working.memory["light"]:
            working.rate = working.rate.seen(1, working.memory["light"])
        return _start_recheck(working, why)

    def unreviewed(self, working: WorkingState) -> list[Taken]:
        """The range's steps that no advocate has seen and no check will confirm."""
        goal, end = working.goals[-1], working.goals[0]["end"]
        first = {"tail": end - TAIL, "none": end}.get(working.run.settings.checks, 0)
        first = max(first, goal.get("reviewed", goal["start"]["step"]))
        return [
            (index, belief, record)
            for index, belief, record in working.history(first)
            if record.decided_by != "debate"
            and not (record.decided_by in LEARNED and _spares_learned(working))
            and not covers(pinned_ahead(working, index)[0], record.changed)
        ]

    def mark_reviewed(self, working: WorkingState, count: int) -> None:
        working.goals[-1]["reviewed"] = count

    def step_text(self, working: WorkingState, index: int) -> str:
        return working.listed(index).do

    def given(self, working: WorkingState, index: int) -> str:
        """What the user said. A planner's step is not among it: it may hold an invented number."""
        own = "" if working.steps["planned"] else working.listed(index).do
        return "\n".join([working.run.header["task"], own, *working.memory["facts"]])

    def dispute_case(
        self, working: WorkingState, index: int, belief: str, record: StepRecord
    ) -> DecisionInput:
        """Decide a step again on its recorded input. The votes that it won then still count."""
        earlier = {} if record.decided_by == "debate" else record.votes or {record.action: 1}
        return {**step_case(working, "dispute", index, belief), "earlier": earlier}

    def unchanged(self, working: WorkingState, why: str) -> NextNode:
        replanned = self.replan(working, "its result did not pass a check")
        return replanned or {"to": "finish", "why": why}


def _spares_learned(working: WorkingState) -> bool:
    """Whether a decision is reviewed only once, and not each time that a learner reuses it."""
    return working.run.settings.checks == "auto"


def step_case(
    working: WorkingState, purpose: Purpose, index: int, belief: str, actions_per_call: int = 1
) -> DecisionInput:
    """The case for a step. It never shows a check, which would tempt a worker to fit it."""
    domain, steps = working.run.domain, working.steps
    lines = [f"Step: {working.listed(step).do}" for step in range(index, index + actions_per_call)]
    if actions_per_call > 1:
        lines.append(f"Give {actions_per_call} actions, one for each step.")
    state = working.belief if belief is working.text else domain.load(belief)
    lines.insert(0, working.run.shown(state, *lines, *working.memory["facts"]))
    context = (
        PART_OF_TASK.format(working.run.header["task"]) if steps["planned"] else working.task_line
    )
    margin = margin_for(working.run.settings, working.rate, steps["count"])
    case = working.case(purpose, belief, "\n".join(filter(None, lines)), margin, context)
    case["id"], case["prescribed"], case["step"] = f"{case['id']} {index}", True, index
    return StepInput(**case, answers=working.memory["answers"])


def open_range(working: WorkingState) -> None:
    """Open the next subgoal: up to the next step with a check, or to a multiple of `RANGE`."""
    most = 1 if working.run.settings.checks == "every" else RANGE
    limit = min(working.goals[0]["end"], (working.step // most + 1) * most)
    last = next((i for i in range(working.step, limit) if working.listed(i).check), limit - 1)
    working.goals[1:] = [new_goal(working.listed(last).check, working.snapshot(), last + 1)]


def _note_passed(working: WorkingState, pinned: frozenset[str]) -> NextNode | None:
    """Record a check that passed. Repair never looks before one that pins the whole state."""
    working.flush(pinned)
    if _is_whole(working, pinned):
        working.goals[0]["settled"] = working.step
        working.rate = working.rate.seen(0, working.memory["light"])
        working.memory["light"] = 0
    elif pinned and working.memory["light"] and working.run.repairs:
        # The state has outgrown the check that the light steps relied on, so they are voted on.
        return _start_recheck(working, None)
    return None


def _start_recheck(working: WorkingState, why: str | None) -> NextNode:
    settled = working.goals[0].get("settled", 0)
    working.memory["light"] = 0
    working.memory["recheck"] = {"why": why, "step": settled, "tier": "vote"}
    return {"to": "repair"}


def pinned_ahead(working: WorkingState, index: int) -> tuple[frozenset[str], int]:
    """What the next trusted check pins down, and the step count at which it runs.

    It counts only if it pins the whole state, since a mistake could be copied into any other part.
    """
    return _pinned_by(working, working.listed(index).ahead)


def _pinned_by(working: WorkingState, step: int | None) -> tuple[frozenset[str], int]:
    """What the check of a step pins down, or with None the goal, and when that check runs."""
    root = working.goals[0]
    check, end = (
        (root["check"], root["end"]) if step is None else (working.listed(step).check, step + 1)
    )
    pinned = working.run.domain.pins(check) if check else frozenset[str]()
    return pinned if _is_whole(working, pinned) else frozenset(), end


def _is_whole(working: WorkingState, pinned: frozenset[str]) -> bool:
    """Whether the pinned variables are all of the state."""
    return "*" in pinned or pinned >= working.run.domain._fields.names(working.belief)


def confirmable(working: WorkingState, steps: range) -> Iterator[tuple[str, bool]]:
    """Each step's text, and whether a check ahead can confirm a rule's answer to it."""
    first = root_of(working).get("rules_from", 0)
    is_pinned = cache(lambda ahead: bool(_pinned_by(working, ahead)[0]))
    for index in steps:
        step = working.listed(index)
        yield step.do, index >= first and is_pinned(step.ahead)


def unconfirmed(working: WorkingState, pinned: frozenset[str]) -> range | None:
    """The span of the rules' steps since the last check that `pinned` does not confirm.

    A check must pin the whole state, and no later step may have discarded what they changed.
    """
    if "*" in pinned or not any(rule["uses"] for rule in working.memory.get("rules", ())):
        return None
    known, found = {*pinned} if _is_whole(working, pinned) else set[str](), list[int]()
    for index, step in _since_last_check(working):
        if step.decided_by == "rule" and not covers(known, step.changed or step.reads):
            found.append(index)
        loses = discarded(step.action).intersection(step.loses) if step.loses else ()
        known = pinned_before(replace(step, loses=[*loses]), known, covers(known, step.changed))
    return range(found[-1], found[0] + 1) if found else None


def _since_last_check(working: WorkingState) -> Iterator[tuple[int, StepRecord]]:
    """The steps since the last check that passed, the latest first."""
    for _, segment in working.run.journal.backwards(working.flush()):
        if "pinned" in segment:
            return
        for index, row in reversed([*enumerate(segment["rows"], segment["first"])]):
            yield index, StepRecord.from_row(row)
