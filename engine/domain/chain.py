"""A list that grows in the journal, so that a belief holds one key however long the list is."""

from collections.abc import Mapping
from typing import Any

from ...storage.journal import Journal


class Chain:
    """Each record names the one before it. The records of the latest list are kept in memory."""

    def __init__(self, store: Journal) -> None:
        self._store = store
        self._known: dict[str, Any] = {}

    def append(self, head: str | None, record: Mapping[str, Any]) -> str:
        """The new head. The list under the old head stays as it was."""
        linked = {**record, "prev": head}
        key = self._store.add(linked)
        if head is None:
            self._known = {}
        self._known[key] = linked
        return key

    def records(self, head: str | None) -> list[Any]:
        """Oldest first."""
        found, known = [], self._known
        while head is not None:
            if head not in known:
                known[head] = self._store.read(head)
            found.append(known[head])
            head = found[-1]["prev"]
        return found[::-1]
