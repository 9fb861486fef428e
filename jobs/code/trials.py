"""Compares outcomes of the user's tests: which patch may be kept, and which is the better."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NotRequired

from typing_extensions import TypedDict

# The key of a code job's `Baseline` in its journal.
SURVEY = "code"
# The name of the one test that a command with no report amounts to.
COMMAND = "the test command"
# The chance that a fix for a flaky test passes all its repeats by luck.
LUCK = 0.001
MOST_REPEATS = 400


@dataclass(frozen=True, eq=False)
class Patch:
    """The change that one reply makes to the files."""

    # The new bytes of each file that it changes, decoded as UTF-8 with `surrogateescape`.
    # A file that it deletes has None.
    texts: Mapping[str, str | None]
    key: str  # equal for patches that give the same files
    action: str
    diff: str
    moved: Mapping[str, str] = field(default_factory=dict)  # by a file's new path, its old one


class SuiteOutcome(TypedDict):
    """One run of the test command, or the worst of several."""

    ok: bool
    listed: bool  # the runner gave a report
    passes: int
    passed: list[str]  # empty where the runner only counts them
    failed: list[str]
    unloaded: list[str]  # files or classes whose tests could not begin
    skipped: int
    trouble: str  # what the process did wrong, whatever its tests say
    output: str


class Baseline(TypedDict):
    """What the tests did on the untouched code, before the first model call."""

    folder: str
    branch: str
    base: str
    seconds: float  # the limit on one run of the tests
    flaky: list[str]
    repeats: int  # runs that a fix for those must pass
    lingers: bool  # the tests themselves leave processes behind
    may_skip: bool  # they have skips of their own
    notes: list[str]
    writes_tests: NotRequired[bool]  # no test fails, so workers first write some


def named(tests: Sequence[str], most: int = 3) -> str:
    more = f" and {len(tests) - most} more" * (len(tests) > most)
    return ", ".join(test if test == COMMAND else f"`{test}`" for test in tests[:most]) + more


def are_about(tests: Iterable[str], path: str) -> bool:
    """Whether the name of one of the tests holds the file's."""
    stem = re.escape(PurePosixPath(path).stem)
    return bool(re.search(rf"(?<![^\W_]){stem}(?![^\W_])", " ".join(tests)))


def failing(outcome: SuiteOutcome) -> list[str]:
    return [*outcome["unloaded"], *outcome["failed"]] or [COMMAND] * (not outcome["ok"])


def _ran(outcome: SuiteOutcome) -> int:
    return outcome["passes"] + len(outcome["failed"])


def with_failures(outcome: SuiteOutcome, tests: Collection[str]) -> SuiteOutcome:
    """The outcome as if these tests had failed too."""
    if not tests:
        return outcome
    failed = sorted({*outcome["failed"], *tests} - {COMMAND, *outcome["unloaded"]})
    return {
        **outcome,
        "ok": False,
        "passes": max(0, _ran(outcome) - len(failed)),
        "passed": [test for test in outcome["passed"] if test not in tests],
        "failed": failed,
    }


def worst(runs: Sequence[SuiteOutcome]) -> SuiteOutcome:
    """Combine several runs into one outcome, in which a test passed only if it always did."""
    first = min(runs, key=lambda run: (not run["trouble"], run["listed"], run["ok"], _ran(run)))
    return with_failures(first, {test for run in runs for test in run["failed"]})


def flaky(runs: Sequence[SuiteOutcome]) -> dict[str, int]:
    """The tests that both passed and failed, with their failures."""
    failures = Counter(test for run in runs for test in failing(run))
    return {test: count for test, count in sorted(failures.items()) if count < len(runs)}


def repeats_for(failures: int, runs: int) -> int:
    """The runs that an unfixed flaky test passes with a chance of `LUCK`, on a flat prior."""
    chance, passes = 1.0, runs - failures
    for count in range(MOST_REPEATS):
        if (chance := chance * (passes + 1 + count) / (runs + 2 + count)) <= LUCK:
            return count + 1
    return MOST_REPEATS


def fault(before: SuiteOutcome, after: SuiteOutcome, may_skip: bool) -> str | None:
    """Why a patch with this outcome cannot be kept."""
    if after["trouble"]:
        return after["trouble"]
    if before["listed"] and not after["listed"]:
        return "the tests ended without a report"
    if lost := sorted({*before["passed"]} - {*after["passed"]}):
        return f"{named(lost)} passed before, and now did not"
    if before["ok"] and not after["ok"]:
        return f"{named(failing(after))} passed before, and now did not"
    if not before["listed"]:
        is_skipping = after["skipped"] and not may_skip
        return "tests were skipped" if is_skipping else None
    if after["passed"]:
        seen = {test.partition("[")[0] for test in (*after["passed"], *after["failed"])}
        if gone := [test for test in before["failed"] if test.partition("[")[0] not in seen]:
            return f"{named(gone)} no longer ran"
    elif broken := [test for test in after["failed"] if not _failed_before(test, before)]:
        return f"{named(broken)} did not fail before"
    loaded = max(0, len(before["unloaded"]) - len(after["unloaded"]))
    if _ran(after) < _ran(before) + loaded or after["passes"] < before["passes"]:
        return "tests were skipped, or no longer ran"
    is_skipping = after["skipped"] > before["skipped"] and not may_skip
    return "tests were skipped" if is_skipping else None


def _failed_before(test: str, before: SuiteOutcome) -> bool:
    return test in before["failed"] or any(place in test for place in before["unloaded"])


def merit(outcome: SuiteOutcome) -> tuple[float, ...]:
    """The rank of an outcome. A patch makes progress if it raises this."""
    unloaded = len(outcome["unloaded"]) if outcome["listed"] else math.inf
    return outcome["ok"], outcome["passes"], -unloaded


def consensus(passing: Mapping[str, Sequence[bool]], votes: Mapping[str, int]) -> dict[str, float]:
    """Score each patch by the advocates' tests.

    The score is the number of tests that it passes, times the root of the samples that pass the
    same ones. Most such tests are wrong, but wrong patches seldom pass the same few.
    """
    alike = Counter[tuple[bool, ...]]()
    for key, results in passing.items():
        alike[tuple(results)] += votes[key]
    return {key: sum(own) * math.sqrt(alike[tuple(own)]) for key, own in passing.items()}
