"""A node's working copy of the solver's state: where the run stands, and how to go back."""

import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, cast

from ...state.decision_input import DecisionInput, Purpose
from ...state.errors import InputError
from ...state.escalation import ErrorRate, is_discredited
from ...state.goals import Goal, NextNode, RunMemory, Snapshot, StepList
from ...state.schemas import SolverState
from ...state.text import storable
from ...storage import migrations
from ...storage.records import ListedStep, Segment, StepRecord
from .run import Run

# Short runs report and checkpoint every step; long ones would spend their time on it.
SHORT_RUN = 200
REPORT_EVERY = 0.1
# Seconds between checkpoints while steps go well.
SLICE = 2.0
LONGEST_WORLD = 2000
REWRITTEN = 2000  # steps to a segment


def _require_sound(state: SolverState, run: Run) -> None:
    """A caller may have edited the state."""
    last = run.journal.read(state["head"]) if state["head"] else {"first": 0, "rows": []}
    if (taken := last["first"] + len(last["rows"])) != state["step_count"]:
        raise InputError(
            f"`step_count` is {state['step_count']}, and the journal has {taken} steps. It cannot "
            "be edited: go back to a checkpoint instead."
        )
    if not isinstance(state["belief"], str):
        raise InputError("""`belief` must be text, such as '{"value": 100}'.""")


def world_of(run: Run, belief: Any) -> str:
    return storable(run.domain.brief(belief)[:LONGEST_WORLD])


def _told(number: int, step: StepRecord) -> str:
    votes = step.votes.get(step.action, 0), sum(step.votes.values())
    how = step.decided_by + (", {} of {} votes".format(*votes) if step.votes else "")
    return storable(f"Step {number} ({how}): {step.action}"[:LONGEST_WORLD])


