"""The nested parts of the graphs' outputs. The outputs themselves are in `schemas.py`."""

from typing import Literal

from typing_extensions import TypedDict

# What an answer rests on: a check that only it passes, agreement, or neither.
Assurance = Literal["verified", "agreed", "unchecked"]


class Spending(TypedDict):
    """What some model calls used. The cost is None if a model has no known price."""

    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float | None


class Usage(Spending):
    """What all the model calls of a run used, and the same split in two ways."""

    by_role: dict[str, Spending]
    by_tier: dict[str, Spending]  # by decider


class AssuranceCounts(TypedDict):
    """The steps of a run, counted by what their results rest on."""

    verified: int  # a trusted check, or the user's own label
    agreed: int  # agreement among samples
    unchecked: int


class OutputQuality(TypedDict):
    """How often one output of a job over rows was wrong, on rows labelled at random."""

    audited: int
    wrong: int
    error_at_most: float  # an upper bound on the error rate over all rows
    confidence: float  # the chance that the bound holds


class ExpertAudit(TypedDict):
    """The unanimous rows that the expert model also answered, and those where it differed."""

    rows: int
    differed: int


class ObjectionOutcome(TypedDict):
    """An advocate's objection, and what became of it. Evidence that was not given is empty."""

    against: str  # the answer that it attacks
    flaw: str
    quote: str
    check: str
    alternative: str
    outcome: str  # "upheld", "overruled", "withdrawn", or "dropped: " and the reason
