"""The executor: the one place where a decided action is taken and the belief is updated."""

from typing import Any

from ..decide import ballot
from ..domains.base import EVERYTHING
from ..domains.tabular import RowDomain
from ..journal.records import StepRecord
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state.case import Case
from ..state.debate import Finding
from ..state.errors import Illegal
from ..state.goals import Agenda
from ..state.outside import Deed


def take(cursor: Cursor, record: StepRecord, finding: Finding, given: str) -> Agenda | None:
    """Take the step, or say what must happen instead. `given` is all that the user has said."""
    number = cursor.step + 1
    if "missing" in finding:
        question = finding["missing"].strip() or "What else does it need to know?"
        if isinstance(cursor.run.domain, RowDomain) and cursor.run.book.flags:
            return {"to": "repair", "why": f"it lacks a fact: {question}"}
        return {
            "to": "pause",
            "why": f"Step {number} lacks a fact: {question}",
            "question": question,
        }
    if broken := finding.get("breaks"):
        when = "step {}, `{}`, was not done: " if "kind" in finding else "after step {}, `{}`, "
        return {"to": "repair", "why": when.format(number, record.action) + broken}
    if "kind" in finding:
        return acting_on(deed_of(cursor, record, finding, given))

    domain, before, text = cursor.run.domain, cursor.belief, finding["predicted"] or ""
    predicted = domain.load(text)
    try:
        belief = domain.update(
            before, record.action, domain.perform(before, record.action, predicted)
        )
    except Illegal as impossible:
        why = (
            f"after step {number}, `{record.action}`, the observation was impossible: {impossible}"
        )
        return {"to": "repair", "why": why}
    if belief is not predicted:
        text = record.after = domain.dump(belief)
    cursor.memory["surprised"] = domain.surprise(predicted, belief)

    changed = domain._changed(before, belief)
    if changed != EVERYTHING:
        record.changed = sorted(changed)
        reads = domain._reads(record.action)
        record.reads = None if reads == EVERYTHING else sorted(reads & domain._parts(before))
    if assumed := [*domain._assumed(before, record.action, given), *domain._noted(belief)]:
        record.assumptions = [*assumed, *record.assumptions]
    cursor.advance(record, belief, text)
    cursor.report(record)
    return None


def deed_of(cursor: Cursor, record: StepRecord, finding: Finding, given: str) -> Deed:
    """An action that reaches the world is checkpointed as decided, and only then carried out."""
    domain = cursor.run.domain
    return {
        "record": record.to_row(),
        "key": finding["key"],
        "kind": finding.get("kind", "code"),
        "tool": finding.get("tool", ""),
        "prediction": domain.brief(domain.load(finding["predicted"] or "")),
        "given": given,
    }


def acting_on(deed: Deed) -> Agenda:
    return {"to": "act", "deed": deed}


def record_of(
    run: Run, case: Case, debate: dict[str, Any], key: str | None
) -> tuple[StepRecord, Finding]:
    """The step that a debate ruled for. `key` names the debate's entry in the log."""
    ruling = debate["ruling"]
    record = StepRecord(
        ruling["action"],
        "debate",
        debate["votes"],
        ruling["agreed"],
        assumptions=debate["assumptions"],
        debate=key,
        ballot=ballot.of_debate(run, case, debate),
    )
    return record, debate["findings"][ruling["action"]]
