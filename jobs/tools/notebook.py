"""A tool job's belief: its variables, and the keys of what it has done and seen.

Results and large values lie in the journal, so that checkpoints stay small whatever tools return.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ...state import values
from ...state.debate import Kind
from ...state.sheet import RecordStore
from . import excerpts
from .diagnosis import Evidence
from .history import LARGEST_INLINE, Entry
from .provenance import texts_of
from .viewing import Looks

EXCERPT = 120
# In characters. A run's result is checkpointed, so a larger variable is there as its beginning.
LARGEST_REPORTED = 100_000
# Of the summary for people.
_LAST_ENTRIES = 8


class Intended(TypedDict):
    """What a prediction says that its action would do."""

    kind: Kind
    tool: str
    key: str
    summary: str
    arguments: dict[str, Any]  # the small ones
    unmet: list[str]
    wordy: bool


class ToolBelief(TypedDict):
    variables: dict[str, Any]  # oldest first; a large one is its excerpt
    shelved: dict[str, str]  # the key of each large one
    results: str | None  # the key of the texts that may have supplied an identifier
    history: NotRequired[str]  # the key of the latest entry
    recent: NotRequired[list[Any]]  # in its place, in a run of the first release
    intended: NotRequired[Intended]
    evidence: NotRequired[Evidence]
    looks: NotRequired[Looks]


def opened(state: Mapping[str, Any]) -> ToolBelief:
    return {"variables": dict(state), "shelved": {}, "results": None}


def scope(dataset: ToolBelief, names: Collection[str], shelf: RecordStore) -> dict[str, Any]:
    """The variables, with those among `names` in full."""
    large = dataset["shelved"]
    full = {name: values.load(shelf.read(large[name])) for name in large.keys() & set(names)}
    return {**dataset["variables"], **full}


def reported(dataset: ToolBelief, shelf: RecordStore) -> dict[str, Any]:
    """The variables for a run's result. The answer is whole, however large."""
    stored = ((name, shelf.read(key)) for name, key in dataset["shelved"].items())
    fitting = (pair for pair in stored if len(pair[1]) <= LARGEST_REPORTED or pair[0] == "answer")
    return {**dataset["variables"], **{name: values.load(text) for name, text in fitting}}


def assigned(dataset: ToolBelief, changes: Mapping[str, Any], shelf: RecordStore) -> ToolBelief:
    variables = {name: value for name, value in dataset["variables"].items() if name not in changes}
    shelved = {name: key for name, key in dataset["shelved"].items() if name not in changes}
    for name, value in changes.items():
        variables[name] = value
        if len(text := values.dump(value)) > LARGEST_INLINE:
            variables[name], shelved[name] = values.show(value, EXCERPT), shelf.add(text)
    return {**dataset, "variables": variables, "shelved": shelved}


def account(changes: Mapping[str, Any], limit: int) -> str:
    shown = [f"{name} = {values.show(value, limit)}" for name, value in changes.items()]
    return ", ".join(shown) or "no change"


def observed(dataset: ToolBelief, seen: Any, shelf: RecordStore) -> ToolBelief:
    record = {"prev": dataset["results"], "text": "\n".join(texts_of(seen))}
    return {**dataset, "results": shelf.add(record)}


def sources(dataset: ToolBelief, shelf: RecordStore) -> Iterator[str]:
    """The text of all that the job was given or has observed, newest first."""
    key = dataset["results"]
    while key is not None:
        record = shelf.read(key)
        yield record["text"]
        key = record["prev"]


def brief(dataset: ToolBelief, entries: Sequence[Entry]) -> str:
    """For people. The variables are on the last line."""
    lines = [
        f"{entry['kind']}: {entry['did']}{excerpts.annotated(entry['part'], '', None)}"
        for entry in entries[-_LAST_ENTRIES:]
    ]
    shown = [
        f"{name} = {value if name in dataset['shelved'] else values.show(value, EXCERPT)}"
        for name, value in dataset["variables"].items()
    ]
    return "\n".join([*lines, *([f"Variables: {', '.join(shown)}"] if shown else [])])
