"""Count a run's deciders, margins, cost and rollbacks along its steps, in bins to draw."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from ...storage.labels import Labels
from ...storage.records import Segment, StepRecord
from .stored import StoredRun

MOST_BINS = 150


@dataclass(slots=True)
class Spread:
    """The values that fell into one bin."""

    least: float
    most: float
    total: float = 0
    count: int = 0

    @property
    def mean(self) -> float:
        return self.total / self.count


@dataclass(frozen=True, slots=True)
class Recovery:
    """A repair, a rollback, or a repair with the rollback that it led to."""

    step: int  # the steps that had been taken
    to: int | None  # those that were kept, if any were undone
    why: str | None


@dataclass
class Timeline:
    """A run's figures by bin. Empty bins are left out.

    Bin `n` holds the `width` steps that follow step `n * width`.
    `span` exceeds the run's steps where it went further and was rolled back.
    """

    span: int
    width: int
    recoveries: list[Recovery]
    steps: Counter[int] = field(default_factory=Counter)
    deciders: dict[str, Counter[int]] = field(default_factory=dict)
    flagged: Counter[int] = field(default_factory=Counter)
    rollbacks: Counter[int] = field(default_factory=Counter)  # by the first step undone
    margins: dict[int, Spread] = field(default_factory=dict)
    entropy: dict[int, Spread] = field(default_factory=dict)
    spent: dict[int, tuple[int, int, float]] = field(default_factory=dict)  # step, calls, dollars
    settling: set[str] = field(default_factory=set)  # the debates that the steps rest on, by key

    @property
    def undone(self) -> int:
        return sum(back.step - back.to for back in self.recoveries if back.to is not None)


def timeline(run: StoredRun) -> Timeline:
    recoveries = _recoveries(run)
    span = max([run.step_count, *(back.step for back in recoveries)])
    line = Timeline(span, bin_width(span), recoveries)
    line.rollbacks.update(back.to // line.width for back in recoveries if back.to is not None)
    for _, segment in run.journal.backwards(run.head):
        _add(line, segment, run.labels)
    return line


def bin_width(steps: int) -> int:
    """The narrowest round width that needs no more than `MOST_BINS`."""
    widths = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return next(width for width in widths if width * MOST_BINS >= steps)


def _recoveries(run: StoredRun) -> list[Recovery]:
    """The repairs and rollbacks, oldest first. A repair is joined to the rollback it led to."""
    found: list[Recovery] = []
    for _, entry in run.log_backwards():
        step = entry["step"]
        if entry["kind"] == "rollback" and entry["to"] < step:
            found.append(Recovery(step, entry["to"], None))
        elif entry["kind"] == "repair":
            led_back = found and found[-1].why is None and found[-1].step == step
            found.append(Recovery(step, found.pop().to if led_back else None, entry["why"]))
    return found[::-1]


def _add(line: Timeline, segment: Segment, labels: Labels) -> None:
    """Count a segment in. Segments come newest first, so a bin keeps the first spend it gets."""
    first, rows = segment["first"], segment["rows"]
    end = first + len(rows)
    if end and (spent := segment.get("spent")):
        line.spent.setdefault((end - 1) // line.width, (end, *spent))
    asides = map(StepRecord.from_row, segment.get("asides", ()))
    line.settling.update(aside.debate for aside in asides if aside.debate)
    for place in range(first // line.width, -(-end // line.width)) if rows else ():
        start = max(first, place * line.width)
        part = rows[start - first : (place + 1) * line.width - first]
        detailed = [(i, row) for i, row in enumerate(part, start) if not isinstance(row, str)]
        line.steps[place] += len(part)
        if plain := len(part) - len(detailed):
            line.deciders.setdefault("light", Counter())[place] += plain
        for index, row in detailed:
            given = StepRecord.from_row(row)
            _add_step(line, place, given, labels.applied(index, given))


def _add_step(line: Timeline, place: int, given: StepRecord, record: StepRecord) -> None:
    """Count a step in. The margin is that of the models' own answer, whatever a label says."""
    lane = (
        line.flagged if record.problem else line.deciders.setdefault(record.credited_to, Counter())
    )
    lane[place] += 1
    if record.debate:
        line.settling.add(record.debate)
    if given.votes and not given.problem and given.rule is None:
        _note(line.margins, place, given.margin)
    if record.entropy is not None:
        _note(line.entropy, place, record.entropy)


def _note(series: dict[int, Spread], place: int, value: float) -> None:
    spread = series.get(place) or series.setdefault(place, Spread(value, value))
    spread.least, spread.most = min(spread.least, value), max(spread.most, value)
    spread.total += value
    spread.count += 1
