"""The user's own answers to rows, and what they change in the rows that the models decided.

Steps keep what the models gave, since that is what the labels measure. Readers lay this over them.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ..sandbox.inspection import assignments
from ..state import values
from .journal import Journal
from .records import OutputRecord, StepRecord

Outputs = dict[str, Any]

_KEY = "labels"


@dataclass
class Labels:
    """A run's labels, and what was worked out from them, by row index. No rollback undoes them."""

    outputs: list[str] = field(default_factory=list)
    stands_alone: bool = True  # a row has no effect beyond its outputs
    given: dict[int, Outputs] = field(default_factory=dict)
    drawn: list[int] = field(default_factory=list)  # at random, whether labelled yet or not
    early: list[int] = field(default_factory=list)  # those drawn from an unfinished run
    early_of: int = 0  # the rows that it had done, which alone they speak for
    # What other rows' labels change, by output as [was, is].
    precedents: dict[int, dict[str, list[Any]]] = field(default_factory=dict)
    # By output, two characters for each row: a percentage, or blanks.
    confidence: dict[str, str] = field(default_factory=dict)
    head: str | None = None  # of the steps that `quality` and `notes` are about
    quality: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    needs: dict[int, list[str]] = field(default_factory=dict)  # where a stage passed a row by
    # Those that `labels_from` brought. Their rows are stored after the job's own.
    borrowed: dict[int, Outputs] = field(default_factory=dict)

    @classmethod
    def load(cls, journal: Journal) -> "Labels":
        stored = journal.get(_KEY)
        return cls(**values.load(stored)) if stored else cls()

    def save(self, journal: Journal) -> None:
        journal.set(_KEY, values.dump({**vars(self), "quality": values.normalise(self.quality)}))

    def note_drawn(self, drawn: list[int], done: int, count: int) -> None:
        """Record rows that were drawn at random from the first `done` of `count` rows."""
        if done < count:
            self.early, self.early_of = (
                [*self.early, *(i for i in drawn if i not in self.drawn)],
                done,
            )
        self.drawn = list(dict.fromkeys([*self.drawn, *drawn]))

    def note_confidence(self, name: str, rows: Iterable[float | None]) -> None:
        """Nothing is certain, so it is kept between 1% and 99%."""
        shown = ("  " if p is None else f"{min(99, max(1, round(100 * p))):2}" for p in rows)
        self.confidence[name] = "".join(shown)

    def outgrow(self, done: int) -> None:
        """Forget a draw from an unfinished run once more rows are done: it is no longer random."""
        if done > self.early_of:
            early, self.early = set(self.early), []
            self.drawn = [index for index in self.drawn if index not in early]

    def is_whole(self, index: int) -> bool:
        """Whether the user labelled every output that a row needs."""
        return index in self.given and self.given[index].keys() >= {
            *self.needs.get(index, self.outputs)
        }

    def settles(self, index: int, decided: Collection[str] = ()) -> bool:
        """Whether a row needs no more from the models, who have `decided` some of its outputs."""
        if not self.stands_alone or index not in self.given:
            return False
        undecided = {*self.needs.get(index, self.outputs)}.difference(decided)
        # With none undecided, the row's problem is another, which only a whole label answers.
        return undecided <= self.given[index].keys() if undecided else self.is_whole(index)

    def applied(self, index: int, record: StepRecord) -> StepRecord:
        """A row's record with its own label, what other labels change in it, and its confidence."""
        record = self._relabelled(index, record)
        known = ((name, own[2 * index : 2 * index + 2]) for name, own in self.confidence.items())
        if not (sure := {name: int(own) / 100 for name, own in known if own.strip()}):
            return record
        details = dict(record.details or {})
        for name in sure.keys() - self.given.get(index, {}).keys():
            details[name] = details.get(name, {}) | OutputRecord(confidence=sure[name])
        return replace(record, details=details)

    def _relabelled(self, index: int, record: StepRecord) -> StepRecord:
        if index not in self.given and index not in self.precedents:
            return record
        own, found = self.given.get(index, {}), values.load(record.outputs or "{}")
        offered = self.precedents.get(index, {}).items()
        propagated = {name: now for name, (was, now) in offered if found.get(name) == was}
        if record.problem and not (propagated or self.settles(index, found)):
            details = _details_after(record, found, own)
            return replace(record, outputs=values.dump(found | own), details=details)
        if not (own or propagated):
            return record
        merged = found | propagated | own
        outputs = {name: merged[name] for name in self.outputs if name in merged}
        new = replace(record, outputs=values.dump(outputs), by_user=bool(own), problem=None)
        new.details = _details_after(record, found, propagated | own)
        if self.is_whole(index):
            new.assumptions = []
        elif propagated:
            new.decided_by, new.agreed, new.assumptions = "precedent", False, []
        elif record.problem:
            others = ((record.details or {}).get(name, {}) for name in outputs.keys() - own.keys())
            new.agreed = all(other.get("agreed") for other in others)
        if outputs != found and self.stands_alone:
            new.action, new.seen = assignments(outputs), None
        elif outputs != found:
            new.ballot = None  # its action is not one to teach
        return new


def _details_after(
    record: StepRecord, found: Outputs, labels: Outputs
) -> dict[str, OutputRecord] | None:
    """A row's details, less the votes, problem and sources of each output that a label changes."""
    return record.details and record.details | {
        name: OutputRecord(won=0, cast=0, agreed=False)
        for name, label in labels.items()
        if name not in found or comparable(label) != comparable(found[name])
    }


def comparable(value: Any) -> str:
    """Text that is equal where an answer matches a label."""
    return values.canonical(value.strip() if isinstance(value, str) else value)
