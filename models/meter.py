"""What a run has spent, by role, and whether it may spend more."""

import threading
from dataclasses import asdict, dataclass
from typing import Any

from ..state.errors import Halt
from ..state.settings import Settings


@dataclass(slots=True)
class _Spend:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    unpriced: bool = False


class Meter:
    """Thread-safe totals. A call counts when it starts, since an abandoned one is billed too."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._lock = threading.Lock()
        self._roles = {role: _Spend(**spend) for role, spend in (saved or {}).items()}
        self._calls = sum(spend.calls for spend in self._roles.values())
        self._cost = sum(spend.cost_usd for spend in self._roles.values())

    def check(self, settings: Settings) -> None:
        """Raise Halt if a budget is spent."""
        if settings.max_calls is not None and self._calls >= settings.max_calls:
            raise Halt(
                f"The budget of {settings.max_calls:,} model calls is spent. "
                "Raise max_calls (--max-calls) to go on."
            )
        if settings.max_cost is not None and self._cost >= settings.max_cost:
            raise Halt(
                f"The cost budget of ${settings.max_cost:g} is spent (${self._cost:.4g} so far). "
                "Raise max_cost (--max-cost) to go on."
            )

    def start(self, role: str, settings: Settings, priced: bool) -> None:
        """Count one request, or raise Halt if there is no budget left for it."""
        with self._lock:
            self.check(settings)
            spend = self._roles.get(role) or self._roles.setdefault(role, _Spend())
            spend.calls += 1
            spend.unpriced |= not priced
            self._calls += 1

    def finish(self, role: str, input_tokens: int, output_tokens: int, cost: float) -> None:
        """Add the tokens of a request that `start` counted."""
        with self._lock:
            spend = self._roles[role]
            spend.input_tokens += input_tokens
            spend.output_tokens += output_tokens
            spend.cost_usd += cost
            self._cost += cost

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON, from which `Meter(saved)` goes on counting."""
        with self._lock:
            return {role: asdict(spend) for role, spend in self._roles.items()}

    def usage(self) -> dict[str, Any]:
        """The totals and their split by role. A cost is None if a model has no known price."""
        with self._lock:
            by_role = {role: _total([spend]) for role, spend in self._roles.items()}
            return {**_total(list(self._roles.values())), "by_role": by_role}


def _total(spends: list[_Spend]) -> dict[str, Any]:
    cost = round(sum((spend.cost_usd for spend in spends), 0.0), 9)
    return {
        "calls": sum(spend.calls for spend in spends),
        "input_tokens": sum(spend.input_tokens for spend in spends),
        "output_tokens": sum(spend.output_tokens for spend in spends),
        "cost_usd": None if any(spend.unpriced for spend in spends) else cost,
    }
