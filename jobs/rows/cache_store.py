"""Decisions that outlast their run.

Each is kept in the journal of the run that made it, and goes when that does. All that is shared is
an index from a digest to a run's id.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial
from typing import NotRequired

from typing_extensions import TypedDict

from ...storage.journal import Journal
from ...storage.labels import Labels

# No run's id begins like this.
_INDEX = "_memory"
_STANDING = "memory"


class Remembered(TypedDict):
    row: int
    action: str | None  # None where a correction has left nothing to reuse
    votes: dict[str, int]
    agreed: bool
    assumptions: list[str]
    by_user: NotRequired[bool]
    learned: NotRequired[str]  # in stored runs: the shortcut that answered, which voids it
    age: NotRequired[int]  # the cuts that came before it
    run: NotRequired[str]  # once it is read from another run


class Standing(TypedDict):
    """Time travel does not undo it."""

    jobs: list[str]  # the digests of what the run's decisions depended on, the latest last
    end: int  # no decision is of this row or a later one
    cuts: list[int]  # the rows that the run went back to


class DecisionCache:
    def __init__(self, journal: Journal, run_id: str) -> None:
        self._journal, self._id, self._index = journal, run_id, journal.of(_INDEX)
        self._own = _standing(journal)

    @property
    def jobs(self) -> list[str]:
        return self._own["jobs"]

    def begin(self, job: str) -> None:
        if self.jobs[-1:] != [job]:
            self._own["jobs"] = [*(other for other in self.jobs if other != job), job]
            self._journal.set(_STANDING, self._own)

    def cut(self, row: int) -> None:
        """Void what is held of a row and of those after it."""
        if row < self._own["end"]:
            self._own["end"], self._own["cuts"] = row, [*self._own["cuts"], row]
            self._journal.set(_STANDING, self._own)

    def put(self, entries: Mapping[str, Remembered], end: int = 0) -> None:
        if entries:
            self._own["end"], age = max(end, self._own["end"]), len(self._own["cuts"])
            records = {_name(key): {**entry, "age": age} for key, entry in entries.items()}
            self._journal.set_all({_STANDING: self._own, **records})
            # Only the user's word takes the place of the user's word.
            held = self._elsewhere([key for key in entries if not entries[key].get("by_user")])
            kept = {key for key, old in held.items() if old.get("by_user") and old["action"]}
            self._index.set_all({key: self._id for key in entries if key not in kept})

    def get(self, keys: Collection[str], *, everywhere: bool) -> dict[str, Remembered]:
        """The run's own decisions come first."""
        found = _valid(self._journal, self._own, keys)
        found |= self._elsewhere([key for key in keys if key not in found] if everywhere else [])
        return {key: entry for key, entry in found.items() if entry["action"] is not None}

    def _elsewhere(self, keys: list[str]) -> dict[str, Remembered]:
        homes, found = self._index.get_all(keys), {}
        for run in set(homes.values()) - {self._id}:
            journal, own = self._journal.of(run), [key for key in homes if homes[key] == run]
            for key, entry in _valid(journal, _standing(journal), own).items():
                found[key] = {**entry, "run": run}
        return found


def _name(key: str) -> str:
    return f"memory-{key}"


def _standing(journal: Journal) -> Standing:
    return journal.get(_STANDING) or {"jobs": [], "end": 0, "cuts": []}


def _valid(journal: Journal, standing: Standing, keys: Iterable[str]) -> dict[str, Remembered]:
    names, labels = {_name(key): key for key in keys}, cache(partial(Labels.load, journal))

    def is_guessed(entry: Remembered) -> bool:
        """Stored runs also hold answers that are a shortcut's or a precedent's, even in part."""
        if not entry.get("by_user"):
            return "learned" in entry
        is_mixed = "learned" in entry or entry["row"] in labels().precedents
        return is_mixed and not labels().is_whole(entry["row"])

    return {
        names[name]: entry
        for name, entry in journal.get_all([*names]).items()
        if all(entry["row"] < cut for cut in standing["cuts"][entry["age"] :])
        and not is_guessed(entry)
    }
