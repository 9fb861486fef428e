"""The workflow for a goal with many ways to it: whole plans, and then depth first.

Any way that reaches the goal is right, so one plan that does is enough, and so is one legal sample
for a step. A state is a dead end when no sample leads from it to a new one. That is only a guess,
so when the start itself is one, the search forgets them all and begins again, with debates.
"""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from ...engine.deciders.cascade import NextStep
from ...engine.domain.base import EVERYTHING
from ...engine.loop.workflow import Workflow
from ...engine.roles.worker import refusal
from ...engine.runtime.working_state import WorkingState
from ...state.escalation import open_margin
from ...state.goals import WORK, NextNode, RunMemory
from ...state.state_checks import is_label
from ...state.text import digest
from .evaluators import GoalStepInput
from .whole_plan import MOST_PLANS, SearchStep, WholePlan, situation

MOST_PASSES = 3
REMEMBERED_DEAD_ENDS = 256
DEAD_END = "it leads to a dead end"
VISITED = "it leads back to an earlier state"


class SearchProgress(TypedDict):
    """How far a depth-first search has come. States are kept as digests."""

    path: list[str]  # the way here, with the present state last
    dead: list[str]
    passes: int  # times that the search has begun again


class SearchMemory(RunMemory):
    search: NotRequired[SearchProgress]


class DepthFirst(Workflow):
    cascade = (WholePlan(), *Workflow.cascade)

    def check_goals(self, working: WorkingState) -> NextNode | None:
        root = working.goals[0]
        if (found := self.environment.check(working, root["check"] or "")).fault:
            return {"to": "finish", "why": found.fault}
        if not found.problem:
            working.flush(frozenset() if is_label(root["check"] or "") else EVERYTHING)
            return {"to": "finish"}
        if working.step >= root["end"]:
            return {"to": "repair", "why": f"{working.step:,} steps did not reach the goal"}
        if working.step > root.get("settled", 0):
            root["notes"] = []
        return None

    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        run, root, search = working.run, working.goals[0], _search(working)
        strategy, goal = run.settings.strategy, root["check"] or ""
        left = root["end"] - working.step
        actions_per_call = 1 if run.repairs else min(actions_per_call, left)
        asked = situation(run.shown(working.belief, *working.memory["facts"], goal), goal)
        if actions_per_call > 1:
            asked += f"\nGive the next {actions_per_call} actions, or fewer if they reach the goal."
        margin = 1 if strategy == "tac" else open_margin(run.settings, working.rate)
        case: GoalStepInput = {**working.case("step", working.text, asked, margin)}
        case["many_ways"], case["notes"] = True, root["notes"]
        if run.repairs:
            dead, visited = (dict.fromkeys(search["dead"], DEAD_END), search["path"])
            case["avoid"] = {**dead, **dict.fromkeys(visited, VISITED)}
        first_decider = "debate" if strategy == "debate" else "light"
        task, debates = run.header["task"], search["passes"] > 0
        step = SearchStep(
            working.step,
            case,
            working.belief,
            first_decider,
            task,
            EVERYTHING,
            actions_per_call,
            debates,
        )
        if strategy == "tac":
            is_first = not (working.step or search["dead"] or search["passes"])
            step.goal, step.steps_left, step.plans = goal, left, MOST_PLANS if is_first else 1
        return step

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        return {"to": "repair", "why": f"step {working.step + 1} has no way forward: {why}"}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        root, search = working.goals[0], _search(working)
        if working.step == 0:
            if search["passes"] + 1 >= MOST_PASSES:
                limit = f"the limit of {root['end']:,} steps"
                return {
                    "to": "finish",
                    "why": f"No way to the goal was found within {limit}, and {why}.",
                }
            search["dead"], search["passes"], root["notes"] = [], search["passes"] + 1, []
            return WORK
        search["dead"] = [*search["dead"], digest(working.text)][-REMEMBERED_DEAD_ENDS:]
        _, _, record = next(working.history(working.step - 1))
        working.restore(working.before(working.step - 1))
        root["notes"], root["settled"] = [refusal(record.action, DEAD_END)], working.step
        return WORK


def _search(working: WorkingState) -> SearchProgress:
    """The search's progress, with its path brought up to date."""
    memory = cast(SearchMemory, working.memory)
    search = memory.setdefault("search", SearchProgress(path=[], dead=[], passes=0))
    search["path"] = [*search["path"][: working.step], digest(working.text)]
    return search
