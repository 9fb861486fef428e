"""The course for a goal with many ways to it: depth first, and back out of each dead end.

Any way that reaches the goal is right, so one legal sample is enough for a step. A state is a dead
end when no sample leads from it to a new one. That is only a guess, so when the start itself is
one, the search forgets them all and begins again, with debates.
"""

from ..domains.base import EVERYTHING
from ..state.errors import Illegal
from ..state.goals import WORK, Agenda, Search
from ..state.tiers import open_margin
from . import goal_stack
from .course import Move
from .position import Position, digest
from .worker import refusal

MOST_PASSES = 3
REMEMBERED_DEAD_ENDS = 256
DEAD_END = "it leads to a dead end"
VISITED = "it leads back to an earlier state"


def _search(at: Position) -> Search:
    """The way here is kept as digests, the present state's last."""
    kept = at.memory.get("search") or Search(path=[], dead=[], passes=0)
    search = at.memory["search"] = {**kept, "path": [*kept["path"][: at.step], digest(at.text)]}
    return search


def attend(at: Position) -> Agenda | None:
    root = at.goals[0]
    try:
        reached = at.run.domain.holds(root["check"] or "", at.belief)
    except Illegal as error:
        return {"to": "finish", "why": f"`{root['check']}` cannot be evaluated: {error}"}
    if reached:
        at.flush(EVERYTHING)
        return {"to": "finish"}
    if at.step >= root["end"]:
        return {"to": "repair", "why": f"{at.step:,} steps did not reach the goal"}
    if at.step > root.get("settled", 0):
        root["notes"] = []
    return None


def move(at: Position, reach: int) -> Move:
    run, root, search = at.run, at.goals[0], _search(at)
    strategy = run.settings.strategy
    reach = 1 if strategy == "debate" else min(reach, root["end"] - at.step)
    situation = f"{run.domain.brief(at.belief)}\nGoal: {root['check']}"
    if reach > 1:
        situation += f"\nGive the next {reach} actions, or fewer if they reach the goal."
    margin = 1 if strategy == "tac" else open_margin(run.settings, at.rate)
    case = at.case("step", at.text, situation, margin, goal_stack.context(at))
    case["many_ways"], case["notes"] = True, root["notes"]
    if run.repairs:
        dead, visited = (dict.fromkeys(search["dead"], DEAD_END), search["path"])
        case["avoid"] = {**dead, **dict.fromkeys(visited, VISITED)}
    tier = "debate" if strategy == "debate" else "light"
    return Move(case, tier, reach, run.header["task"], EVERYTHING, debates=search["passes"] > 0)


def undecided(at: Position, why: str) -> Agenda:
    return {"to": "repair", "why": f"step {at.step + 1} has no way forward: {why}"}


def _no_way(at: Position) -> str:
    return f"No way to the goal was found within the limit of {at.goals[0]['end']:,} steps"


def repair(at: Position, why: str) -> Agenda:
    root, search = at.goals[0], _search(at)
    if at.step == 0:
        if search["passes"] + 1 >= MOST_PASSES:
            return {"to": "finish", "why": f"{_no_way(at)}, and {why}."}
        search["dead"], search["passes"], root["notes"] = [], search["passes"] + 1, []
        return WORK
    search["dead"] = [*search["dead"], digest(at.text)][-REMEMBERED_DEAD_ENDS:]
    _, _, record = next(at.history(at.step - 1))
    at.restore(at.before(at.step - 1))
    root["notes"], root["settled"] = [refusal(record.action, DEAD_END)], at.step
    return WORK
