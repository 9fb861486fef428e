"""A row as a step to decide, review or decide again. Nothing here touches the cursor."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..decide.evaluator import Evaluator
from ..decide.ladder import Decision, NextStep
from ..decide.rungs import Debate, dissent
from ..journal.records import StepRecord
from ..loop import earnings
from ..loop.commit import failure_of
from ..loop.review import lines_of, objections
from ..loop.revise import overturns
from ..runtime.run import Run
from ..state.case import Case
from ..state.debate import Finding, Objection
from . import sheet

LONGEST_REVIEWED_ROW = 2000


Batch = Mapping[int, tuple[Any, StepRecord]]  # rows, each with the belief before it


@dataclass(frozen=True)
class RowCases:
    """All that a row's case depends on but the running state. Any thread may use it."""

    run: Run
    context: str
    epoch: int
    margin: int
    is_thinned: bool  # debates on split votes have not earned their calls
    weights: dict[str, float] | None

    def step(self, belief: Any, index: int, purpose: str = "step") -> NextStep:
        return self.taught(self.bare(belief, index, purpose))

    def taught(self, step: NextStep) -> NextStep:
        """With the labelled rows that models are to see. Finding those takes time."""
        examples = sheet.teacher(self.run).examples(step.index)
        return replace(step, case={**step.case, "examples": examples}) if examples else step

    def bare(self, belief: Any, index: int, purpose: str = "step") -> NextStep:
        domain, row = self.run.domain, self.run.book.text(index)
        start = self.run.book.turned_to(belief, index)
        situation = "\n".join(filter(None, [domain.brief(start), row]))
        case: Case = {
            "id": self._id(index, purpose, situation),
            "purpose": "step" if purpose == "step" else "dispute",
            "belief": domain.dump(start),
            "context": self.context,
            "situation": situation,
            "margin": self.margin,
            "prescribed": True,
            "step": index,
        }
        step = NextStep(index, case, start, self.run.least_tier, f"{self.context}\n{row}")
        step.debates_splits, step.weights = earnings.is_heard(self.is_thinned, index), self.weights
        return step

    def _id(self, index: int, purpose: str, text: str) -> str:
        return f"row {index} {self.epoch} {purpose} {zlib.crc32((self.context + text).encode())}"

    def again(
        self, belief: Any, index: int, old: StepRecord, raised: Sequence[Objection] = ()
    ) -> Decision | None:
        """Decide a finished row by debate. Only another outcome, agreed on, is returned."""
        step = self.step(belief, index, "dispute" if raised else "recheck")
        if raised:
            step.case["earlier"], step.case["objections"] = old.votes, list(raised)
        new = accepted(step, self.run, Debate().settle(step, self.run))
        # Where an objection has undone a quorum, the row is no longer one to rely on.
        is_undone = raised and old.agreed and not new.record.agreed and failure_of(new)
        return new if is_undone or overturns(self.run, step.case, new, old) else None

    def review(self, rows: Batch, seats: Sequence[int]) -> dict[int, Decision]:
        """The other advocates are heard if one of `seats` objects."""
        if not rows:
            return {}
        shown = partial(self.run.book.shown, limit=LONGEST_REVIEWED_ROW)
        steps = {i: (f"row = {shown(i)}", rows[i][1]) for i in rows}
        name = self._id(min(rows), "review", "\n".join(lines_of(steps).values()))
        heard = partial(
            objections, self.run, name, self.context, steps, lambda i: self.step(rows[i][0], i).case
        )
        found, _ = heard(seats)
        if found and len(seats) < self.run.settings.advocates:
            found, _ = heard()
        decisions = {i: self.again(rows[i][0], i, rows[i][1], found[i]) for i in sorted(found)}
        return {index: decision for index, decision in decisions.items() if decision}


def accepted(step: NextStep, run: Run, decision: Decision) -> Decision:
    """Of rulings, a row takes only one that is agreed on, or a choice of wording."""
    record, held = decision.record, decision.debate
    if held and not record.agreed and not _is_wording(step, run, decision):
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
            n: outputs_in(run, count.findings.get(count.by_model.get(n, ""))) for n in asked
        }
    if count and count.expert:
        record.expert = outputs_in(run, count.findings[count.expert])
    decision.count, decision.errors = None, None if failure_of(decision) else dissent(record)
    return decision


def _is_wording(step: NextStep, run: Run, decision: Decision) -> bool:
    votes, finding = decision.record.votes, decision.finding
    if finding is None or len(votes) <= 2 or max(votes.values()) > 1:
        return False
    return Evaluator(run.domain, step.case, step.belief).is_free_text(finding)


def outputs_in(run: Run, finding: Finding | None) -> str | None:
    predicted = finding and finding["predicted"]
    return run.book.outputs(run.domain.load(predicted)) if predicted else None
