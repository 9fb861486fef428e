"""Gives each run one toolbox, and keeps it through a pause, since a server may hold state."""

import atexit
import threading
from collections.abc import Callable
from weakref import WeakSet

from .toolbox import Toolbox

# Paused runs that keep their connections, in case they are resumed in this process.
PARKED = 8


class Connections:
    def __init__(self, connect: Callable[[], Toolbox]) -> None:
        self._connect = connect
        self._parked: dict[str, Toolbox] = {}
        self._lock = threading.Lock()

    def take(self, run_id: str) -> Toolbox:
        with self._lock:
            parked = self._parked.pop(run_id, None)
        return parked or self._connect()

    def give_back(self, run_id: str, box: Toolbox, *, paused: bool) -> None:
        if paused and box.is_served:
            with self._lock:
                self._parked[run_id] = box
                _parked.add(box)
                if len(self._parked) <= PARKED:
                    return
                box = self._parked.pop(next(iter(self._parked)))
        box.close()


_parked: WeakSet[Toolbox] = WeakSet()


@atexit.register
def _close_parked() -> None:
    for box in list(_parked):
        box.close()
