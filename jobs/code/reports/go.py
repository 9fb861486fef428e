"""Reads what `go test -v` prints, also in the form that `-json` gives it."""

import json
import re
from contextlib import suppress

from .cases import WITHIN, Case, Status

_PACKAGE = re.compile(
    r"^(ok  |FAIL|\?   )\t(\S+)[\t ](\d+\.\d+s|\(cached\)|\[[a-z ]+\]).*$", re.MULTILINE
)
# These may follow a test's own output on its line.
_BEGAN = re.compile(r"=== RUN +(\S+)$", re.MULTILINE)
_ENDED = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(\d+\.\d+s\)$", re.MULTILINE)
_STATUS: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def plain(output: str) -> str:
    """The output with the events of `-json` as text, one package after another."""
    if '"Action":"' not in output:
        return output
    packages: dict[str, list[str]] = {"": []}
    for line in output.splitlines(keepends=True):
        package, text = "", line
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(line), dict) and "Action" in event:
                package, text = str(event.get("Package", "")), str(event.get("Output", ""))
        packages.setdefault(package, []).append(text)
    return "".join(text for texts in packages.values() for text in texts)


def read(output: str) -> list[Case] | None:
    cases, unbuilt, start = list[Case](), list[str](), 0
    for end in _PACKAGE.finditer(output):
        (verdict, package, remark), text, start = (
            end.groups(),
            output[start : end.start()],
            end.end(),
        )
        if remark.endswith("failed]"):
            unbuilt.append(package)
        elif verdict != "?   ":
            cases += _package(package, text, has_passed=verdict != "FAIL")
    # As one, since a package with no tests is among them if it imports a broken one.
    cases += [Case(", ".join(sorted(unbuilt)), "unloaded")] if unbuilt else []
    return cases if start else None


def _package(package: str, text: str, *, has_passed: bool) -> list[Case]:
    # A test that never ended was cut off by a panic or an exit.
    tests: dict[str, Status] = dict.fromkeys(_BEGAN.findall(text), "failed")
    tests |= {name: _STATUS[word] for word, name in _ENDED.findall(text)}
    cases = [Case(f"{package}{WITHIN}{name}", status) for name, status in tests.items()]
    is_whole = re.search(r"PASS$", text, re.M) if has_passed else "failed" in tests.values()
    return cases if is_whole else [*cases, Case(package, "unloaded")]
