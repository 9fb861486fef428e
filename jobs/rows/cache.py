"""The memory decider: a row that was decided before, in this run or in another, is not paid for.

It holds only what the models or the user decided, and never a shortcut's or a precedent's answer.
"""

import hashlib
import json
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.runtime.run import Run
from ...models.stamp import is_named, stamp_of
from ...state import values
from ...state.settings import LIMITS
from ...state.sheet import StoredRows
from ...storage.labels import Labels, Outputs
from ...storage.records import StepRecord
from . import prompts
from .cache_store import DecisionCache, Remembered

# Raised whenever a change to the prompts or the vote should have rows decided anew.
VERSION = 1
# Decisions that are held in the process. The rest are read when they are needed.
MOST_AT_HAND = 4096

_BY_MODELS = ("vote", "expert", "debate")
_NO_BEARING = {
    *LIMITS,
    *("reuse", "keep_samples", "service_tier", "actions_per_call"),
    "max_disagreement",
}
# Stored digests hold these settings, so they are always in it. Any other counts once it is set.
_ALWAYS = {
    *("strategy", "workers", "advocates", "rounds", "margin", "target", "checks"),
    *("rows_per_call", "max_repairs", "prompts", "seed"),
}
# Stored digests hold these too, mostly with these values, although they have no bearing.
_FIXED = {"actions_per_call": 1, "max_disagreement": 0.02, "max_reply_tokens": 750}


def job_of(run: Run, context: str, state: object, labels: Mapping[int, Outputs]) -> str:
    """A digest of all that a decision depends on but its row. `context` has the task and facts."""
    cast = run.sampler.gateway.cast
    chosen = run.settings.model_dump(exclude=_NO_BEARING, exclude_defaults=True)
    in_every_prompt = {key: own for key in ("system", "media") if (own := run.header.get(key))}
    if not run.window.fits(context, values.dump(state)):  # the window decides what is shown of it
        chosen["max_input_tokens"] = run.window.profile.max_input_tokens
    told = [
        VERSION,
        run.caller,
        context,
        values.dump(state),
        run.dataset.terms(),
        [run.domain.rules, prompts.RowFormat(run.dataset).answer_schema(run)],
        {role: [stamp_of(endpoint) for endpoint in seats] for role, seats in cast.items()},
        chosen | run.settings.model_dump(include=_ALWAYS) | _FIXED | in_every_prompt,
        sorted(
            key_of(run.dataset.identity(index), values.dump(own)) for index, own in labels.items()
        ),
    ]
    return key_of("", json.dumps(told, sort_keys=True))


def key_of(job: str, row: str) -> str:
    text = f"{job}\n{row}".encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=16).hexdigest()


def remembered(index: int, record: StepRecord) -> Remembered:
    return {
        "row": index,
        "action": record.action,
        "votes": record.votes,
        "agreed": record.agreed,
        "assumptions": record.assumptions,
    }


