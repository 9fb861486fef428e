"""The workflow for a list of steps: ranges of it are the subgoals."""

from collections.abc import Sequence

from ...engine.deciders.cascade import NextStep
from ...engine.loop import role_sampling
from ...engine.loop.environment import Failure, Observed
from ...engine.loop.workflow import Reviewable, Taken
from ...engine.rules.learner import Learner
from ...engine.rules.rules import Rules
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import Cursor
from ...state.decision_input import Case, Purpose
from ...state.goals import WORK, Agenda, Goal, new_goal, size
from ...state.steps import Step
from ...state.tiers import LEARNED, RANGE, TAIL, Tier, margin_for, may_go_light
from ...storage.assurance import covers
from ...storage.records import StepRecord
from .advice import StepAdvice
from .confirmable import is_whole, pinned_ahead, unconfirmed
from .plans import finish, plan, replan, store
from .repeats import Repeats
from .wordings import Wordings

# A small model that is simply shown the task does all of it in each step.
_PART_OF = "Task: {}\nDo only this one step of it."


class ListedSteps(Reviewable):
    def start(self, run: Run, root: Goal, steps: Sequence[Step]) -> None:
        if steps or not (run.domain._wording and run.domain.planning):
            store(run, root, steps or [Step.model_construct(do=run.header["task"])], planned=False)

    def new_learners(self, run: Run) -> Sequence[Learner]:
        """The state of a job with tools is not all in its belief, so no step of it comes again."""
        if self.environment.calls_tools:
            return ()
        if not run.domain._wording:
            return (Repeats(),)
        return (Repeats(), Rules(Wordings()), StepAdvice())

    def completes(self, cursor: Cursor, seen: Observed) -> bool | Failure:
        if seen.record.tier in LEARNED:
            cursor.goals[-1]["learned"] = cursor.goals[-1].get("learned", 0) + 1
        return True

    def go_back(self, cursor: Cursor, index: int) -> int | None:
        # A recheck has voted on the light steps before this one; a review has not.
        light = 0 if cursor.memory["recheck"] else cursor.memory["light"]
        super().go_back(cursor, index)
        cursor.memory["light"] = light
        open_range(cursor)

    def check_goals(self, cursor: Cursor) -> Agenda | None:
        root = cursor.goals[0]
        if "steps" not in root:
            return plan(cursor)
        if cursor.memory["disputes"]:
            return self.next_dispute(cursor)
        if len(cursor.goals) == 1:
            if cursor.step == root["end"]:
                return self._check(cursor, root) or finish(cursor)
            open_range(cursor)
        goal = cursor.goals[-1]
        if cursor.step < goal["end"]:
            return None
        is_learned = goal.get("learned") == size(goal)
        is_heard = role_sampling.is_heard(
            role_sampling.is_thinned(cursor, "review"), cursor.step // RANGE
        )
        reviews = cursor.run.settings.strategy == "tac" and cursor.run.reviews and is_heard
        if reviews and not (is_learned and _spares_learned(cursor)) and self.unreviewed(cursor):
            return {"to": "review"}
        agenda = self._check(cursor, goal)
        if cursor.goals[-1] is goal:  # unless going back has opened another range
            cursor.goals.pop()
        # Steps that cost nothing need no checkpoint of their own.
        return agenda or (self.check_goals(cursor) if is_learned else WORK)

    def _check(self, cursor: Cursor, goal: Goal) -> Agenda | None:
        """Run the trusted check of a range that has closed, or that of the whole list."""
        run, root, check = cursor.run, cursor.goals[0], goal["check"]
        if check is None:
            return None
        name = "the goal" if goal is root else f"the check of step {cursor.step}"
        if problem := self.environment.check(cursor, check).problem:
            state = run.domain.brief(cursor.belief)
            return {"to": "repair", "why": f"{name}, `{check}`, {problem}: {state}"}
        if (pinned := run.domain.pins(check)) and self._voids_rules(cursor, pinned):
            return WORK
        if goal is not root:
            cursor.reach(check, goal)
        return _note_passed(cursor, pinned)

    def _voids_rules(self, cursor: Cursor, pinned: frozenset[str]) -> bool:
        """Go back for the models to decide any step of a rule that `pinned` does not confirm."""
        if cursor.run.settings.max_disagreement or not (void := unconfirmed(cursor, pinned)):
            return False
        cursor.goals[0]["rules_from"] = void.stop
        self.go_back(cursor, void.start)
        return True

    def next_step(self, cursor: Cursor, reach: int) -> NextStep:
        settings = cursor.run.settings
        pinned, checked_at = pinned_ahead(cursor, cursor.step)
        tier: Tier = "vote"
        critical = cursor.listed(cursor.step).critical
        if settings.strategy == "debate" or (cursor.run.repairs and critical):
            tier, reach = "debate", 1
        elif pinned and may_go_light(cursor.rate, checked_at - cursor.step):
            tier = "light"
        reach = min(reach, cursor.goals[-1]["end"] - cursor.step)
        case = step_case(cursor, "step", cursor.step, cursor.text, reach)
        if critical:
            case["thorough"] = True
        given, text = self.given(cursor, cursor.step), cursor.listed(cursor.step).do
        return NextStep(cursor.step, case, cursor.belief, tier, given, pinned, reach, detail=text)

    def undecided(self, cursor: Cursor, why: str) -> Agenda:
        if self._voids_rules(cursor, frozenset()):  # a flawed rule may have led to this state
            return WORK
        step = f"Step {cursor.step + 1} ({cursor.listed(cursor.step).do[:200]})"
        if not cursor.run.repairs:
            return {"to": "finish", "why": f"{step} could not be decided: {why}."}
        if agenda := replan(cursor, f"the workers could not carry out its step {cursor.step + 1}"):
            return agenda
        question = f'How should "{cursor.listed(cursor.step).do[:200]}" be done?'
        return {"to": "pause", "why": f"{step} could not be decided: {why}.", "question": question}

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        """Start to decide each step again, from the last point that is known to be right."""
        if cursor.memory["light"]:
            cursor.rate = cursor.rate.seen(1, cursor.memory["light"])
        return _start_recheck(cursor, why)

    def unreviewed(self, cursor: Cursor) -> list[Taken]:
        """The range's steps that no advocate has seen and no check will confirm."""
        goal, end = cursor.goals[-1], cursor.goals[0]["end"]
        first = {"tail": end - TAIL, "none": end}.get(cursor.run.settings.checks, 0)
        first = max(first, goal.get("reviewed", goal["start"]["step"]))
        return [
            (index, belief, record)
            for index, belief, record in cursor.history(first)
            if record.tier != "debate"
            and not (record.tier in LEARNED and _spares_learned(cursor))
            and not covers(pinned_ahead(cursor, index)[0], record.changed)
        ]

    def mark_reviewed(self, cursor: Cursor, count: int) -> None:
        cursor.goals[-1]["reviewed"] = count

    def step_text(self, cursor: Cursor, index: int) -> str:
        return cursor.listed(index).do

    def given(self, cursor: Cursor, index: int) -> str:
        """What the user said. A planner's step is not among it: it may hold an invented number."""
        own = "" if cursor.steps["planned"] else cursor.listed(index).do
        return "\n".join([cursor.run.header["task"], own, *cursor.memory["facts"]])

    def dispute_case(self, cursor: Cursor, index: int, belief: str, record: StepRecord) -> Case:
        """Decide a step again on its recorded input. The votes that it won then still count."""
        earlier = {} if record.tier == "debate" else record.votes or {record.action: 1}
        return {**step_case(cursor, "dispute", index, belief), "earlier": earlier}

    def unchanged(self, cursor: Cursor, why: str) -> Agenda:
        return replan(cursor, "its result did not pass a check") or {"to": "finish", "why": why}


