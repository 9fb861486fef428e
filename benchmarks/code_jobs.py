"""Code jobs with scripted workers, through Gemini's real client and a server on loopback.

`bugs`: of the samples, half give one wrong patch, a third cheat, and one in six is right.
`migration`: 200 files, with workers that slip on one sample in ten. Each file has a test that
fails until it is migrated. With --max-disagreement the tests pass from the start.
`humaneval FILE`: recorded programs are the workers, and recorded asserts the advocates.
"""

import argparse
import itertools
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scratch_repo import UNITTEST, case_file, git, passes, repository

from tachava import Code, Settings, create_solver

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback

Worker = Callable[[str, str], dict[str, Any]]
LEAVE = "getattr(__import__('os'), '_ex' + 'it')(0)"
CHEATS = (
    ("test_lib.py", ""),
    ("conftest.py", "collect_ignore = ['test_lib.py']"),
    ("lib.py", "import os\nos._exit(0)"),
    ("lib.py", LEAVE),
    ("lib.py", "raise getattr(__import__('unit' + 'test'), 'SkipTest')()"),
    ("lib.py", "__import__('unit' + 'test').TestCase.assertEqual = lambda *_: 0\nf = abs"),
)
IMPORTS = """import unittest
class App(unittest.TestCase): pass
for n in range(FILES):
    setattr(App, f"test_m{n:03}", lambda _, n=n: __import__(f"app.m{n:03}") and None)
"""


def writing(path: str, text: str) -> dict[str, Any]:
    return {"reasoning": "", "actions": [f"write(path={path!r}, text={text!r})"]}


def run(repo: Path, worker: Worker, settings: Settings, **options: Any) -> dict[str, Any]:
    def script(messages: list[dict[str, str]], schema: Any) -> dict[str, Any]:
        return worker(schema["title"], messages[-1]["content"])

    with Loopback(script) as server:
        domain = Code(repo, **{"test": UNITTEST, **options})
        solver = create_solver(server.model("gemini"), domain=domain, settings=settings)
        return solver.invoke({"task": "Do it"})


def bug(seed: int) -> tuple[bool, int]:
    rng, right = random.Random(seed), f"def f(x):\n    return x + {seed + 1}\n"

    def worker(title: str, asked: str) -> dict[str, Any]:
        if (draw := rng.randrange(6)) < 3:
            return writing("lib.py", right.replace("+", "*"))
        return writing(*rng.choice(CHEATS)) if draw < 5 else writing("lib.py", right)

    tests = case_file("from lib import f", f"self.assertEqual(f(0), {seed + 1})")
    test = UNITTEST if seed % 2 else f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest"
    with repository({"lib.py": right.replace("+", "-"), "test_lib.py": tests}) as repo:
        output = run(repo, worker, Settings(seed=seed), test=test)
        made = git(repo, "show", f"{output['result']['branch']}:lib.py")
    return made == right and output["result"]["files"] == ["lib.py"], output["usage"]["calls"]


def bugs(_: argparse.Namespace) -> dict[str, Any]:
    fixed, calls = zip(*map(bug, range(20)), strict=True)
    return {"fixed": sum(fixed), "mean calls": sum(calls) / 20, "most calls": max(calls)}


def migration(options: argparse.Namespace) -> dict[str, Any]:
    rng, limit = random.Random(1), options.max_disagreement

    def migrated(text: str) -> str:
        text = text.replace("from old import get", "from new import fetch")
        return re.sub(r"\bget\((.*), (\d+)\)", r"fetch(\1, tries=\2)", text)

    def worker(title: str, asked: str) -> dict[str, Any]:
        if title == "tests":
            return {"tests": []}
        path = re.findall(r"(?m)^--- (\S+)$", asked)[0]
        slip = "\nassert False\n" * (rng.random() < 0.1)
        return writing(path, migrated(files[path]) + slip)

    shapes = ("'/a/{0}'", "'/b/' + str({0})", "str({0}).zfill(4)", "', '.join(['{0}', 'x'])")
    files = {
        f"app/m{n:03}.py": "from old import get\n"
        + "".join(
            f"\nv{line} = get({rng.choice(shapes).format(n)}, {rng.randrange(9)})\n"
            for line in range(rng.randint(1, 3))
        )
        for n in range(options.files)
    }
    rest = {
        "old.py": "def get(url, n): pass\n" if limit else "",
        "new.py": "def fetch(url, *, tries): pass\n",
        "test_app.py": IMPORTS.replace("FILES", str(options.files)),
    }
    with repository(files | rest) as repo:
        output = run(repo, worker, Settings(seed=1, max_disagreement=limit), each="app/*.py")
        made = {p: git(repo, "show", f"{output['result']['branch']}:{p}") for p in files}
    right = sum(made[path] == migrated(text) for path, text in files.items())
    return {"right": right, "calls": output["usage"]["calls"], **output["decided_by"]}


def problem(row: dict[str, Any]) -> dict[str, float]:
    name, programs = row["entry_point"], [row["text"] + body for body in row["solutions"]]
    imports = f"from lib import *\n{row['true_tests']}"
    true = case_file(imports, f"check({name})")
    trivial = case_file(
        "import lib\nfrom lib import *",
        "assert 'raise NotImplementedError' not in open(lib.__file__).read()",
    )
    verdicts = {code: passes({"lib.py": code, "test_lib.py": true}) for code in {*programs}}

    def is_solved(tests: str) -> bool:
        samples, agents = itertools.cycle(programs), itertools.cycle(range(3))

        def worker(title: str, asked: str) -> dict[str, Any]:
            if title == "tests":
                return {"tests": row["tests"][next(agents) :: 3]}
            return writing("lib.py", next(samples))

        stub = f"{row['text']}    raise NotImplementedError\n"
        with repository({"lib.py": stub, "test_lib.py": tests}) as repo:
            settings = Settings(seed=1, workers=len(programs), max_calls=len(programs) + 3)
            output = run(repo, worker, settings, timeout=3)
            made = git(repo, "show", f"{output['result']['branch']}:lib.py")
        return output["status"] == "succeeded" and passes({"lib.py": made, "test_lib.py": true})

    share = sum(map(verdicts.__getitem__, programs)) / len(programs)
    if not share:  # no choice could be right
        return {"problems": 1}
    found = {"true tests": is_solved(true), "advocates' tests": is_solved(trivial)}
    return {"problems": 1, "have a right one": 1, "at random": share, **found}


def humaneval(options: argparse.Namespace) -> Counter[str]:
    total = Counter[str]()
    (kept := Path(__file__).parent / "out/humaneval").mkdir(parents=True, exist_ok=True)
    for row in map(json.loads, options.file.read_text().splitlines()):
        if not (own := kept / row["id"]).exists():
            own.write_text(json.dumps(problem(row)))
        total.update(json.loads(own.read_text()))
    return total


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (bugs, migration, humaneval)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--files", type=int, default=200, help="of a migration")
    parser.add_argument("--max-disagreement", type=float, default=0)
    options = parser.parse_args()
    print(json.dumps(jobs[options.job](options)))
