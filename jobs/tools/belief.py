"""The belief of a job with tools: its variables, and the history of what it has done and seen.

The history and large values lie in the journal, and the belief holds only their keys. Checkpoints
therefore stay small, whatever the tools return.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from ...engine.domain.chain import Chain
from ...state import values
from ...state.text import digest
from ...storage import migrations
from ...storage.journal import Journal
from . import excerpts
from .builtin_actions import LookCount
from .diagnosis import Evidence, no_evidence
from .excerpts import Excerpt
from .provenance import texts_of
from .state import Kind

# In characters. A longer value is a record of its own in the journal.
LARGEST_INLINE = 400
# The characters of such a value that the belief itself holds.
EXCERPT = 120
# In characters. A run's result is checkpointed, so a larger variable is there as its beginning.
LARGEST_REPORTED = 100_000
# The name under which code and `read_on` find the whole history.
OVERVIEW = "seen_so_far"
# The entries in a summary for people.
_LAST_ENTRIES = 8
# These two are part of the stored form of an entry's `did`.
UNDONE, ARROW = "(undone) ", " -> "

EntryKind = Literal["Did", "Setback", "Checked"]


class Intention(TypedDict):
    """What an action would do, as its prediction says."""

    kind: Kind
    tool: str
    key: str  # equal for actions that count as one vote
    summary: str
    arguments: dict[str, Any]  # the small ones
    unmet: list[str]  # the requirements and invariants that it would break
    wordy: bool  # it holds free text, on which right samples need not agree


class ToolBelief(TypedDict):
    """The stored belief. Only a prediction has `intended`."""

    variables: dict[str, Any]  # oldest first; a large one is its excerpt
    shelved: dict[str, str]  # the journal's key for each large variable
    results: str | None  # the journal's key for the texts that may have supplied an identifier
    history: NotRequired[str]  # the journal's key for the latest entry
    recent: NotRequired[list[Any]]  # in place of `history`, in runs that older versions stored
    intended: NotRequired[Intention]
    evidence: NotRequired[Evidence]
    looks: NotRequired[LookCount]


class HistoryEntry(TypedDict):
    """An action with its result, a setback with its reason, or what a check saw."""

    kind: EntryKind
    did: str  # all that comes before the value
    part: Excerpt  # the value, or its beginning
    key: NotRequired[str]  # the journal's key for a long value
    source: NotRequired[str]  # a name for that value, which no later result takes over
    length: NotRequired[int]  # the characters that `read_on` asked for
    call: NotRequired[str]  # the journal's key for the tool, its arguments and its whole result


def new_belief(variables: Mapping[str, Any]) -> ToolBelief:
    return {"variables": dict(variables), "shelved": {}, "results": None}


def new_intention(kind: Kind, key: str, summary: str) -> Intention:
    """The intention of an action that calls no tool."""
    return Intention(
        kind=kind, tool="", key=key, summary=summary, arguments={}, unmet=[], wordy=False
    )


def intention_of(predicted: ToolBelief) -> Intention:
    assert "intended" in predicted
    return predicted["intended"]


def evidence_in(belief: ToolBelief) -> Evidence:
    """The belief's evidence, with floats in place of the exact numbers that are stored."""
    evidence = belief.get("evidence") or no_evidence()
    return {**evidence, "estimates": {k: float(p) for k, p in evidence["estimates"].items()}}


def with_evidence(belief: ToolBelief, evidence: Evidence) -> ToolBelief:
    return {**belief, "evidence": values.normalise(evidence)}


def as_assignments(changes: Mapping[str, Any], limit: int) -> str:
    shown = [f"{name} = {values.show(value, limit)}" for name, value in changes.items()]
    return ", ".join(shown) or "no change"