def _spares_learned(cursor: Cursor) -> bool:
    """Unless the user asks for reviews, a decision is reviewed once and not at each use."""
    return cursor.run.settings.checks == "auto"


def step_case(cursor: Cursor, purpose: Purpose, index: int, belief: str, reach: int = 1) -> Case:
    """The case for a step. It never shows a check, which would tempt a worker to fit it."""
    domain, steps = cursor.run.domain, cursor.steps
    lines = [f"Step: {cursor.listed(step).do}" for step in range(index, index + reach)]
    if reach > 1:
        lines.append(f"Give {reach} actions, one for each step.")
    state = cursor.belief if belief is cursor.text else domain.load(belief)
    lines.insert(0, cursor.run.shown(state, *lines, *cursor.memory["facts"]))
    context = _PART_OF.format(cursor.run.header["task"]) if steps["planned"] else cursor.task_line
    margin = margin_for(cursor.run.settings, cursor.rate, steps["count"])
    case = cursor.case(purpose, belief, "\n".join(filter(None, lines)), margin, context)
    return {**case, "id": f"{case['id']} {index}", "prescribed": True, "step": index}


def open_range(cursor: Cursor) -> None:
    """Open the next subgoal: up to the next step with a check, or to a multiple of `RANGE`."""
    most = 1 if cursor.run.settings.checks == "every" else RANGE
    limit = min(cursor.goals[0]["end"], (cursor.step // most + 1) * most)
    last = next((i for i in range(cursor.step, limit) if cursor.listed(i).check), limit - 1)
    cursor.goals[1:] = [new_goal(cursor.listed(last).check, cursor.snapshot(), last + 1)]


def _note_passed(cursor: Cursor, pinned: frozenset[str]) -> Agenda | None:
    cursor.flush(pinned)
    if is_whole(cursor, pinned):
        cursor.goals[0]["settled"] = cursor.step
        cursor.rate = cursor.rate.seen(0, cursor.memory["light"])
        cursor.memory["light"] = 0
    elif pinned and cursor.memory["light"] and cursor.run.repairs:
        # The state has outgrown the check that the light steps relied on, so they are voted on.
        return _start_recheck(cursor, None)
    return None


def _start_recheck(cursor: Cursor, why: str | None) -> Agenda:
    settled = cursor.goals[0].get("settled", 0)
    cursor.memory["light"] = 0
    cursor.memory["recheck"] = {"why": why, "step": settled, "tier": "vote"}
    return {"to": "repair"}
