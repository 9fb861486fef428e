"""Work out each stored step's assurance: `verified`, `agreed` or `unchecked`.

A check *pins* the parts of the belief whose values it fixes, as `total == 21` pins `total`.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import replace
from typing import Any, Literal

from ..state import values
from .journal import Journal
from .labels import Labels
from .records import OutputRecord, StepRecord

Assurance = Literal["verified", "agreed", "unchecked"]

MOST_ASSUMPTIONS = 100


def assured(
    journal: Journal, head: str | None, *, asides: bool = False
) -> Iterator[tuple[int, StepRecord, Assurance | None]]:
    """Each step's index, record and assurance, from the last step to the first.

    A step is verified if a trusted check that passed later pins down all that it changed, and
    a row if the user labelled all of it.
    `asides` adds the actions that were no step, which have no assurance.
    """
    pinned: set[str] = set()
    labels, doubts = Labels.load(journal), dict[int, str]()
    for _, segment in journal.backwards(head):
        doubts.update(segment.get("doubts", ()))
        pinned.update(segment.get("pinned", ()))
        for row in segment.get("asides", ()) if asides else ():
            yield segment["first"], StepRecord.from_row(row), None
        for offset, row in reversed(list(enumerate(segment["rows"]))):
            index = segment["first"] + offset
            step = labels.applied(index, StepRecord.from_row(row))
            if index in doubts:
                step = doubted(step, doubts[index])
            covered = covers(pinned, step.changed)
            if "*" not in pinned:
                pinned = pinned_before(step, pinned, covered)
            is_known = covered or labels.is_whole(index)
            level = "verified" if is_known else "agreed" if step.agreed else "unchecked"
            yield index, step, level


def doubts_of(journal: Journal, head: str | None) -> dict[int, str]:
    """The objections that were upheld against steps after they were stored, by index."""
    segments = (segment for _, segment in journal.backwards(head))
    return dict(doubt for segment in segments for doubt in segment.get("doubts", ()))


def doubted(step: StepRecord, objection: str) -> StepRecord:
    """A step against which an objection was upheld. Neither it nor any of its outputs is agreed."""
    details = step.details and {
        name: OutputRecord({**own, "agreed": False}) for name, own in step.details.items()
    }
    return replace(step, agreed=False, assumptions=[*step.assumptions, objection], details=details)


def pinned_before(step: StepRecord, pinned: set[str], covered: bool) -> set[str]:
    """The parts that are pinned before a step, given those that are pinned after it.

    A check says nothing of an earlier value that the step overwrote or lost, or that it copied
    into a part that is not pinned.
    """
    pinned = pinned.difference(step.loses or ())
    if step.changed == []:
        return pinned
    if step.changed is None or step.reads is None:
        return pinned if covered else set()
    overwritten = set(step.changed) - set(step.reads)
    return pinned - overwritten - (set() if covered else set(step.reads))


def summarise(journal: Journal, head: str | None, caveats: Sequence[str] = ()) -> dict[str, Any]:
    """The keys of a run's output that say what its result rests on.

    `assumptions` has those of the earliest steps, if there are too many to list.
    """
    counts, flagged = {"verified": 0, "agreed": 0, "unchecked": 0}, 0
    deciders, audits, labels = Counter[str](), Counter[bool | None](), Labels.load(journal)
    is_measured = labels.head == head
    assumptions: list[str] = []
    total, channels = 0, None
    for index, step, level in assured(journal, head, asides=True):
        channels = channels or step.channels
        if step.problem:
            flagged += 1
        elif level and not step.awaits:
            counts[level] += 1
            deciders[step.credited_to] += 1
            audits[step.audit] += 1
        if step.assumptions:
            total += len(step.assumptions)
            found = [f"Step {index + 1}: {assumption}" for assumption in step.assumptions]
            assumptions = [*found, *assumptions][:MOST_ASSUMPTIONS]
    if total > len(assumptions):
        assumptions.append(f"… and {total - len(assumptions)} more, each with its step.")
    return {
        "assurance": counts,
        "flagged": flagged,
        "decided_by": dict(deciders.most_common()),
        "quality": values.plain(labels.quality) if is_measured else {},
        "expert_audit": {"rows": audits[True] + audits[False], "differed": audits[True]},
        "channels": channels,
        "assumptions": [*caveats, *(labels.notes if is_measured else ()), *assumptions],
    }


def covers(pinned: Set[str], changed: Collection[str] | None) -> bool:
    """Whether all that a step changed is pinned. "*" stands for the whole belief."""
    return "*" in pinned or (bool(changed) and pinned >= set(changed or ()))
