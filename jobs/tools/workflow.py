"""What the workflows with tools share: when a call completes a step, reviews, and mending."""

from itertools import islice
from typing import Any

from ...engine.deciders.cascade import NextStep
from ...engine.loop.environment import Failure, Observed, ToolCalls
from ...engine.loop.workflow import Taken, Workflow
from ...engine.runtime.working_state import Cursor
from ...state import values
from ...state.debate import EFFECTS
from ...state.decision_input import Case
from ...state.goals import WORK, Agenda, going_back, halted
from ...state.schemas import Status
from ...state.text import headline
from ...state.tiers import RANGE, TAIL, open_margin
from ...storage.records import StepRecord
from . import likelihoods, setbacks
from .acting import LONGEST_MESSAGE, Inspection, clipped

# Calls with which forward repair may try to meet a failed check.
MENDING_CALLS = 6
# The same call with the same result, with nothing new done in between.
MOST_REPEATS = 3


class ToolWorkflow(Workflow):
    environment = ToolCalls()

    def prepare(self, cursor: Cursor) -> None:
        likelihoods.fill_in(cursor)

    def is_prescribed(self, cursor: Cursor) -> bool:
        """Whether the step owes a call that failed, so that another in its place is assumed."""
        return setbacks.is_prescribed(cursor)

    def completes(self, cursor: Cursor, seen: Observed) -> bool | Failure:
        state, record, deed = cursor.outside, seen.record, seen.deed
        assert deed is not None
        if deed["kind"] == "look":
            return False
        if setbacks.falls_short(cursor, deed, record.action) and not record.by_user:
            setbacks.note(cursor, deed, "it does not complete the step")
            return False
        if state["mending"] or deed["kind"] == "done":
            state["checked"] = False
            state["mending"] = 0 if deed["kind"] == "done" else state["mending"] - 1
            return False
        failed = [
            s for s in state["setbacks"] if s["kind"] in EFFECTS and s["tool"] != deed["tool"]
        ]
        if record.by_user:
            state["passed"] = cursor.step + 1  # repair does not redo what the user chose
        elif failed and self.is_prescribed(cursor):
            assumed = f"`{record.action}` does what `{failed[0]['action']}` failed to do"
            record.assumptions.append(assumed)
        setbacks.moved_on(cursor)
        return True

    def on_failure(self, cursor: Cursor, failure: Failure) -> Agenda | None:
        number, why = cursor.step + 1, failure.why
        if failure.kind == "refused":
            # Told why, workers would bend the user's step to fit.
            stop = halted(f"Step {number} was not done: {why}. Resume once it holds.", WORK)
            return stop if self.is_prescribed(cursor) else None
        if failure.kind == "broken":
            when = failure.action and f"step {number}, `{failure.action}`, was not done: "
            return {"to": "repair", "why": when + why}
        return super().on_failure(cursor, failure)

    def undecided(self, cursor: Cursor, why: str) -> Agenda:
        was_mending, cursor.outside["mending"] = cursor.outside["mending"], 0
        return WORK if was_mending else setbacks.stuck(cursor, why)

    def report(self, cursor: Cursor, status: Status) -> tuple[Any, str]:
        """The reply has the answer and the newest variable whole, and only names older results."""
        result, reply = super().report(cursor, status)
        if not cursor.belief["shelved"]:
            return result, reply
        named = {name: _named(value) for name, value in result.items()}
        if status == "paused":  # this result stays in every later checkpoint
            return named, headline(named)
        whole = {name: result[name] for name in ("answer", *list(result)[-1:]) if name in result}
        return result, headline(named | whole)

    def unreviewed(self, cursor: Cursor) -> list[Taken]:
        return list(islice(cursor.history(cursor.outside["reviewed"]), RANGE))

    def review_context(self, cursor: Cursor, start: str, *beside: str) -> str:
        """Advocates see every result that the workers saw, and not only each step's gist."""
        domain = cursor.run.acting
        return domain.shown_since(domain.load(start), cursor.belief, *beside)

    def mark_reviewed(self, cursor: Cursor, count: int) -> None:
        cursor.outside["reviewed"] = count

    def go_back(self, cursor: Cursor, index: int) -> int | None:
        keep = self.environment.rewind(cursor, index)
        cursor.outside["reviewed"] = index + (cursor.outside["reviewed"] == index)
        return keep

    def redo_from(self, cursor: Cursor, index: int) -> Agenda:
        keep = self.environment.rewind(cursor, index)
        return WORK if keep is None else going_back(keep, WORK)


def _named(value: Any) -> Any:
    return value if len(values.dump(value)) <= LONGEST_MESSAGE else values.show(value)


def shown(cursor: Cursor, belief: object, *beside: str) -> str:
    return cursor.run.shown(belief, *cursor.memory["facts"], *cursor.goals[0]["notes"], *beside)


def saw(cursor: Cursor, found: Inspection) -> None:
    """Keep what the tools of a failed check returned: whole in the history, and its gist."""
    cursor.outside["seen"] = found.gist
    if (belief := cursor.run.acting.checked(cursor.belief, found.seen)) is not cursor.belief:
        cursor.aside(None, belief, cursor.run.domain.dump(belief))


def mending_step(cursor: Cursor, done: str) -> NextStep:
    """Forward repair. Workers see what the check's tools returned, and not what it expects."""
    lines = [done, "A check then failed. It saw:", *cursor.outside["seen"]]
    lines.append("Give the one call that puts this right, or else done().")
    situation = "\n".join(filter(None, [shown(cursor, cursor.belief, *lines), *lines]))
    margin = open_margin(cursor.run.settings, cursor.rate)
    case = cursor.case("step", cursor.text, situation, margin)
    given = "\n".join(
        [cursor.run.header["task"], done, *cursor.outside["seen"], *cursor.memory["facts"]]
    )
    return NextStep(cursor.step, setbacks.with_setbacks(cursor, case), cursor.belief, "vote", given)


def failure(cursor: Cursor, found: Inspection, name: str = "") -> Agenda | None:
    """What a failed check leads to: the next call of forward repair if one is left, or repair."""
    saw(cursor, found)
    if cursor.outside["mending"]:
        return None
    seen = "; ".join(found.gist) or _variables(cursor)
    return {"to": "repair", "why": f"{name}{found.problem}{f': {seen}' if seen else ''}"}


def _variables(cursor: Cursor) -> str:
    return clipped(cursor.run.domain.brief(cursor.belief).rpartition("\n")[2])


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


def review_is_due(cursor: Cursor, *, closing: bool) -> bool:
    state, checks = cursor.outside, cursor.run.settings.checks
    waiting = cursor.step - state["reviewed"]
    if not cursor.run.reviews or waiting <= 0 or checks == "none":
        return False
    if checks == "tail":
        if closing:
            state["reviewed"] = max(state["reviewed"], cursor.step - TAIL)
        return closing
    # A step that keeps failing may be tripping over an earlier one's silent error.
    return closing or checks == "every" or waiting >= RANGE or len(state["setbacks"]) > 1


def outcome_of(cursor: Cursor, record: StepRecord) -> str:
    """For a dispute: how a finished step was done, and what came of it."""
    domain = cursor.run.acting
    gave = domain.latest_result(domain.load(record.after)) if record.after else ""
    return f"It was done as `{record.action}`, which gave {gave or record.seen}"


def disputed(case: Case, record: StepRecord, outcome: str, *, votes: bool) -> Case:
    """A finished step's case. `votes` lets its first votes count again."""
    earlier = (record.votes or {record.action: 1}) if votes else {}
    return {**case, "notes": [outcome], "earlier": earlier}
