"""Measure each model's accuracy against the user's labels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ...jobs.rows.checked import decided
from ...state import values
from ...storage.labels import comparable
from ...storage.records import StepRecord
from .stored import StoredRun, outputs_of

MOST_CONFUSIONS = 10

# A member of the panel is known by its name as well.
Answerer = tuple[Literal["panel", "expert", "run"], str]


@dataclass
class Accuracy:
    """How often each model had one output right. An unusable answer counts as wrong."""

    asked: Counter[Answerer] = field(default_factory=Counter)  # of the random labels alone
    right: Counter[Answerer] = field(default_factory=Counter)
    confused: Counter[tuple[str, str]] = field(default_factory=Counter)  # label, answer
    labelled: int = 0  # at random or not

    @property
    def confusions(self) -> list[tuple[tuple[str, str], int]]:
        return self.confused.most_common(MOST_CONFUSIONS)


def measurable(run: StoredRun) -> dict[str, bool]:
    """For each output of a job over rows, whether any row that was drawn at random has a label."""
    outputs, labels = (run.journal.get("sheet") or {}).get("outputs", ()), run.labels
    named = {name for index in labels.drawn for name in labels.given.get(index, ())}
    return {name: name in named for name in outputs}


def accuracy(run: StoredRun) -> dict[str, Accuracy]:
    """Measure each output, on the answers as the models gave them before any correction."""
    labels, drawn = run.labels, set(run.labels.drawn)
    found = {name: Accuracy() for name in labels.outputs}
    records = decided(run.journal, run.head, labelled=False) if labels.given else ()
    for index, record in enumerate(records):
        for name, label in labels.given.get(index, {}).items():
            measure = found[name]
            measure.labelled += 1
            for who, outputs in _answers(record):
                is_right = name in outputs and comparable(outputs[name]) == comparable(label)
                if index in drawn:
                    measure.asked[who] += 1
                    measure.right[who] += is_right
                if who[0] == "run" and name in outputs and not is_right:
                    measure.confused[_shown(label), _shown(outputs[name])] += 1
    return {name: measure for name, measure in found.items() if measure.labelled}


def _answers(record: StepRecord) -> Iterator[tuple[Answerer, dict[str, Any]]]:
    for name, outputs in (record.panel or {}).items():
        yield ("panel", name), outputs_of(outputs)
    if record.expert is not None:
        yield ("expert", ""), outputs_of(record.expert)
    yield ("run", ""), outputs_of(record.outputs)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else values.to_json(value)
