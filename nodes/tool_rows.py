"""The course for rows that take calls of tools: one row after another, and none taken back."""

from itertools import takewhile

from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..state.debate import EFFECTS
from ..state.goals import WORK, Agenda
from ..state.tiers import margin_for
from . import effects, outside, sheet
from .course import Move
from .errand import MOST_REPEATS
from .position import Position

MOST_ACTIONS = 20


def attend(at: Position) -> Agenda | None:
    state, domain, root = at.outside, at.run.acting, at.goals[0]
    effects.keep_up(at, Ledger(at.run.journal))
    sheet.warn_of_changes(at)
    # The debate on an irreversible call sees all that its row has done, and no other row matters.
    state["reviewed"] = at.step
    if not state["checked"]:
        state["checked"], at.trail = True, {}
    if at.step == root["end"]:
        return sheet.finish(
            at, domain.inspect(root["check"], at.belief).problem if root["check"] else None
        )
    counts = at.trail.values()
    if len(state["setbacks"]) >= outside.MOST_SETBACKS - 1:
        return undecided(at, "its calls keep failing")
    if sum(counts) >= MOST_ACTIONS or max(counts, default=0) >= MOST_REPEATS:
        return undecided(at, "its calls do not come to an end")
    return None


def move(at: Position, reach: int) -> Move:
    run = at.run
    lines = [run.book.text(at.step), run.domain.brief(at.belief)]
    margin = margin_for(run.settings, at.rate, at.goals[0]["end"])
    context = (
        f"{sheet.context(at)}\nMake the calls that the row needs, and then write done(OUTPUT=…)."
    )
    case = outside.with_setbacks(
        at, at.case("step", at.text, "\n".join(filter(None, lines)), margin, context)
    )
    case["prescribed"] = True
    if any(setback["kind"] in EFFECTS for setback in outside.owed(at)):
        case["barred"] = {**case.get("barred", {}), "code": "a call for this row has not succeeded"}
    tier = "debate" if run.settings.strategy == "debate" else "vote"
    return Move(case, tier, 1, f"{context}\n{lines[0]}", frozenset())


def undecided(at: Position, why: str) -> Agenda:
    return _unresolved(at, why, is_broken=False)


def repair(at: Position, why: str) -> Agenda:
    return _unresolved(at, why, is_broken=True)


def _unresolved(at: Position, why: str, *, is_broken: bool) -> Agenda:
    ledger = Ledger(at.run.journal)
    made = [e.shown for e in takewhile(lambda e: e.step == at.step, ledger.standing())]
    last = [f"last: `{s['action']}`: {s['why']}" for s in at.outside["setbacks"][-1:]]
    problem = "; ".join([why, *last, *(f"`{call}` was made, and stands" for call in made)])
    at.trail = {}
    if agenda := sheet.unresolved(at, StepRecord("", "vote"), problem, is_broken=is_broken):
        return agenda
    outside.moved_on(at)
    at.outside["checked"] = True
    return WORK
