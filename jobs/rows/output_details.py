"""Says what each output of a row rests on: its assurance, its share of the votes and its source."""

from collections.abc import Collection, Iterable
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from ...state import values
from ...storage.assurance import Assurance
from ...storage.records import OutputRecord, Source, StepRecord

RowAssurance = Assurance | Literal["flagged", "pending"]


class OutputDetails(TypedDict):
    """One output's entry under `details` in an exported row."""

    assurance: RowAssurance
    confidence: float | None  # the probability that the value is right, given enough labels
    support: float | None  # the share of the samples that gave the value
    source: Source | None
    sources: NotRequired[list[Source]]  # of each part of a list or a record
    problem: NotRequired[str]


def output_details(
    names: Iterable[str],
    record: StepRecord | None,
    assurance: RowAssurance,
    labelled: Collection[str] = (),
) -> dict[str, OutputDetails]:
    """The details of each of a row's outputs.

    Args:
        names: The job's outputs.
        record: The row's record with the labels applied, or None if the row is still to be done.
        assurance: That of the whole row.
        labelled: The outputs that the user labelled in this row.
    """
    if record is None:
        return {name: _without_value("pending") for name in names}
    decided, details = values.load(record.outputs or "{}"), dict[str, OutputDetails]()
    for name in names:
        own = (record.details or {}).get(name, {})
        if name not in decided:
            # In a row that is done, a stage's condition passed the output by.
            details[name] = _without_value(
                assurance, record.problem and own.get("problem", record.problem)
            )
            continue
        is_verified = assurance == "verified" or name in labelled
        is_agreed = own.get("agreed", assurance == "agreed")
        sources = own.get("sources", [])
        details[name] = OutputDetails(
            assurance="verified" if is_verified else "agreed" if is_agreed else "unchecked",
            confidence=None if is_verified else own.get("confidence"),
            support=_support(record.output(name) if votes_of(record) else own),
            source=sources[0] if sources else None,
        )
        if any("path" in source for source in sources):
            details[name]["sources"] = sources
    return details


def votes_of(record: StepRecord | None) -> dict[str, int]:
    """A row's votes. None count after a label, since they may have been for something else."""
    if record is None or record.awaits or record.credited_to in ("user", "precedent"):
        return {}
    return record.votes


def _without_value(assurance: RowAssurance, problem: str | None = None) -> OutputDetails:
    details = OutputDetails(assurance=assurance, confidence=None, support=None, source=None)
    if problem:
        details["problem"] = problem
    return details


def _support(own: OutputRecord) -> float | None:
    won, cast = own.get("won"), own.get("cast")
    return won / cast if cast and won is not None else None
