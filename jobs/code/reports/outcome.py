"""Chooses among the reports that a command left, and sums them up."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from ....state.text import storable
from ..trials import SuiteOutcome
from . import cargo, go, jest, junit, node, unittest
from .cases import Case, Status

# By the ending of a file's name, the readers of the reports that runners are asked for.
_READERS: dict[str, Callable[[str], list[Case] | None]] = {
    ".jest": jest.read,
    ".node": node.read,
    ".xml": lambda document: junit.read([document.encode()]),
}


def _joined(reports: Sequence[list[Case] | None]) -> list[Case] | None:
    found = [report for report in reports if report is not None]
    return [case for report in found for case in report] if found else None


def outcome_of(
    succeeded: bool,
    output: str,
    asked: Mapping[str, str],
    written: Sequence[bytes] = (),
    screen: Callable[[str], str] = str,
) -> SuiteOutcome:
    """The results of one run.

    They come from the reports that were `asked` for, by their files' names, or else from XML files
    that the command has `written`, or else from its output. `screen` is applied to the output and
    to each test's name, which may hold its arguments.
    """
    output = go.plain(output)
    own = [
        read(text)
        for name, text in asked.items()
        for end, read in _READERS.items()
        if name.endswith(end)
    ]
    sources = (
        lambda: _joined(own),
        lambda: junit.read(written),
        lambda: junit.printed(output),
        lambda: _joined([unittest.read(output), cargo.read(output), go.read(output)]),
    )
    cases = next((found for source in sources if (found := source()) is not None), None)
    names: dict[Status, list[str]] = {"passed": [], "failed": [], "skipped": [], "unloaded": []}
    seen = Counter[str]()
    for name, status in cases or ():
        if name := name and screen(storable(name)):
            seen[name] += 1
        names[status].append(name + f" ({seen[name]})" * (seen[name] > 1))
    return {
        "ok": succeeded and not (names["failed"] or names["unloaded"]),
        "listed": cases is not None,
        "passes": len(names["passed"]),
        "passed": names["passed"] if all(names["passed"]) else [],
        "failed": names["failed"],
        "unloaded": names["unloaded"],
        "skipped": len(names["skipped"]),
        "trouble": "",
        "output": screen(storable(output)).strip(),
    }
