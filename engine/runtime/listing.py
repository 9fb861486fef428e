"""Lets the command line read a run that a program or a server began.

Its checkpoints may be under any thread or parent, so its journal gets a copy of the state.
"""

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
    run.scratch[STATE] = 0.0
    keep_copy(run, state)
    header, recipe = run.header, {catalog.FROM_PROGRAM: True, **domain._spec()}
    title = " ".join(header["task"].split())[:200] or f"A list of {state['goals'][0]['end']:,}"
    entry = catalog.Entry(header["id"], title, catalog.now(), models, recipe, header["settings"])
    catalog.save(run.journal, entry)


def keep_copy(run: Run, state: Mapping[str, Any], *, may_wait: bool = False) -> None:
    """Nothing is done for a run that is not listed so."""
    if STATE not in run.scratch:
        run.scratch[STATE] = None if run.journal.get(STATE) is None else 0.0
    if (due := run.scratch[STATE]) is None or (may_wait and time.monotonic() < due):
        return
    run.scratch[STATE] = time.monotonic() + EVERY
    copy = {name: state.get(name) for name in _COPIED} | {"agenda": _told(state["agenda"])}
    if state["status"] != "running":
        result = run.domain.result(run.domain.load(state["belief"]))
        copy["outcome"] = values.dump(values.normalise(result))
    run.journal.set(STATE, copy)


def _told(next_node: Mapping[str, Any]) -> dict[str, Any]:
    told = {
        name: next_node[name] for name in ("to", "why", "question", "request") if name in next_node
    }
    return told | ({"then": {"to": next_node["then"]["to"]}} if "then" in next_node else {})
