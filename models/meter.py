"""Counts a run's calls, tokens and cost, and stops the run when a budget is spent."""

import threading
from dataclasses import asdict, dataclass
from typing import Any

from ..state.errors import PauseRun
from ..state.reported import Spending, Usage
from ..state.settings import Settings
from .prices import Tokens

# A role, and the occasion on which it was called. The result calls the latter a tier.
Account = tuple[str, str]


@dataclass(slots=True)
class _Spend:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    unpriced: bool = False
    cached_tokens: int = 0  # of the input


class Meter:
    """Thread-safe totals. A call counts when it starts, since an abandoned one is billed too."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._lock = threading.Lock()
        self._spends = {
            (role, occasion): _Spend(**spend)
            for role, occasions in (saved or {}).items()
            for occasion, spend in occasions.items()
        }
        self.calls = sum(spend.calls for spend in self._spends.values())
        self.cost = sum((spend.cost_usd for spend in self._spends.values()), 0.0)

    def check(self, settings: Settings) -> None:
        """Raise PauseRun if a budget is spent."""
        if settings.max_calls is not None and self.calls >= settings.max_calls:
            raise PauseRun(
                f"The budget of {settings.max_calls:,} model call{'s' * (settings.max_calls > 1)} "
                "is spent. Raise max_calls (--max-calls) to go on."
            )
        if settings.max_cost is not None and self.cost >= settings.max_cost:
            raise PauseRun(
                f"The cost budget of ${settings.max_cost:g} is spent (${self.cost:.4g} so far). "
                "Raise max_cost (--max-cost) to go on."
            )

    def calls_left(self, settings: Settings) -> int | None:
        """The calls that the run may plan on, or None if they have no limit."""
        return None if settings.max_calls is None else max(0, settings.max_calls - self.calls)

    def start(self, account: Account, settings: Settings, priced: bool) -> None:
        """Count one request, or raise PauseRun if there is no budget left for it."""
        with self._lock:
            self.check(settings)
            self._count(account, priced)

    def _count(self, account: Account, priced: bool) -> None:
        spend = self._spends.get(account) or self._spends.setdefault(account, _Spend())
        spend.calls += 1
        spend.unpriced |= not priced
        self.calls += 1

    def finish(self, account: Account, tokens: Tokens, cost: float) -> None:
        """Add the tokens of a request that `start` counted."""
        with self._lock:
            spend = self._spends[account]
            spend.input_tokens += tokens.input
            spend.cached_tokens += tokens.cache_read
            spend.output_tokens += tokens.output
            spend.cost_usd += cost
            self.cost += cost

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON, from which `Meter(saved)` goes on counting."""
        saved: dict[str, Any] = {}
        with self._lock:
            for (role, occasion), spend in self._spends.items():
                saved.setdefault(role, {})[occasion] = asdict(spend)
        return saved

    def usage(self) -> Usage:
        """The totals, and by role and by tier. A cost is None if a model has no known price."""
        with self._lock:
            total = _total(list(self._spends.values()))
            return {**total, "by_role": self._split(0), "by_tier": self._split(1)}

    def _split(self, part: int) -> dict[str, Spending]:
        groups: dict[str, list[_Spend]] = {}
        for account, spend in self._spends.items():
            groups.setdefault(account[part], []).append(spend)
        return {name: _total(spends) for name, spends in groups.items()}


def _total(spends: list[_Spend]) -> Spending:
    cost = round(sum((spend.cost_usd for spend in spends), 0.0), 9)
    return {
        "calls": sum(spend.calls for spend in spends),
        "input_tokens": sum(spend.input_tokens for spend in spends),
        "cached_tokens": sum(spend.cached_tokens for spend in spends),
        "output_tokens": sum(spend.output_tokens for spend in spends),
        "cost_usd": None if any(spend.unpriced for spend in spends) else cost,
    }
