"""The records in which a journal holds a run's steps.

Their keys are stored, so they never change, and a new key must be optional.
"""

import math
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ..state.cross_check import CrossCheck
from ..state.escalation import DeciderName
from ..state.tally import lead

# The names of records. This one has the calls and tokens, the changed limits and unused replies.
SPEND = "spend"
# The latest state of a run that a program began.
STATE = "latest-state"

# Raised whenever earlier versions could no longer read a new run.
# Every record and every run header carries it.
FORMAT = 1


class Ballot(TypedDict):
    """A worker's prompt for a step, without notes of what had failed, and what became of it."""

    frame: str  # the key of the record that holds the rest of the prompt
    situation: str
    pieces: NotRequired[str]  # the key of a long situation, of which only the end is then here
    tries: NotRequired[dict[str, int]]  # the first answers, where these are not the step's votes
    vetoes: NotRequired[dict[str, str]]
    reasons: NotRequired[dict[str, str]]  # in a domain whose samples reason
    samples: NotRequired[list[dict[str, Any] | str]]  # each reply, or its red flag


class Source(TypedDict):
    """The place in a row's text where a value stands."""

    page: int | None  # from 1, where the document has pages or slides
    start: int  # in characters, from the start of the whole text
    end: int
    text: str  # as it is written there
    column: NotRequired[str]  # the cell, unless it is the one called "text"
    path: NotRequired[str]  # the part of a list or a record, such as "[0].amount"


class OutputRecord(TypedDict, total=False):
    """What one output of a row rests on. Where a key is missing, the row's own record holds."""

    won: int  # the samples that gave its value
    cast: int  # all the samples that gave it any value
    agreed: bool
    confidence: float  # the label model's probability that its value is right
    problem: str  # why it has no value
    sources: list[Source]


@dataclass(slots=True)
class StepRecord:
    """A step that was taken, and what it rests on."""

    action: str
    decided_by: DeciderName = "light"
    votes: dict[str, int] = field(default_factory=dict)
    agreed: bool = False
    changed: list[str] | None = None  # the parts of the belief; None for all of it
    reads: list[str] | None = None  # likewise, those that the change depended on
    assumptions: list[str] = field(default_factory=list)
    debate: str | None = None  # the key of its log entry
    after: str | None = None  # the belief, where the world model alone cannot reproduce it
    seen: str | None = None  # what a call gave, in short
    by_user: bool = False
    outputs: str | None = None  # a row's, as `values.dump` text
    problem: str | None = None  # why a row was set aside
    entropy: float | None = None  # of the belief after it, in bits
    ballot: Ballot | None = None
    loses: list[str] | None = None  # parts whose earlier value its outcome does not tell
    panel: dict[str, str | None] | None = None  # a row's outputs by model; None if it gave none
    expert: str | None = None  # likewise, the expert's
    audit: bool | None = None  # whether the expert differed, if it audited this vote
    rule: int | None = None  # the number of the rule that decided it
    origin: str | None = None  # where the cache has it from, such as "row 7 of run 3f2a"
    awaits: int | None = None  # the number of the stage that has yet to do the row
    question: str | None = None  # the fact that a row which was set aside lacked
    channels: CrossCheck | None = None  # a question's workings
    details: dict[str, OutputRecord] | None = None  # a row's, by output

    @property
    def credited_to(self) -> str:
        """The decider, or "user" where the user gave the action."""
        return "user" if self.by_user else self.decided_by

    @property
    def answers(self) -> dict[str, int]:
        """The independent samples for each action, before any was told of a refusal."""
        return self.ballot.get("tries", self.votes) if self.ballot else self.votes

    @property
    def workers_votes(self) -> dict[str, int]:
        """The votes without the expert's, which `votes` includes if the expert decided."""
        if self.decided_by != "expert":
            return self.votes
        counts = {action: n - (action == self.action) for action, n in self.votes.items()}
        return {action: count for action, count in counts.items() if count}

    @property
    def margin(self) -> int:
        """The action's lead over its strongest rival, which is negative if it was outvoted."""
        if not self.votes:
            return int(self.decided_by == "light")
        if self.action not in self.votes and self.decided_by != "debate":
            return lead(self.votes.values())  # they are for another of its row's actions
        rivals = (count for action, count in self.votes.items() if action != self.action)
        return self.votes.get(self.action, 0) - max(rivals, default=0)

    @property
    def confidence(self) -> float | None:
        """The probability that all of a row's outputs which have a confidence are right."""
        known = [own["confidence"] for own in (self.details or {}).values() if "confidence" in own]
        return round(math.prod(known), 2) if known and not self.problem else None

    def output(self, name: str) -> OutputRecord:
        """What one output of a row rests on, with the row's own votes where it has none."""
        counts = () if self.problem else self.votes.values()
        won = max(counts) + min(0, self.margin) if counts else 0
        own = (self.details or {}).get(name, {})
        return OutputRecord(won=won, cast=sum(counts), agreed=self.agreed) | own

    def to_row(self) -> str | dict[str, Any]:
        """The stored form. Defaults are left out, so a light step is its action alone."""
        if (details := _details_of(self)) == _PLAIN:
            return self.action
        row = zip(_STORED, details, _PLAIN, strict=True)
        return {"action": self.action, **{name: own for name, own, plain in row if own != plain}}

    @classmethod
    def from_row(cls, row: str | dict[str, Any]) -> "StepRecord":
        if isinstance(row, str):
            return cls(row)
        details = dict(row)
        return cls(decided_by=details.pop("tier", "light"), **details)


_DETAILS = tuple(detail.name for detail in fields(StepRecord))[1:]
_STORED = tuple("tier" if name == "decided_by" else name for name in _DETAILS)
_details_of = attrgetter(*_DETAILS)
_PLAIN = _details_of(StepRecord(""))


class Segment(TypedDict):
    """Consecutive steps, linked to the segment before them."""

    prev: str | None
    first: int
    belief: str  # before the first of them
    rows: list[str | dict[str, Any]]
    pinned: NotRequired[list[str]]  # what a trusted check fixed at its end
    asides: NotRequired[list[str | dict[str, Any]]]  # actions that are no step, such as a fix
    reached: NotRequired[list[tuple[str, int, int]]]  # goals at its end: text, first step, depth
    doubts: NotRequired[list[tuple[int, str]]]  # objections upheld against earlier steps, by index
    spent: NotRequired[tuple[int, float]]  # the run's calls and dollars when it was written


@dataclass(frozen=True, slots=True)
class ListedStep:
    """An entry of a step list."""

    do: str
    check: str | None = None
    critical: bool = False
    ahead: int | None = None  # the nearest step from here whose check pins something down
