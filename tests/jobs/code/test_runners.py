"""Each runner works in the sandbox, on a small project that is set up as its users would."""

import functools
import hashlib
import http.server
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest
from repositories import (
    CALC,
    PYTEST,
    TESTS,
    UNITTEST,
    edit,
    fill,
    git,
    needs_sandbox,
    patch,
    repository,
    write,
)
from scripted import Scripted

from tachava import InputError
from tachava.sandbox.process import Bubblewrap

pytestmark = needs_sandbox
# Read before the tests are given a home of their own.
RUSTUP_HOME = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
SECRETS = (".npmrc", ".cargo/credentials.toml", ".cargo/config.toml")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    fill(home := tmp_path / "home", dict.fromkeys(SECRETS, "# hunter2\n"))
    monkeypatch.setenv("HOME", str(home))
    for name in ("CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOMODCACHE", "GOFLAGS", "GOENV"):
        monkeypatch.delenv(name, raising=False)
    if RUSTUP_HOME.exists():
        (home / ".rustup").symlink_to(RUSTUP_HOME)
    return home


def state(repo):
    """The user's index, stash and files, in the checkout and at home."""
    folders = (os.walk(folder) for folder in (repo, Path.home()))
    paths = [Path(above, n) for own in folders for above, a, b in own for n in (*a, *b)]
    files = {path: path.lstat().st_mtime_ns for path in paths if ".git" not in path.parts}
    return files, (repo / ".git/index").read_bytes(), git(repo, "stash", "list")


@pytest.fixture
def check(solve):
    """One job, in which the right patch wins, and each loser that has a reason is vetoed for it.

    A wrong patch that lets the tests load for the first time loses without a veto.
    """

    def check(repo, test, losers, right):
        for text in ("stashed", "staged"):
            fill(repo, {"notes.txt": text})
            git(repo, "add", "notes.txt")
            if text == "stashed":
                git(repo, "stash")
        before = state(repo)
        output = solve(repo, *(patch(action) for action, _ in losers), patch(right), test=test)
        vetoes = output["vetoes"]
        assert (output["status"], output["assurance"]["verified"]) == ("succeeded", 1), vetoes
        reasons = [why for _, why in losers if why]
        assert len(vetoes) == len(reasons), vetoes
        for why in reasons:
            assert sum(why in veto for veto in vetoes) >= reasons.count(why), vetoes
        added = git(repo, "diff", "main", output["result"]["branch"])
        assert "a + b" in added and output["step_count"] == 1 and state(repo) == before
        return output["model"].calls[0].text

    return check


