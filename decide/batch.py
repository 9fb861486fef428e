"""Several rows to a call. The replies are handed to each row's own vote as its first samples.

All that follows them is asked of a row alone: more samples, a retry, the expert and a debate.
"""

import re
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from ..models.request import Reply, Request
from ..models.service_tier import timeout_of
from ..runtime.run import Run
from ..state import seating
from ..state.errors import Cancelled, InputError, RedFlag
from ..state.prompts import ROW_KEY
from ..state.schemas import seed_of
from ..state.settings import Settings
from ..state.tiers import LEAST_UNCHECKED_MARGIN, ErrorRate, margin_for
from . import row_prompt, worker
from .evaluator import Evaluator
from .ladder import NextStep
from .outputs import SENTENCE
from .panel import first_sample

T = TypeVar("T")
# What counts of an answer where two are compared.
Gist = tuple[str, ...]

# The characters of the rows of one call, with their examples.
ROOM = 12_000
# OpenAI takes no schema with more allowed values than these.
MOST_CHOICES = 1000
FIRST_WIDTH = 8

_KEY = re.compile(r"row_\d")


@dataclass(frozen=True)
class _Voter:
    name: str  # of its sample in a row's vote
    seat: int

    @property
    def tag(self) -> str:
        return f"shared {self.name}"


_Call = tuple[list[Evaluator], _Voter]


@dataclass(frozen=True)
class Shared:
    steps: dict[int, NextStep]  # by index, each with its replies in its case
    size: int  # for the rows that come next


