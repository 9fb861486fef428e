"""The reports of the runners are read alike, and no toolchain is needed for that."""

import json

import pytest

from tachava.jobs.code import trials
from tachava.jobs.code.reports.outcome import outcome_of
from tachava.jobs.code.survey import obstacle


def lists(outcome):
    return outcome["passed"], outcome["failed"], outcome["unloaded"], outcome["skipped"]


CARGO = """\
     Running unittests src/lib.rs (target/debug/deps/calc-1f2e)

running 4 tests
test tests::slow ... ignored
test tests::panics - should panic ... ok
test tests::adds ... FAILED
test tests::doubles ... ok

failures:

---- tests::adds stdout ----
test printed ... ok

failures:
    tests::adds

test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s

     Running tests/deep.rs (target/debug/deps/deep-3a4b)

running 1 test
fatal runtime error: stack overflow
   Doc-tests calc

running 2 tests
test src/lib.rs - add (line 12) ... ok
test src/lib.rs - add (line 3) ... FAILED

failures:
    src/lib.rs - add (line 3)

test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.20s
"""


def test_cargo_names_each_test_by_its_target_and_no_doctest_by_its_line():
    doctest = "Doc-tests calc > src/lib.rs - add"
    assert lists(outcome_of(False, CARGO, {})) == (
        ["src/lib.rs > tests::panics", "src/lib.rs > tests::doubles", f"{doctest} (2)"],
        ["src/lib.rs > tests::adds", doctest],
        ["tests/deep.rs"],
        0,
    )


def test_quiet_cargo_counts_the_tests_that_pass():
    said = "\nrunning 2 tests\n..\ntest result: ok. 2 passed; 0 failed; 0 ignored\n"
    after = outcome_of(True, said, {})
    before = outcome_of(False, "error: could not compile `calc` (lib test)", {})
    assert (after["ok"], after["passes"], before["unloaded"]) == (True, 2, ["the build"])
    assert trials.fault(before, after, may_skip=False) is None


GO = {
    "calc/a": "=== RUN   TestA\n=== RUN   TestA/one\nnoise--- PASS: TestA (0.00s)\n"
    "    --- SKIP: TestA/one (0.00s)\nPASS\nok  \tcalc/a\t0.01s\tcoverage: 5% of statements\n",
    "calc/b": "=== RUN   TestB\npanic: test timed out\nFAIL\tcalc/b\t1.00s\n",
    "calc/c": "ok  \tcalc/c\t0.01s\n",
    "calc/d": "FAIL\tcalc/d [build failed]\n",
    "calc/e": "?   \tcalc/e\t[no test files]\n",
    "calc/f": "\tcalc/f\t\tcoverage: 0.0% of statements\n",
}


@pytest.mark.parametrize("as_json", [False, True])
def test_go_tells_tests_from_packages_that_did_not_build_or_left_early(as_json):
    events = [
        (n, json.dumps({"Action": "output", "Package": name, "Output": line}, separators=",:"))
        for name, text in GO.items()
        for n, line in enumerate(text.splitlines(keepends=True))
    ]
    interleaved = "\n".join(event for _, event in sorted(events, key=lambda event: event[0]))
    outcome = outcome_of(False, interleaved if as_json else "".join(GO.values()), {})
    assert lists(outcome) == (["calc/a > TestA"], ["calc/b > TestB"], ["calc/c", "calc/d"], 1)
    assert outcome["output"] == "".join(GO.values()).strip()


def jest(status, **tests):
    results = [{"ancestorTitles": ["add"], "title": n, "status": s} for n, s in tests.items()]
    file = {"name": "a.test.js", "status": status, "assertionResults": results}
    return outcome_of(status == "passed", "", {"1.jest": json.dumps({"testResults": [file]})})


def test_a_javascript_file_that_does_not_load_is_no_test():
    before, after = jest("failed"), jest("passed", one="passed", two="todo")
    assert lists(before) == ([], [], ["a.test.js"], 0)
    assert lists(after) == (["a.test.js > add > one"], [], [], 1)
    assert trials.fault(before, after, may_skip=True) is None
    assert "skipped" in trials.fault(before, jest("passed", one="pending"), may_skip=True)


def test_node_forgives_a_todo_and_counts_a_file_only_if_it_is_a_plain_script():
    results = [
        {"file": "a.js", "names": ["add", "one"], "passed": False},
        {
            "file": "a.js",
            "names": ["add"],
            "passed": False,
            "suite": True,
            "failure": "subtestsFailed",
        },
        {"file": "a.js", "names": ["later"], "passed": False, "skipped": True},
        {"file": "broken.js", "names": [], "passed": False},
        {"file": "left.js", "names": [], "passed": True, "declares": True},
        {"file": "plain.js", "names": [], "passed": True},
    ]
    outcome = outcome_of(False, "", {"1.node": json.dumps(results)})
    assert lists(outcome) == (["plain.js"], ["a.js > add > one"], ["broken.js"], 1)


@pytest.mark.parametrize("name", ["1.jest", "1.node", "pytest.xml"])
@pytest.mark.parametrize("text", ["", "[1]", '{"testResults": 1}', "<a"])
def test_a_broken_report_is_none(name, text):
    assert not outcome_of(True, "", {name: text})["listed"]


@pytest.mark.parametrize(
    ("module", "is_missing"), [("left", True), ("@a/b/c", True), ("./left", False), ("own", False)]
)
def test_only_a_declared_package_needs_installing(module, is_missing):
    package = '{"devDependencies": {"left": "^1", "@a/b": "2.0.0", "own": "workspace:*"}}'
    assert bool(obstacle(f"Error: Cannot find module '{module}'", package)) is is_missing
