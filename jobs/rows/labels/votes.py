"""What each model said of a row, as the label model takes it."""

from collections.abc import Mapping
from functools import lru_cache

from typing_extensions import TypedDict

from ....state import values
from ....storage.journal import Journal
from ....storage.labels import comparable
from ....storage.records import StepRecord
from .model import Vote, Votes

# The voter where the workers have one model, and the expert. No model has such a name.
WORKERS, EXPERT = "", " expert"
_KEY = "labelled-votes"

load = lru_cache(maxsize=1024)(values.load)  # rows with one answer then share it


class RowVotes(TypedDict):
    """The answers to one row."""

    by: dict[str, str]  # each voter's outputs, as `values.dump` text
    share: float  # where the workers have one model: the share of its samples that agreed


class EarlyVotes(TypedDict):
    """The answers to labelled rows that were put to the models before the job's own rows."""

    job: str  # a digest of the task, the models and the labels
    rows: dict[str, RowVotes]  # by a digest of the row


def early_votes(journal: Journal) -> EarlyVotes:
    return journal.get(_KEY) or {"job": "", "rows": {}}


def store_early_votes(journal: Journal, votes: EarlyVotes) -> None:
    journal.set(_KEY, votes)


def row_votes(answers: Mapping[str, str | None], expert: str | None, share: float) -> RowVotes:
    """`answers` has the outputs of each of the workers' models."""
    named = answers if len(answers) > 1 else {WORKERS: next(iter(answers.values()), None)}
    given = {name: own for name, own in {**named, EXPERT: expert}.items() if own}
    return {"by": given, "share": 1.0 if len(answers) > 1 else share}


def votes_in(record: StepRecord) -> RowVotes:
    """Those of a decided row. An audit by the expert decides nothing, and is left out."""
    own = None if record.decided_by == "expert" else record.outputs
    won, cast = max(record.votes.values(), default=1), sum(record.votes.values()) or 1
    expert = record.expert if record.audit is None else None
    return row_votes(record.panel or {WORKERS: own}, expert, won / cast)


def votes_on(name: str, votes: RowVotes) -> Votes:
    """Those on one output."""
    given = ((voter, load(outputs)) for voter, outputs in votes["by"].items())
    return {
        voter: Vote(comparable(outputs[name]), votes["share"] if voter == WORKERS else 1.0)
        for voter, outputs in given
        if name in outputs
    }
