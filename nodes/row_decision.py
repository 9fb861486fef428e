"""Decides one row, or reviews a batch. Nothing here touches the run's state, so many may run."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..decide import advocate, ballot
from ..decide.evaluator import Evaluator
from ..decide.vote import VoteCount, vote
from ..journal.records import StepRecord
from ..loop import commit
from ..runtime.run import Run
from ..state.case import Case
from ..state.debate import Finding, Objection
from ..state.errors import Halt
from .review import sifted

LONGEST_REVIEWED_ROW = 2000

Debate = Callable[[Case], dict[str, Any]]


@dataclass(frozen=True)
class Decision:
    """With a `problem` the row is unresolved, and the record holds its votes."""

    record: StepRecord
    finding: Finding | None = None
    problem: str | None = None
    debate: dict[str, Any] | None = None


class _Firm(Evaluator):
    """Counts samples together that differ only in the wording of their text."""

    key_of: Callable[[Any], str | None]

    def simulate(self, action: str) -> Finding:
        finding = super().simulate(action)
        predicted = finding["predicted"]
        key = self.key_of(self.domain.load(predicted)) if predicted else None
        return {**finding, "key": key} if key else finding


@dataclass(frozen=True)
class Desk:
    """All that decisions depend on, apart from the running state."""

    run: Run
    debate: Debate
    context: str
    epoch: int
    margin: int

    def case(self, belief: Any, index: int, purpose: str = "step") -> Case:
        domain, book = self.run.domain, self.run.book
        start = book.turned_to(belief, index)
        situation = "\n".join(filter(None, [domain.brief(start), book.text(index)]))
        return {
            "id": self._id(index, purpose, situation),
            "purpose": "step" if purpose == "step" else "dispute",
            "belief": domain.dump(start),
            "context": self.context,
            "situation": situation,
            "margin": self.margin,
            "prescribed": True,
            "step": index,
        }

    def _id(self, index: int, purpose: str, text: str) -> str:
        return f"row {index} {self.epoch} {purpose} {zlib.crc32((self.context + text).encode())}"

    def decide(self, belief: Any, index: int) -> Decision:
        run, case = self.run, self.case(belief, index)
        if run.settings.strategy == "debate":
            return self._debated(case)
        start = run.domain.load(case["belief"])
        evaluator = Evaluator(run.domain, case, start)
        count, agreed = vote(evaluator, run), self.margin > 1
        if count.winner is None and self._is_worded(count):
            firm = _Firm(run.domain, case, start)
            firm.key_of = run.book.firm_key
            # Its first samples are those that were just drawn.
            count, agreed = vote(firm, run), False
        if count.winner is None or count.is_contested or "breaks" in count.findings[count.winner]:
            if run.repairs:
                return self._debated({**case, "earlier": count.votes})
            if count.winner is None:
                return Decision(StepRecord("", "vote", count.votes), problem=count.why_undecided())
        record = StepRecord(count.winner, "vote", count.votes, agreed)
        record.ballot = ballot.of_vote(run, evaluator, count)
        return _checked(Decision(record, count.findings[count.winner]))

    def _is_worded(self, count: VoteCount) -> bool:
        """Whether the votes are scattered over wordings, with something else left to vote on."""
        predicted = next((count.findings[action]["predicted"] for action in count.votes), None)
        if predicted is None or 3 * max(count.votes.values()) > count.valid:
            return False
        return self.run.book.firm_key(self.run.domain.load(predicted)) is not None

    def _debated(self, case: Case) -> Decision:
        held = self.debate(case)
        if halt := held.pop("halt"):
            raise Halt(halt)
        held |= {key: case[key] for key in ("purpose", "belief", "situation")}
        ruling, votes = held["ruling"], held["votes"]
        is_wording = len(votes) > 2 and max(votes.values()) == 1
        if ruling["action"] is not None:
            record, finding = commit.record_of(self.run, case, held, None)
            evaluator = Evaluator(self.run.domain, case, self.run.domain.load(case["belief"]))
            if ruling["agreed"] or (is_wording and evaluator.is_free_text(finding)):
                return _checked(Decision(record, finding, debate=held))
        counts = ", ".join(f"{n} for `{action}`" for action, n in list(votes.items())[:4])
        flaws = dict.fromkeys(
            o["flaw"] for o in held["objections"] if o["id"] not in held["refuted"]
        )
        said = [
            ruling["reason"],
            counts and f"votes: {counts}",
            *(f"objection: {f}" for f in flaws),
        ]
        problem = "; ".join(filter(None, said))
        return Decision(StepRecord("", "debate", votes), problem=problem, debate=held)

    def again(
        self, belief: Any, index: int, record: StepRecord, objections: Sequence[Objection] = ()
    ) -> Decision | None:
        """Decide a finished row by debate. Only another outcome, agreed on, is returned."""
        case = self.case(belief, index, "dispute" if objections else "recheck")
        if objections:
            case["earlier"], case["objections"] = record.votes, list(objections)
        decision = self._debated(case)
        if decision.finding is None or not decision.record.agreed:
            # Where an objection has undone a quorum, the row is no longer one to rely on.
            return decision if objections and record.agreed and decision.problem else None
        old = Evaluator(self.run.domain, case, self.run.domain.load(case["belief"])).examine(
            record.action
        )
        if decision.finding["key"] == old["key"]:
            return None
        ballot.overturning(self.run, case, decision.record, record)
        return decision

    def review(self, rows: Mapping[int, tuple[Any, StepRecord]]) -> dict[int, Decision]:
        """Have advocates read these rows, each given with the belief before it."""
        run = self.run
        texts = {index: run.book.text(index)[:LONGEST_REVIEWED_ROW] for index in rows}
        lines = {
            i + 1: advocate.step_line(texts[i], record.action) for i, (_, record) in rows.items()
        }
        name = self._id(min(rows), "review", "\n".join(lines.values()))
        seats = range(run.settings.advocates)
        reviews = [partial(advocate.review, run, name, seat, self.context, lines) for seat in seats]

        def matter_of(index: int) -> tuple[Evaluator, str]:
            case = self.case(rows[index][0], index)
            return Evaluator(run.domain, case, run.domain.load(case["belief"])), rows[index][
                1
            ].action

        disputes, _ = sifted(run.sampler.gateway.gather(reviews), matter_of)
        decisions = {
            i: self.again(rows[i][0], i, rows[i][1], disputes[i]) for i in sorted(disputes)
        }
        return {index: decision for index, decision in decisions.items() if decision}


def _checked(decision: Decision) -> Decision:
    """A row that breaks an invariant when done as the task says is a finding about the data."""
    finding = decision.finding or {}
    if broken := finding.get("breaks"):
        return replace(decision, problem=f"after `{decision.record.action}`, {broken}")
    if "missing" in finding:
        return replace(decision, problem=f"it lacks a fact: {finding.get('missing')}")
    return decision
