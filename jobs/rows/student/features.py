"""A job's rows and answers, in the forms that the student works with."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

import numpy as np

from ....engine.runtime.working_state import WorkingState
from ....sandbox.inspection import assignments
from ....state import values
from ....storage.labels import Outputs
from ....storage.records import StepRecord
from ..labels.similarity import Embedder, vectors
from ..table.dataset import RowSet
from .policy import Answer, Value

# Enough for the rows that are decided ahead, and for those of a short stretch.
CACHED_VECTORS = 4096


class StudentRows:
    """Rows as vectors, and answers as numbers. Any thread may ask for a row to be embedded."""

    def __init__(
        self,
        dataset: RowSet,
        choices: Mapping[str, Sequence[tuple[Any, str]]],
        labels: Mapping[int, Outputs],
    ) -> None:
        self.words, self.labels, self._choices = dataset.words, labels, choices
        self._places = {
            name: {values.canonical(value): place for place, (value, _) in enumerate(own)}
            for name, own in choices.items()
        }
        sizes = [len(own) for own in choices.values()]
        self.values: list[Value] = [(n, v) for n, size in enumerate(sizes) for v in range(size)]
        self.widest = max(sizes)  # the most values that one output has
        self._turn, self._held = threading.Lock(), dict[int, np.ndarray]()
        self._hashes: dict[int, int] = {}
        self._cached = lru_cache(maxsize=CACHED_VECTORS)(self._embedded)
        self.answer = lru_cache(maxsize=1024)(self._answer)

    @cached_property
    def source(self) -> Embedder:
        return vectors()

    def vector(self, row: int) -> np.ndarray:
        return self._cached(self.words(row))

    def held(self, rows: Sequence[int]) -> Iterator[np.ndarray]:
        """The vectors of the examples, which are kept for the next training."""
        self._held = {row: self._held[row] for row in rows if row in self._held}
        for row in rows:
            if row not in self._held:
                self._held[row] = self.vector(row)
            yield self._held[row]

    def known(self, rows: Iterable[int]) -> frozenset[int]:
        """The hashes of the examples' texts, which are kept, as they lie all over the journal."""
        self._hashes = {row: self._hashes.get(row) or hash(self.words(row)) for row in rows}
        return frozenset(self._hashes.values())

    @cached_property
    def hints(self) -> list[dict[int, np.ndarray]]:
        """What each value's name and description say of its rows."""
        return [
            {
                place: self._embedded(f"{value.replace('_', ' ')} {text}".strip().casefold())
                for place, (value, text) in enumerate(own)
                if isinstance(value, str)
            }
            for own in self._choices.values()
        ]

    def labelled(self, row: int, answer: Answer | None) -> Answer | None:
        """An answer with the user's label laid over it."""
        own = self.labels.get(row)
        if not own or (answer is None and len(own) < len(self._places)):
            return answer
        return tuple(
            places[values.canonical(own[name])] if name in own or not answer else answer[number]
            for number, (name, places) in enumerate(self._places.items())
        )

    def action(self, answer: Answer) -> str:
        pairs = zip(self._choices.items(), answer, strict=True)
        return assignments({name: own[place][0] for (name, own), place in pairs})

    def named(self, value: Value) -> str:
        name, own = [*self._choices.items()][value[0]]
        return assignments({name: own[value[1]][0]})

    def _answer(self, outputs: str) -> Answer:
        given = values.load(outputs)
        return tuple(places[values.canonical(given[name])] for name, places in self._places.items())

    def _embedded(self, text: str) -> np.ndarray:
        with self._turn:  # hundreds of threads may ask, and the model has threads of its own
            return self.source.of(text)


def records_since(working: WorkingState, first: int) -> Iterator[tuple[int, StepRecord]]:
    """Unlike `working.history`, this works out no beliefs."""
    chain = (segment for _, segment in working.run.journal.backwards(working.flush()))
    for segment in reversed([*takewhile(lambda s: s["first"] + len(s["rows"]) > first, chain)]):
        for index, row in enumerate(segment["rows"], segment["first"]):
            if index >= first:
                yield index, StepRecord.from_row(row)
