"""One block of rows that share calls: its voters, their replies, and the audits of those."""

import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

from ...engine.deciders.cascade import NextStep
from ...engine.deciders.panel import first_sample
from ...engine.domain.evaluator import Evaluator
from ...engine.roles import worker
from ...engine.runtime.run import Run
from ...models.request import Reply, Request
from ...models.service_tier import timeout_of
from ...state.context_window import tokens_in
from ...state.errors import Cancelled, InputError, RedFlag
from ...state.profile import Profile
from ...state.prompts import ROW_KEY
from ...state.schemas import seed_of
from ...state.tiers import LEAST_UNCHECKED_MARGIN, ErrorRate, margin_for
from . import batch_assignment, prompts
from .first_look import Gist, gist_of

T = TypeVar("T")

FIRST_WIDTH = 8
# The rows of one call take at most this part of the window, since a full one is read less well.
WINDOW_SHARE = 4


@dataclass(frozen=True)
class _Voter:
    name: str  # of its sample in a row's vote
    seat: int

    @property
    def tag(self) -> str:
        return f"shared {self.name}"


_Call = tuple[list[Evaluator], _Voter]


@dataclass
class AdaptiveConcurrency:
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


def room_of(profile: Profile, *, writes_text: bool) -> int:
    """The tokens of the rows of one call. Where answers may be as long, the reply bounds them."""
    room = profile.prompt_tokens // WINDOW_SHARE
    return min(room, profile.reply_tokens // 2) if writes_text else room


class Block:
    def __init__(
        self,
        steps: Sequence[NextStep],
        run: Run,
        size: int,
        pace: AdaptiveConcurrency,
        asked: Counter[int],
    ) -> None:
        """`asked` counts the calls that each row is in."""
        self._asked = asked
        self._steps = {step.index: step for step in steps}
        self._run, self._size, self._pace = run, size, pace
        self._rows = [Evaluator(run.domain, step.case, step.belief) for step in steps]
        self._margin = steps[0].case["margin"]
        self._gists: dict[tuple[str, str, bool], Gist | None] = {}
        self._outcomes: list[bool] = []  # of each call as first made: whether it was answered
        self._largest = 1  # of the calls that were answered
        self._doubted: set[str] = set()
        self._spoilers: set[Evaluator] = set()
        if run.has_panel:
            panel = run.sampler.gateway.panel
            self._voters = [
                _Voter(first_sample(panel[n]), panel[n]) for n in steps[0].weights or panel
            ]
        else:
            self._voters = _samples(
                run.settings.margin or min(self._margin, LEAST_UNCHECKED_MARGIN)
            )
        self._calls = batch_assignment.calls_for(len(steps), size, len(self._voters))
        is_worthwhile = batch_assignment.is_worthwhile(len(steps), self._calls, len(self._voters))
        self.used = -(-len(steps) // self._calls) if is_worthwhile else 1

    def poll(
        self, rate: ErrorRate, opening: int, *, is_proven: bool
    ) -> Literal["answered", "too large", "failing"]:
        """Hear the voters. The `opening` calls tell whether the rest are worth making."""
        run, first = self._run, self._voters[0]
        try:
            calls = self._planned(0)
            spoilt, rest = self._make(calls[:opening]), calls[opening:]
            if len(spoilt) == opening:
                return "too large"
            if not is_proven:
                if self._is_failing(1):
                    return "failing"
                spoilt, rest = spoilt + self._make(rest[: self._calls]), rest[self._calls :]
                if not run.has_panel and self._is_failing(2):
                    return "failing"
            self._mend(len(calls), spoilt + self._make(rest))
            if not (run.has_panel or run.settings.margin):
                self._hear_more(rate)
        except InputError:
            # If one row is rejected too, the size is not at fault, and this raises the error.
            worker.sample(self._rows[0], run, first.name, "vote", first.seat)
            return "too large"
        return "answered"

    def _is_failing(self, replies: int) -> bool:
        """Going by the rows that have so many replies."""
        said = (
            [self._gist(row, r) for voter in self._voters if (r := self._kept(row, voter))]
            for row in self._rows
        )
        troubled = [None in own or len({*own}) > 1 for own in said if len(own) >= replies]
        return batch_assignment.is_failing(len(troubled), sum(troubled))

    def _hear_more(self, rate: ErrorRate) -> None:
        """The first voters' dissent tells how many more the margin calls for."""
        counts = [Counter(_usable(self._said(row))).values() for row in self._rows]
        cast = sum(map(sum, counts))
        seen = rate.seen(cast - sum(max(own, default=0) for own in counts), cast)
        heard = len(self._voters)
        self._margin = max(heard, margin_for(self._run.settings, seen, self._run.dataset.count))
        if heard < (wanted := min(self._margin, self._calls)):
            self._voters = _samples(wanted)
            calls = self._planned(heard)
            self._mend(len(calls), self._make(calls))

    def next_size(self, most: int) -> int:
        """A row that a filter refuses spoils a call of each voter, which is no cause to shrink."""
        if self._outcomes.count(False) > max(len(self._voters), self._outcomes.count(True)):
            return min(self._largest, self.used // 2)
        if self._doubted:
            return self._size
        return batch_assignment.grown(self._size, self.used, most)

    def audit(self) -> tuple[int, int]:
        """The rows that were also asked alone, and those that were then answered differently."""
        seed = seed_of(self._run.header)
        heard = [row for row in self._rows if _usable(self._said(row))]
        drawn = sorted(heard, key=lambda row: _rank(f"{seed} {row.case['id']}"))
        first = batch_assignment.first_audits(len(drawn))
        audited = 0
        for rows in (drawn[:first], drawn[first : batch_assignment.MOST_AUDITS]):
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
        # The order of a list counts if the voters agree on it.
        is_strict = len({*_usable(self._said(row, is_strict=True))}) == 1
        said = self._said(row, is_strict=is_strict)
        places = [place for place, gist in enumerate(said) if gist is not None]
        place = places[turn % len(places)]
        own = said[place] if self._run.has_panel else max(_usable(said), key=said.count)

        def alone(name: str) -> Gist | None:
            seat = self._voters[place].seat
            self._asked[row.case.get("step", 0)] += 1
            reply = worker.sample(row, self._run, f"{name} {seat}", "vote", seat)
            return self._gist(row, reply, is_strict=is_strict)

        return (first := alone("alone")) not in (None, own) and alone("again") == first

    def _planned(self, first: int) -> list[_Call]:
        """The calls of the voters from `first` on, for the replies that are not yet there."""
        voters = self._voters[first:]
        lacking = [row for row in self._rows if not all(self._has(row, v) for v in voters)]
        calls = self._layout(self._rows, self._calls, first)
        if 1 < len(lacking) < len(self._rows):
            count = batch_assignment.calls_for(len(lacking), self._size, len(self._voters))
            calls = min(calls, self._layout(lacking, count, first), key=len)
        return calls

    def _mend(self, made: int, spoilt: list[_Call]) -> None:
        """Ask again without the rows that spoilt all their calls, or else in halves."""
        self._outcomes += [False] * len(spoilt) + [True] * (made - len(spoilt))
        while spoilt:
            times = Counter(row for rows, _ in spoilt for row in rows)
            self._spoilers |= {r for r, n in times.items() if n > 1 and not _usable(self._said(r))}
            calls = []
            for rows, voter in spoilt:
                others = [row for row in rows if row not in self._spoilers]
                parts = [p for p in (_halves(rows) if others == rows else [others]) if len(p) > 1]
                alone = {*rows}.difference(*parts)
                self._run.sampler.keep(
                    voter.tag, {r.case["id"]: Reply(flag="alone") for r in alone}
                )
                calls += [(part, voter) for part in parts]
            spoilt = self._make(calls)

    def _make(self, calls: Sequence[_Call]) -> list[_Call]:
        """Returns the calls that gave nothing."""
        self._asked.update(row.case.get("step", 0) for rows, _ in calls for row in rows)
        answered = self._pace.gather(self._run, [partial(self._ask, *call) for call in calls])
        pairs = list(zip(calls, answered, strict=True))
        self._largest = max([self._largest, *(len(rows) for (rows, _), is_so in pairs if is_so)])
        return [call for call, is_answered in pairs if not is_answered]

    def _layout(self, rows: Sequence[Evaluator], count: int, first: int) -> list[_Call]:
        return [
            (part, voter)
            for place, voter in enumerate(self._voters[first:], first)
            for group in batch_assignment.seated(rows, count, place)
            for part in self._fitting(
                [row for row in group if not (self._has(row, voter) or row in self._spoilers)]
            )
        ]

    def _fitting(self, rows: list[Evaluator]) -> list[list[Evaluator]]:
        """Calls that are not too long. A row that is left by itself is asked by its own vote."""
        if len(rows) < 2:
            return []
        run, own = self._run, [row.case["situation"] for row in rows]
        examples = {"".join(pair) for row in rows for pair in row.case.get("examples", ())}
        room = room_of(run.profile("worker"), writes_text=run.dataset.writes_text)
        is_short = sum(map(len, own)) <= room or sum(map(tokens_in, own)) <= room
        if is_short and run.window.fits(rows[0].case["context"], *examples, *own):
            return [rows]
        return [part for half in _halves(rows) for part in self._fitting(half)]

    def _ask(self, rows: Sequence[Evaluator], voter: _Voter) -> bool:
        """Returns whether the reply has an answer for any row."""
        run = self._run
        names, keys = [row.case["id"] for row in rows], prompts.row_keys(len(rows))
        messages, schema = prompts.RowFormat(run.dataset).batch_request(rows, run)
        seed = run.sampler.seed_for(" ".join([voter.tag, *names]))
        tokens = run.reply_tokens * (len(rows) + 3) // 4
        request = Request("worker", messages, schema, voter.seat, seed, tokens, "vote")
        data = run.sampler.send(replace(request, is_divisible=True)).data or {}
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

    def _said(self, row: Evaluator, *, is_strict: bool = False) -> list[Gist | None]:
        replies = (self._kept(row, voter) or Reply() for voter in self._voters)
        return [self._gist(row, reply, is_strict=is_strict) for reply in replies]

    def _gist(self, row: Evaluator, reply: Reply, *, is_strict: bool = False) -> Gist | None:
        if (name := (row.case["id"], repr(reply.data), is_strict)) not in self._gists:
            self._gists[name] = _gist(row, reply, is_strict=is_strict)
        return self._gists[name]


def _gist(row: Evaluator, reply: Reply, *, is_strict: bool) -> Gist | None:
    """None for a reply that is no use."""
    try:
        action = row.read(worker.entries(row, reply))
    except RedFlag:
        return None
    evaluation = row.simulate(action)
    return None if evaluation["veto"] else gist_of(row, action, evaluation, is_strict=is_strict)


def _usable(said: Sequence[Gist | None]) -> list[Gist]:
    return [gist for gist in said if gist is not None]


def _samples(count: int) -> list[_Voter]:
    return [_Voter(str(number), number) for number in range(count)]


def _rank(text: str) -> int:
    """A checksum is linear, so without the mixing, neighbours would be drawn together."""
    return zlib.crc32(text.encode()) * 0x9E3779B1 % 2**32


def _halves(rows: list[T]) -> tuple[list[T], list[T]]:
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]
