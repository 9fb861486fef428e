"""What the workflows with tools share: when a call completes a step, reviews, and mending."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, cast

from ...engine.deciders.cascade import NextStep
from ...engine.loop.environment import Failure, Observed
from ...engine.loop.workflow import Learner, Taken, Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.debate import EFFECTS
from ...state.decision_input import DecisionInput
from ...state.goals import WORK, NextNode, RunMemory, going_back, pausing
from ...state.schemas import Status
from ...state.text import headline
from ...state.tiers import RANGE, TAIL, open_margin
from ...storage.records import StepRecord
from . import likelihoods, setbacks
from .acting import LONGEST_MESSAGE, Inspection, clipped
from .calls import CallOutcome, ToolEnvironment
from .state import (
    ToolMemory,
    resumed,
    state_of,
    tools_of,
    untouched,
)

if TYPE_CHECKING:
    from .domain import Tools

# Calls with which forward repair may try to meet a failed check.
MENDING_CALLS = 6
# The same call with the same result, with nothing new done in between.
MOST_REPEATS = 3


class ToolWorkflow(Workflow):
    environment: ToolEnvironment
    #: Where a repeated call is challenged.
    repeats_within: Literal["run", "step"] = "run"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.environment = ToolEnvironment(self, cast("Tools", run.domain))

    def new_memory(self) -> ToolMemory:
        return {**super().new_memory(), "outside": untouched()}

    def resumed(self, memory: RunMemory, *, answered: bool) -> ToolMemory:
        state = cast(ToolMemory, memory)["outside"]
        return {**memory, "outside": resumed(state, answered=answered)}

    def new_learners(self) -> Sequence[Learner]:
        """The world is not all in the belief, so no earlier decision can be reused."""
        return ()

    def prepare(self, working: WorkingState) -> None:
        likelihoods.fill_in(working)

    def is_prescribed(self, working: WorkingState) -> bool:
        """Whether the step owes a call that failed, so that another in its place is assumed."""
        return setbacks.is_prescribed(working)

    def completes(self, working: WorkingState, seen: Observed) -> bool | Failure:
        assert isinstance(seen, CallOutcome)
        state, record, pending_action = state_of(working), seen.record, seen.pending_action
        if pending_action["kind"] == "look":
            return False
        if setbacks.falls_short(working, pending_action, record.action) and not record.by_user:
            setbacks.note(working, pending_action, "it does not complete the step")
            return False
        if state["mending"] or pending_action["kind"] == "done":
            state["checked"] = False
            state["mending"] = 0 if pending_action["kind"] == "done" else state["mending"] - 1
            return False
        failed = [
            s
            for s in state["setbacks"]
            if s["kind"] in EFFECTS and s["tool"] != pending_action["tool"]
        ]
        if record.by_user:
            state["passed"] = working.step + 1  # repair does not redo what the user chose
        elif failed and self.is_prescribed(working):
            assumed = f"`{record.action}` does what `{failed[0]['action']}` failed to do"
            record.assumptions.append(assumed)
        setbacks.moved_on(working)
        return True

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        number, why = working.step + 1, failure.why
        if failure.kind == "refused":
            # Told why, workers would bend the user's step to fit.
            stop = pausing(f"Step {number} was not done: {why}. Resume once it holds.", WORK)
            return stop if self.is_prescribed(working) else None
        if failure.kind == "broken":
            when = failure.action and f"step {number}, `{failure.action}`, was not done: "
            return {"to": "repair", "why": when + why}
        return super().on_failure(working, failure)

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        was_mending, state_of(working)["mending"] = state_of(working)["mending"], 0
        return WORK if was_mending else setbacks.stuck(working, why)

    def report(self, working: WorkingState, status: Status) -> tuple[Any, str]:
        """The reply has the answer and the newest variable whole, and only names older results."""
        result, reply = super().report(working, status)
        if not working.belief["shelved"]:
            return result, reply
        named = {name: _named(value) for name, value in result.items()}
        if status == "paused":  # this result stays in every later checkpoint
            return named, headline(named)
        whole = {name: result[name] for name in ("answer", *list(result)[-1:]) if name in result}
        return result, headline(named | whole)

    def unreviewed(self, working: WorkingState) -> list[Taken]:
        return list(islice(working.history(state_of(working)["reviewed"]), RANGE))

    def review_context(self, working: WorkingState, start: str, *beside: str) -> str:
        """Advocates see every result that the workers saw, and not only each step's gist."""
        domain = tools_of(working)
        return domain.shown_since(domain.load(start), working.belief, *beside)

    def mark_reviewed(self, working: WorkingState, count: int) -> None:
        state_of(working)["reviewed"] = count

    def go_back(self, working: WorkingState, index: int) -> int | None:
        keep = self.environment.rewind(working, index)
        state_of(working)["reviewed"] = index + (state_of(working)["reviewed"] == index)
        return keep

    def redo_from(self, working: WorkingState, index: int) -> NextNode:
        keep = self.environment.rewind(working, index)
        return WORK if keep is None else going_back(keep, WORK)


