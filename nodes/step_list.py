"""The course for a list of steps: ranges of it are the subgoals."""

from collections.abc import Callable, Sequence

from ..journal.records import ListedStep, StepRecord
from ..state.case import Case, Purpose
from ..state.errors import Illegal
from ..state.goals import WORK, Agenda, Goal, StepList, new_goal
from ..state.steps import Step
from ..state.tiers import RANGE, TAIL, Tier, margin_for, may_go_light
from .course import Move
from .position import Position
from .run import Run

MOST_PLANS = 3


def store(run: Run, steps: Sequence[Step], *, planned: bool) -> StepList:
    listed: list[ListedStep] = []
    ahead = None
    for index in reversed(range(len(steps))):
        step = steps[index]
        if step.check and run.domain.pins(step.check):
            ahead = index
        listed.append(ListedStep(step.do, step.check, step.critical, ahead))
    return {"key": run.journal.add_list(listed[::-1]), "count": len(steps), "planned": planned}


def _steps(at: Position) -> StepList:
    steps = at.goals[0].get("steps")
    assert steps is not None
    return steps


def listed(at: Position, index: int) -> ListedStep:
    return at.run.journal.listed(_steps(at)["key"], index)


def step_text(at: Position, index: int) -> str:
    return listed(at, index).do


def task_line(at: Position) -> str:
    return f"Task: {at.run.header['task']}" if at.run.header["task"] else ""


def given(at: Position, index: int) -> str:
    """What the user said. A planner's step is not among it: it may hold an invented number."""
    own = "" if _steps(at)["planned"] else listed(at, index).do
    return "\n".join([at.run.header["task"], own, *at.memory["facts"]])


def step_case(at: Position, purpose: Purpose, index: int, belief: str, reach: int = 1) -> Case:
    """The case for a step. It never shows a check, which would tempt a worker to fit it."""
    domain, steps = at.run.domain, _steps(at)
    lines = [domain.brief(at.belief if belief is at.text else domain.load(belief))]
    lines += [f"Step: {listed(at, step).do}" for step in range(index, index + reach)]
    if reach > 1:
        lines.append(f"Give {reach} actions, one for each step.")
    # A planner's steps stand alone, and a small model that sees the whole task does all of it.
    context = "" if steps["planned"] else task_line(at)
    margin = margin_for(at.run.settings, at.rate, steps["count"])
    case = at.case(purpose, belief, "\n".join(filter(None, lines)), margin, context)
    return {**case, "id": f"{case['id']} {index}", "prescribed": True, "step": index}


def dispute_case(at: Position, index: int, belief: str, record: StepRecord) -> Case:
    """Decide a step again on its recorded input. The votes that it won then still count."""
    earlier = {} if record.tier == "debate" else record.votes or {record.action: 1}
    return {**step_case(at, "dispute", index, belief), "earlier": earlier}


def pinned_ahead(at: Position, index: int) -> tuple[frozenset[str], int]:
    """What the next trusted check pins down, and the step count at which it runs.

    It counts only if it pins the whole state, since a mistake could be copied into any other part.
    """
    root, domain, ahead = at.goals[0], at.run.domain, listed(at, index).ahead
    check, end = (
        (root["check"], root["end"]) if ahead is None else (listed(at, ahead).check, ahead + 1)
    )
    pinned = domain.pins(check) if check else frozenset[str]()
    return pinned if _is_whole(at, pinned) else frozenset(), end


def _is_whole(at: Position, pinned: frozenset[str]) -> bool:
    return "*" in pinned or pinned >= at.run.domain._parts(at.belief)


def attend(at: Position) -> Agenda | None:
    root = at.goals[0]
    if "steps" not in root:
        return plan(at)
    if at.memory["disputes"]:
        return next_dispute(at, dispute_case)
    if len(at.goals) == 1:
        if at.step == root["end"]:
            return _failure(at, root) or {"to": "finish"}
        open_range(at)
    goal = at.goals[-1]
    if at.step < goal["end"]:
        return None
    if at.run.settings.strategy == "tac" and at.run.settings.advocates and unreviewed(at):
        return {"to": "review"}
    failure = _failure(at, goal)
    at.goals.pop()
    return failure or WORK


def next_dispute(at: Position, case_of: Callable[[Position, int, str, StepRecord], Case]) -> Agenda:
    dispute = at.memory["disputes"][0]
    case = case_of(at, *next(at.history(dispute["step"])))
    return {"to": "deliberate", "case": {**case, "objections": dispute["objections"]}}


