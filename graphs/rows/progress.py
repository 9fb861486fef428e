"""Shows a run's progress in a notebook, as one output that IPython updates in place."""

import sys
import threading
import time
from collections.abc import Mapping
from html import escape
from typing import Any

from ...engine.runtime.run import Run
from ...state.text import storable

# Seconds between updates, and the most notices that are shown.
EVERY, MOST_NOTICES = 0.25, 20


def in_kernel() -> bool:
    """Whether this process runs a notebook's cells. IPython in a terminal has no kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


class KernelProgress:
    """The rows that are done, the calls, the dollars and the notices. Any thread may use it."""

    def __init__(self) -> None:
        self._done = self._total = 0
        self._stage, self._status, self._earlier_calls = "", "", None
        self._usage: Mapping[str, Any] = {"calls": 0, "cost_usd": 0.0}
        self._notices: list[str] = []
        self._handle: Any = None
        self._shown_at = -EVERY
        self._lock = threading.Lock()

    def note_continued(self, run: Run) -> None:
        self._earlier_calls = run.sampler.meter.calls

    def note_state(self, state: Mapping[str, Any], run: Run) -> None:
        if not self._stage:
            self._done, self._total = state["step_count"], state["goals"][0]["end"]
        self._usage = run.sampler.meter.usage()
        self._show()

    def note_event(self, event: Mapping[str, Any]) -> None:
        match event["event"]:
            case "step":
                self._done, self._total, self._usage = event["step"], event["total"] or 0, event
                self._show()
            case "stage":
                self._stage = f"Stage {event['stage']} of {event['stages']}: "
                self._done, self._total = 0, event["total"]
                self._show(at_once=True)
            case "notice" | "savings":
                self._notices.append(event["text"])
                self._show(at_once=True)
            case "retry":
                self._notices.append(f"Unresolved rows ({event['rows']:,}) are tried again.")
                self._show(at_once=True)

    def end(self, state: Mapping[str, Any], run: Run) -> None:
        if state["status"] != "running":
            self._stage, self._done, self._total = "", state["step_count"], state["goals"][0]["end"]
        self._status = (
            "Stopped: " if state["status"] == "running" else f"{state['status'].title()}: "
        )
        self._usage = run.sampler.meter.usage()
        self._notices += filter(None, [state["reason"], state["agenda"].get("question")])
        self._show(at_once=True)

    def _line(self) -> str:
        calls, usd = self._usage["calls"], self._usage["cost_usd"]
        cost = "cost unknown" if usd is None else f"${usd:,.{4 if 0 < usd < 1 else 2}f}"
        line = f"{self._status}{self._stage}{self._done:,} of {self._total:,} rows, "
        line += f"{calls:,} call{'s' * (calls != 1)}, {cost}"
        if self._earlier_calls is not None:
            line += f" (an earlier run is continued; new calls: {calls - self._earlier_calls:,})"
        return line

    def _show(self, *, at_once: bool = False) -> None:
        from IPython.display import display

        with self._lock:
            if not at_once and time.monotonic() - self._shown_at < EVERY:
                return
            self._shown_at, line = time.monotonic(), self._line()
            notices = [*map(storable, dict.fromkeys(self._notices))][-MOST_NOTICES:]
            bar = f'<progress value="{self._done}" max="{self._total or 1}"></progress>'
            # No notebook looks for formulas between dollar signs inside `pre`.
            text = "\n".join([line, *notices])
            html = f'{bar}<pre style="white-space: pre-wrap">{escape(text)}</pre>'
            bundle = {"text/plain": text, "text/html": html}
            if self._handle is None:
                self._handle = display(bundle, raw=True, display_id=True)
            else:
                self._handle.update(bundle, raw=True)
