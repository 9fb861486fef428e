"""The course for rows that take calls of tools: one row after another, and none taken back."""

from itertools import takewhile

from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..loop import effects, setbacks
from ..loop.workflow import NextStep
from ..nodes import sheet
from ..runtime.cursor import Cursor
from ..state.debate import EFFECTS
from ..state.goals import WORK, Agenda
from ..state.tiers import margin_for
from .tool_goal import MOST_REPEATS

MOST_ACTIONS = 20


def attend(cursor: Cursor) -> Agenda | None:
    state, domain, root = cursor.outside, cursor.run.acting, cursor.goals[0]
    effects.keep_up(cursor, Ledger(cursor.run.journal))
    sheet.warn_of_changes(cursor)
    # The debate on an irreversible call sees all that its row has done, and no other row matters.
    state["reviewed"] = cursor.step
    if not state["checked"]:
        state["checked"], cursor.trail = True, {}
    if cursor.step == root["end"]:
        return sheet.finish(
            cursor, domain.inspect(root["check"], cursor.belief).problem if root["check"] else None
        )
    counts = cursor.trail.values()
    if len(state["setbacks"]) >= setbacks.MOST_SETBACKS - 1:
        return undecided(cursor, "its calls keep failing")
    if sum(counts) >= MOST_ACTIONS or max(counts, default=0) >= MOST_REPEATS:
        return undecided(cursor, "its calls do not come to an end")
    return None


def move(cursor: Cursor, reach: int) -> NextStep:
    run = cursor.run
    lines = [run.book.text(cursor.step), run.domain.brief(cursor.belief)]
    margin = margin_for(run.settings, cursor.rate, cursor.goals[0]["end"])
    context = (
        f"{sheet.context(cursor)}\n"
        "Make the calls that the row needs, and then write done(OUTPUT=…)."
    )
    case = setbacks.with_setbacks(
        cursor, cursor.case("step", cursor.text, "\n".join(filter(None, lines)), margin, context)
    )
    case["prescribed"] = True
    if any(setback["kind"] in EFFECTS for setback in setbacks.owed(cursor)):
        case["barred"] = {**case.get("barred", {}), "code": "a call for this row has not succeeded"}
    tier = "debate" if run.settings.strategy == "debate" else "vote"
    return NextStep(case, tier, 1, f"{context}\n{lines[0]}", frozenset())


def undecided(cursor: Cursor, why: str) -> Agenda:
    return _unresolved(cursor, why, is_broken=False)


def repair(cursor: Cursor, why: str) -> Agenda:
    return _unresolved(cursor, why, is_broken=True)


def _unresolved(cursor: Cursor, why: str, *, is_broken: bool) -> Agenda:
    ledger = Ledger(cursor.run.journal)
    made = [e.shown for e in takewhile(lambda e: e.step == cursor.step, ledger.standing())]
    last = [f"last: `{s['action']}`: {s['why']}" for s in cursor.outside["setbacks"][-1:]]
    problem = "; ".join([why, *last, *(f"`{call}` was made, and stands" for call in made)])
    cursor.trail = {}
    if agenda := sheet.unresolved(cursor, StepRecord("", "vote"), problem, is_broken=is_broken):
        return agenda
    setbacks.moved_on(cursor)
    cursor.outside["checked"] = True
    return WORK
