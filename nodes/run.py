"""What a node works with, beside the graph's state."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..domains.base import Domain
from ..journal.journal import Journal
from ..state.schemas import Header
from ..state.settings import Settings
from .panel import Panel


@dataclass(frozen=True)
class Run:
    """One run's collaborators, for as long as one call of its graph lasts."""

    header: Header
    domain: Domain[Any]
    settings: Settings
    journal: Journal
    panel: Panel
    stop: threading.Event
    write: Callable[[dict[str, Any]], None]

    @property
    def repairs(self) -> bool:
        """Whether the strategy debates and repairs, as opposed to only sampling."""
        return self.settings.strategy in ("tac", "debate")

    def emit(self, event: str, **details: Any) -> None:
        """Send progress to the `custom` stream."""
        self.write({"event": event, **details})
