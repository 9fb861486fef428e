"""Reads what `cargo test` prints."""

import re

from .cases import WITHIN, Case

BUILD = "the build"
_UNBUILT = re.compile(r"^error: could not compile `", re.MULTILINE)
# With --quiet there is no heading.
_START = re.compile(
    r"^(?: +(?:Running (?:unittests )?(\S+) .*|(Doc-tests \S+))\n+)?running \d+ tests?$", re.M
)
_RESULT = re.compile(r"^test result: \w+\. (\d{1,6}) passed; (\d+) failed;", re.MULTILINE)
_PASSED = re.compile(r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. ok$", re.M)
_FAILURES = re.compile(r"^failures:\n((?: {4}.+\n)+)\n\Z", re.MULTILINE)
# A patch moves a doctest to another line.
_LINE = re.compile(r" ?\(line (\d+)\)")


def read(output: str) -> list[Case] | None:
    """Ignored tests are left out, since only a change to a test can make it one."""
    cases = [Case(BUILD, "unloaded")] if _UNBUILT.search(output) else []
    _, *parts = _START.split(output)
    for path, crate, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        cases += _target(path or crate or "", text)
    return cases if cases or parts else None


def _target(target: str, text: str) -> list[Case]:
    if not (results := [*_RESULT.finditer(text)]):
        return [Case(target or "the tests", "unloaded")]  # it crashed, or left early
    text, passes = text[: results[-1].start()], int(results[-1][1])
    listed = _FAILURES.search(text)
    found = [Case(line.strip(), "failed") for line in (listed[1] if listed else "").splitlines()]
    passed = _PASSED.findall(text.partition("\nfailures:\n")[0])
    # --quiet and --nocapture leave only the count to go by.
    is_named = len(passed) == passes
    found += [Case(name, "passed") for name in passed if is_named]
    found.sort(key=lambda case: [*map(int, _LINE.findall(case.name))])
    return [
        *(Case(WITHIN.join(filter(None, (target, _LINE.sub("", n)))), own) for n, own in found),
        *[Case("", "passed")] * (0 if is_named else passes),
    ]
