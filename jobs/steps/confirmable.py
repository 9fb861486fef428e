"""Which steps of a list a machine check can confirm, and so which a rule may decide by default."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from ...engine.runtime.working_state import WorkingState
from ...sandbox.losses import discarded
from ...storage.assurance import covers, pinned_before
from ...storage.records import StepRecord


def pinned_ahead(working: WorkingState, index: int) -> tuple[frozenset[str], int]:
    """What the next trusted check pins down, and the step count at which it runs.

    It counts only if it pins the whole state, since a mistake could be copied into any other part.
    """
    return _pinned_by(working, working.listed(index).ahead)


def _pinned_by(working: WorkingState, step: int | None) -> tuple[frozenset[str], int]:
    """Likewise for the check of a step, or with None for the goal."""
    root = working.goals[0]
    check, end = (
        (root["check"], root["end"]) if step is None else (working.listed(step).check, step + 1)
    )
    pinned = working.run.domain.pins(check) if check else frozenset[str]()
    return pinned if is_whole(working, pinned) else frozenset(), end


def is_whole(working: WorkingState, pinned: frozenset[str]) -> bool:
    return "*" in pinned or pinned >= working.run.domain._fields.names(working.belief)


def confirmable(working: WorkingState, steps: range) -> Iterator[tuple[str, bool]]:
    """Each step's text, and whether a check ahead can confirm a rule's answer to it."""
    first = working.goals[0].get("rules_from", 0)
    is_pinned = cache(lambda ahead: bool(_pinned_by(working, ahead)[0]))
    for index in steps:
        step = working.listed(index)
        yield step.do, index >= first and is_pinned(step.ahead)


def unconfirmed(working: WorkingState, pinned: frozenset[str]) -> range | None:
    """The span of the rules' steps since the last check that `pinned` does not confirm.

    A check must pin the whole state, and no later step may have discarded what they changed.
    """
    if "*" in pinned or not any(rule["uses"] for rule in working.memory.get("rules", ())):
        return None
    known, found = {*pinned} if is_whole(working, pinned) else set[str](), list[int]()
    for index, step in _since_last_check(working):
        if step.decided_by == "rule" and not covers(known, step.changed or step.reads):
            found.append(index)
        loses = discarded(step.action).intersection(step.loses) if step.loses else ()
        known = pinned_before(replace(step, loses=[*loses]), known, covers(known, step.changed))
    return range(found[-1], found[0] + 1) if found else None


def _since_last_check(working: WorkingState) -> Iterator[tuple[int, StepRecord]]:
    """The latest first."""
    for _, segment in working.run.journal.backwards(working.flush()):
        if "pinned" in segment:
            return
        for index, row in reversed([*enumerate(segment["rows"], segment["first"])]):
            yield index, StepRecord.from_row(row)
