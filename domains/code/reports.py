"""The list of tests, from the runner's own report: JUnit XML, or unittest's summary."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from ...state.text import storable
from ...state.trials import Outcome

SHOWN_START, SHOWN_END = 2200, 1000
_PRINTED = re.compile(r"^<testsuites\b.*^</testsuites>", re.MULTILINE | re.DOTALL)
_SUMMARY = re.compile(r"^-{70}\nRan (\d+) tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.M)
_FAILURE = re.compile(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\)", re.MULTILINE)
_NOISE = re.compile(r"^([-=_])\1{9,}$\n|(?<=[-=_]{3})[-=_]{7,}|^ *[\^~]+\n", re.MULTILINE)


def outcome_of(succeeded: bool, output: str, documents: Sequence[bytes]) -> Outcome:
    found: Outcome = {
        **{"ok": False, "listed": False, "passes": 0, "passed": [], "failed": [], "unloaded": []},
        **{"skipped": 0, "trouble": "", "output": shortened(output)},
    }  # pyright: ignore[reportAssignmentType]
    printed = [match[0].encode() for match in [_PRINTED.search(output)] if match]
    if suites := _suites(documents) or _suites(printed):
        _read_junit(found, (case for suite in suites for case in suite.iter("testcase")))
    elif summaries := _SUMMARY.findall(output):
        _read_unittest(found, summaries, _FAILURE.findall(output))
    found["ok"] = succeeded and not (found["failed"] or found["unloaded"])
    return found


def shortened(output: str) -> str:
    """The first failures are the ones to mend, and the end sums up."""
    text = storable(_NOISE.sub("", output[:200_000] + output[200_000:][-20_000:])).strip()
    if len(text) <= SHOWN_START + SHOWN_END:
        return text
    return f"{text[:SHOWN_START]}\n…\n{text[-SHOWN_END:]}"


def _suites(documents: Iterable[bytes]) -> list[Element]:
    roots: list[Element] = []
    for document in documents:
        with suppress(ParseError, ValueError, LookupError):
            roots.append(fromstring(document))
    return [root for root in roots if root.tag in ("testsuites", "testsuite")]


def _read_junit(found: Outcome, cases: Iterable[Element]) -> None:
    seen: dict[str, int] = {}
    for case in cases:
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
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
