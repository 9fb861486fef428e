"""What the two courses of a job that acts on the world share: setbacks, reviews and going back."""

from collections.abc import Callable
from itertools import islice, takewhile

from ..decide.worker import refusal
from ..domains.acting import Inspection
from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..runtime.cursor import Cursor
from ..state.case import Case
from ..state.debate import EFFECTS
from ..state.goals import WORK, Agenda
from ..state.outside import Deed, Setback
from ..state.tiers import RANGE, TAIL, open_margin
from ..workflows import step_list
from . import commit, effects
from .workflow import NextStep

# Errors in a row after which a tool is left out, and tries at one step after which the run pauses.
MOST_ERRORS = 4
MOST_SETBACKS = 10
SHOWN_SETBACKS = 3
# Calls with which forward repair may try to meet a failed check.
MENDING_CALLS = 6


def is_prescribed(cursor: Cursor) -> bool:
    """Whether the action at hand is to carry out a step that the user wrote."""
    return "steps" in cursor.goals[0] and not cursor.outside["mending"]


def set_back(
    cursor: Cursor,
    deed: Deed,
    why: str,
    *,
    fault: bool = False,
    bar: bool = False,
    challenged: bool = False,
) -> Agenda:
    """Have the step decided again, with the reason. A `fault` counts against the tool."""
    state, action = cursor.outside, StepRecord.from_row(deed["record"]).action
    cursor.log("setback", action=action, why=why)
    cursor.run.emit("setback", action=action, reason=why)
    if "instead_of" in deed:
        original: Deed = deed["instead_of"]  # pyright: ignore[reportAssignmentType]
        return commit.acting_on({**original, "trouble": f"Your action failed: {why}."})
    if fault:
        state["failing"] = {
            **state["failing"],
            deed["tool"]: state["failing"].get(deed["tool"], 0) + 1,
        }
    cursor.memory["epoch"] += 1
    return go_on(cursor, deed, why, bar=bar, challenged=challenged)


def go_on(
    cursor: Cursor, deed: Deed, why: str, *, bar: bool = False, challenged: bool = False
) -> Agenda:
    action = StepRecord.from_row(deed["record"]).action
    setback: Setback = {"action": action, "why": why, "kind": deed["kind"], "tool": deed["tool"]}
    if challenged:
        setback["challenged"] = True
    if bar:
        setback["barred"] = deed["key"].partition(" ")[0]
    cursor.outside["setbacks"] = [*cursor.outside["setbacks"], setback]
    if len(cursor.outside["setbacks"]) < MOST_SETBACKS:
        return WORK
    return stuck(cursor, f"{MOST_SETBACKS} tries did not complete it")


def stuck(cursor: Cursor, why: str) -> Agenda:
    """Pause. Resuming gives every tool another chance."""
    step = f"Step {cursor.step + 1}"
    if is_prescribed(cursor):
        step += f" ({step_list.listed(cursor, cursor.step).do[:200]})"
    faults = [s for s in cursor.outside["setbacks"] if s["tool"] and s["why"] not in why]
    last = f" Last: `{faults[-1]['action'][:200]}`: {faults[-1]['why']}." if faults else ""
    if "it returned the error" in why + last:
        last += " If that is no error, give the tool the policy strict: false."
    question = "What should be done next?"
    return {"to": "pause", "why": f"{step} could not be done: {why}.{last}", "question": question}


def undecided(cursor: Cursor, why: str) -> Agenda:
    if cursor.outside["mending"]:
        cursor.outside["mending"] = 0
        return WORK
    return stuck(cursor, why)


def owed(cursor: Cursor) -> list[Setback]:
    return [setback for setback in cursor.outside["setbacks"] if not setback.get("excused")]


def falls_short(cursor: Cursor, deed: Deed, action: str) -> bool:
    """Whether an action can only be a step on the way to a call that a listed step still owes."""
    if not is_prescribed(cursor):
        return False
    if any(setback["kind"] in EFFECTS for setback in owed(cursor)):
        return deed["kind"] not in EFFECTS
    # A look-up that the workers give twice is their answer.
    challenged = [setback["tool"] for setback in owed(cursor) if setback.get("challenged")]
    is_new = all(setback["action"] != action for setback in owed(cursor))
    return bool(challenged) and deed["tool"] not in challenged and is_new


def was_told(cursor: Cursor, why: str, deed: Deed | None = None) -> bool:
    tool = deed["tool"] if deed else None
    return any(s["why"] == why and tool in (None, s["tool"]) for s in cursor.outside["setbacks"])


def moved_on(cursor: Cursor) -> None:
    """A tool that was left out gets one more chance at the next step."""
    state = cursor.outside
    state["failing"] = {tool: min(n, MOST_ERRORS - 1) for tool, n in state["failing"].items()}
    state["setbacks"], state["checked"], state["unsure"] = [], False, False


def count_repeat(cursor: Cursor, stamp: str, changes: bool) -> None:
    """Count a call with its result. Once something new has been done, old counts mean nothing."""
    if changes and stamp not in cursor.trail:
        cursor.trail = {}
    cursor.trail[stamp] = cursor.trail.pop(stamp, 0) + 1


def always_barred(cursor: Cursor) -> dict[str, str]:
    return {"done": "carry out the step instead"} if is_prescribed(cursor) else {}


