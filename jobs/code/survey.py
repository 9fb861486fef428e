"""Runs the tests on the untouched code: whether they start, how long they take, which are flaky."""

import re
from collections.abc import Callable, Sequence

from ...state.errors import InputError
from . import trials
from .runner import SuiteRun

FIRST_SECONDS, LEAST_SECONDS, SLOWER = 300, 10, 5
# Runs of tests that fail; of tests that pass, which may only be lucky; and of flaky ones.
FAILING_RUNS, PASSING_RUNS, FLAKY_RUNS = 5, 30, 60
# So many failures tell a flaky test's rate well enough.
ENOUGH_FAILURES = 8
# Slow tests are repeated less, but at least once.
MOST_SECONDS = 120

_CANNOT_START = re.compile(
    r"^\S*python[\d.]*: (No module named|can't open file).*"
    r"|^ERROR: (file or directory )?not found.*"
    r"|^.*: error: unrecognized arguments.*|^npm (ERR!|error) Missing script.*|^bwrap: .*"
    r"|^make: \*\*\* No (rule to make target '\w+'\.|targets).*|^sh: .*(Syntax error|cannot open).*"
    r"|^make(\[\d+\])?: \S+: (No such file or directory|not found|Command not found)"
    r"|^\S*sh: (line )?\d+: \S+: (command )?not found"
    r"|^ImportError: Start directory is not importable.*",
    re.MULTILINE,
)


def require_start(command: str, first: SuiteRun, is_confined: bool) -> None:
    """Raise `InputError` if the first run shows that the command cannot run any test."""
    outcome = first.outcome
    if outcome["passes"] or outcome["failed"] or outcome["unloaded"]:
        return
    said = _CANNOT_START.search(outcome["output"])
    if said or first.ran.status in (126, 127):
        why = said[0] if said else outcome["output"].rpartition("\n")[2]
        sees = (
            " It sees the last commit, ignored folders, the programs on PATH, and what --read "
            "names."
        )
        raise InputError(f"The test command `{command}` cannot start: {why}.{sees * is_confined}")
    if outcome["listed"]:
        raise InputError(f"The test command `{command}` runs no test in the last commit.")


def repeated(
    first: SuiteRun, run: Callable[[int], Sequence[SuiteRun]], *, must_fail: bool
) -> list[trials.SuiteOutcome]:
    """Repeat the tests to find the flaky ones. `run(n)` gives from 1 to n more runs."""
    runs, seconds = [first.outcome], 0.0
    while first.ran.status is not None and seconds < MOST_SECONDS:
        if flaky := trials.flaky(runs):
            wanted = FLAKY_RUNS if min(flaky.values()) < ENOUGH_FAILURES else 2 * ENOUGH_FAILURES
        else:
            wanted = PASSING_RUNS if must_fail and first.outcome["ok"] else FAILING_RUNS
        if len(runs) >= wanted:
            break
        more = run(wanted - len(runs))
        runs += [trial.outcome for trial in more]
        seconds += max(trial.ran.seconds for trial in more)
    return runs


def time_limit(first: SuiteRun) -> float:
    if first.ran.status is None:
        return FIRST_SECONDS
    return round(LEAST_SECONDS + SLOWER * first.ran.seconds)
