"""Puts a job's labels to use: as examples in prompts, to correct like rows, and as a measure."""

from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import numpy as np

from ....engine.domain.base import Domain
from ....sandbox.inspection import assignments
from ....state import values
from ....state.context_window import ContextWindow, tokens_in
from ....state.errors import Illegal
from ....storage.journal import Journal
from ....storage.labels import Labels, Outputs, comparable
from .. import comparison
from ..checked import decided
from ..state import LabelledRow
from ..table.dataset import RowSet
from .propagation import ComparedRow, LabelPropagation
from .quality import quality
from .similarity import Similarity

# Examples are paid for in every call, so no more are added once they hold so many characters.
MOST_EXAMPLES, ENOUGH_TEXT = 6, 700
# Labelled rows beyond these still keep their labels and measure the run.
MOST_COMPARED = 5000

RANDOM = "The labels that came with the file are a random sample of its rows"
_STALE = (
    "The state and any calls are right, although labels correct answers that they rest on ({:,})"
)
_BLANK = "The random rows that were handed out and not checked ({:,}) are like those that were"


class LabelIndex:
    """The labelled rows of a run, searchable by similarity. Any thread may use it."""

    def __init__(self, labels: Labels, dataset: RowSet) -> None:
        self.labels, self._dataset = labels, dataset
        self._indexes = list(islice(labels.given, MOST_COMPARED))
        self._texts = [dataset.words(index) for index in self._indexes]

    @cached_property
    def similarity(self) -> Similarity:
        return Similarity(self._texts)

    def agrees(self, index: int, outputs: str | None) -> bool:
        """Whether outputs, as `values.dump` text, match a row's labels. True if it has none."""
        labels = self.labels.given.get(index, {})
        found = self._respelt(index, values.load(outputs or "{}"))
        return all(name in found and _key(found, name) == _key(labels, name) for name in labels)

    def _respelt(self, index: int, answer: Outputs) -> Outputs:
        """An answer with a label in the place of each value that a vote would count as that."""
        labels = self.labels.given.get(index, {})
        return answer | {
            output.name: labels[output.name]
            for output in self._dataset.outputs
            if output.name in labels.keys() & answer.keys() and not output.is_free
            if comparison.matches(answer[output.name], labels[output.name], output.full_shape)
        }

    def examples(self, index: int, window: ContextWindow, *beside: str) -> list[LabelledRow]:
        """The labelled rows most like this one, the nearest last. Never itself, nor its twin.

        Each is whole or left out, since its label may rest on any part of it. Together they take
        at most half of the room that the prompt has left `beside` the task and the row.
        """
        if not self._indexes:
            return []
        seen, room = {text := self._dataset.words(index)}, window.tokens_left(*beside) // 2
        found: list[LabelledRow] = []
        for place in np.argsort(-self.similarity.to(text), kind="stable"):
            if self._texts[place] in seen or self._dataset.images(self._indexes[place]):
                continue
            seen.add(self._texts[place])
            other = self._indexes[place]
            row = self._dataset.shown(other)
            label = values.dump(self.labels.given[other])
            if (size := tokens_in(row + label)) <= room:
                found.append((row, label))
                room -= size
            else:
                window.note(
                    f"the example of labelled row {self._dataset.number(other):,} (left out)"
                )
            if len(seen) > MOST_EXAMPLES or sum(len(row) for row, _ in found) >= ENOUGH_TEXT:
                break
        return found[::-1]

    def refit(self, journal: Journal, head: str | None, domain: Domain[Any]) -> None:
        """Propagate the labels to the rows so far, measure their quality, and store both."""
        labels = self.labels
        if not labels.given:
            return
        records = decided(journal, head, labelled=False)
        load = lru_cache(maxsize=1024)(values.load)  # rows with one answer then share it
        answers = [None if r.problem else load(r.outputs or "{}") for r in records]
        for index in labels.given:
            if index < len(answers) and (answer := answers[index]):
                answers[index] = self._respelt(index, answer)
        labels.outgrow(len(answers))
        labels.head, labels.precedents, labels.quality = head, {}, {}
        for name in labels.outputs:
            self._fit(name, answers)
        labels.precedents = {
            index: changes
            for index, changes in labels.precedents.items()
            if self._is_sound(domain, index, answers[index] or {}, changes)
        }
        labels.notes = self._notes(answers)
        labels.save(journal)

    def _fit(self, name: str, answers: list[Outputs | None]) -> None:
        labels, dataset = self.labels, self._dataset
        ended = {
            i: _key(answers[i], name)
            for i, own in labels.given.items()
            if name in own and i < len(answers)
        }
        # The texts of two scans are alike whatever their images show.
        places = [n for n, i in enumerate(self._indexes) if i in ended and not dataset.images(i)]
        if labels.stands_alone and places:
            indexes = [self._indexes[place] for place in places]
            rows = [
                ComparedRow(
                    dataset.words(i), ended[i], _key(labels.given[i], name) or "", dataset.text(i)
                )
                for i in indexes
            ]
            propagation = LabelPropagation(
                rows, (self.similarity.to(row.text)[places] for row in rows)
            )
            others = (
                (
                    index,
                    ComparedRow(dataset.words(index), _key(outputs, name), "", dataset.text(index)),
                )
                for index, outputs in enumerate(answers)
                if outputs is not None and index not in ended and not dataset.images(index)
            )
            changes, held_out = propagation.applied(
                others, lambda text: self.similarity.to(text)[places], self.similarity.vector
            )
            ended |= dict(zip(indexes, held_out, strict=True))
            for index, new in changes.items():
                change = [(answers[index] or {})[name], values.load(new)]
                labels.precedents.setdefault(index, {})[name] = change
        if audited := [index for index in labels.drawn if index in ended]:
            wrong = sum(ended[index] != _key(labels.given[index], name) for index in audited)
            labels.quality[name] = quality(wrong, len(audited))

    def _is_sound(self, domain: Domain[Any], index: int, found: Outputs, changes: Outputs) -> bool:
        """A correction passes the same world model and verifier as any answer."""
        action = assignments(found | {name: now for name, (_, now) in changes.items()})
        start = self._dataset.at_row(domain.start(), index)
        try:
            return not domain.verify(start, action, domain.predict(start, action))
        except Illegal:
            return False

    def _notes(self, answers: list[Outputs | None]) -> list[str]:
        labels = self.labels
        notes = [RANDOM] if self._dataset.label_columns and labels.quality else []
        if labels.quality and (blank := sum(index not in labels.given for index in labels.drawn)):
            notes.append(_BLANK.format(blank))
        differing = sum(
            answers[index] is not None and any(_key(answers[index], n) != _key(own, n) for n in own)
            for index, own in labels.given.items()
            if index < len(answers)
        )
        if differing and not labels.stands_alone:
            notes.append(_STALE.format(differing))
        if lacks := self.similarity.lacks:
            notes.append(
                f"Rows that share words are alike, for want of an embedding model: {lacks}"
            )
        return notes


def _key(outputs: Outputs | None, name: str) -> str | None:
    return None if outputs is None else comparable(outputs[name])
