"""Summarise a stored run: its status, its result and what it waits for."""

import threading
from typing import Any

from ...engine.domain.base import Domain, RunContext
from ...jobs.tools.domain import Tools
from ...models.meter import Meter
from ...state import values
from ...state.goals import pending
from ...state.reported import Usage
from ...state.text import headline
from ...storage.assurance import summarise
from ...storage.catalog import CatalogEntry
from ...storage.database import Database
from ...storage.journal import Journal
from ...storage.labels import Labels
from ...storage.records import SPEND, STATE
from .stored import StoredRun

State = dict[str, Any]


def overview(database: Database, entry: CatalogEntry) -> dict[str, Any]:
    """A run's entry in the list that `tachava runs` prints."""
    state = at_work = database.state(entry.id)
    if state and (passes := state["memory"].get("passes")) and "ending" not in passes[-1]:
        at_work = passes[-1]["state"]
    return {
        "run_id": entry.id,
        "status": _status(database, entry.id, state),
        "created": entry.created,
        "step_count": at_work["step_count"] if at_work else 0,
        "total_steps": (at_work["goals"][0]["end"] or None) if at_work else None,
        "usage": _usage(database.journal(entry.id)),
        "title": entry.title,
    }


def result(
    database: Database, run_id: str, state: State | None, domain: Domain[Any]
) -> dict[str, Any]:
    """The solver's output, also for a run that has not come to an end or a pause."""
    journal, status = database.journal(run_id), _status(database, run_id, state)
    if state is None:
        summed = summarise(journal, None)
    elif state["status"] == "running" or "channels" not in state or Labels.load(journal).given:
        summed = summarise(journal, state["head"], state["goals"][0].get("caveats", ()))
    else:
        summed = {key: state[key] for key in summarise(journal, None)}
    if state and "outcome" in state:  # the domain is a program's, and may not be at hand
        outcome = values.load(state["outcome"])
    else:
        if isinstance(domain, Tools):  # its large variables lie in the journal
            domain = domain._open(RunContext(run_id, journal, threading.Event()))
        outcome = domain.result(domain.load(state["belief"]) if state else domain.start())
    return {
        "run_id": run_id,
        "status": status,
        "reason": state.get("reason") if state else None,
        "result": values.normalise(outcome),
        "step_count": state["step_count"] if state else 0,
        "rollbacks": state["rollbacks"] if state else 0,
        **summed,
        "shortened": (journal.get(SPEND) or {}).get("shortened", []),
        "usage": _usage(journal),
    }


def printed(state: State | None, outcome: Any) -> str:
    """A result as it is printed."""
    return headline(outcome, state["goals"][0].get("headline", "value") if state else "value")


def stored(database: Database, run_id: str) -> StoredRun:
    return StoredRun(database.journal(run_id), database.state(run_id) or {})


def question_of(state: State | None) -> str | None:
    """What the run waits to be told."""
    return state["agenda"].get("question") if state else None


def request_of(state: State | None) -> dict[str, Any] | None:
    """The approval or the outcome that the run waits for."""
    if not state or "request" not in state["agenda"]:
        return None
    request = pending(state["agenda"])
    others = ("reason", "question", "action_requests", "review_configs")
    return {name: value for name, value in request.items() if name not in others}


def _status(database: Database, run_id: str, state: State | None) -> str:
    if state and state["status"] != "running":
        return state["status"]
    if database.journal(run_id).get(STATE):  # a program takes no lock that would tell
        return "unfinished"
    return "running" if database.is_held(run_id) else "interrupted"


def _usage(journal: Journal) -> Usage:
    return Meter((journal.get(SPEND) or {}).get("meter")).usage()
