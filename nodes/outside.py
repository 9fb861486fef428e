"""What the two courses of a job that acts on the world share: setbacks, reviews and going back."""

from collections.abc import Callable
from itertools import islice, takewhile

from ..domains.acting import Inspection
from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..state.case import Case
from ..state.debate import EFFECTS
from ..state.goals import WORK, Agenda
from ..state.outside import Deed, Setback
from ..state.tiers import RANGE, TAIL, open_margin
from . import effects, executor, step_list
from .course import Move
from .position import Position
from .worker import refusal

# Errors in a row after which a tool is left out, and tries at one step after which the run pauses.
MOST_ERRORS = 4
MOST_SETBACKS = 10
SHOWN_SETBACKS = 3
# Calls with which forward repair may try to meet a failed check.
MENDING_CALLS = 6


def is_prescribed(at: Position) -> bool:
    """Whether the action at hand is to carry out a step that the user wrote."""
    return "steps" in at.goals[0] and not at.outside["mending"]


def set_back(
    at: Position,
    deed: Deed,
    why: str,
    *,
    fault: bool = False,
    bar: bool = False,
    challenged: bool = False,
) -> Agenda:
    """Have the step decided again, with the reason. A `fault` counts against the tool."""
    state, action = at.outside, StepRecord.from_row(deed["record"]).action
    at.log("setback", action=action, why=why)
    at.run.emit("setback", action=action, reason=why)
    if "instead_of" in deed:
        original: Deed = deed["instead_of"]  # pyright: ignore[reportAssignmentType]
        return executor.acting_on({**original, "trouble": f"Your action failed: {why}."})
    if fault:
        state["failing"] = {
            **state["failing"],
            deed["tool"]: state["failing"].get(deed["tool"], 0) + 1,
        }
    at.memory["epoch"] += 1
    return go_on(at, deed, why, bar=bar, challenged=challenged)


def go_on(
    at: Position, deed: Deed, why: str, *, bar: bool = False, challenged: bool = False
) -> Agenda:
    action = StepRecord.from_row(deed["record"]).action
    setback: Setback = {"action": action, "why": why, "kind": deed["kind"], "tool": deed["tool"]}
    if challenged:
        setback["challenged"] = True
    if bar:
        setback["barred"] = deed["key"].partition(" ")[0]
    at.outside["setbacks"] = [*at.outside["setbacks"], setback]
    if len(at.outside["setbacks"]) < MOST_SETBACKS:
        return WORK
    return stuck(at, f"{MOST_SETBACKS} tries did not complete it")


def stuck(at: Position, why: str) -> Agenda:
    """Pause. Resuming gives every tool another chance."""
    step = f"Step {at.step + 1}"
    if is_prescribed(at):
        step += f" ({step_list.listed(at, at.step).do[:200]})"
    faults = [s for s in at.outside["setbacks"] if s["tool"] and s["why"] not in why]
    last = f" Last: `{faults[-1]['action'][:200]}`: {faults[-1]['why']}." if faults else ""
    if "it returned the error" in why + last:
        last += " If that is no error, give the tool the policy strict: false."
    question = "What should be done next?"
    return {"to": "pause", "why": f"{step} could not be done: {why}.{last}", "question": question}


def undecided(at: Position, why: str) -> Agenda:
    if at.outside["mending"]:
        at.outside["mending"] = 0
        return WORK
    return stuck(at, why)


def owed(at: Position) -> list[Setback]:
    return [setback for setback in at.outside["setbacks"] if not setback.get("excused")]


def falls_short(at: Position, deed: Deed, action: str) -> bool:
    """Whether an action can only be a step on the way to a call that a listed step still owes."""
    if not is_prescribed(at):
        return False
    if any(setback["kind"] in EFFECTS for setback in owed(at)):
        return deed["kind"] not in EFFECTS
    # A look-up that the workers give twice is their answer.
    challenged = [setback["tool"] for setback in owed(at) if setback.get("challenged")]
    is_new = all(setback["action"] != action for setback in owed(at))
    return bool(challenged) and deed["tool"] not in challenged and is_new


def was_told(at: Position, why: str, deed: Deed | None = None) -> bool:
    tool = deed["tool"] if deed else None
    return any(s["why"] == why and tool in (None, s["tool"]) for s in at.outside["setbacks"])


def moved_on(at: Position) -> None:
    """A tool that was left out gets one more chance at the next step."""
    state = at.outside
    state["failing"] = {tool: min(n, MOST_ERRORS - 1) for tool, n in state["failing"].items()}
    state["setbacks"], state["checked"], state["unsure"] = [], False, False


def count_repeat(at: Position, stamp: str, changes: bool) -> None:
    """Count a call with its result. Once something new has been done, old counts mean nothing."""
    if changes and stamp not in at.trail:
        at.trail = {}
    at.trail[stamp] = at.trail.pop(stamp, 0) + 1


def always_barred(at: Position) -> dict[str, str]:
    return {"done": "carry out the step instead"} if is_prescribed(at) else {}