class WorkingState:
    """The solver's state as a node changes it. `update` returns the changes to the graph.

    It works on copies, since changing state in place would corrupt earlier checkpoints.
    """

    def __init__(self, state: SolverState, run: Run) -> None:
        self.run = run
        if not run.state_checked.is_set():
            _require_sound(state, run)
            run.state_checked.set()
        run.domain._follow_state(state)
        self.text = state["belief"]
        self.belief: Any = run.domain.load(self.text)
        self.step = state["step_count"]
        self._first = self.step
        self.rollbacks = state["rollbacks"]
        self.goals: list[Goal] = [goal.copy() for goal in state["goals"]]
        # Records within the memory are copied too, so that a job may change its own in place.
        memory = {k: v.copy() if isinstance(v, dict) else v for k, v in state["memory"].items()}
        self.memory = cast(RunMemory, {**memory, "answers": migrations.answers(memory)})
        if is_discredited(*self.memory.get("earned", {}).get("overruling", (0, 0))):
            run.discredited.set()
        self.rate = ErrorRate(self.memory["errors"], self.memory["trials"])
        self.trail = dict(self.memory["trail"])
        self._segment = self._open_segment(state["head"])
        self._latest: dict[str, StepRecord | None] = {}  # empty until the last step changes
        self._is_retrying = False
        self._reported_at, self.deadline = 0.0, time.monotonic() + SLICE

    @property
    def is_due(self) -> bool:
        """Whether it is time for a checkpoint."""
        return time.monotonic() > self.deadline

    @property
    def task_line(self) -> str:
        return f"Task: {self.run.header['task']}" if self.run.header["task"] else ""

    @property
    def steps(self) -> StepList:
        return self.goals[0]["steps"]  # pyright: ignore[reportTypedDictNotRequiredAccess]

    def listed(self, index: int) -> ListedStep:
        return self.run.journal.listed(self.steps["key"], index)

    @property
    def has_news(self) -> bool:
        """Whether there are steps that no checkpoint holds yet."""
        return self.step != self._first

    def update(self, next_node: NextNode) -> dict[str, Any]:
        """Write the new steps to the journal, then hand back the state that counts them."""
        learned = {"errors": self.rate.errors, "trials": self.rate.trials}
        return {
            **{name: step and _told(self.step, step) for name, step in self._latest.items()},
            "world": world_of(self.run, self.belief),
            "head": self.flush(),
            "belief": self.text,
            "step_count": self.step,
            "rollbacks": self.rollbacks,
            "goals": self.goals,
            "memory": {**self.memory, **learned, "trail": dict(list(self.trail.items())[-32:])},
            "agenda": next_node,
            "debate": None,
        }

    def case(
        self, purpose: Purpose, belief: str, situation: str, margin: int, context: str | None = None
    ) -> DecisionInput:
        """A new decision. Its id changes with the situation, so an edited state is asked anew."""
        stamp, context = (
            zlib.crc32(situation.encode()),
            self.task_line if context is None else context,
        )
        if facts := self.memory["facts"]:
            named = [(fact, "the earlier turns") for fact in facts]
            facts = self.run.window.fit_all(named, context, situation, self.run.domain.rules)
        return {
            "id": f"{self.memory['epoch']} {self.step} {purpose} {stamp}",
            "purpose": purpose,
            "belief": belief,
            "context": "\n".join([context, *facts]).strip(),
            "situation": situation,
            "margin": margin,
        }

    def advance(self, record: StepRecord, belief: Any, text: str) -> None:
        if (bits := self.run.domain.uncertainty(belief)) is not None:
            record.entropy = round(bits, 3)
        self._segment["rows"].append(record.to_row())
        self.belief, self.text = belief, text
        self.step += 1
        self._latest["last_step"] = record
        self._report(record)

    def aside(self, record: StepRecord | None, belief: Any, text: str) -> None:
        """Change the belief without taking a step."""
        head = self.flush()
        if record is not None:
            head = self._write({**self._segment, "asides": [record.to_row()]})
        self.belief, self.text = belief, text
        self._segment = self._open_segment(head)

    def flush(self, pinned: frozenset[str] = frozenset()) -> str | None:
        """Close the open segment, noting what a trusted check has just pinned down."""
        if pinned:
            self._segment["pinned"] = sorted(pinned)
        if pinned or self._segment["rows"] or self._segment.keys() & {"reached", "doubts"}:
            self._segment = self._open_segment(self._write(self._segment))
        return self._segment["prev"]

    def note_reached(self, text: str, goal: Goal) -> None:
        """Note that a subgoal, the innermost open one, has closed at this step."""
        reached = (text, goal["start"]["step"], len(self.goals) - 1)
        self._segment.setdefault("reached", []).append(reached)

    def doubt(self, step: int, why: str) -> None:
        """Note that a step which was taken no longer counts as agreed."""
        self._segment.setdefault("doubts", []).append((step, why))

    def snapshot(self) -> Snapshot:
        return {"belief": self.text, "step": self.step, "head": self.flush()}

    def restore(self, snapshot: Snapshot, **details: Any) -> None:
        """The `details` go into the log."""
        if snapshot["step"] < self.step:
            self._latest["last_step"] = None
            self.log("rollback", to=snapshot["step"], **details)
            if not self._is_retrying:
                self.rollbacks += 1
                undone = self.step - snapshot["step"]
                self.run.emit("rollback", step=snapshot["step"], undone=undone)
        self.text, self.step = snapshot["belief"], snapshot["step"]
        self.belief = self.run.domain.load(self.text)
        self._segment = self._open_segment(snapshot["head"])
        self.trail = {}
        self.memory["light"], self.memory["carried"] = 0, []
        self.memory["epoch"] += 1

    @contextmanager
    def retrying(self) -> Iterator[None]:
        """Going back to a step that had no answer is not counted or reported as a rollback."""
        self._is_retrying = True
        try:
            yield
        finally:
            self._is_retrying = False

    def rewrite(self, records: Iterable[StepRecord], belief: Any) -> None:
        """Put these steps in the place of all that there were."""
        self.step, rest, head = 0, iter(records), None
        self.belief, self.text = belief, self.run.domain.dump(belief)
        while rows := [record.to_row() for record in islice(rest, REWRITTEN)]:
            head = self._write({**self._open_segment(head), "rows": rows})
            self.step += len(rows)
        self._segment = self._open_segment(head)

    def history(self, first: int) -> Iterator[tuple[int, str, StepRecord]]:
        """Each step from `first` on: its index, the belief before it, and its record."""
        head, domain, step = self.flush(), self.run.domain, first
        while step < self.step:
            segment = self.run.journal.segment_of(head, step)
            before = segment["belief"]
            for index, row in enumerate(segment["rows"], segment["first"]):
                record = StepRecord.from_row(row)
                if index >= first:
                    yield index, before, record
                before = record.after or domain.dump(
                    domain.predict(domain.load(before), record.action)
                )
            step = segment["first"] + len(segment["rows"])

    def before(self, step: int) -> Snapshot:
        """The point just before a step that was taken."""
        _, belief, _ = next(self.history(step))
        segment = self.run.journal.segment_of(self.flush(), step)
        kept = segment["rows"][: step - segment["first"]]
        segment.pop("pinned", None)
        segment.pop("reached", None)
        head = self.run.journal.add({**segment, "rows": kept}) if kept else segment["prev"]
        return {"belief": belief, "step": step, "head": head}

    def log(self, kind: str, **details: Any) -> str:
        """Add to the record of debates and repairs, which a rollback does not shorten."""
        entry = {"prev": self.memory["log"], "kind": kind, "step": self.step, **details}
        key = self.memory["log"] = self.run.journal.add(entry)
        return key

    def _report(self, record: StepRecord) -> None:
        """Tell the progress stream of the step that was just taken."""
        total = self.goals[0]["end"]
        if total > SHORT_RUN:
            now = time.monotonic()
            if now - self._reported_at < REPORT_EVERY and self.step < total:
                return
            self._reported_at = now
        usage = self.run.sampler.meter.usage()
        self.run.emit(
            "step",
            step=self.step,
            total=total,
            action=record.action,
            tier=record.decided_by,
            state=record.seen or self.run.domain.brief(self.belief),
            calls=usage["calls"],
            cost_usd=usage["cost_usd"],
            rollbacks=self.rollbacks,
        )

    def _write(self, segment: Segment) -> str:
        meter = self.run.sampler.meter
        return self.run.journal.add({**segment, "spent": (meter.calls, round(meter.cost, 6))})

    def _open_segment(self, head: str | None) -> Segment:
        return {"prev": head, "first": self.step, "belief": self.text, "rows": []}
