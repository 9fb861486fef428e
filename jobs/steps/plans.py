"""The workflow for a task in words: a planner turns it into steps, and again if they fail."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, cast

from ...engine.deciders.cascade import upheld_against
from ...engine.domain.base import Domain
from ...engine.domain.evaluator import PlanEvaluator
from ...engine.loop.workflow import Learner
from ...engine.roles import worker
from ...engine.rules.rules import Rules
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import chat
from ...state.debate import Evaluation, Transcript
from ...state.decision_input import DecisionInput
from ...state.escalation import RANGE, margin_for
from ...state.goals import WORK, Goal, NextNode, new_goal
from ...state.steps import Step
from ...state.text import digest
from ...storage.records import StepRecord
from . import numerals, triage
from .misreading import chose_zero, numbers_in, which_value
from .triage import TaskGoal, task_goal
from .wordings import StepAdvice, Wordings
from .workflow import ListedSteps

# The state of a job for which the user gave none.
BLANK_STATE = {"value": 0}
MOST_PLANS = 3

_CLAUSE_END = re.compile(r"[,;.]\s+|\n")
_FILLER = re.compile(r"^(and |then )+|[.,;]$")
_FROM_WHAT = "Which value should this start from?"
_UNAGREED = "The plan is one reading of the task: the planners did not agree on it."
_UNPLANNED = "The task can be done as one step: the planners gave no usable plan."


class StepPlanEvaluator(PlanEvaluator):
    """Reads plans for a task. Plans that differ only in case or in filler words are one vote."""

    may_be_voted = True

    def __init__(self, domain: Domain[Any], case: DecisionInput, task: str) -> None:
        super().__init__(domain, case, domain.load(case["belief"]))
        self._task = task
        self.extra_reply_tokens = len(case["situation"]) // 2  # a plan repeats its task

    def simulate(self, action: str) -> Evaluation:
        return super().simulate(_plain(action))

    def is_beyond_doubt(self, action: str) -> bool:
        """The task's own clauses in their own order lose nothing and add nothing."""
        own = "\n".join(filter(None, map(str.strip, _CLAUSE_END.split(self._task))))
        return "\n" in own and _plain(own) == _plain(action) and not self.case.get("notes")


def _plain(plan: str) -> str:
    return "\n".join(_FILLER.sub("", line) for line in plan.lower().split("\n"))