class Memory:
    """For the thread that commits. A decision is shared with other runs once it is reviewed."""

    def __init__(self, run: Run, job: str, reviewed: int, *, is_afresh: bool) -> None:
        self._run, self._job, cast = run, job, run.sampler.gateway.cast
        are_named = all(is_named(endpoint) for seats in cast.values() for endpoint in seats)
        self._everywhere = run.settings.reuse and are_named and not is_afresh
        self._shelf = DecisionCache(run.journal, run.header["id"])
        self.is_same_job = self._shelf.jobs[-1:] == [job]
        self._shelf.cut(reviewed)
        self._shelf.begin(job)
        self._fresh: dict[str, Remembered] = {}
        self._at_hand: dict[str, Remembered] = {}
        self._rows: dict[str, int] = {}  # a row for each of the latest keys

    def key(self, index: int) -> str:
        key = key_of(self._job, self._run.dataset.identity(index))
        if self._everywhere:
            self._rows[key] = index
            _trim(self._rows)
        return key

    def known(self, keys: Collection[str]) -> dict[str, Remembered]:
        held = {k: entry for k in keys if (entry := self._fresh.get(k) or self._at_hand.get(k))}
        if lacking := {*keys} - held.keys():
            found = self._shelf.get(lacking, everywhere=self._everywhere)
            found |= self._stored_corrections(lacking - found.keys())
            self._hold(found)
            held |= found
        return held

    def _stored_corrections(self, keys: Collection[str]) -> dict[str, Remembered]:
        """Stored runs may key a row by its parsed cells, under which $12 and €12 are one.

        What the models made of those is void. A correction holds for a row with the same cells.
        """
        run, rows = self._run, {key: self._rows[key] for key in keys if key in self._rows}
        parsed = {key: run.dataset.scope(index, "row")["row"] for key, index in rows.items()}
        former = {
            k: key_of(self._job, f"row = {values.show(parsed[k], sys.maxsize)}") for k in rows
        }
        found = self._shelf.get({*former.values()} - rows.keys(), everywhere=True)
        sheet = cache(lambda name: StoredRows(run.journal.of(name or run.header["id"])))
        return {
            key: entry
            for key, index in rows.items()
            if (entry := found.get(former[key])) and entry.get("by_user")
            if sheet(entry.get("run")).cells(entry["row"]) == sheet(None).cells(index)
        }

    def decide(self, steps: Sequence[NextStep], run: Run) -> list[Decision | NextStep]:
        keys = [self.key(step.index) for step in steps]
        found = self.known(keys)
        pairs = zip(steps, keys, strict=True)
        return [Decision(_record(found[key])) if key in found else step for step, key in pairs]

    def note(self, index: int, record: StepRecord) -> None:
        if record.decided_by in _BY_MODELS and not record.problem:
            self._fresh.setdefault(self.key(index), remembered(index, record))

    def go_back(self, index: int) -> None:
        self._fresh = {key: entry for key, entry in self._fresh.items() if entry["row"] < index}

    def settle(self, reviewed: int) -> None:
        """The rows that were noted have passed their review."""
        self._shelf.put(self._fresh, reviewed)
        self._hold(self._fresh)
        self._fresh = {}

    def _hold(self, entries: Mapping[str, Remembered]) -> None:
        self._at_hand |= entries
        _trim(self._at_hand)


def _trim(table: dict[str, Any]) -> None:
    for key in list(islice(table, max(0, len(table) - MOST_AT_HAND))):
        del table[key]


def _record(entry: Remembered) -> StepRecord:
    origin = f"row {entry['row'] + 1}" + (f" of run {entry['run']}" if "run" in entry else "")
    record = StepRecord(entry["action"] or "", "memory", dict(entry["votes"]), entry["agreed"])
    record.origin = f"your correction of {origin}" if entry.get("by_user") else origin
    record.assumptions = list(entry["assumptions"])
    return record


def correct(run: Run, rows: Iterable[tuple[int, StepRecord]]) -> None:
    """The user's answers take the place of what is held for these rows, in whichever run.

    Nothing is held any more for a row that is still unresolved, that has a state to work out, that
    the user has answered in two ways, or whose other outputs no model gave.
    """
    by_text: dict[str, Remembered] = {}
    labels = Labels.load(run.journal)
    for index, record in rows:
        entry, text = remembered(index, record), run.dataset.identity(index)
        is_torn = text in by_text and by_text[text]["action"] != record.action
        is_guessed = record.decided_by not in (*_BY_MODELS, "memory") and not labels.is_whole(index)
        if record.problem or not run.dataset.stands_alone or is_torn or is_guessed:
            entry["action"] = None
        by_text[text] = {**entry, "votes": {}, "by_user": True}
    shelf = DecisionCache(run.journal, run.header["id"])
    entries = {key_of(job, text): entry for job in shelf.jobs for text, entry in by_text.items()}
    shelf.put(entries)
