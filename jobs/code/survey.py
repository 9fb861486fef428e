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
    r"|^ERROR: (\S+\.(ini|toml|cfg):|Missing required plugins|Unknown config option).*"
    r"|^ImportError: Error importing plugin.*"
    r"|^ImportError: Start directory is not importable.*",
    re.MULTILINE,
)
_SEES = "It sees the last commit, ignored folders, the programs on PATH, and what --read names."
_INSTALL = "Install the project's packages in your checkout first, as with `npm install`."
# What a toolchain says if it lacks something that no patch can give it, and what the user can do.
_REMEDIES = {
    r"npm (ERR!|error) code ENOTCACHED|npx canceled due to missing|MISSING DEPENDENCY"
    r"|: (jest|vitest): (command )?not found": _INSTALL,
    r"^error: (rustup could not choose|(override )?toolchain .* is not installed)": (
        "Install the toolchain with `rustup toolchain install`, or set one with `rustup default`."
    ),
    r"^error: (no matching package|failed to (download|get `|select a version|unpack))": (
        "The tests have no network, so run `cargo test --no-run` in your checkout first."
    ),
    r"^stat .*: directory not found|^(no Go files in|pattern \S+: lstat) ": (
        "Name a package that is in the last commit."
    ),
    r"^error: linker `.*` not found|^cgo: C compiler .* not found": "Install a C compiler.",
    r"^error: could not find `Cargo.toml`|go: (go.mod file not found|cannot find main module)"
    r"|does not contain main module|npm (ERR!|error) enoent Could not read package.json": (
        "Commit that file, or give the folder that holds it as the repository."
    ),
    r"module lookup disabled by GOPROXY=off|missing go.sum entry|^go: updates to go.mod needed"
    r"|^go: download go.*toolchain not available": (
        "The tests have no network, so run `go mod tidy` in your checkout, and commit any change."
    ),
}
_MISSING_PACKAGE = re.compile(
    r"(?:Cannot find (?:module|package)|Failed to resolve import) ['\"]((?:@[\w.-]+/)?\w[\w.-]*).*"
)
_ERROR = re.compile(r"^.*\b(\w*Error|error|Could not|No tests? (files )?found)\b.*", re.MULTILINE)


def obstacle(output: str, package_json: str) -> tuple[str, str] | None:
    """The line that tells of a missing toolchain or package, and what to do about it."""
    for pattern, remedy in _REMEDIES.items():
        if said := re.search(pattern, output, re.MULTILINE):
            start = output.rfind("\n", 0, said.start()) + 1
            return output[start:].partition("\n")[0], remedy
    # Any other module may be the one that is yet to be written.
    for said in _MISSING_PACKAGE.finditer(output):
        # A workspace's package is the repository's own code.
        declared = rf'ependencies"\s*:\s*{{[^}}]*"{re.escape(said[1])}"\s*:\s*"[~^>\d]'
        if re.search(declared, package_json):
            return said[0], _INSTALL
    return None


def require_start(command: str, first: SuiteRun, is_confined: bool, package_json: str = "") -> None:
    """Raise `InputError` if the first run shows that the command cannot run any test."""
    outcome, output, status = first.outcome, first.outcome["output"], first.ran.status
    if outcome["passes"] or outcome["failed"]:
        return
    found, sees = obstacle(output, package_json), _SEES * is_confined
    if not (found or outcome["unloaded"]):
        last = output.rpartition("\n")[2]
        if said := _CANNOT_START.search(output):
            found = said[0], sees
        elif status in (126, 127):
            found = last, sees
        elif first.owes_report and ">" not in command and status and not outcome["listed"]:
            lines = output[said.start() :] if (said := _ERROR.search(output)) else last
            why = " ".join([line.strip() for line in lines.splitlines() if line.strip()][:2])
            found = why, f"Correct the command or the runner's settings. {sees}"
        elif outcome["listed"]:
            raise InputError(f"The test command `{command}` runs no test in the last commit.")
    if found:
        why, remedy = found[0].strip().rstrip("."), found[1]
        raise InputError(f"The test command `{command}` cannot start: {why}. {remedy}".strip())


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
