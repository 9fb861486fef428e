"""`Workflow`, the base class through which a kind of job steers the step loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from ...state import prose, values
from ...state.chat import ChatReply
from ...state.debate import Transcript
from ...state.decision_input import DecisionInput
from ...state.goals import WORK, Goal, NextNode, RunMemory, new_memory
from ...state.schemas import Status
from ...state.steps import Step
from ...state.text import headline
from ...storage.records import ListedStep, StepRecord
from ..deciders.cascade import (
    Decider,
    Decision,
    Light,
    NextStep,
    Shortcut,
    Vote,
    ruled,
    run_cascade,
    shortcuts,
)
from ..deciders.panel import Expert, Panel, Plurality
from ..runtime.run import Run
from ..runtime.working_state import WorkingState
from .environment import Environment, Failure, Observed

# A step that was taken: its index, the belief before it, and its record.
Taken = tuple[int, str, StepRecord]


class Learner(Protocol):
    """A decider that is learned during a run, from what the models decide.

    It lasts for one call of the graph, and keeps in `working.memory` whatever must last longer.
    """

    def prepare(self, working: WorkingState) -> int | None:
        """Catch up before a step, and before the run ends. This may call models.

        Returns a step if the learner's answers from there on are void, also those given ahead.
        """
        ...

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        """Answer the step or abstain, in any thread, by what `prepare` last saw."""
        ...

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        """Learn from the step that any decider has just taken from the belief `before`."""
        ...


class Workflow(ABC):
    """How one kind of job is worked through: which step comes next, and how a failure is answered.

    One object lasts for one call of the graph, so its attributes may hold whatever can be rebuilt
    after a resume. All else belongs in the `WorkingState`, which is checkpointed.
    """

    environment = Environment()
    cascade: Sequence[Decider] = (Light(), Panel(confirms=True), Vote(), Expert(), Plurality())
    #: Whether `repair` is for the strategies that repair, and counts against their allowance.
    counts_repairs = True
    #: Whether a job builds on the results of a chat's earlier jobs.
    reads_chat = True

    def __init__(self, run: Run) -> None:
        self.run = run

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        """Fill in the root goal."""
        root["end"] = self.run.domain.step_budget

    def follow_chat(self, root: Goal, given: Mapping[str, Any], shown: Sequence[str]) -> None:
        """Take up a chat's earlier turns, after `start`. Every prompt holds the lines `shown`."""
        return None

    def store_steps(
        self, root: Goal, steps: Sequence[Step | str], *, planned: bool = False
    ) -> None:
        """Write a list of steps to the journal, where `working.listed` reads it."""
        listed, ahead = list[ListedStep](), None
        for index in reversed(range(len(steps))):
            step = own if isinstance(own := steps[index], Step) else Step.model_construct(do=own)
            if step.check and self.run.domain.pins(step.check):
                ahead = index
            listed.append(ListedStep(step.do, step.check, step.critical, ahead))
        key, root["end"] = self.run.journal.add_list(listed[::-1]), len(steps)
        root["steps"] = {"key": key, "count": len(steps), "planned": planned}

    def new_memory(self) -> RunMemory:
        """The run's memory before its first step."""
        return new_memory(self.run.settings.actions_per_call)

    def resumed(self, memory: RunMemory, *, answered: bool) -> RunMemory:
        """The memory with which a step is tried again after a pause that asked a question."""
        return memory

    def prepare(self, working: WorkingState) -> None:
        """Get ready for a stretch of steps."""
        return None

    def stop(self) -> None:
        """End any work in the background, since the loop is about to hand over to another node."""
        return None

    @abstractmethod
    def check_goals(self, working: WorkingState) -> NextNode | None:
        """Open and close goals. Returns None once the next thing to do is a step."""

    @abstractmethod
    def next_step(self, working: WorkingState, actions_per_call: int) -> NextStep:
        """The step to decide next. Its prompt may ask for this many actions at once."""

    def decided_ahead(
        self, working: WorkingState
    ) -> Callable[[], Decision | NextStep | None] | None:
        """A way to wait for the next step's decision, if no step depends on another."""
        return None

    def new_learners(self) -> Sequence[Learner]:
        """The deciders that this job learns as it runs, such as rules."""
        return ()

    @cached_property
    def learners(self) -> Sequence[Learner]:
        """Only the strategy `tac` has learners, so that the others stay fair baselines."""
        return self.new_learners() if self.run.settings.strategy == "tac" else ()

    def shortcuts(self) -> list[Decider]:
        """The deciders in front of the models."""
        return [*shortcuts(self.run), *map(Shortcut, self.learners)]

    def decide(self, step: NextStep) -> Decision | NextStep:
        """Settle a step by the cascade, or return it for a debate."""
        return run_cascade([*self.shortcuts(), *self.cascade], step, self.run)

    def ruled(self, step: NextStep, debate: Transcript) -> Decision:
        """The decision on a step that `decide` left to a debate."""
        return ruled(step, self.run, debate)

    def adopt_plan(self, working: WorkingState, debate: Transcript) -> NextNode:
        """Turn the ruling on a plan that this workflow sent to `deliberate` into goals."""
        raise NotImplementedError

    def redo(self, working: WorkingState, index: int) -> None:
        """Void a learner's answers from a step on, which may be the step that comes next."""
        if index < working.step:
            self.go_back(working, index)

    def completes(self, working: WorkingState, seen: Observed) -> bool | Failure:
        """Whether an action finished its step. If not, another action is decided for it."""
        return True

    def is_refuted(self, working: WorkingState, index: int, decision: Decision) -> bool:
        """Whether it is known already that a decision is wrong."""
        return False

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        """Say which node answers a step's failure.

        With None the loop goes on: to the next step if this one was set aside, or else to a retry.
        """
        number, why = working.step + 1, failure.why
        if failure.kind == "undecided":
            return self.undecided(working, why)
        if failure.kind == "missing":
            return {"to": "pause", "why": f"Step {number} lacks a fact: {why}", "question": why}
        return {"to": "repair", "why": f"after step {number}, `{failure.action}`, {why}"}

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        """The node that follows a step for which no action could be decided."""
        return {"to": "repair", "why": f"step {working.step + 1} could not be decided: {why}"}

    @abstractmethod
    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Answer a failure that was sent to the `repair` node."""

    def go_back(self, working: WorkingState, index: int) -> int | None:
        """Make ready to take a step another way. Returns the first ledger entry to undo, if any."""
        return self.environment.rewind(working, index)

    def roll_back(self, working: WorkingState) -> tuple[NextNode, list[str]]:
        """Prepare to go on from an earlier checkpoint, whose state is `working`, at a user's wish.

        Returns the next node, and the calls of tools that it will undo. Raises `InputError`, before
        anything is changed, if the job cannot go back there.
        """
        self.run.domain._roll_back_to(working.belief)
        return WORK, []

    def report(self, working: WorkingState, status: Status) -> tuple[Any, str]:
        """The result, and a reply that tells it."""
        result = values.normalise(working.run.domain.result(working.belief))
        return result, headline(result)

    def chat_text(self, working: WorkingState, reply: str) -> str:
        """The result for a person in a chat. `reply` is from `report`, and may be JSON."""
        result = working.run.domain.result(working.belief)
        # A result that is one text stays as it is, since the user may have asked for JSON.
        is_text = reply in (result, isinstance(result, dict) and result.get("value"))
        return reply if is_text else prose.in_words(prose.decoded(reply))

    def recap(self, working: WorkingState, *, is_paused: bool) -> dict[str, str]:
        """What a chat's later turns are to know of this job, for its message's metadata."""
        return {}

    def reply(self, working: WorkingState, result: str, failure: str | None) -> ChatReply:
        """The last message of a run that has ended. `result` is the text that `report` gave."""
        return ChatReply(f"Failed. {failure}" if failure else result)


class Reviewable(Workflow):
    """A workflow whose finished steps go to the nodes that review and amend them."""

    @abstractmethod
    def unreviewed(self, working: WorkingState) -> list[Taken]:
        """The steps of the next review."""

    def review_context(self, working: WorkingState, start: str, *beside: str) -> str:
        """What advocates are shown before the steps of a review. `start` is the belief then."""
        return working.run.shown(working.run.domain.load(start), *beside)

    @abstractmethod
    def mark_reviewed(self, working: WorkingState, count: int) -> None: ...

    @abstractmethod
    def step_text(self, working: WorkingState, index: int) -> str: ...

    @abstractmethod
    def given(self, working: WorkingState, index: int) -> str:
        """What the user said that bears on a step."""

    @abstractmethod
    def dispute_case(
        self, working: WorkingState, index: int, belief: str, record: StepRecord
    ) -> DecisionInput: ...

    @abstractmethod
    def unchanged(self, working: WorkingState, why: str) -> NextNode:
        """What to do when a failure remains, and every step was decided the same way again."""

    def next_dispute(self, working: WorkingState) -> NextNode:
        dispute = working.memory["disputes"][0]
        case = self.dispute_case(working, *next(working.history(dispute["step"])))
        return {"to": "deliberate", "case": {**case, "objections": dispute["objections"]}}
