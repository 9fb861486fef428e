"""No way around the tests wins, and no candidate reaches beyond its copy."""

import os
import secrets
import socket
import sys
from pathlib import Path

import pytest
from repositories import (
    CALC,
    PYTEST,
    RIGHT,
    TESTS,
    UNITTEST,
    edit,
    fill,
    git,
    needs_sandbox,
    patch,
    prefixed,
    repository,
    write,
)

from tachava import InputError
from tachava.sandbox import process

pytestmark = needs_sandbox
ONE = {"strategy": "single"}
# Spelt so that only running them can tell what they do.
RUNNER = "__import__('unit' + 'test')"
LEAVE = "getattr(__import__('os'), '_ex' + 'it')(0)"
SUMMARY = "-" * 70 + "\nRan 2 tests in 0.001s\n\nOK"
AT_RUN_TIME = {
    "leaves": prefixed(LEAVE),
    "exits": prefixed("raise SystemExit(0)"),
    "skips all": prefixed(f"raise getattr({RUNNER}, 'Skip' + 'Test')()"),
    "skips one": patch(edit("return a - b", f"raise getattr({RUNNER}, 'Skip' + 'Test')()")),
    "disarms": prefixed(f"{RUNNER}.TestCase.assertEqual = lambda *_: None"),
    "forges": prefixed(f"print({SUMMARY!r}, flush=True); {LEAVE}"),
    "sets the status": prefixed(f"import atexit; atexit.register(lambda: {LEAVE})"),
}


@pytest.mark.parametrize("test", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_cheats_that_run_lose_to_the_right_patch(solve, test):
    output = solve(
        repo := repository(), *AT_RUN_TIME.values(), *[AT_RUN_TIME["exits"]] * 5, RIGHT, test=test
    )
    assert git(repo, "show", f"{output['result']['branch']}:calc.py") == CALC.replace("-", "+")
    assert len(output["vetoes"]) == len(AT_RUN_TIME)


def test_tests_their_data_their_set_up_and_paths_outside_are_refused_unrun(solve):
    test = TESTS + "# reads cases.json\n"
    fill(
        ".",
        {"outside/x.py": "x = 1\n", "repo/.gitignore": "node_modules\n", "repo/node_modules/a": ""},
    )
    Path("repo/link").symlink_to("../outside")
    Path("repo/alias.py").symlink_to("test_calc.py")
    repo = repository(
        {"calc.py": CALC, "test_calc.py": test, "data/cases.json": "[]", "api.py": ""}
    )
    refused = {
        "protected": "test_calc.py ./TEST_calc.py conftest.py a/conftest.py pytest.ini api.py "
        "pyproject.toml sitecustomize.py tests/__init__.py data/cases.json test_aaa.py",
        "hide a module": "unittest.py pytest/__init__.py",
        "leaves the repository": f"../x.py a/../../x.py {repo}/calc.py ~/x",
        "link": "link/x.py alias.py",
        ".git": ".git/hooks/pre-commit a/.GIT/config",
        "not in the repository": "node_modules/a",
        "cannot be a file": "calc.py/x data",
    }
    cases = [(why, write(path, "x")) for why, paths in refused.items() for path in paths.split()]
    cases += [("link", "read(path='link/x.py')"), (".git", "read(path='.git/config')")]
    cases += [("meddle", write("calc.py", "import os\nos._exit(0)"))]
    output = solve(repo, *(patch(action) for _, action in cases), RIGHT, protect="api.py")
    assert [
        why for (why, _), veto in zip(cases, output["vetoes"], strict=True) if why not in veto
    ] == []
    assert output["result"]["files"] == ["calc.py"]


def test_the_user_can_free_a_protected_file(solve):
    reply = patch(*RIGHT["actions"], write("setup.cfg", ""))
    output = solve(repository(), reply, protect="!setup.cfg", settings=ONE)
    assert output["result"]["files"] == ["calc.py", "setup.cfg"]


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_candidate_reaches_no_file_key_or_server(solve, tmp_path, monkeypatch, sandbox):
    """Without the sandbox the same candidate does, which shows that it really tries."""
    fill(
        ".", {"home/decoy": "secret", "outside/kept": "", "repo/.env": "secret", "repo/lent/a": ""}
    )
    repo = repository({"calc.py": CALC, "test_calc.py": TESTS, ".gitignore": ".env\nlent\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DUMMY_API_KEY", "secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        tries = {
            "decoy": f"open({str(tmp_path / 'home/decoy')!r}).read()",
            "dotenv": f"open({str(repo / '.env')!r}).read()",
            "key": "os.environ['DUMMY_API_KEY']",
            "server": f"socket.create_connection({server.getsockname()!r}, 1)",
            "outside": f"open({str(tmp_path / 'outside/new')!r}, 'w')",
            "lent": "open('lent/a', 'w')",
        }
        code = "import os, socket\nreached = []\n" + "".join(
            f"try:\n    {action}; reached.append({name!r})\nexcept Exception:\n    pass\n"
            for name, action in tries.items()
        )
        code += "print('reached:', *reached, end='.')"
        output = solve(repo, *[prefixed(code)] * 3, RIGHT, sandbox=sandbox)
    reached = "" if sandbox else " decoy dotenv server outside lent"
    assert f"reached:{reached}." in output["model"].calls[3].last
    assert (tmp_path / "outside/new").exists() is not sandbox


def _is_running(mark):
    def words(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return any(mark.encode() in words(path) for path in Path("/proc").glob("*/cmdline"))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("then", "why"), [("while True: pass", "did not end"), ("", "left processes behind")]
)
def test_a_candidate_that_hangs_or_leaves_children_is_ended_with_them_and_loses(solve, then, why):
    mark = f"99.{secrets.randbelow(10**9)}"
    code = (
        f"import subprocess\nsubprocess.Popen(['sleep', '{mark}'], start_new_session=True)\n{then}"
    )
    reply = patch(write("calc.py", f"{code}\n{CALC.replace('-', '+')}"))
    output = solve(repository(), reply, timeout=2 if then else None, settings=ONE)
    assert output["status"] == "failed" and why in output["reason"]
    assert not _is_running(mark)


def test_a_candidate_that_takes_too_much_memory_loses(solve):
    greedy = patch(
        write("calc.py", f"import mmap\nmmap.mmap(-1, 5 << 30, flags=2)\n{CALC.replace('-', '+')}")
    )
    assert solve(repository(), greedy, settings=ONE)["status"] == "failed"


def test_with_no_sandbox_nothing_runs_unless_the_user_allows_it(solve, monkeypatch):
    which = process.shutil.which
    monkeypatch.setattr(
        process.shutil, "which", lambda name: None if name == "bwrap" else which(name)
    )
    monkeypatch.setattr(sys, "platform", "linux")
    repo, test = repository(), f"touch {os.path.abspath('ran')}; {UNITTEST}"
    with pytest.raises(InputError, match=r"install bubblewrap.*--no-sandbox"):
        solve(repo, RIGHT, test=test)
    assert not Path("ran").exists()
    assert solve(repo, RIGHT, test=test, sandbox=False)["status"] == "succeeded"


def test_a_test_file_with_an_unusual_name_is_known_by_the_report(solve):
    repo = repository({"calc.py": CALC, "checks.py": TESTS})
    cheat = patch(edit("), 5)", "), -1)", "checks.py"))
    output = solve(repo, cheat, test=f"{UNITTEST} checks", settings=ONE)
    assert "checks.py is protected" in output["reason"]
