"""What the workflows with tools share: when a call completes a step, reviews, and forward repair.

Forward repair answers a failed check with a few more calls, before any step is taken back.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from statistics import median
from typing import TYPE_CHECKING, Any, cast

from ...engine.deciders.cascade import NextStep
from ...engine.loop.environment import Failure, Observed
from ...engine.loop.workflow import Learner, Taken, Workflow
from ...engine.roles.prompts import prompt, text_of
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import prose, values
from ...state.beliefs import percent
from ...state.escalation import RANGE, TAIL, open_margin
from ...state.goals import WORK, NextNode, RunMemory, going_back, pausing
from ...state.schemas import Status
from ...state.text import headline
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from . import setbacks
from .belief import ToolBelief, evidence_in, with_evidence
from .checks import Inspection
from .diagnosis import OpenLikelihood
from .effects import Effects
from .environment import CallOutcome, ToolEnvironment
from .prompts import CHANCES, LIKELIHOOD_OPENING, LIKELIHOOD_SCHEMA
from .recap import recap_of
from .state import EFFECTS, ToolMemory, is_prescribed, new_tool_state, set_belief, state_of
from .toolbox.call import LONGEST_MESSAGE, clipped

if TYPE_CHECKING:
    from .domain import Tools

# The calls with which forward repair may try to meet a failed check.
REPAIR_CALLS = 6
# How often the same call may give the same result, with no new effect in between.
MOST_REPEATS = 3
_REMEMBERED_REPAIRS = 30
# The samples for each open likelihood, and the likelihoods that a run's assumptions list.
ESTIMATES, MOST_LISTED = 3, 20


class ToolWorkflow(Workflow):
    environment: ToolEnvironment  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.tools = cast("Tools", run.domain)
        self.environment = ToolEnvironment(self)

    def new_memory(self) -> ToolMemory:
        return {**super().new_memory(), "outside": new_tool_state()}

    def resumed(self, memory: RunMemory, *, answered: bool) -> ToolMemory:
        state = cast(ToolMemory, memory)["outside"]
        return {**memory, "outside": setbacks.resumed(state, answered=answered)}

    def new_learners(self) -> Sequence[Learner]:
        """The belief does not hold the whole world, so no earlier decision can be reused."""
        return ()

    def prepare(self, working: WorkingState) -> None:
        """Have a model estimate the likelihoods that a diagnosis leaves open, as assumptions."""
        diagnosis, evidence = self.tools.diagnosis, evidence_in(working.belief)
        if not diagnosis or not (missing := diagnosis.open_likelihoods(evidence)):
            return
        context = working.case("question", working.text, "", 1)["context"]
        asks = [
            partial(self._estimate, context, item, n) for item in missing for n in range(ESTIMATES)
        ]
        said, estimates, caveats = iter(self.run.sampler.gateway.gather(asks)), {}, []
        for item in missing:
            usable = [chance for chance in islice(said, ESTIMATES) if chance is not None]
            chance = estimates[item.key] = median(usable or [0.5])
            who = "A model estimated" if usable else "For want of a model's estimate, it is assumed"
            caveats.append(
                f"{who} that under {item.hypothesis}, {item.tool} gives `{item.outcome}` with a "
                f"chance of {percent(chance)}"
            )
        if len(caveats) > MOST_LISTED:
            caveats[MOST_LISTED:] = [f"… and {len(caveats) - MOST_LISTED} more such likelihoods"]
        root = working.goals[0]
        root["caveats"] = list(dict.fromkeys([*root.get("caveats", ()), *caveats]))
        set_belief(working, with_evidence(working.belief, {**evidence, "estimates": estimates}))

    def _estimate(self, context: str, item: OpenLikelihood, agent: int) -> float | None:
        question = f"Cause: {item.hypothesis}\nIs `{item.outcome}` of {item.tool}?"
        tool = f"Tool: {self.tools.toolbox.tools[item.tool].signature}"
        tool = self.run.window.fit(
            tool, f"the description of the tool {item.tool}", context, question
        )
        messages, tag = prompt(LIKELIHOOD_OPENING, context, tool, question), f"{item.key} {agent}"
        reply = self.run.sampler.ask(
            "estimate", tag, "planner", messages, LIKELIHOOD_SCHEMA, agent, occasion="vote"
        )
        return CHANCES.get(text_of(reply.data or {}, "likelihood"))

    def require_in_sync(self, working: WorkingState) -> None:
        Effects(working, self.tools).require_in_sync()

    def shown(self, working: WorkingState, belief: ToolBelief, *beside: str) -> str:
        """A belief for a prompt that also holds the facts, the notes and the texts `beside`."""
        return self.run.shown(belief, *working.memory["facts"], *working.goals[0]["notes"], *beside)

    def is_prescribed(self, working: WorkingState) -> bool:
        """Whether the step at hand is a piece of work that the user set apart from the others."""
        return is_prescribed(working)

    def completes(self, working: WorkingState, seen: Observed) -> bool | Failure:
        assert isinstance(seen, CallOutcome)
        state, record, pending = state_of(working), seen.record, seen.pending
        if pending["kind"] == "look":
            return False
        if setbacks.falls_short(working, pending, record.action) and not record.by_user:
            setback = setbacks.setback_of(pending, "it does not complete the step")
            state["setbacks"] = [*state["setbacks"], setback]
            return False
        if state["mending"] or pending["kind"] == "done":
            state["checked"] = False
            state["mending"] = 0 if pending["kind"] == "done" else state["mending"] - 1
            return False
        failed = [
            s for s in state["setbacks"] if s["kind"] in EFFECTS and s["tool"] != pending["tool"]
        ]
        if record.by_user:
            state["passed"] = working.step + 1  # repair does not redo what the user chose
        elif failed and self.is_prescribed(working):
            assumed = f"`{record.action}` does what `{failed[0]['action']}` failed to do"
            record.assumptions.append(assumed)
        setbacks.clear(working)
        return True

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        number, why = working.step + 1, failure.why
        if failure.kind == "refused":
            # If the workers were told why, they would bend the user's step to fit.
            stop = pausing(f"Step {number} was not done: {why}. Resume once it holds.", WORK)
            return stop if self.is_prescribed(working) else None
        if failure.kind == "broken":
            when = failure.action and f"step {number}, `{failure.action}`, was not done: "
            return {"to": "repair", "why": when + why}
        return super().on_failure(working, failure)

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        state = state_of(working)
        was_repairing, state["mending"] = state["mending"], 0
        return WORK if was_repairing else setbacks.stuck(working, why)

    def report(self, working: WorkingState, status: Status) -> tuple[Any, str]:
        """The reply has the answer and the newest variable whole, and older values in short."""
        result, reply = super().report(working, status)
        if not working.belief["shelved"]:
            return result, reply
        short = {name: _shortened(value) for name, value in result.items()}
        if status == "paused":  # this result stays in every later checkpoint
            return short, headline(short)
        whole = {name: result[name] for name in ("answer", *list(result)[-1:]) if name in result}
        return result, headline(short | whole)

    def chat_text(self, working: WorkingState, reply: str) -> str:
        """The workers' own answer. If they gave none, what the last call returned."""
        if not self.reads_chat:
            return super().chat_text(working, reply)
        variables = self.tools.scratchpad.reported(working.belief)
        name = "answer" if "answer" in variables else next(reversed(variables), "")
        value = prose.decoded(variables.get(name))
        if value in (None, "", [], {}):
            return "Done."
        if name == "answer" and not isinstance(value, dict | list):
            return prose.in_words(value)
        return f"Done. The result:\n{prose.in_words(value)}"

    def recap(self, working: WorkingState, *, is_paused: bool) -> dict[str, str]:
        if not self.reads_chat:
            return {}
        return recap_of(working, self.tools.scratchpad, is_paused=is_paused)

    # Reviews.

    def is_review_due(self, working: WorkingState, *, closing: bool) -> bool:
        state, checks = state_of(working), self.run.settings.checks
        waiting = working.step - state["reviewed"]
        if not self.run.reviews or waiting <= 0 or checks == "none":
            return False
        if checks == "tail":
            if closing:
                state["reviewed"] = max(state["reviewed"], working.step - TAIL)
            return closing
        # A step that keeps failing may be tripping over an earlier step's silent error.
        return closing or checks == "every" or waiting >= RANGE or len(state["setbacks"]) > 1

    def unreviewed(self, working: WorkingState) -> list[Taken]:
        return list(islice(working.history(state_of(working)["reviewed"]), RANGE))

    def review_context(self, working: WorkingState, start: str, *beside: str) -> str:
        """Advocates see every result that the workers saw, and not only each step's summary."""
        return self.tools.shown_since(self.tools.load(start), working.belief, *beside)

    def mark_reviewed(self, working: WorkingState, count: int) -> None:
        state_of(working)["reviewed"] = count

    def outcome_of(self, record: StepRecord) -> str:
        """How a finished step was done and what came of it, for a dispute over the step."""
        gave = self.tools.latest_result(self.tools.load(record.after)) if record.after else ""
        return f"It was done as `{record.action}`, which gave {gave or record.seen}"

    # Repair.

    def go_back(self, working: WorkingState, index: int) -> int | None:
        keep, state = self.environment.rewind(working, index), state_of(working)
        state["reviewed"] = index + (state["reviewed"] == index)
        return keep

    def roll_back(self, working: WorkingState) -> tuple[NextNode, list[str]]:
        effects, state = Effects(working, self.tools).undoable_since(), state_of(working)
        then, _ = super().roll_back(working)
        keep, state["acted"] = state["acted"], Ledger(self.run.journal).count
        return going_back(keep, then), [effect.shown for effect in effects]

    def redo_from(self, working: WorkingState, index: int) -> NextNode:
        keep = self.environment.rewind(working, index)
        return WORK if keep is None else going_back(keep, WORK)

    def note_check(self, working: WorkingState, found: Inspection) -> None:
        """Keep what the tools of a failed check returned, whole in the history and in short."""
        state_of(working)["seen"] = found.gist
        belief = self.tools.scratchpad.with_check(working.belief, found.seen)
        if belief is not working.belief:
            set_belief(working, belief)

    def after_failed_check(
        self, working: WorkingState, found: Inspection, name: str
    ) -> NextNode | None:
        """Go to the `repair` node, unless forward repair has calls left."""
        self.note_check(working, found)
        if state_of(working)["mending"]:
            return None
        latest = self.tools.summary(working.belief)[-1:]
        seen = "; ".join(found.gist or map(clipped, latest))
        return {"to": "repair", "why": f"{name}{found.problem}{f': {seen}' if seen else ''}"}

    def start_forward_repair(self, working: WorkingState) -> bool:
        """Start it if the failed check called tools, and so may find the world changed."""
        state = state_of(working)
        if state["checked"] or not state["seen"] or not is_first_use(working, "forward"):
            return False
        state["mending"], state["setbacks"] = REPAIR_CALLS, []
        return True

    def forward_repair_step(self, working: WorkingState, done: str) -> NextStep:
        """Workers are shown what the check's tools returned, and not what the check expects."""
        seen = state_of(working)["seen"]
        lines = [done, "A check then failed. It saw:", *seen]
        lines.append("Give the one call that puts this right, or else done().")
        situation = "\n".join(filter(None, [self.shown(working, working.belief, *lines), *lines]))
        margin = open_margin(self.run.settings, working.rate)
        case = setbacks.with_setbacks(
            working, working.case("step", working.text, situation, margin)
        )
        given = "\n".join([self.run.header["task"], done, *seen, *working.memory["facts"]])
        return NextStep(working.step, case, working.belief, "vote", given)


def repair_key(working: WorkingState, repair: str) -> str:
    """Each kind of repair is used once for each listed step, or once for a job with no list."""
    return f"{repair} {working.step if 'steps' in working.goals[0] else ''}"


def is_first_use(working: WorkingState, repair: str) -> bool:
    """Whether a kind of repair is still unused here. Asking counts as using it."""
    key, tried = repair_key(working, repair), state_of(working)["tried"]
    state_of(working)["tried"] = list(dict.fromkeys([*tried, key]))[-_REMEMBERED_REPAIRS:]
    return key not in tried


def _shortened(value: Any) -> Any:
    return value if len(values.dump(value)) <= LONGEST_MESSAGE else values.show(value)
