"""Reads JUnit XML, which pytest is asked for and which any other command may write or print."""

import re
from collections.abc import Iterable
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from .cases import Case

_PRINTED = re.compile(r"^<testsuites\b.*^</testsuites>", re.MULTILINE | re.DOTALL)


def printed(output: str) -> list[Case] | None:
    return read(match[0].encode() for match in [_PRINTED.search(output)] if match)


def read(documents: Iterable[bytes]) -> list[Case] | None:
    roots: list[Element] = []
    for document in documents:
        with suppress(ParseError, ValueError, LookupError):
            roots.append(fromstring(document))
    if not (suites := [root for root in roots if root.tag in ("testsuites", "testsuite")]):
        return None
    cases: list[Case] = []
    for case in (case for suite in suites for case in suite.iter("testcase")):
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        marks = {child.tag: child.get("message") or "" for child in case}
        if marks.get("error") == "collection failure":
            cases.append(Case(name, "unloaded"))
        elif "failure" in marks or "error" in marks:
            # pytest lists a test twice if its teardown fails as well.
            if "on teardown" not in marks.get("error", "") or (name, "failed") not in cases:
                cases.append(Case(name, "failed"))
        else:
            cases.append(Case(name, "skipped" if "skipped" in marks else "passed"))
    return cases
