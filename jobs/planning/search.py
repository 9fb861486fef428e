"""The workflow for a goal with many ways to it: whole plans, and then depth first.

Any way that reaches the goal is right, so one plan that does is enough, and so is one legal sample
for a step. A state is a dead end when no sample leads from it to a new one. That is only a guess,
so when the start itself is one, the search forgets them all and begins again, with debates.
"""

from ...engine.deciders.cascade import NextStep
from ...engine.domain.base import EVERYTHING
from ...engine.loop.workflow import Workflow
from ...engine.roles.worker import refusal
from ...engine.runtime.working_state import Cursor
from ...state.goals import WORK, Agenda, Search
from ...state.text import digest
from ...state.tiers import open_margin
from .whole_plan import MOST_PLANS, SearchStep, WholePlan, situation

MOST_PASSES = 3
REMEMBERED_DEAD_ENDS = 256
DEAD_END = "it leads to a dead end"
VISITED = "it leads back to an earlier state"


class DepthFirst(Workflow):
    ladder = (WholePlan(), *Workflow.ladder)

    def check_goals(self, cursor: Cursor) -> Agenda | None:
        root = cursor.goals[0]
        if (found := self.environment.check(cursor, root["check"] or "")).fault:
            return {"to": "finish", "why": found.fault}
        if not found.problem:
            cursor.flush(EVERYTHING)
            return {"to": "finish"}
        if cursor.step >= root["end"]:
            return {"to": "repair", "why": f"{cursor.step:,} steps did not reach the goal"}
        if cursor.step > root.get("settled", 0):
            root["notes"] = []
        return None

    def next_step(self, cursor: Cursor, reach: int) -> NextStep:
        run, root, search = cursor.run, cursor.goals[0], _search(cursor)
        strategy, goal, left = run.settings.strategy, root["check"] or "", root["end"] - cursor.step
        reach = 1 if run.repairs else min(reach, left)
        asked = situation(run.shown(cursor.belief, *cursor.memory["facts"], goal), goal)
        if reach > 1:
            asked += f"\nGive the next {reach} actions, or fewer if they reach the goal."
        margin = 1 if strategy == "tac" else open_margin(run.settings, cursor.rate)
        case = cursor.case("step", cursor.text, asked, margin)
        case["many_ways"], case["notes"] = True, root["notes"]
        if run.repairs:
            dead, visited = (dict.fromkeys(search["dead"], DEAD_END), search["path"])
            case["avoid"] = {**dead, **dict.fromkeys(visited, VISITED)}
        tier = "debate" if strategy == "debate" else "light"
        task, debates = run.header["task"], search["passes"] > 0
        step = SearchStep(cursor.step, case, cursor.belief, tier, task, EVERYTHING, reach, debates)
        if strategy == "tac":
            is_first = not (cursor.step or search["dead"] or search["passes"])
            step.goal, step.steps_left, step.plans = goal, left, MOST_PLANS if is_first else 1
        return step

    def undecided(self, cursor: Cursor, why: str) -> Agenda:
        return {"to": "repair", "why": f"step {cursor.step + 1} has no way forward: {why}"}

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        root, search = cursor.goals[0], _search(cursor)
        if cursor.step == 0:
            if search["passes"] + 1 >= MOST_PASSES:
                return {"to": "finish", "why": f"{_no_way(cursor)}, and {why}."}
            search["dead"], search["passes"], root["notes"] = [], search["passes"] + 1, []
            return WORK
        search["dead"] = [*search["dead"], digest(cursor.text)][-REMEMBERED_DEAD_ENDS:]
        _, _, record = next(cursor.history(cursor.step - 1))
        cursor.restore(cursor.before(cursor.step - 1))
        root["notes"], root["settled"] = [refusal(record.action, DEAD_END)], cursor.step
        return WORK


def _search(cursor: Cursor) -> Search:
    """The way here is kept as digests, the present state's last."""
    kept = cursor.memory.get("search") or Search(path=[], dead=[], passes=0)
    search = cursor.memory["search"] = {
        **kept,
        "path": [*kept["path"][: cursor.step], digest(cursor.text)],
    }
    return search


def _no_way(cursor: Cursor) -> str:
    return f"No way to the goal was found within the limit of {cursor.goals[0]['end']:,} steps"
