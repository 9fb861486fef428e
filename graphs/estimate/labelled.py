"""Forecasts what a job's labels change in its calls, which a pilot has too few labels to show."""

from dataclasses import dataclass, replace

from ...jobs.rows.deciding.labelled_first import EXPERT_SHARE, most_asked
from ...jobs.rows.domain import Rows
from ...jobs.rows.labels.borrowed import borrow
from ...jobs.rows.labels.index import FEWEST_TAUGHT, LabelIndex
from ...jobs.rows.labels.overrides import ENOUGH_LABELS
from ...jobs.rows.labels.quality import SURE
from ...jobs.rows.table.dataset import RowSet
from ...models import role_models
from ...storage.journal import Journal
from ...storage.labels import Labels
from .pilot import PilotRun


@dataclass(frozen=True)
class LabelledWork:
    """The labelled rows that the models answer first, and what the label model then decides."""

    own: int = 0
    borrowed: int = 0
    expert_share: float | None = None  # of the rows, if labels choose the expert's


def labelled_work(trial: PilotRun, dataset: RowSet, earlier: Journal, rows: int) -> LabelledWork:
    """`dataset` is the pilot's. `earlier` leads to the runs that `labels_from` may name."""
    assert isinstance(trial.whole, Rows)
    if not dataset.stands_alone:
        return LabelledWork()
    borrowed = 0
    if sources := trial.whole.dataset.labels_from:
        lent = replace(dataset, labels_from=sources)
        lent.open(dataset.stored)
        borrowed = len(borrow(lent, earlier)[0])
    labels = trial.labelled + borrowed
    has_expert = role_models.has_expert(trial.endpoints, trial.settings.strategy)
    if not has_expert or labels < ENOUGH_LABELS:
        return LabelledWork(0, min(borrowed, most_asked(rows)) * (labels >= FEWEST_TAUGHT))
    own = min(trial.labelled, most_asked(rows))
    return LabelledWork(own, min(borrowed, most_asked(rows) - own), _expert_share(trial, dataset))


def _expert_share(trial: PilotRun, dataset: RowSet) -> float:
    """The expert gets its full share, unless the pilot's labelled rows leave fewer in doubt.

    Where agreed votes are right often enough to count as sure, only the odd row is in doubt.
    """
    index = LabelIndex(Labels.load(trial.journal), dataset)
    judged = [(n, record) for n, record in enumerate(trial.records) if n in index.labels.given]
    if len(judged) < len(trial.records):
        return EXPERT_SHARE
    agreed = [index.agrees(n, own.outputs) for n, own in judged if own.decided_by == "vote"]
    if sum(agreed) < SURE * len(agreed):
        return EXPERT_SHARE
    return min(EXPERT_SHARE, 1 - sum(agreed) / len(judged))
