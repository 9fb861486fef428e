"""A stored run, as each reader of it begins."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..domains.base import Domain, RunContext
from ..journal.assurance import Assurance, assured
from ..journal.checked import decided
from ..journal.journal import Journal
from ..journal.records import StepRecord
from ..state.schemas import seed_of
from ..state.sheet import StoredRows


@dataclass(frozen=True)
class StoredRun:
    """`state` is the solver's latest, and is empty for a run that has not begun."""

    journal: Journal
    state: dict[str, Any]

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
        root, agenda = self.state["goals"][0], self.state["agenda"]
        if self.journal.get("sheet"):  # a flagged row says nothing against the others
            return root.get("missed", False) or ("rechecked" in root and not self.has_succeeded)
        repairs = "repair" in (agenda["to"], agenda.get("then", {}).get("to"))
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

    def belief_after(self, number: int, domain: Domain[Any]) -> str:
        header = self.state["header"]
        place = RunContext(header["id"], self.journal, threading.Event(), seed=seed_of(header))
        domain = domain._open(place)
        segment = self.journal.segment_of(self.head, number - 1)
        belief = segment["belief"]
        for record in map(StepRecord.from_row, segment["rows"][: number - segment["first"]]):
            belief = record.after or domain.dump(domain.predict(domain.load(belief), record.action))
        return belief

    def line(self, number: int, record: StepRecord, level: Assurance) -> dict[str, Any]:
        """A step as a table lists it."""
        return {
            "step": number,
            "text": self._text_of(number, record),
            "action": record.action,
            "seen": None if record.problem else record.seen,
            "tier": record.rung,
            "votes": record.votes,
            "assurance": "flagged" if record.problem else level,
        }

    def _text_of(self, number: int, record: StepRecord) -> str | None:
        """The instruction or the row that a step carried out."""
        if listed := self.state["goals"][0].get("steps"):
            return self.journal.listed(listed["key"], number - 1).do
        is_row = record.outputs is not None or record.problem is not None
        return ", ".join(self._sheet.cells(number - 1)) if is_row else None

    @cached_property
    def _sheet(self) -> StoredRows:
        return StoredRows(self.journal)


def step_of(entry: dict[str, Any]) -> int:
    """The number of the step that an entry of the log is about, or comes before."""
    return entry.get("disputed", entry["step"]) + 1


def score(line: Mapping[str, Any]) -> str:
    """A step's votes as "3-1". Those for its action come first, even where it was outvoted."""
    rivals = dict(line["votes"])
    is_another = line["action"] not in rivals and line["tier"] != "debate"
    if not rivals or is_another or line["assurance"] == "flagged":
        return "-".join(map(str, sorted(rivals.values(), reverse=True)))
    counts = [rivals.pop(line["action"], 0), *sorted(rivals.values() or [0], reverse=True)]
    return "-".join(map(str, counts))
