"""A row as a step to decide, review or decide again. Nothing here touches the cursor."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.deciders.deciders import Debate, dissent
from ...engine.domain.evaluator import Evaluator
from ...engine.loop import role_sampling
from ...engine.loop.commit import failure_of
from ...engine.loop.review import lines_of, objections
from ...engine.loop.revise import overturns
from ...engine.runtime.run import Run
from ...state import allowance
from ...state.debate import Evaluation, Objection
from ...state.settings import Settings
from ...state.tiers import LEAST_UNCHECKED_MARGIN
from ...storage.records import StepRecord
from . import base_workflow, prompts
from .state import RowInput

# The lead from which a row's leading answer is better than a guess.
LEAST_LEAD = 3
# The rounds of a debate that are paid for where the settings have no limit.
MOST_ROUNDS = 10

Batch = Mapping[int, tuple[Any, StepRecord]]  # rows, each with the belief before it


@dataclass(frozen=True)
class RowCases:
    """All that a row's case depends on but the running state. Any thread may use it."""

    run: Run
    context: str
    epoch: int
    margin: int
    is_downsampled: bool  # debates on split votes have not earned their calls
    weights: dict[str, float] | None

    def step(self, belief: Any, index: int, purpose: str = "step") -> NextStep:
        return self.taught(self.bare(belief, index, purpose))

    def taught(self, step: NextStep) -> NextStep:
        """With the labelled rows that models are to see. Finding those takes time."""
        beside = step.case["context"], step.case["situation"]
        examples = base_workflow.label_index(self.run).examples(
            step.index, self.run.window, *beside
        )
        case = {**step.case, "examples": examples, "hints": prompts.hints(examples)}
        return replace(step, case=case) if examples else step

    def bare(self, belief: Any, index: int, purpose: str = "step") -> NextStep:
        run, notes = self.run, prompts.code_notes(index, self.run.dataset, self.run)
        row = "\n".join([*notes, run.dataset.text(index)])
        start = run.dataset.turned_to(belief, index)
        preface = [*filter(None, [run.shown(start, self.context, row)]), *notes]
        situation = "\n".join([*preface, run.dataset.text(index)])
        case: RowInput = {
            "row": index,
            "preface": preface,
            "id": self._id(index, purpose, situation),
            "purpose": "step" if purpose == "step" else "dispute",
            "belief": run.domain.dump(start),
            "context": self.context,
            "situation": situation,
            "margin": self.margin,
            "prescribed": True,
            "step": index,
        }
        if run.repairs:
            case["calls"] = row_calls(run.settings)
        step = NextStep(index, case, start, self.run.least_tier, f"{self.context}\n{row}")
        step.debates_splits, step.weights = (
            role_sampling.is_heard(self.is_downsampled, index),
            self.weights,
        )
        return step

    def _id(self, index: int, purpose: str, text: str) -> str:
        stamp = zlib.crc32((self.context + text).encode())
        return self.run.sampler.hold(f"row {index} {self.epoch} {purpose} {stamp}", index)

    def again(
        self, belief: Any, index: int, old: StepRecord, raised: Sequence[Objection] = ()
    ) -> Decision | None:
        """Decide a finished row by debate. Only another outcome, agreed on, is returned."""
        run, purpose = self.run, "dispute" if raised else "recheck"
        step, spent = self.step(belief, index, purpose), _spent(run).get(index, {})
        others = {"step": sum(old.votes.values()), **spent, purpose: 0}
        reviews = run.settings.advocates + 1 if old.decided_by != "debate" else 0
        step.case["calls"] = row_calls(run.settings) - sum(others.values()) - reviews
        if raised:
            step.case["earlier"], step.case["objections"] = old.votes, list(raised)
        if (new := _debated(step, run)) is None:
            return None
        _spent(run)[index] = {**spent, purpose: _calls_of(new, run)}
        new = accepted(step, run, new)
        # Where an objection has undone a quorum, the row is no longer one to rely on.
        is_undone = raised and old.agreed and not new.record.agreed
        return new if is_undone or overturns(run, step.case, new, old) else None

    def review(self, rows: Batch, seats: Sequence[int]) -> dict[int, Decision]:
        """The other advocates are heard if one of `seats` objects."""
        found: dict[int, list[Objection]] = {}
        for context, steps in self._fitting(rows, [*rows]):
            name = self._id(min(steps), "review", "\n".join(lines_of(steps).values()))
            heard = partial(
                objections, self.run, name, context, steps, lambda i: self.step(rows[i][0], i).case
            )
            raised, _ = heard(seats)
            found |= heard()[0] if raised and len(seats) < self.run.settings.advocates else raised
        decisions = {i: self.again(rows[i][0], i, rows[i][1], found[i]) for i in sorted(found)}
        return {index: decision for index, decision in decisions.items() if decision}

    def _fitting(
        self, rows: Batch, indexes: list[int]
    ) -> Iterator[tuple[str, dict[int, tuple[str, StepRecord]]]]:
        """The context and the rows of each call of a review. No row is shown in part."""
        if not indexes:
            return
        run, steps = self.run, {i: (self.run.dataset.text(i), rows[i][1]) for i in indexes}
        remarks = prompts.remarks_on({f"step {i + 1}": i for i in indexes}, run.dataset, run)
        context = "\n".join([self.context, *remarks])
        if run.window.fits(context, *lines_of(steps).values()):
            yield context, steps
        elif len(indexes) == 1:
            run.window.note(
                f"row {run.dataset.number(indexes[0]):,} with its answer (not reviewed)"
            )
        else:
            yield from self._fitting(rows, indexes[: len(indexes) // 2])
            yield from self._fitting(rows, indexes[len(indexes) // 2 :])


def debated(step: NextStep, run: Run) -> Decision:
    """For a row that its vote did not settle."""
    if decision := _debated(step, run):
        return decision
    count = step.count
    record = StepRecord((count and count.winner) or "", "vote", count.votes if count else {})
    if count and count.winner:
        return Decision(record, count.evaluations[count.winner], step.given, count=count)
    return Decision(record, problem=count.why_undecided() if count else "it has used up its calls")


def _debated(step: NextStep, run: Run) -> Decision | None:
    """None if the row has too few calls left."""
    is_affordable = step.own_case().get("calls", math.inf) >= allowance.least_debate(run.settings)
    return Debate().settle(step, run) if is_affordable else None


def note_spent(step: NextStep, run: Run, decision: Decision) -> None:
    """So that a later debate on the row has only the calls that are left."""
    count = step.count or decision.count
    left = step.case.get("calls", 0) - (count.calls if count else 0)
    spent = row_calls(run.settings) - left + _calls_of(decision, run)
    if "calls" in step.case and spent > sum(decision.record.votes.values()):
        _spent(run)[step.index] = {"step": spent}


def _spent(run: Run) -> dict[int, dict[str, int]]:
    """By row and purpose. Any other row has cost its votes."""
    return run.scratch.setdefault("spent", {})


def _calls_of(decision: Decision, run: Run) -> int:
    """The most that its debate can have made."""
    if not (held := decision.debate):
        return 0
    rounds = len({testimony["round"] for testimony in held["testimony"]}) + 1
    said = len(held["proposals"]) + run.settings.advocates + len(held["testimony"])
    return said + rounds + allowance.RULINGS


def accepted(step: NextStep, run: Run, decision: Decision) -> Decision:
    """A row takes a ruling that is not agreed on only if it is better than a guess."""
    record, held = decision.record, decision.debate
    if held and not (record.agreed or _is_backed(decision) or _is_wording(step, run, decision)):
        votes = ", ".join(f"{n} for `{action}`" for action, n in list(record.votes.items())[:4])
        live = (o["flaw"] for o in held["objections"] if o["id"] not in held["refuted"])
        said = [held["ruling"]["reason"], votes and f"votes: {votes}"]
        problem = "; ".join(
            filter(None, [*said, *(f"objection: {f}" for f in dict.fromkeys(live))])
        )
        return Decision(StepRecord("", "debate", record.votes), debate=held, problem=problem)
    if (count := decision.count) and count.is_panel:
        asked = step.weights or run.sampler.gateway.panel
        record.panel = {
            n: outputs_in(run, count.evaluations.get(count.by_model.get(n, ""))) for n in asked
        }
    if count and count.expert:
        record.expert = outputs_in(run, count.evaluations[count.expert])
    decision.count, decision.errors = None, None if failure_of(decision) else dissent(record)
    return decision


def _is_backed(decision: Decision) -> bool:
    if decision.evaluation is None or decision.debate is None:
        return False
    return bool(decision.debate["ruling"].get("won")) or decision.record.margin >= LEAST_LEAD


def _is_wording(step: NextStep, run: Run, decision: Decision) -> bool:
    votes, evaluation = decision.record.votes, decision.evaluation
    if evaluation is None or len(votes) <= 2 or max(votes.values()) > 1:
        return False
    return Evaluator(run.domain, step.case, step.belief).is_free_text(evaluation)


def outputs_in(run: Run, evaluation: Evaluation | None) -> str | None:
    predicted = evaluation and evaluation["predicted"]
    return run.dataset.outputs(run.domain.load(predicted)) if predicted else None


def row_calls(settings: Settings) -> int:
    """The most calls that one row may cost: 30 by default. It grows with the settings."""
    samples = allowance.SAMPLES_A_VOTE * max(settings.margin or 0, LEAST_UNCHECKED_MARGIN)
    rounds = MOST_ROUNDS if settings.rounds is None else settings.rounds
    return samples + allowance.least_debate(settings) + allowance.ROUND * max(1, rounds - 1)
