"""The user's own answers to rows, and what they change in the rows that the models decided.

Steps keep what the models gave, since that is what the labels measure. Readers lay this over them.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from ..sandbox.inspection import assignments
from ..state import values
from .journal import Journal
from .records import StepRecord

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
    precedents: dict[int, dict[str, list[Any]]] = field(default_factory=dict)  # [was, is]
    head: str | None = None  # of the steps that `quality` and `notes` are about
    quality: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    needs: dict[int, list[str]] = field(default_factory=dict)  # where a stage passed a row by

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

    def settles(self, index: int) -> bool:
        """Whether a row needs no answer from the models."""
        return self.stands_alone and self.is_whole(index)

    def applied(self, index: int, record: StepRecord) -> StepRecord:
        """A row's record with its own label, and any that was propagated to it, laid over it."""
        if index not in self.given and index not in self.precedents:
            return record
        own, found = self.given.get(index, {}), values.load(record.outputs or "{}")
        if record.problem and not self.settles(index):
            return replace(record, outputs=values.dump(found | own))
        offered = self.precedents.get(index, {}).items()
        propagated = {name: now for name, (was, now) in offered if found.get(name, ...) == was}
        if not (own or propagated):
            return record
        merged = found | propagated | own
        outputs = {name: merged[name] for name in self.outputs if name in merged}
        new = replace(record, outputs=values.dump(outputs), by_user=bool(own), problem=None)
        if self.is_whole(index):
            new.assumptions = []
        elif propagated:
            new.decided_by, new.agreed, new.assumptions = "precedent", False, []
        if outputs != found and self.stands_alone:
            new.action, new.seen = assignments(outputs), None
        elif outputs != found:
            new.ballot = None  # its action is not one to teach
        return new


def comparable(value: Any) -> str:
    """Text that is equal where an answer matches a label."""
    return values.canonical(value.strip() if isinstance(value, str) else value)
