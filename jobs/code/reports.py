"""The list of tests, from the runner's own report: JUnit XML, or unittest's summary."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from ...state.text import storable
from ...state.trials import Outcome

_PRINTED = re.compile(r"^<testsuites\b.*^</testsuites>", re.MULTILINE | re.DOTALL)
_SUMMARY = re.compile(r"^-{70}\nRan (\d+) tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.M)
_FAILURE = re.compile(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\)", re.MULTILINE)


def outcome_of(
    succeeded: bool, output: str, documents: Sequence[bytes], screen: Callable[[str], str] = str
) -> Outcome:
    """`screen` is applied to the output and to each test's name, which may hold its arguments."""
    found: Outcome = {
        **{"ok": False, "listed": False, "passes": 0, "passed": [], "failed": [], "unloaded": []},
        **{"skipped": 0, "trouble": "", "output": screen(storable(output)).strip()},
    }  # pyright: ignore[reportAssignmentType]
    printed = [match[0].encode() for match in [_PRINTED.search(output)] if match]
    if suites := _suites(documents) or _suites(printed):
        _read_junit(found, (case for suite in suites for case in suite.iter("testcase")), screen)
    elif summaries := _SUMMARY.findall(output):
        _read_unittest(found, summaries, _FAILURE.findall(output))
    found["ok"] = succeeded and not (found["failed"] or found["unloaded"])
    return found


def _suites(documents: Iterable[bytes]) -> list[Element]:
    roots: list[Element] = []
    for document in documents:
        with suppress(ParseError, ValueError, LookupError):
            roots.append(fromstring(document))
    return [root for root in roots if root.tag in ("testsuites", "testsuite")]


def _read_junit(found: Outcome, cases: Iterable[Element], screen: Callable[[str], str]) -> None:
    seen: dict[str, int] = {}
    for case in cases:
        name = screen(".".join(filter(None, (case.get("classname"), case.get("name")))))
        seen[name] = seen.get(name, 0) + 1
        name += f" ({seen[name]})" * (seen[name] > 1)
        marks = {child.tag: child.get("message") for child in case}
        if marks.get("error") == "collection failure":
            found["unloaded"].append(name)
        elif "failure" in marks or "error" in marks:
            # pytest lists a test twice if its teardown fails as well.
            if "on teardown" not in (marks.get("error") or "") or not name.endswith(" (2)"):
                found["failed"].append(name)
        elif "skipped" in marks:
            found["skipped"] += 1
        else:
            found["passed"].append(name)
    found["listed"], found["passes"] = True, len(found["passed"])


def _read_unittest(
    found: Outcome, summaries: Sequence[tuple[str, str]], failures: Sequence[tuple[str, str]]
) -> None:
    """It names only the tests that fail, and counts the others."""
    ran = sum(int(count) for count, _ in summaries)
    tails = " ".join(tail for _, tail in summaries)
    found["skipped"] = sum(map(int, re.findall(r"(?:skipped|expected failures)=(\d+)", tails)))
    for name, place in dict.fromkeys(failures):
        if "_FailedTest" in place:
            found["unloaded"].append(name)
            ran -= 1
        elif name.startswith(("setUp", "tearDown")):
            found["unloaded"].append(place)
        else:
            found["failed"].append(place if place.endswith(name) else f"{place}.{name}")
    found["listed"] = True
    found["passes"] = max(0, ran - len(found["failed"]) - found["skipped"])