def open_range(at: Position) -> None:
    """Open the next subgoal: up to the next step with a check, or to a multiple of `RANGE`."""
    size = 1 if at.run.settings.checks == "every" else RANGE
    limit = min(at.goals[0]["end"], (at.step // size + 1) * size)
    last = next((i for i in range(at.step, limit) if listed(at, i).check), limit - 1)
    at.goals[1:] = [new_goal(listed(at, last).check, at.snapshot(), last + 1)]


def unreviewed(at: Position) -> list[tuple[int, str, StepRecord]]:
    """The range's steps that no advocate has seen and no check will confirm."""
    goal, end = at.goals[-1], at.goals[0]["end"]
    first = {"tail": end - TAIL, "none": end}.get(at.run.settings.checks, 0)
    first = max(first, goal.get("reviewed", goal["start"]["step"]))
    return [
        (index, belief, record)
        for index, belief, record in at.history(first)
        if record.tier != "debate" and not covers(pinned_ahead(at, index)[0], record.changed)
    ]


def mark_reviewed(at: Position, count: int) -> None:
    at.goals[-1]["reviewed"] = at.step


def covers(pinned: frozenset[str], changed: Sequence[str] | None) -> bool:
    return "*" in pinned or (bool(changed) and pinned >= set(changed or ()))


def _failure(at: Position, goal: Goal) -> Agenda | None:
    """Run a goal's trusted check."""
    domain, check = at.run.domain, goal["check"]
    if check is None:
        return None
    name = "the goal" if goal is at.goals[0] else f"the check of step {at.step}"
    try:
        problem = None if domain.holds(check, at.belief) else "does not hold"
    except Illegal as error:
        problem = f"cannot be evaluated ({error})"
    if problem:
        return {"to": "repair", "why": f"{name}, `{check}`, {problem}: {domain.brief(at.belief)}"}
    if goal is not at.goals[0]:
        at.reach(check, goal)
    pinned = domain.pins(check)
    at.flush(pinned)
    if _is_whole(at, pinned):
        at.goals[0]["settled"] = at.step
        at.rate = at.rate.seen(0, at.memory["light"])
        at.memory["light"] = 0
    elif pinned and at.memory["light"] and at.run.repairs:
        # The state has outgrown the check that the light steps relied on, so they are voted on.
        at.memory["light"] = 0
        at.memory["recheck"] = {"why": None, "step": at.goals[0].get("settled", 0), "tier": "vote"}
        return {"to": "repair"}
    return None


def move(at: Position, reach: int) -> Move:
    settings = at.run.settings
    pinned, checked_at = pinned_ahead(at, at.step)
    tier: Tier = "vote"
    critical = listed(at, at.step).critical
    if settings.strategy == "debate" or (at.run.repairs and critical):
        tier, reach = "debate", 1
    elif pinned and may_go_light(at.rate, checked_at - at.step):
        tier = "light"
    reach = min(reach, at.goals[-1]["end"] - at.step)
    case = step_case(at, "step", at.step, at.text, reach)
    if critical:
        case["thorough"] = True
    return Move(case, tier, reach, given(at, at.step), pinned)


def plan(at: Position) -> Agenda:
    """Have the planner turn the task into steps."""
    settings = at.run.settings
    margin = min(margin_for(settings, at.rate, 1), settings.margin or settings.workers)
    root = at.goals[0]
    case = at.case("plan", at.text, task_line(at), margin, at.run.domain._setting(at.belief))
    return {"to": "deliberate", "case": {**case, "notes": root["notes"]}}


def undecided(at: Position, why: str) -> Agenda:
    step = f"Step {at.step + 1} ({listed(at, at.step).do[:200]})"
    if not at.run.repairs:
        return {"to": "finish", "why": f"{step} could not be decided: {why}."}
    if agenda := replan(at, f"the workers could not carry out its step {at.step + 1}"):
        return agenda
    question = f'How should "{listed(at, at.step).do[:200]}" be done?'
    return {"to": "pause", "why": f"{step} could not be decided: {why}.", "question": question}


def repair(at: Position, why: str) -> Agenda:
    """Start to decide each step again, from the last point that is known to be right."""
    if at.memory["light"]:
        at.rate = at.rate.seen(1, at.memory["light"])
        at.memory["light"] = 0
    at.memory["recheck"] = {"why": why, "step": at.goals[0].get("settled", 0), "tier": "vote"}
    return {"to": "repair"}


def unchanged(at: Position, why: str) -> Agenda:
    return replan(at, "its result did not pass a check") or {"to": "finish", "why": why}


def replan(at: Position, flaw: str) -> Agenda | None:
    """Throw a planner's list away. A user's list is never rewritten."""
    root, steps = at.goals[0], _steps(at)
    if not steps["planned"] or len(root["notes"]) + 1 >= MOST_PLANS:
        return None
    shown = " | ".join(listed(at, index).do for index in range(min(steps["count"], RANGE)))
    at.restore(root["start"])
    fresh = new_goal(root["check"], root["start"], 0)
    at.goals = [{**fresh, "notes": [*root["notes"], f"This plan failed, as {flaw}: {shown}"]}]
    return WORK