def with_setbacks(at: Position, case: Case) -> Case:
    """The case, with what went wrong so far and what may therefore not be proposed."""
    state, barred = at.outside, always_barred(at)
    notes = [refusal(s["action"][:300], s["why"]) for s in state["setbacks"]]
    notes = list(dict.fromkeys(notes))[-SHOWN_SETBACKS:]
    for setback in state["setbacks"]:
        if "barred" in setback:
            barred[setback["barred"]] = setback["why"]
        if state["failing"].get(tool := setback["tool"], 0) >= MOST_ERRORS:
            barred[f"tool {tool}"] = f"{tool} keeps failing, and is left out ({setback['why']})"
    notes += [f"{key[5:]} keeps failing, and is left out." for key in barred if key[:5] == "tool "]
    # Code alone could pass a step off as done, or make a variable fit a check.
    if state["mending"] or (is_prescribed(at) and any(s["tool"] for s in owed(at))):
        barred["code"] = "this takes a call of a tool"
    return {**case, "notes": [*at.goals[0]["notes"], *notes], "barred": barred}


def mending_move(at: Position, done: str) -> Move:
    """Forward repair. Workers see what the check's tools returned, and not what it expects."""
    lines = [at.run.domain.brief(at.belief), done, "A check then failed. It saw:"]
    lines += [*at.outside["seen"], "Give the one call that puts this right, or else done()."]
    situation = "\n".join(filter(None, lines))
    margin = open_margin(at.run.settings, at.rate)
    case = at.case("step", at.text, situation, margin, step_list.task_line(at))
    given = "\n".join([at.run.header["task"], done, *at.outside["seen"], *at.memory["facts"]])
    return Move(with_setbacks(at, case), "vote", 1, given, frozenset())


def failure(at: Position, found: Inspection, name: str = "") -> Agenda | None:
    """What a failed check leads to: the next call of forward repair if one is left, or repair."""
    at.outside["seen"] = list(found.seen)
    if at.outside["mending"]:
        return None
    seen = "; ".join(line[:300] for line in found.seen) or _variables(at)
    return {"to": "repair", "why": f"{name}{found.problem}{f': {seen}' if seen else ''}"}


def _variables(at: Position) -> str:
    return at.run.domain.brief(at.belief).rpartition("\n")[2][:600]


def first_time(at: Position, repair: str) -> bool:
    """Whether a repair has yet to be used at this step, which it then has."""
    name, tried = f"{repair} {at.step if 'steps' in at.goals[0] else ''}", at.outside["tried"]
    at.outside["tried"] = list(dict.fromkeys([*tried, name]))[-30:]
    return name not in tried


def start_mending(at: Position) -> bool:
    """Go forward first, if the failed check looked at the world and so may find it changed."""
    if at.outside["checked"] or not at.outside["seen"] or not first_time(at, "forward"):
        return False
    at.outside["mending"], at.outside["setbacks"] = MENDING_CALLS, []
    return True


def reviews(at: Position) -> bool:
    return at.run.repairs and at.run.settings.advocates > 0


def review_is_due(at: Position, *, closing: bool) -> bool:
    state, checks = at.outside, at.run.settings.checks
    waiting = at.step - state["reviewed"]
    if not reviews(at) or waiting <= 0 or checks == "none":
        return False
    if checks == "tail":
        if closing:
            state["reviewed"] = max(state["reviewed"], at.step - TAIL)
        return closing
    # A step that keeps failing may be tripping over an earlier one's silent error.
    return closing or checks == "every" or waiting >= RANGE or len(state["setbacks"]) > 1


def unreviewed(at: Position) -> list[tuple[int, str, StepRecord]]:
    return list(islice(at.history(at.outside["reviewed"]), RANGE))


def mark_reviewed(at: Position, count: int) -> None:
    at.outside["reviewed"] = count


def disputed(case: Case, record: StepRecord, *, votes: bool) -> Case:
    """A finished step's case, with what came of it. `votes` lets its first votes count again."""
    note = f"It was done as `{record.action[:300]}`, which gave {record.seen}"
    earlier = (record.votes or {record.action: 1}) if votes else {}
    return {**case, "notes": [note], "earlier": earlier}


def go_back(at: Position, index: int) -> Callable[[Agenda], Agenda]:
    """Restore the state before a step. What is returned puts the undoing ahead of an agenda."""
    state, domain, later = at.outside, at.run.acting, at.belief
    assert index >= state["barrier"]
    ledger = Ledger(at.run.journal)
    undone = list(takewhile(lambda effect: effect.step >= index, ledger.standing()))
    at.restore(at.before(index))
    belief = domain.recall(at.belief, later)
    at.aside(None, belief, domain.dump(belief))
    state["reviewed"], state["passed"] = min(state["reviewed"], index), min(state["passed"], index)
    state["setbacks"], state["mending"], state["checked"], state["last"] = [], 0, True, None
    at.memory["recheck"], at.memory["disputes"] = None, []
    return lambda then: effects.going_back(undone[-1].number, then) if undone else then


def barrier(at: Position) -> str:
    effect = next(e for e in Ledger(at.run.journal).standing() if not e.undoable)
    return f"`{effect.shown}` cannot be undone"
