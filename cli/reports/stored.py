"""Read a stored run's steps, log and labels. The other readers build on `StoredRun`."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...engine.domain.base import Domain, RunContext
from ...jobs.rows.checked import decided
from ...jobs.rows.table.stored_rows import StoredRows
from ...sandbox.inspection import assigned, assignments
from ...state import values
from ...state.schemas import seed_of
from ...storage.assurance import Assurance, assured
from ...storage.journal import Journal
from ...storage.labels import Labels, Outputs
from ...storage.records import StepRecord
from .passages import TracedValue, abridged, traced_outputs, traced_values

# Of a row whose values come with their passages, so much of each cell is listed.
_LONGEST_CELL = 80


@dataclass(frozen=True)
class StoredRun:
    """A run's journal with the solver's latest state, which is empty if the run has not begun."""

    journal: Journal
    state: dict[str, Any]
    stage: int | None = None  # its index, for a stage's pass over some rows
    rows: Sequence[int] = ()  # the index in the file of each row of such a pass

    def parts(self) -> Iterator["StoredRun"]:
        """Where the decisions are: in each pass of a job in stages, or else in the run itself."""
        passes = self.state.get("memory", {}).get("passes")
        if not passes:
            yield self
            return
        for own in passes:
            state = {**self.state, **own["state"]}
            rows = [index for index, _ in self.journal.read(own["rows"])]
            yield StoredRun(self.journal.of(own["id"]), state, own["stage"], rows)

    @property
    def prefix(self) -> str:
        return "" if self.stage is None else f"Stage {self.stage + 1}: "

    def in_file(self, number: int) -> int:
        """A step's number in the whole run."""
        return self.rows[number - 1] + 1 if self.rows else number

    @property
    def head(self) -> str | None:
        return self.state.get("head")

    @property
    def step_count(self) -> int:
        return self.state.get("step_count", 0)

    @property
    def has_succeeded(self) -> bool:
        return self.state.get("status") == "succeeded"

    @property
    def is_refuted(self) -> bool:
        """Whether a failure stands, so that a step which is only agreed may be its cause."""
        if not self.state:
            return False
        root, next_node = self.state["goals"][0], self.state["agenda"]
        if self.journal.get("sheet"):  # a flagged row says nothing against the others
            return root.get("missed", False) or ("rechecked" in root and not self.has_succeeded)
        repairs = "repair" in (next_node["to"], next_node.get("then", {}).get("to"))
        return self.state["status"] == "failed" or repairs or bool(self.state["memory"]["recheck"])

    def steps_backwards(self) -> Iterator[tuple[int, StepRecord, Assurance]]:
        """The steps of the result, each with its number, which counts from 1."""
        for index, record, level in assured(self.journal, self.head):
            yield index + 1, record, level or "unchecked"

    def log_backwards(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Debates, reviews, repairs and rollbacks with their keys, rolled-back work included."""
        return self.journal.backwards(self.state["memory"]["log"] if self.state else None)

    def steps(self) -> Iterator[tuple[int, StepRecord]]:
        return enumerate(decided(self.journal, self.head), 1)

    @cached_property
    def labels(self) -> Labels:
        return Labels.load(self.journal)

    def as_given(self, number: int) -> StepRecord:
        """A step as the models gave it, without what the user's labels change."""
        segment = self.journal.segment_of(self.head, number - 1)
        return StepRecord.from_row(segment["rows"][number - 1 - segment["first"]])

    def precedents(self, number: int) -> Outputs:
        """The outputs of a row that labels on similar rows correct, with their new values."""
        if number - 1 not in self.labels.precedents:
            return {}
        own, changed = self.labels.given.get(number - 1, {}), self.corrections(number)
        return {name: value for name, value in changed.items() if name not in own}

    def corrections(self, number: int) -> Outputs:
        """The outputs of a row that its own or propagated labels change, with the new values."""
        index, labels = number - 1, self.labels
        if index not in labels.given and index not in labels.precedents:
            return {}
        given = self.as_given(number)
        return _changes(given, labels.applied(index, given))

    def actions(self) -> Iterator[str]:
        """Every action, with those that only helped a step along, and rows as corrected."""
        for segment in self.journal.forwards(self.head):
            for index, row in enumerate(segment["rows"], segment["first"]):
                given = StepRecord.from_row(row)
                yield _corrected(given, self.labels.applied(index, given))
            yield from (StepRecord.from_row(row).action for row in segment.get("asides", ()))

    def opened(self, domain: Domain[Any]) -> Domain[Any]:
        header = self.state["header"]
        place = RunContext(header["id"], self.journal, threading.Event(), seed=seed_of(header))
        return domain._open(place)

    def belief_after(self, number: int, domain: Domain[Any]) -> str:
        """By the models' own actions, which are the ones that the run took."""
        domain = self.opened(domain)
        segment = self.journal.segment_of(self.head, number - 1)
        belief = segment["belief"]
        for record in map(StepRecord.from_row, segment["rows"][: number - segment["first"]]):
            belief = record.after or domain.dump(domain.predict(domain.load(belief), record.action))
        return belief

    def line(self, number: int, record: StepRecord, level: Assurance) -> dict[str, Any]:
        """A step as a table lists it."""
        is_corrected = not record.problem and bool(self.corrections(number))
        return {
            "step": number,
            **({"row": self.row_number(number)} if self.is_sample else {}),
            "text": self._text_of(number, record),
            "action": _corrected(self.as_given(number), record) if is_corrected else record.action,
            "corrected": is_corrected,
            "seen": None if record.problem else record.seen,
            "tier": record.credited_to,
            "votes": respelt(record.votes, record) if is_corrected else record.votes,
            "assurance": "flagged" if record.problem else level,
            "traced": self.traced(number, record, level),
        }

    @cached_property
    def is_sample(self) -> bool:
        """Whether the run does a choice of a file's rows, so that step N need not be row N."""
        return bool((self.journal.get("sheet") or {}).get("numbers"))

    def row_number(self, number: int) -> int:
        """The number in the file of the row that a step did."""
        return self._sheet.number(number - 1)

    @cached_property
    def traced_outputs(self) -> list[str]:
        """The outputs whose values must stand in their row's text."""
        return traced_outputs(self._sheet) if self.journal.get("sheet") else []

    def traced(self, number: int, record: StepRecord, level: Assurance) -> list[TracedValue]:
        """The values of those outputs in one row, each with the passage that it comes from."""
        if not self.traced_outputs:
            return []
        return traced_values(self._sheet, number - 1, record, level, self.labels)

    def cells(self, number: int) -> list[str]:
        if not self.traced_outputs:
            return self._sheet.cells(number - 1)
        return [abridged(cell, _LONGEST_CELL) for cell in self._sheet.shown(number - 1)]

    def _text_of(self, number: int, record: StepRecord) -> str | None:
        """The instruction or the row that a step carried out."""
        if listed := self.state["goals"][0].get("steps"):
            is_listed = number <= listed["count"]
            return self.journal.listed(listed["key"], number - 1).do if is_listed else None
        is_row = record.outputs is not None or record.problem is not None
        return ", ".join(filter(None, self.cells(number))) if is_row else None

    @cached_property
    def _sheet(self) -> StoredRows:
        return StoredRows(self.journal)


def outputs_of(text: str | None) -> Outputs:
    return values.load(text) if text else {}


def _changes(given: StepRecord, record: StepRecord) -> Outputs:
    if record.problem or record.outputs == given.outputs:
        return {}
    found = outputs_of(given.outputs)
    return {
        n: value for n, value in outputs_of(record.outputs).items() if found.get(n, ...) != value
    }


def _corrected(given: StepRecord, record: StepRecord) -> str:
    """The action as labels correct it. One that did more than set outputs gets them appended."""
    if record.action == given.action and (changes := _changes(given, record)):
        return f"{record.action}; {assignments(changes)}"
    return record.action


def respelt(votes: Mapping[str, int], record: StepRecord) -> dict[str, int]:
    """The votes, with any that spell out a corrected row's outputs under its own action."""
    outputs = outputs_of(record.outputs)
    return {record.action if assigned(a) == outputs else a: count for a, count in votes.items()}


def step_of(entry: dict[str, Any]) -> int:
    """The number of the step that an entry of the log is about, or comes before."""
    return entry.get("disputed", entry["step"]) + 1


def score(line: Mapping[str, Any]) -> str:
    """A step's votes as "3-1". Those for its action come first, even where it was outvoted."""
    rivals = dict(line["votes"])
    is_another = line["action"] not in rivals and line["tier"] != "debate" and not line["corrected"]
    if not rivals or is_another or line["assurance"] == "flagged":
        return "-".join(map(str, sorted(rivals.values(), reverse=True)))
    counts = [rivals.pop(line["action"], 0), *sorted(rivals.values() or [0], reverse=True)]
    return "-".join(map(str, counts))
