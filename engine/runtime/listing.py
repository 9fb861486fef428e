"""Lists a run that a program or a server began, so that the command line can read it.

The checkpoints of such a run may lie under any thread or parent graph. So the run gets an entry in
the store's catalog, and its journal gets a copy of the state.
"""

import math
import time
from collections.abc import Mapping
from typing import Any

from ...state import values
from ...storage import catalog
from ...storage.records import STATE
from ..domain.base import Domain
from .run import Run

# Seconds between copies while the run is at work.
EVERY = 2.0

_COPIED = (
    *("header", "status", "reason", "belief", "head"),
    *("step_count", "rollbacks", "goals", "memory"),
)


def enlist(
    run: Run, state: Mapping[str, Any], domain: Domain[Any], models: dict[str, list[str]]
) -> None:
    """Add a new run to the catalog, with the first copy of its state."""
    _copy(run, state)
    header, spec = run.header, {catalog.FROM_PROGRAM: True, **domain._spec()}
    title = " ".join(header["task"].split())[:200] or f"A list of {state['goals'][0]['end']:,}"
    entry = catalog.CatalogEntry(
        header["id"], title, catalog.now(), models, spec, header["settings"]
    )
    catalog.save(run.journal, entry)


def keep_copy(run: Run, state: Mapping[str, Any], *, may_wait: bool = False) -> None:
    """Renew the copy of a listed run's state. With `may_wait`, do so only every few seconds."""
    timer = run.next_copy
    if timer.due is None:
        timer.due = math.inf if run.journal.get(STATE) is None else 0.0
    if timer.due <= time.monotonic() or not (may_wait or timer.due == math.inf):
        _copy(run, state)


def _copy(run: Run, state: Mapping[str, Any]) -> None:
    run.next_copy.due = time.monotonic() + EVERY
    copy = {name: state.get(name) for name in _COPIED} | {"agenda": _outline(state["agenda"])}
    if state["status"] != "running":
        result = run.domain.result(run.domain.load(state["belief"]))
        copy["outcome"] = values.dump(values.normalise(result))
    run.journal.set(STATE, copy)


def _outline(next_node: Mapping[str, Any]) -> dict[str, Any]:
    """Keep only what a reader needs: which node comes next, and what a pause asks."""
    kept = {key: next_node[key] for key in ("to", "why", "question", "request") if key in next_node}
    return kept | ({"then": {"to": next_node["then"]["to"]}} if "then" in next_node else {})
