"""A git repository that lasts for one job."""

import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tachava.jobs.code.git import Repository
from tachava.jobs.code.runner import Runner
from tachava.sandbox.process import sandbox

UNITTEST = f"{sys.executable} -S -m unittest"


def git(folder: Path, *words: str) -> str:
    who = ["-c", "user.name=user", "-c", "user.email=user@localhost"]
    return subprocess.check_output(["git", *who, *words], cwd=folder, text=True)


@contextmanager
def repository(files: Mapping[str, str]) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, "utf-8")
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
            git(Path(folder), *words)
        yield Path(folder)


def case_file(imports: str, *bodies: str) -> str:
    """A test for each statement."""
    methods = (f"\n    def test_{n}(self):\n        {body}\n" for n, body in enumerate(bodies, 1))
    return f"import unittest\n\n{imports}\n\n\nclass Cases(unittest.TestCase):{''.join(methods)}"


def passes(files: dict[str, str]) -> bool:
    """In the sandbox, since the code is a model's."""
    with repository(files) as repo:
        runner = Runner(Repository(str(repo)), UNITTEST, sandbox(True), (), threading.Event())
        outcome = runner.run("HEAD", {}, 5).outcome
    return outcome["ok"] and outcome["listed"]
