"""A run's list of steps: how it is stored, and how the planner makes and remakes it."""

from collections.abc import Sequence
from typing import Any

from ...engine.deciders.doubts import upheld_against, wants_zero, which_value
from ...engine.domain.evaluator import evaluator_of
from ...engine.roles import worker
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state.decision_input import DecisionInput
from ...state.goals import WORK, Goal, NextNode, new_goal
from ...state.steps import Step
from ...state.tiers import RANGE, margin_for
from ...storage.records import ListedStep, StepRecord
from . import follow_up, numerals

MOST_PLANS = 3
_FROM_WHAT = "Which value should this start from?"
_UNAGREED = "The plan is one reading of the task: the planners did not agree on it."
_UNPLANNED = "The task can be done as one step: the planners gave no usable plan."


def store(run: Run, root: Goal, steps: Sequence[Step], *, planned: bool) -> None:
    listed: list[ListedStep] = []
    ahead = None
    for index in reversed(range(len(steps))):
        step = steps[index]
        if step.check and run.domain.pins(step.check):
            ahead = index
        listed.append(ListedStep(step.do, step.check, step.critical, ahead))
    key, root["end"] = run.journal.add_list(listed[::-1]), len(steps)
    root["steps"] = {"key": key, "count": len(steps), "planned": planned}


def finish(working: WorkingState) -> NextNode:
    """A plan may lose the task's amount although each of its steps is done rightly."""
    wording, task = working.run.domain._wording, working.run.header["task"]
    amount = wording.unused(task, working.belief) if wording and working.steps["planned"] else None
    facts = "\n".join(working.memory["facts"])
    if amount is None and (idle := _idle_steps(working)):
        if all(record.reads for record in idle):
            _start_again(working, [])
            return follow_up.ask(working, _FROM_WHAT)
        if not any(any(working.run.domain._fields.numbers(record.action)) for record in idle):
            _start_again(working, [])
            working.goals[0]["kind"] = "question"  # the steps never came to the task's matter
            return WORK
    if amount is None or wants_zero(facts, amount):
        return {"to": "finish"}
    if any(record.changed for _, _, record in working.history(0)):
        return {"to": "finish"}
    _start_again(working, [])
    return {"to": "pause", "why": which_value(amount), "question": which_value(amount)}


def _idle_steps(working: WorkingState) -> list[StepRecord]:
    """The planned steps, if each made 0 of a 0 that nobody gave, as "Double that" would."""
    domain = working.run.domain
    if not (domain._wording and domain._wording.is_open and working.steps["planned"]):
        return []
    if working.text != domain.dump(domain.start()) or working.memory["facts"]:
        return []
    records = [record for _, _, record in working.history(0)]
    is_idle = not any(record.changed for record in records)
    return records if is_idle and 0 not in numerals.written(working.run.header["task"]) else []


def plan(working: WorkingState) -> NextNode:
    """Have the planner turn the task into steps."""
    return {"to": "deliberate", "case": {**_plan_case(working), "notes": working.goals[0]["notes"]}}


def _plan_case(working: WorkingState) -> DecisionInput:
    settings, wording = working.run.settings, working.run.domain._wording
    assert wording is not None
    margin = min(margin_for(settings, working.rate, 1), settings.margin or settings.workers)
    is_blank = wording.is_blank(working.belief)
    setting = "" if is_blank else f"At the start: {working.run.shown(working.belief)}"
    return working.case("plan", working.text, working.task_line, margin, setting)


def adopt(working: WorkingState, debate: dict[str, Any]) -> NextNode:
    """A plan that loses a number is asked for once more. With none, the task is the only step."""
    run, root, plan = working.run, working.goals[0], debate["ruling"]["action"]
    lines = plan.split("\n") if plan else [run.header["task"]]
    lost = ", ".join(numerals.left_out(run.header["task"], "\n".join(lines))[:5])
    if lost and run.repairs and not root["notes"]:
        root["notes"] = [f"Is every part of the task in the plan, also that with the {lost}?"]
        working.memory["epoch"] += 1
        return WORK
    if lost and len(lines) == 1:
        lines, lost = [run.header["task"]], ""
    store(run, root, [Step.model_construct(do=line) for line in lines], planned=True)
    if root["check"] and plan == "\n".join(lines):
        said = next((p for p in debate.get("proposals", ()) if p["action"] == plan), None)
        evaluator = evaluator_of(run.domain, _plan_case(working))
        root["chat"] = run.journal.add(worker.plan_as_chat(evaluator, run, plan, said))
    is_agreed = debate["ruling"]["agreed"] or run.settings.strategy == "single"
    doubts = (
        [_UNPLANNED] if not plan else [] if is_agreed else [upheld_against(debate) or _UNAGREED]
    )
    doubts += [f"The plan is whole, although it leaves out the task's {lost}"] if lost else []
    root["caveats"] = [*root.get("reading", ()), *debate["assumptions"], *doubts]
    run.emit("plan", steps=lines)
    return WORK


def replan(working: WorkingState, flaw: str) -> NextNode | None:
    """Throw a planner's list away. A user's list is never rewritten."""
    root, steps = working.goals[0], working.steps
    if not steps["planned"] or len(root["notes"]) + 1 >= MOST_PLANS:
        return None
    shown = " | ".join(working.listed(index).do for index in range(min(steps["count"], RANGE)))
    _start_again(working, [*root["notes"], f"This plan failed, as {flaw}: {shown}"])
    return WORK


def _start_again(working: WorkingState, notes: list[str]) -> None:
    root = working.goals[0]
    working.restore(root["start"])
    working.goals = [{**new_goal(root["check"], root["start"], 0), "notes": notes}]
    if earlier := root.get("earlier"):
        working.goals[0]["earlier"] = earlier
    if reading := root.get("reading"):
        working.goals[0]["reading"] = working.goals[0]["caveats"] = reading