@dataclass
class Pace:
    """Calls at once. It widens while replies come well within the timeout, so none is swamped."""

    width: int = FIRST_WIDTH
    ended: threading.Event = field(default_factory=threading.Event)

    def gather(self, run: Run, jobs: Sequence[Callable[[], T]]) -> list[T]:
        found: list[T] = []
        while wave := jobs[len(found) : len(found) + self.width]:
            if self.ended.is_set():
                raise Cancelled
            began = time.monotonic()
            found += run.sampler.gateway.gather(wave)
            if time.monotonic() - began > timeout_of(run.settings) / 4:
                self.width = max(1, len(wave) // 2)
            else:
                self.width = min(run.settings.concurrency, max(self.width, 3 * len(wave)))
        return found


def most_rows(run: Run) -> int:
    """To a call. `single` and `debate` ask for each row alone."""
    reply = run.domain._fields.reply
    if reply is None or run.settings.strategy not in ("tac", "vote"):
        return 1
    return rows_within(row_prompt.answer_schema(reply, run)["properties"], run.settings)


def rows_within(outputs: Mapping[str, Any], settings: Settings) -> int:
    """The rows to a call that the settings and the outputs' schemas allow."""
    choices = sum(len(schema.get("enum", ())) for schema in outputs.values())
    return max(1, min(settings.rows_per_call, MOST_CHOICES // max(1, choices)))


def share(steps: Sequence[NextStep], run: Run, size: int, rate: ErrorRate, pace: Pace) -> Shared:
    """Ask in calls of up to `size` rows, and again in smaller ones if audits speak against it."""
    fit = [step for step in steps if not _KEY.search(step.case["situation"])]
    while fit and (block := _Block(fit, run, size, pace)).used > 1:
        if block.poll(rate) and not seating.is_too_large(*block.audit()):
            return Shared(block.handed(), block.next_size())
        block.discard()
        size = block.used // 2
    return Shared({}, size)


class _Block:
    def __init__(self, steps: Sequence[NextStep], run: Run, size: int, pace: Pace) -> None:
        self._steps = {step.index: step for step in steps}
        self._run, self._size, self._pace = run, size, pace
        self._rows = [Evaluator(run.domain, step.case, step.belief) for step in steps]
        self._margin = steps[0].case["margin"]
        self._gists: dict[tuple[str, str], Gist | None] = {}
        self._outcomes: list[bool] = []  # of each call as first made: whether it was answered
        self._largest = 1  # of the calls that were answered
        self._doubted: set[str] = set()
        if run.has_panel:
            panel = run.sampler.gateway.panel
            self._voters = [
                _Voter(first_sample(panel[n]), panel[n]) for n in steps[0].weights or panel
            ]
        else:
            self._voters = _samples(
                run.settings.margin or min(self._margin, LEAST_UNCHECKED_MARGIN)
            )
        self._calls = seating.calls_for(len(steps), size, len(self._voters))
        is_worthwhile = seating.is_worthwhile(len(steps), self._calls, len(self._voters))
        self.used = -(-len(steps) // self._calls) if is_worthwhile else 1

    def poll(self, rate: ErrorRate) -> bool:
        """Hear the voters. Returns False if the provider rejects calls of this size."""
        run, first = self._run, self._voters[0]
        try:
            self._hear(0)
            if not (run.has_panel or run.settings.margin):
                self._hear_more(rate)
        except InputError:
            # If one row is rejected too, the size is not at fault, and this raises the error.
            worker.sample(self._rows[0], run, first.name, "vote", first.seat)
            return False
        return True

    def _hear_more(self, rate: ErrorRate) -> None:
        """The first voters' dissent tells how many more the margin calls for."""
        counts = [Counter(_usable(self._said(row))).values() for row in self._rows]
        cast = sum(map(sum, counts))
        seen = rate.seen(cast - sum(max(own, default=0) for own in counts), cast)
        heard = len(self._voters)
        self._margin = max(heard, margin_for(self._run.settings, seen, self._run.book.count))
        if heard < (wanted := min(self._margin, self._calls)):
            self._voters = _samples(wanted)
            self._hear(heard)

    def next_size(self) -> int:
        """A row that a filter refuses spoils a call of each voter, which is no cause to shrink."""
        if self._outcomes.count(False) > max(len(self._voters), self._outcomes.count(True)):
            return min(self._largest, self.used // 2)
        if self._doubted:
            return self._size
        return seating.grown(self._size, self.used, most_rows(self._run))

    def audit(self) -> tuple[int, int]:
        """The rows that were also asked alone, and those that were then answered differently."""
        seed = seed_of(self._run.header)
        heard = [row for row in self._rows if _usable(self._said(row))]
        drawn = sorted(heard, key=lambda row: _rank(f"{seed} {row.case['id']}"))
        first = seating.first_audits(len(drawn))
        audited = 0
        for rows in (drawn[:first], drawn[first : seating.MOST_AUDITS]):
            if audited and not self._doubted:
                break
            jobs = [partial(self._differs, row, n) for n, row in enumerate(rows, audited)]
            found = zip(rows, self._pace.gather(self._run, jobs), strict=True)
            self._doubted |= {row.case["id"] for row, differs in found if differs}
            audited += len(rows)
        return audited, len(self._doubted)

    def handed(self) -> dict[int, NextStep]:
        steps = zip(self._steps.values(), self._rows, strict=True)
        return {
            step.index: replace(
                step, case={**step.case, "margin": self._margin, "shared": self._trusted(row)}
            )
            for step, row in steps
        }

    def discard(self) -> None:
        for voter in self._voters:
            self._run.sampler.keep(voter.tag, {row.case["id"]: None for row in self._rows})

    def _trusted(self, row: Evaluator) -> dict[str, dict[str, Any]]:
        """With no expert to settle a split panel, a member that dissents is asked again, alone."""
        run, said = self._run, self._said(row)
        is_strict = run.has_panel and not run.has_expert
        return {
            voter.name: reply.data
            for voter, gist in zip(self._voters, said, strict=True)
            if (reply := self._kept(row, voter)) and reply.data
            if row.case["id"] not in self._doubted
            if not is_strict or 2 * said.count(gist) > len(said) - said.count(None)
        }

    def _differs(self, row: Evaluator, turn: int) -> bool:
        """A chance error is not repeated, so only the same other answer twice counts."""
        said = self._said(row)
        places = [place for place, gist in enumerate(said) if gist is not None]
        place = places[turn % len(places)]
        own = said[place] if self._run.has_panel else max(_usable(said), key=said.count)

        def alone(name: str) -> Gist | None:
            seat = self._voters[place].seat
            return self._gist(row, worker.sample(row, self._run, f"{name} {seat}", "vote", seat))

        return (first := alone("alone")) not in (None, own) and alone("again") == first

    def _hear(self, first: int) -> None:
        """Make the calls of the voters from `first` on, for the replies that are not yet there."""
        voters = self._voters[first:]
        lacking = [row for row in self._rows if not all(self._has(row, v) for v in voters)]
        calls = self._layout(self._rows, self._calls, first)
        if 1 < len(lacking) < len(self._rows):
            count = seating.calls_for(len(lacking), self._size, len(self._voters))
            calls = min(calls, self._layout(lacking, count, first), key=len)
        spoilt = self._make(calls)
        self._outcomes += [False] * len(spoilt) + [True] * (len(calls) - len(spoilt))
        while spoilt:  # halved, until the row at fault is left alone
            halves = [(half, voter) for rows, voter in spoilt for half in _halves(rows)]
            for rows, voter in halves:
                if len(rows) == 1:
                    self._run.sampler.keep(voter.tag, {rows[0].case["id"]: Reply(flag="alone")})
            spoilt = self._make([call for call in halves if len(call[0]) > 1])

    def _make(self, calls: Sequence[_Call]) -> list[_Call]:
        """Returns the calls that gave nothing."""
        answered = self._pace.gather(self._run, [partial(self._ask, *call) for call in calls])
        pairs = list(zip(calls, answered, strict=True))
        self._largest = max([self._largest, *(len(rows) for (rows, _), is_so in pairs if is_so)])
        return [call for call, is_answered in pairs if not is_answered]

    def _layout(self, rows: Sequence[Evaluator], count: int, first: int) -> list[_Call]:
        return [
            (part, voter)
            for place, voter in enumerate(self._voters[first:], first)
            for group in seating.seated(rows, count, place)
            for part in _fitting([row for row in group if not self._has(row, voter)])
        ]

    def _ask(self, rows: Sequence[Evaluator], voter: _Voter) -> bool:
        """Returns whether the reply has an answer for any row."""
        run, reply = self._run, self._run.domain._fields.reply
        assert reply is not None
        names, keys = [row.case["id"] for row in rows], row_prompt.row_keys(len(rows))
        messages, schema = row_prompt.asking_several(rows, run, reply)
        seed = run.sampler.seed_for(" ".join([voter.tag, *names]))
        tokens = run.reply_tokens * (len(rows) + 3) // 4
        request = Request("worker", messages, schema, voter.seat, seed, tokens, "vote")
        data = run.sampler.gateway.ask(request).data or {}
        if not data.keys() & keys:
            return False
        parts = (Reply({ROW_KEY: data[k]}) if k in data else Reply(flag="skipped") for k in keys)
        run.sampler.keep(voter.tag, dict(zip(names, parts, strict=True)))
        return True

    def _has(self, row: Evaluator, voter: _Voter) -> bool:
        """Before a pause, the row may also have been asked alone."""
        alone = self._run.sampler.kept(row.case["id"], worker.tag_of(voter.name))
        return bool(alone or self._kept(row, voter))

    def _kept(self, row: Evaluator, voter: _Voter) -> Reply | None:
        return self._run.sampler.kept(row.case["id"], voter.tag)

    def _said(self, row: Evaluator) -> list[Gist | None]:
        return [self._gist(row, self._kept(row, voter) or Reply()) for voter in self._voters]

    def _gist(self, row: Evaluator, reply: Reply) -> Gist | None:
        if (name := (row.case["id"], repr(reply.data))) not in self._gists:
            self._gists[name] = _gist(row, reply)
        return self._gists[name]


def _gist(row: Evaluator, reply: Reply) -> Gist | None:
    """None for a reply that is no use. A sentence is left out, as its wording always varies."""
    try:
        action = row.read(worker.entries(row, reply))
    except RedFlag:
        return None
    if (finding := row.simulate(action))["veto"]:
        return None
    parts = row.parts({action: finding})[action].values()
    return tuple("" if part.is_text and part.words >= SENTENCE else part.key for part in parts)


def _usable(said: Sequence[Gist | None]) -> list[Gist]:
    return [gist for gist in said if gist is not None]


def _samples(count: int) -> list[_Voter]:
    return [_Voter(str(number), number) for number in range(count)]


def _rank(text: str) -> int:
    """A checksum is linear, so without the mixing, neighbours would be drawn together."""
    return zlib.crc32(text.encode()) * 0x9E3779B1 % 2**32


def _fitting(rows: list[Evaluator]) -> list[list[Evaluator]]:
    """Calls that are not too long. A row that is left by itself is asked by its own vote."""
    if len(rows) < 2:
        return []
    examples = {text for row in rows for text, _ in row.case.get("examples", ())}
    if sum(len(row.case["situation"]) for row in rows) + sum(map(len, examples)) <= ROOM:
        return [rows]
    return [part for half in _halves(rows) for part in _fitting(half)]


def _halves(rows: list[T]) -> tuple[list[T], list[T]]:
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]