class Scratchpad:
    """Reads and extends the beliefs of one run. No method changes the belief that it is given."""

    def __init__(self, store: Journal) -> None:
        self.store = store
        self._history = Chain(store)

    def value(self, key: str) -> Any:
        return values.load(self.store.read(key))

    def large_values(self, belief: ToolBelief) -> dict[str, str]:
        """The journal's key for each large value that a variable or an entry names."""
        named = {e.get("source", ""): e["key"] for e in self.entries(belief) if "key" in e}
        earlier = {name: key for name, key in named.items() if name not in belief["variables"]}
        return earlier | belief["shelved"]

    def scope(self, belief: ToolBelief, names: Collection[str]) -> dict[str, Any]:
        """The variables, with the large values among `names` in full."""
        are_variables = set(names) <= belief["variables"].keys()
        large = belief["shelved"] if are_variables else self.large_values(belief)
        return belief["variables"] | {
            name: self.value(large[name]) for name in large.keys() & names
        }

    def reported(self, belief: ToolBelief) -> dict[str, Any]:
        """The variables for a run's result. The answer is whole, however large."""
        stored = ((name, self.store.read(key)) for name, key in belief["shelved"].items())
        fitting = (
            (n, text) for n, text in stored if len(text) <= LARGEST_REPORTED or n == "answer"
        )
        return belief["variables"] | {name: values.load(text) for name, text in fitting}

    def assigned(self, belief: ToolBelief, changes: Mapping[str, Any]) -> ToolBelief:
        variables = {name: v for name, v in belief["variables"].items() if name not in changes}
        large = {name: key for name, key in belief["shelved"].items() if name not in changes}
        for name, value in changes.items():
            variables[name] = value
            if len(text := values.dump(value)) > LARGEST_INLINE:
                variables[name], large[name] = values.show(value, EXCERPT), self.store.add(text)
        return {**belief, "variables": variables, "shelved": large}

    def with_source(self, belief: ToolBelief, seen: Any) -> ToolBelief:
        """The belief with one more value from which later calls may take identifiers."""
        record = {"prev": belief["results"], "text": "\n".join(texts_of(seen))}
        return {**belief, "results": self.store.add(record)}

    def sources(self, belief: ToolBelief) -> Iterator[str]:
        """The text of all such values, newest first."""
        return (record["text"] for _, record in self.store.backwards(belief["results"]))

    def entries(self, belief: ToolBelief) -> list[HistoryEntry]:
        """The history, oldest first."""
        return [
            *map(migrations.tool_history_entry, belief.get("recent", ())),
            *self._history.records(belief.get("history")),
        ]

    def entry(
        self, kind: EntryKind, did: str, value: Any, *, quoted: bool = True, start: int = 0
    ) -> HistoryEntry:
        """A new entry. It is one line, so that no text in it can pass for more of the prompt."""
        quoted = quoted or (isinstance(value, str) and not value.isprintable())
        part = excerpts.excerpt_of(value, LARGEST_INLINE, start, quoted=quoted)
        entry = HistoryEntry(kind=kind, did=did.replace("\n", "\\n"), part=part)
        if not excerpts.is_whole(part):
            text = values.dump(value)
            entry["key"], entry["source"] = self.store.add(text), f"seen_{digest(text)[:6]}"
        return entry

    def appended(self, belief: ToolBelief, entries: Iterable[HistoryEntry]) -> ToolBelief:
        for entry in entries:
            belief = {**belief, "history": self._history.append(belief.get("history"), entry)}
        return belief

    def with_setback(self, belief: ToolBelief, action: str, why: str) -> ToolBelief:
        return self.appended(belief, [self.entry("Setback", action + ARROW, why, quoted=False)])

    def with_check(self, belief: ToolBelief, seen: Sequence[str]) -> ToolBelief:
        """The belief with what the tools of a failed check returned, if that is new."""
        new = [self.entry("Checked", "", line, quoted=False) for line in seen]
        before = [entry for entry in self.entries(belief) if entry["kind"] == "Checked"]
        if not new or [*map(_identity, new)] == [*map(_identity, before[-len(new) :])]:
            return belief
        return self.appended(self.with_source(belief, list(seen)), new)

    def rewound(self, earlier: ToolBelief, later: ToolBelief) -> ToolBelief:
        """An earlier belief that keeps what was observed since, with the actions marked undone."""
        known, since = Counter(map(_identity, self.entries(earlier))), list[HistoryEntry]()
        for entry in self.entries(later):
            known[_identity(entry)] -= 1
            since += [_undone(entry)] if known[_identity(entry)] < 0 else []
        belief = self.appended({**earlier, "results": later["results"]}, since)
        belief.pop("looks", None)
        return {**belief, "evidence": later["evidence"]} if "evidence" in later else belief

    def overview(self, belief: ToolBelief, reader: str) -> str:
        """Every entry, with the beginning of each long value."""
        return "\n".join(
            f"{e['kind']}: {e['did']}{excerpts.annotated(e['part'], reader, e.get('source'))}"
            for e in self.entries(belief)
        )

    def summary(self, belief: ToolBelief) -> list[str]:
        """Lines for people: the latest entries, and then the variables."""
        lines = [
            f"{entry['kind']}: {entry['did']}{excerpts.annotated(entry['part'], '', None)}"
            for entry in self.entries(belief)[-_LAST_ENTRIES:]
        ]
        shown = [
            f"{name} = {value if name in belief['shelved'] else values.show(value, EXCERPT)}"
            for name, value in belief["variables"].items()
        ]
        return [*lines, f"Variables: {', '.join(shown)}"] if shown else lines


def action_of(entry: HistoryEntry) -> str:
    return entry["did"].removeprefix(UNDONE).partition(ARROW)[0]


def _undone(entry: HistoryEntry) -> HistoryEntry:
    if entry["kind"] != "Did" or "length" in entry:
        return entry
    return {**entry, "did": UNDONE + entry["did"].removeprefix(UNDONE)}


def _identity(entry: HistoryEntry) -> tuple[str, str]:
    return entry["did"], entry.get("key") or entry["part"]["text"]
