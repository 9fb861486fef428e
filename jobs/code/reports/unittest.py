"""Reads unittest's summary, which names only the tests that fail, and counts the others."""

import re

from .cases import Case

_SUMMARY = re.compile(
    r"^-{70}\nRan (\d{1,6}) tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE
)
_FAILURE = re.compile(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\)", re.MULTILINE)
_SKIPPED = re.compile(r"(?:skipped|expected failures)=(\d{1,6})")


def read(output: str) -> list[Case] | None:
    if not (summaries := _SUMMARY.findall(output)):
        return None
    skipped = sum(int(count) for _, tail in summaries for count in _SKIPPED.findall(tail))
    passes = sum(int(count) for count, _ in summaries) - skipped
    cases: list[Case] = []
    for name, place in dict.fromkeys(_FAILURE.findall(output)):
        if name.startswith(("setUp", "tearDown")):
            cases.append(Case(place, "unloaded"))
            continue
        passes -= 1
        if "_FailedTest" in place:
            cases.append(Case(name, "unloaded"))
        else:
            cases.append(Case(place if place.endswith(name) else f"{place}.{name}", "failed"))
    return [*cases, *[Case("", "passed")] * passes, *[Case("", "skipped")] * skipped]