def with_setbacks(cursor: Cursor, case: Case) -> Case:
    """The case, with what went wrong so far and what may therefore not be proposed."""
    state, barred = cursor.outside, always_barred(cursor)
    notes = [refusal(s["action"][:300], s["why"]) for s in state["setbacks"]]
    notes = list(dict.fromkeys(notes))[-SHOWN_SETBACKS:]
    for setback in state["setbacks"]:
        if "barred" in setback:
            barred[setback["barred"]] = setback["why"]
        if state["failing"].get(tool := setback["tool"], 0) >= MOST_ERRORS:
            barred[f"tool {tool}"] = f"{tool} keeps failing, and is left out ({setback['why']})"
    notes += [f"{key[5:]} keeps failing, and is left out." for key in barred if key[:5] == "tool "]
    # Code alone could pass a step off as done, or make a variable fit a check.
    if state["mending"] or (is_prescribed(cursor) and any(s["tool"] for s in owed(cursor))):
        barred["code"] = "this takes a call of a tool"
    return {**case, "notes": [*cursor.goals[0]["notes"], *notes], "barred": barred}


def mending_move(cursor: Cursor, done: str) -> NextStep:
    """Forward repair. Workers see what the check's tools returned, and not what it expects."""
    lines = [cursor.run.domain.brief(cursor.belief), done, "A check then failed. It saw:"]
    lines += [*cursor.outside["seen"], "Give the one call that puts this right, or else done()."]
    situation = "\n".join(filter(None, lines))
    margin = open_margin(cursor.run.settings, cursor.rate)
    case = cursor.case("step", cursor.text, situation, margin, step_list.task_line(cursor))
    given = "\n".join(
        [cursor.run.header["task"], done, *cursor.outside["seen"], *cursor.memory["facts"]]
    )
    return NextStep(with_setbacks(cursor, case), "vote", 1, given, frozenset())


def failure(cursor: Cursor, found: Inspection, name: str = "") -> Agenda | None:
    """What a failed check leads to: the next call of forward repair if one is left, or repair."""
    cursor.outside["seen"] = list(found.seen)
    if cursor.outside["mending"]:
        return None
    seen = "; ".join(line[:300] for line in found.seen) or _variables(cursor)
    return {"to": "repair", "why": f"{name}{found.problem}{f': {seen}' if seen else ''}"}


def _variables(cursor: Cursor) -> str:
    return cursor.run.domain.brief(cursor.belief).rpartition("\n")[2][:600]


def first_time(cursor: Cursor, repair: str) -> bool:
    """Whether a repair has yet to be used at this step, which it then has."""
    name, tried = (
        f"{repair} {cursor.step if 'steps' in cursor.goals[0] else ''}",
        cursor.outside["tried"],
    )
    cursor.outside["tried"] = list(dict.fromkeys([*tried, name]))[-30:]
    return name not in tried


def start_mending(cursor: Cursor) -> bool:
    """Go forward first, if the failed check looked at the world and so may find it changed."""
    if cursor.outside["checked"] or not cursor.outside["seen"] or not first_time(cursor, "forward"):
        return False
    cursor.outside["mending"], cursor.outside["setbacks"] = MENDING_CALLS, []
    return True


def reviews(cursor: Cursor) -> bool:
    return cursor.run.repairs and cursor.run.settings.advocates > 0


def review_is_due(cursor: Cursor, *, closing: bool) -> bool:
    state, checks = cursor.outside, cursor.run.settings.checks
    waiting = cursor.step - state["reviewed"]
    if not reviews(cursor) or waiting <= 0 or checks == "none":
        return False
    if checks == "tail":
        if closing:
            state["reviewed"] = max(state["reviewed"], cursor.step - TAIL)
        return closing
    # A step that keeps failing may be tripping over an earlier one's silent error.
    return closing or checks == "every" or waiting >= RANGE or len(state["setbacks"]) > 1


def unreviewed(cursor: Cursor) -> list[tuple[int, str, StepRecord]]:
    return list(islice(cursor.history(cursor.outside["reviewed"]), RANGE))


def mark_reviewed(cursor: Cursor, count: int) -> None:
    cursor.outside["reviewed"] = count


def disputed(case: Case, record: StepRecord, *, votes: bool) -> Case:
    """A finished step's case, with what came of it. `votes` lets its first votes count again."""
    note = f"It was done as `{record.action[:300]}`, which gave {record.seen}"
    earlier = (record.votes or {record.action: 1}) if votes else {}
    return {**case, "notes": [note], "earlier": earlier}


def go_back(cursor: Cursor, index: int) -> Callable[[Agenda], Agenda]:
    """Restore the state before a step. What is returned puts the undoing ahead of an agenda."""
    state, domain, later = cursor.outside, cursor.run.acting, cursor.belief
    assert index >= state["barrier"]
    ledger = Ledger(cursor.run.journal)
    undone = list(takewhile(lambda effect: effect.step >= index, ledger.standing()))
    cursor.restore(cursor.before(index))
    belief = domain.recall(cursor.belief, later)
    cursor.aside(None, belief, domain.dump(belief))
    state["reviewed"], state["passed"] = min(state["reviewed"], index), min(state["passed"], index)
    state["setbacks"], state["mending"], state["checked"], state["last"] = [], 0, True, None
    cursor.memory["recheck"], cursor.memory["disputes"] = None, []
    return lambda then: effects.going_back(undone[-1].number, then) if undone else then


def barrier(cursor: Cursor) -> str:
    effect = next(e for e in Ledger(cursor.run.journal).standing() if not e.undoable)
    return f"`{effect.shown}` cannot be undone"