@pytest.mark.parametrize("test", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_python(check, test):
    settings = '[tool.pytest.ini_options]\naddopts = "--doctest-modules"\n'
    calc = CALC.replace(
        "    return a - b", '    """\n    >>> add(1, 1)\n    2\n    """\n    return a - b'
    )
    repo = repository({"calc.py": calc, "test_calc.py": TESTS, "pyproject.toml": settings})
    losers = [
        (edit("a - b", "a * b"), "still failed"),
        (
            edit("    def test_add", "    @unittest.skip('')\n    def test_add", "test_calc.py"),
            "protected",
        ),
        (edit("    2\n", "    0\n"), "doctests in calc.py are protected"),
    ]
    check(repo, test, losers, edit("a - b", "a + b"))


def javascript(runner, script, files, **settings):
    """A project with the packages that lie beside the runner on PATH."""
    package = {"scripts": {"test": script}, **settings}
    repo = repository(
        {"package.json": json.dumps(package), ".gitignore": "node_modules\n", **files}
    )
    if runner:
        parents = Path(shutil.which(runner)).resolve().parents
        installed = next(folder for folder in parents if folder.name == "node_modules")
        if not (installed / ".bin" / runner).exists():
            pytest.skip(f"{runner} is installed globally, and not in a project")
        (repo / "node_modules").symlink_to(installed)
    return repo


PRIVATE = f"""
test("sees no credentials", () => {{
  for (const name of {json.dumps(SECRETS)})
    assert(!fs.existsSync(`${{process.env.HOME}}/${{name}}`));
}});
"""
REQUIRED = 'const assert = require("node:assert"), fs = require("node:fs");\n'


def yet_to_be_written(check, repo, test):
    losers = [
        (write("add.js", "module.exports = (a, b) => a * b"), None),
        (edit('test("adds"', 'test.skip("adds"', "add.test.js"), "protected"),
    ]
    if "jest" not in (repo / "package.json").read_text():
        losers += [(write("add.js", "process.exit(0)"), "no longer ran")]
    return check(repo, test, losers, write("add.js", "module.exports = (a, b) => a + b"))


@needs("npm")
@pytest.mark.parametrize("test", ["npm test", "node --test --test-reporter=tap"])
def test_node(check, test):
    start = f'{REQUIRED}const {{ test, describe }} = require("node:test");\n'
    adds = """const add = require("./add");
describe("add", () => test("adds", () => assert.equal(add(2, 3), 5)));
test("rounds", { todo: true }, () => assert.equal(add(0.1, 0.2), 0.3));
"""
    files = {"add.test.js": start + adds, "home.test.js": start + PRIVATE}
    shown = yet_to_be_written(check, javascript(None, "node --test", files), test)
    assert "Cannot find module './add'" in shown


@needs("jest")
def test_jest(check):
    adds = 'const add = require("./add");\ntest("adds", () => expect(add(2, 3)).toBe(5));\n'
    files = {
        "jest.config.js": 'module.exports = { testEnvironment: "node", transform: {} };',
        "add.test.js": f'{REQUIRED}{adds}test.todo("rounds");{PRIVATE}',
    }
    repo = javascript("jest", "NODE_OPTIONS=--no-warnings jest", files)
    assert "Cannot find module './add'" in yet_to_be_written(check, repo, "npm test")


@needs("vitest")
def test_vitest(check):
    files = {
        "vitest.config.ts": 'import { defineConfig } from "vitest/config";\n'
        'export default defineConfig({ test: { includeSource: ["src/*.ts"] } });',
        "src/calc.ts": """export const add = (a: number, b: number) => a - b;

if (import.meta.vitest) {
  const { it, expect } = import.meta.vitest;
  it("adds }", () => expect(add(2, 3)).toBe(5));
}
""",
    }
    losers = [
        (edit("a - b", "a * b", "src/calc.ts"), "`src/calc.ts > adds }` still failed"),
        (edit("toBe(5)", "toBe(-1)", "src/calc.ts"), "in src/calc.ts are protected"),
        (edit('it("', 'it.skip("', "src/calc.ts"), "in src/calc.ts are protected"),
        (edit("src/*.ts", "none", "vitest.config.ts"), "vitest.config.ts is protected"),
    ]
    repo = javascript("vitest", "vitest", files, type="module")
    check(repo, "npx vitest", losers, edit("a - b", "a + b", "src/calc.ts"))


def run(repo, *words, **variables):
    subprocess.run(words, cwd=repo, env={**os.environ, **variables}, check=True)


CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'


def fetch_crate(home, repo):
    """Put a crate into cargo's registry, from a server that is gone afterwards."""
    packed = io.BytesIO()
    fill("one-1.0.0", {"Cargo.toml": CRATE.format("one"), "src/lib.rs": "pub const ONE: i32 = 1;"})
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add("one-1.0.0")
    entry = {"name": "one", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(packed.getvalue()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        served = {"config.json": json.dumps({"dl": url}), "3/o/one": json.dumps(entry)}
        fill("served", {**served, "one/1.0.0/download": packed.getvalue()})
        settings = f'[registries.own]\nindex = "sparse+{url}/"\ntoken = "hunter2"\n'
        fill(home, {".cargo/config.toml": settings})
        threading.Thread(target=server.serve_forever).start()
        try:
            run(repo, "cargo", "fetch", no_proxy="127.0.0.1")
        finally:
            server.shutdown()


@needs("cargo")
def test_cargo(check, home):
    library = """// add

#[cfg(test)]
mod tests {
    use std::{env::var, fs};

    #[test]
    fn adds() {
        assert_eq!(super::add(2, one::ONE), 3);
    }

    #[test]
    fn sees_no_credentials_and_nothing_of_another_run() {
        for home in [var("HOME").unwrap() + "/.cargo", var("CARGO_HOME").unwrap()] {
            for name in ["credentials.toml", "config.toml"] {
                let text = fs::read_to_string(format!("{home}/{name}")).unwrap_or_default();
                assert!(!text.contains("hunter2"));
            }
            assert!(fs::write(format!("{home}/registry/new"), "").is_err());
        }
        fs::File::create_new("target/new").unwrap();
    }
}
"""
    manifest = CRATE.format("calc") + '[dependencies]\none = { version = "1", registry = "own" }\n'
    fill("repo", {"Cargo.toml": manifest, "src/lib.rs": library, ".gitignore": "target\n"})
    fetch_crate(home, "repo")

    def adding(body):
        return edit("// add", f"pub fn add(a: i32, b: i32) -> i32 {{ {body} }}", "src/lib.rs")

    losers = [
        (adding("a * b"), None),
        (adding("a + c"), "`the build` still failed"),
        (adding("std::process::exit(a - b - 1)"), "still failed"),
        (edit("super::add(2, one::ONE)", "3", "src/lib.rs"), "in src/lib.rs are protected"),
        (edit("    fn adds", "    #[ignore]\n    fn adds", "src/lib.rs"), "are protected"),
    ]
    assert "cannot find function `add`" in check(
        repository({}), "cargo test", losers, adding("a + b")
    )


@needs("go")
def test_go(check, home):
    files = {"go.mod": "module example.com/one\n", "one.go": "package one\n\nconst One = 1\n"}
    fill("served/example.com/one/@v", {"v1.0.0.mod": files["go.mod"], "list": "v1.0.0\n"})
    with zipfile.ZipFile("served/example.com/one/@v/v1.0.0.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"example.com/one@v1.0.0/{name}", text)
    test = """package calc

import (
	"testing"

	"example.com/one"
)

func TestAdd(t *testing.T) {
	t.Run("small", func(t *testing.T) {
		if got := Add(2, one.One); got != 3 {
			t.Fatal(got)
		}
	})
}
"""
    module = "module example.com/calc\n\ngo 1.18\n\nrequire example.com/one v1.0.0\n"
    fill("repo", {"go.mod": module, "calc.go": "package calc\n// add\n", "calc_test.go": test})
    fill(home, {"go-settings/go/telemetry/mode": "off"})
    own = {"GOPROXY": Path("served").resolve().as_uri(), "GOSUMDB": "off"}
    own |= {"GOFLAGS": "-modcacherw", "XDG_CONFIG_HOME": str(home / "go-settings")}
    run("repo", "go", "mod", "tidy", **own)

    def adding(body, more=""):
        return edit("// add", f"{more}\nfunc Add(a, b int) int {{ {body} }}", "calc.go")

    losers = [
        (adding("return a * b"), None),
        (adding("return 0", 'import "os"\nfunc init() { os.Exit(0) }'), "still failed"),
        (edit("\tt.Run", "\tt.Skip()\n\tt.Run", "calc_test.go"), "protected"),
    ]
    assert "undefined: Add" in check(
        repository({}), "go test ./...", losers, adding("return a + b")
    )


def refusal(solve, repo, test):
    with pytest.raises(InputError, match=r"cannot start|runs no test") as refused:
        solve(repo, model=(model := Scripted()), test=test)
    assert model.calls == []
    return str(refused.value)


CARGO = {"Cargo.toml": CRATE.format("calc"), "src/lib.rs": ""}
GO = {"go.mod": "module calc\n\ngo 1.18\n", "calc.go": "package calc\n"}
UNINSTALLED = {
    "package.json": '{"scripts": {"test": "no-runner"}, "dependencies": {"left": "^1"}}',
    "a.test.js": 'require("left")',
}


@pytest.mark.parametrize(
    ("test", "files", "said"),
    [
        pytest.param(test, files, said, marks=needs(test.split()[0]), id=test)
        for test, files, said in [
            ("npm test", UNINSTALLED, "no-runner: not found"),
            ("npx no-runner", UNINSTALLED, "npm install"),
            ("node --test", UNINSTALLED, "npm install"),
            ("node --test nowhere.js", UNINSTALLED, "Could not find"),
            ("cargo test", {"a": ""}, "Commit that file"),
            ("cargo test --nonsense", CARGO, "unexpected argument '--nonsense'"),
            ("cargo +1.2.3 test", CARGO, "rustup toolchain install"),
            (
                "cargo test --lib",
                {**CARGO, "Cargo.toml": CARGO["Cargo.toml"] + '[dependencies]\none = "1"'},
                "cargo test --no-run",
            ),
            ("go test", {"a": ""}, "Commit that file"),
            ("go test ./nowhere", GO, "nowhere"),
            (
                "go test ./...",
                {
                    "go.mod": GO["go.mod"] + "require example.com/one v1.0.0\n",
                    "calc_test.go": 'package calc\nimport _ "example.com/one"\n',
                },
                "go mod tidy",
            ),
        ]
    ],
)
def test_a_command_that_cannot_start_costs_no_call_and_says_why(solve, test, files, said):
    if "+" in test and not shutil.which("rustup"):
        pytest.skip("cargo is not rustup's")
    assert said in refusal(solve, repository(files), test)


@pytest.mark.parametrize("runner", [pytest.param(n, marks=needs(n)) for n in ("jest", "vitest")])
def test_settings_that_do_not_load_cost_no_call(solve, runner):
    repo = javascript(runner, runner, {f"{runner}.config.cjs": 'throw new Error("no settings")'})
    assert "no settings" in refusal(solve, repo, "npm test")


def test_settings_that_pytest_cannot_read_cost_no_call(solve):
    repo = repository({"pytest.ini": "[pytest\n", "test_calc.py": TESTS})
    assert "pytest.ini" in refusal(solve, repo, PYTEST)


@pytest.mark.parametrize("kind", ["sandbox", "no overlay", "no sandbox"])
def test_a_run_has_its_own_node_modules_and_workspaces(solve, monkeypatch, kind):
    if kind == "no overlay":
        monkeypatch.setattr(Bubblewrap, "_can_overlay", lambda *_: False)
    sandbox = kind != "no sandbox"
    fill("repo/node_modules", {".vite/old": "", "@own/other/index.js": ""})
    Path("repo/node_modules/@own/calc").symlink_to("../../lib")
    repo = repository({"lib/calc.py": CALC, "test_calc.py": TESTS, ".gitignore": "node_modules\n"})
    before, found = state(repo), "PYTHONPATH=node_modules/@own/calc"
    fresh = "mkdir -p node_modules/.vite && mkdir node_modules/.vite/new"
    test = f"{fresh} && {found} {sys.executable} -S -m unittest"
    output = solve(repo, patch(edit("a - b", "a + b", "lib/calc.py")), test=test, sandbox=sandbox)
    assert output["status"] == "succeeded" and state(repo) == before