class PlannedSteps(ListedSteps):
    """The workflow of `Instructions`. It adds plans, rules and follow-up turns to a list of steps.

    `began_blank` says that the user gave no state. `is_open` says that there are no checks either,
    so that the task may also be a question or a text.
    """

    def __init__(self, run: Run, *, began_blank: bool, is_open: bool) -> None:
        super().__init__(run)
        self._began_blank, self._is_open = began_blank, is_open

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        if steps or not self.run.domain.planning:
            super().start(root, steps)
        elif self._is_open:
            root["kind"] = "open"

    def new_learners(self) -> Sequence[Learner]:
        return (*super().new_learners(), Rules(Wordings()), StepAdvice())

    def plan(self, working: WorkingState) -> NextNode:
        root = task_goal(working)
        if "kind" in root:
            return triage.sort_task(working)
        root.setdefault("reading", root.get("caveats", []))
        return {"to": "deliberate", "case": {**_plan_case(working), "notes": root["notes"]}}

    def adopt_plan(self, working: WorkingState, debate: Transcript) -> NextNode:
        """A plan that loses a number is asked for once more. With none, the task is one step."""
        run, root, plan = self.run, task_goal(working), debate["ruling"]["action"]
        lines = plan.split("\n") if plan else [run.header["task"]]
        lost = ", ".join(numerals.left_out(run.header["task"], "\n".join(lines))[:5])
        if lost and run.repairs and not root["notes"]:
            root["notes"] = [f"Is every part of the task in the plan, also that with the {lost}?"]
            working.memory["epoch"] += 1
            return WORK
        if lost and len(lines) == 1:
            lines, lost = [run.header["task"]], ""
        self.store_steps(root, lines, planned=True)
        if root["check"] and plan and plan == "\n".join(lines):
            said = next((p for p in debate.get("proposals", ()) if p["action"] == plan), None)
            evaluator = run.evaluator(_plan_case(working))
            root["chat"] = run.journal.add(worker.as_chat(evaluator, run, plan, said))
        is_agreed = debate["ruling"]["agreed"] or run.settings.strategy == "single"
        doubts = (
            [_UNPLANNED] if not plan else [] if is_agreed else [upheld_against(debate) or _UNAGREED]
        )
        doubts += [f"The plan is whole, although it leaves out the task's {lost}"] if lost else []
        root["caveats"] = [*root.get("reading", ()), *debate["assumptions"], *doubts]
        run.emit("plan", steps=lines)
        return WORK

    def replan(self, working: WorkingState, flaw: str) -> NextNode | None:
        notes, steps = working.goals[0]["notes"], working.steps
        if not steps["planned"] or len(notes) + 1 >= MOST_PLANS:
            return None
        shown = " | ".join(working.listed(index).do for index in range(min(steps["count"], RANGE)))
        _start_again(working, [*notes, f"This plan failed, as {flaw}: {shown}"])
        return WORK

    def finish(self, working: WorkingState) -> NextNode:
        """Catch a plan that has lost the task's subject, although each step was done rightly."""
        if not (working.steps["planned"] and self._began_blank and working.belief == BLANK_STATE):
            return {"to": "finish"}
        records, task = [record for _, _, record in working.history(0)], self.run.header["task"]
        if any(record.changed for record in records):
            return {"to": "finish"}
        if amount := _amount_to_convert(task):
            if chose_zero(working.memory["answers"], amount):
                return {"to": "finish"}
            _start_again(working, [])
            return {"to": "pause", "why": which_value(amount), "question": which_value(amount)}
        if self._is_open and not working.memory["facts"] and 0 not in numerals.written(task):
            return _after_idle_steps(working, records)
        return {"to": "finish"}

    def follow_chat(self, root: Goal, given: Mapping[str, Any], shown: Sequence[str]) -> None:
        if not given.get("messages"):
            return
        earlier = triage.earlier_turns(given, self.run.domain, self._job_name())
        if earlier["belief"] and chat.request_of(given):
            root["start"]["belief"] = earlier["belief"]
        if "kind" in root and len(earlier["lines"]) > len(shown):
            cast(TaskGoal, root)["earlier"] = earlier

    def reply(self, working: WorkingState, result: str, failure: str | None) -> chat.ChatReply:
        reply = super().reply(working, result, failure)
        return reply if failure else triage.with_state(reply, working.text, self._job_name())

    def _job_name(self) -> str | None:
        """A state goes on only between turns with the same name, and never past a goal."""
        if (domain := self.run.domain).goal:
            return None
        return triage.OPEN_JOB if self._is_open else digest(domain.dump(domain.start()))


def _plan_case(working: WorkingState) -> DecisionInput:
    run, settings = working.run, working.run.settings
    margin = min(margin_for(settings, working.rate, 1), settings.margin or settings.workers)
    setting = "" if working.belief == BLANK_STATE else f"At the start: {run.shown(working.belief)}"
    return working.case("plan", working.text, working.task_line, margin, setting)


def _amount_to_convert(task: str) -> str | None:
    amounts = (name for name, forms in numerals.quantities(task).items() if 0 not in forms)
    return next((name for name in amounts if numerals.is_converted(name, task)), None)


def _after_idle_steps(working: WorkingState, records: Sequence[StepRecord]) -> NextNode:
    """Each step made 0 of a 0 that nobody gave, as "Double that" would with no earlier turn."""
    if all(record.reads for record in records):
        _start_again(working, [])
        return triage.ask(working, _FROM_WHAT)
    if any(any(numbers_in(record.action)) for record in records):
        return {"to": "finish"}
    _start_again(working, [])
    working.goals[0]["kind"] = "question"  # the steps never came to the task's subject
    return WORK


def _start_again(working: WorkingState, notes: list[str]) -> None:
    root = task_goal(working)
    working.restore(root["start"])
    working.goals = [{**new_goal(root["check"], root["start"], 0), "notes": notes}]
    if earlier := root.get("earlier"):
        task_goal(working)["earlier"] = earlier
    if reading := root.get("reading"):
        task_goal(working)["reading"] = working.goals[0]["caveats"] = reading
