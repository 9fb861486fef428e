"""The ledger of a run's effects on the world.

Each effect is written as an intent before its call, and again with the outcome. The ledger lies
outside the checkpoints, so that time travel cannot make a run forget a call.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..state import values
from .journal import Journal

_HEAD = "effects"


@dataclass
class Effect:
    """A call that changes the world. Its arguments and result are `values.dump` text."""

    number: int
    step: int
    tool: str
    arguments: str
    shown: str
    stamp: str
    key: str
    undoable: bool
    state: Literal["intended", "done", "failed", "undoing", "undone"] = "intended"
    attempt: int = 0
    result: str | None = None
    error: str | None = None
    vouched: bool = False  # the user gave the result
    undo: int = 0  # which of the run's undos took it back
    erred: bool = False  # it is in doubt for an error that it reported

    @property
    def stands(self) -> bool:
        """Whether the world may still show it."""
        return self.state not in ("failed", "undone")

    @property
    def value(self) -> Any:
        """What the call returned, or None."""
        return values.load(self.result or "null")

    @property
    def ticket(self) -> str:
        """Ties a user's reply to one attempt at this call."""
        return f"{self.number}.{self.attempt}"


class Ledger:
    """A run's effects, numbered from 0. `undos` counts the attempts at undoing one."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        head = journal.get(_HEAD) or {"count": 0, "undos": 0}
        self.count: int = head["count"]
        self.undos: int = head["undos"]

    def __getitem__(self, number: int) -> Effect:
        return Effect(**self._journal.read(f"effect-{number}"))

    def write(self, effect: Effect) -> None:
        self.count, self.undos = max(self.count, effect.number + 1), max(self.undos, effect.undo)
        head = {"count": self.count, "undos": self.undos}
        self._journal.set_all({f"effect-{effect.number}": asdict(effect), _HEAD: head})

    def backwards(self, first: int = 0, end: int | None = None) -> Iterator[Effect]:
        for number in reversed(range(first, self.count if end is None else end)):
            yield self[number]

    def standing(self, first: int = 0, end: int | None = None) -> Iterator[Effect]:
        """The effects that the world may still show, newest first."""
        return (effect for effect in self.backwards(first, end) if effect.stands)
