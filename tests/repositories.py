"""Small git repositories, and replies of workers on them."""

import subprocess
import sys
from pathlib import Path

import pytest

from tachava import InputError
from tachava.sandbox.process import sandbox

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
UNITTEST = f"{sys.executable} -S -m unittest"
CALC = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
TESTS = """import unittest

from calc import add, double


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_double(self):
        self.assertEqual(double(4), 8)
"""


def _lack():
    try:
        sandbox(True)
    except InputError as error:
        return str(error)
    return ""


needs_sandbox = pytest.mark.skipif(bool(_lack()), reason=_lack())


def git(folder, *words, given=None):
    who = ["-c", "user.name=user", "-c", "user.email=user@localhost"]
    done = subprocess.run(
        ["git", *who, *words], cwd=folder, input=given, capture_output=True, check=True
    )
    return done.stdout.decode(errors="surrogateescape")


def fill(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def repository(files=None, folder="repo"):
    fill(folder, {"calc.py": CALC, "test_calc.py": TESTS} if files is None else files)
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Begin"]):
        git(folder, *words)
    return Path(folder).resolve()


def commits(folder, branch):
    return int(git(folder, "rev-list", "--count", f"main..{branch}"))


def edit(old, new, path="calc.py"):
    return f"edit(path={path!r}, old={old!r}, new={new!r})"


def write(path, text):
    return f"write(path={path!r}, text={text!r})"


def patch(*actions):
    return {"reasoning": "", "actions": [*actions]}


def prefixed(code):
    """A patch that leaves the bug, and runs this on import."""
    return patch(write("calc.py", f"{code}\n{CALC}"))


RIGHT, WRONG = patch(edit("a - b", "a + b")), patch(edit("a - b", "a * b"))