def _named(value: Any) -> Any:
    return value if len(values.dump(value)) <= LONGEST_MESSAGE else values.show(value)


def shown(working: WorkingState, belief: object, *beside: str) -> str:
    return working.run.shown(belief, *working.memory["facts"], *working.goals[0]["notes"], *beside)


def saw(working: WorkingState, found: Inspection) -> None:
    """Keep what the tools of a failed check returned: whole in the history, and its gist."""
    state_of(working)["seen"] = found.gist
    if (belief := tools_of(working).checked(working.belief, found.seen)) is not working.belief:
        working.aside(None, belief, working.run.domain.dump(belief))


def mending_step(working: WorkingState, done: str) -> NextStep:
    """Forward repair. Workers see what the check's tools returned, and not what it expects."""
    lines = [done, "A check then failed. It saw:", *state_of(working)["seen"]]
    lines.append("Give the one call that puts this right, or else done().")
    situation = "\n".join(filter(None, [shown(working, working.belief, *lines), *lines]))
    margin = open_margin(working.run.settings, working.rate)
    case = working.case("step", working.text, situation, margin)
    given = "\n".join(
        [working.run.header["task"], done, *state_of(working)["seen"], *working.memory["facts"]]
    )
    return NextStep(
        working.step, setbacks.with_setbacks(working, case), working.belief, "vote", given
    )


def failure(working: WorkingState, found: Inspection, name: str = "") -> NextNode | None:
    """What a failed check leads to: the next call of forward repair if one is left, or repair."""
    saw(working, found)
    if state_of(working)["mending"]:
        return None
    seen = "; ".join(found.gist) or _variables(working)
    return {"to": "repair", "why": f"{name}{found.problem}{f': {seen}' if seen else ''}"}


def _variables(working: WorkingState) -> str:
    return clipped(working.run.domain.brief(working.belief).rpartition("\n")[2])


def first_time(working: WorkingState, repair: str) -> bool:
    """Whether a repair has yet to be used at this step, which it then has."""
    name, tried = (
        f"{repair} {working.step if 'steps' in working.goals[0] else ''}",
        state_of(working)["tried"],
    )
    state_of(working)["tried"] = list(dict.fromkeys([*tried, name]))[-30:]
    return name not in tried


def start_mending(working: WorkingState) -> bool:
    """Go forward first, if the failed check looked at the world and so may find it changed."""
    if (
        state_of(working)["checked"]
        or not state_of(working)["seen"]
        or not first_time(working, "forward")
    ):
        return False
    state_of(working)["mending"], state_of(working)["setbacks"] = MENDING_CALLS, []
    return True


def review_is_due(working: WorkingState, *, closing: bool) -> bool:
    state, checks = state_of(working), working.run.settings.checks
    waiting = working.step - state["reviewed"]
    if not working.run.reviews or waiting <= 0 or checks == "none":
        return False
    if checks == "tail":
        if closing:
            state["reviewed"] = max(state["reviewed"], working.step - TAIL)
        return closing
    # A step that keeps failing may be tripping over an earlier one's silent error.
    return closing or checks == "every" or waiting >= RANGE or len(state["setbacks"]) > 1


def outcome_of(working: WorkingState, record: StepRecord) -> str:
    """For a dispute: how a finished step was done, and what came of it."""
    domain = tools_of(working)
    gave = domain.latest_result(domain.load(record.after)) if record.after else ""
    return f"It was done as `{record.action}`, which gave {gave or record.seen}"


def disputed(
    case: DecisionInput, record: StepRecord, outcome: str, *, votes: bool
) -> DecisionInput:
    """A finished step's case. `votes` lets its first votes count again."""
    earlier = (record.votes or {record.action: 1}) if votes else {}
    return {**case, "notes": [outcome], "earlier": earlier}
