"""Runs the user's test command on a fresh copy of a commit, and reads the runner's report."""

import os
import re
import secrets
import shutil
import stat
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ...sandbox.process import MOST_OUTPUT, Place, Ran, Unconfined
from ...sandbox.toolchains import program_folders
from .git import SUBMODULE, Repository, write_files
from .patch_limits import words_of
from .reports.outcome import outcome_of
from .runner_setup import REPORTS, RunnerSetup
from .trials import SuiteOutcome

INSTALLED = (".venv", "venv", "node_modules")
_BUILT = (".so", ".dylib", ".node", "_version.py")
# A build must be free to write these, and what they hold is of the checkout's code.
_OUTPUT = re.compile(
    r".*cache_*|build|dist|target|out|obj|bin|coverage|htmlcov"
    r"|\.(hypothesis|tox|nox|gradle|next|nyc_output|vitest)"
)

RESULTS = "probe.txt"
SECONDS_EACH = 1

_CODE = """

import unittest as _unittest


class Test{name}(_unittest.TestCase):
    def test_{name}(self):
        import os, signal

        def late(*_):
            raise TimeoutError

        for code in ["", *{programs!a}]:
            try:
                signal.signal(signal.SIGALRM, late)
                signal.setitimer(signal.ITIMER_REAL, {seconds})
                exec(code, dict(globals()))
                said = "1"
            except BaseException:
                said = "0"
            signal.setitimer(signal.ITIMER_REAL, 0)
            with open(os.path.join({folder!a}, {results!a}), "a") as file:
                file.write(said)
        self.assertEqual(1, 2)
"""


def _remove(folder: Path) -> None:
    """Remove a copy, even if a test has taken away the right to write to it."""
    for above, names, _ in os.walk(folder):
        for path in (Path(above, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _copies() -> Path:
    (folder := user_cache_path("tachava") / "copies").mkdir(0o700, parents=True, exist_ok=True)
    return folder


def _sweep() -> None:
    """Remove the copies of jobs that were killed, which no lock is held on."""
    for lock in _copies().glob("*.lock"):
        with suppress(Timeout, OSError), FileLock(lock, timeout=0):
            _remove(lock.with_suffix(""))
            lock.unlink()


@contextmanager
def _scratch() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(dir=_copies()))
    lock = folder.with_suffix(".lock")
    with FileLock(lock.with_suffix(".new")):
        lock.with_suffix(".new").rename(lock)  # so that no sweep finds it before it is held
        try:
            for name in ("copy", "tmp", "home"):
                (folder / name).mkdir()
            yield folder
        finally:
            _remove(folder)
            lock.unlink(missing_ok=True)


def _untracked_dependencies(repository: Repository) -> list[str]:
    """The untracked paths that the tests may need. No lone file such as .env is among them."""
    others = repository.untracked(ignored=False)
    found = [path for path in others if Path(path).name in INSTALLED]
    for path in repository.untracked(ignored=True):
        is_folder = path.endswith("/") or Path(path).name in INSTALLED
        if path.endswith(_BUILT) or (is_folder and not _OUTPUT.fullmatch(Path(path).name)):
            found += [path] * (path not in others)
    tree = repository.tree(repository.head)
    found += [repository.prefix + path for path, (mode, _) in tree.items() if mode == SUBMODULE]
    paths = {*map(Path, found)}
    return sorted(str(path) for path in paths if paths.isdisjoint(path.parents))


def _files(scratch: Path, ending: str) -> dict[Path, tuple[int, int]]:
    """Regular files only, since the command chose what these are."""
    found = {}
    for above, _, names in os.walk(scratch):
        for path in (Path(above, name) for name in names if name.endswith(ending)):
            about = path.lstat()
            if stat.S_ISREG(about.st_mode) and about.st_size <= MOST_OUTPUT:
                found[path] = about.st_mtime_ns, about.st_size
    return found


@dataclass(frozen=True)
class Probe:
    """A test that is added to the copy of a Python test file, and that must fail.

    If it passes, or goes unreported, a patch has tampered with the runner. The probe also carries
    the advocates' tests, so that they run with the user's command and the file's own imports.
    """

    path: str
    programs: Sequence[str] = ()
    name: str = field(default_factory=lambda: f"z{secrets.token_hex(4)}")

    def code(self, tmp: str) -> str:
        own = {"name": self.name, "programs": [*self.programs], "seconds": SECONDS_EACH}
        return _CODE.format(**own, folder=tmp, results=RESULTS)

    def failed_in(self, outcome: SuiteOutcome) -> bool:
        return any(self.name in test for test in outcome["failed"])


@dataclass(frozen=True)
class SuiteRun:
    """One run of the test command."""

    outcome: SuiteOutcome
    ran: Ran
    began: bool  # whether a probe ran
    probed: list[bool]  # whether each of a probe's programs passed
    owes_report: bool  # a runner was started that lists its tests


class Runner:
    """Runs one test command in the sandbox, each time on a copy of its own."""

    def __init__(
        self,
        repository: Repository,
        command: str,
        sandbox: Unconfined,
        readable: Sequence[str],
        stop: threading.Event,
    ) -> None:
        _sweep()
        self._repository, self._command, self._stop = repository, command, stop
        self.sandbox, self.mounted, top = (
            sandbox,
            _untracked_dependencies(repository),
            repository.top,
        )
        words = [os.path.expanduser(word) for word in words_of(command)]
        programs = [Path(shutil.which(word) or repository.folder / word) for word in words]
        programs += [top / path / "bin/python" for path in self.mounted]
        found = program_folders(p for p in programs if os.path.isfile(p) and os.access(p, os.X_OK))
        tools = [path for path in found if not Path(path).is_relative_to(top)]
        self._setup = RunnerSetup({*map(os.path.basename, [*repository.tracked(), *words])})
        tools += [*self._setup.readable, *readable]
        self._place = Place(top, top, repository.prefix, self.mounted, tools)
        self._built: Path | None = None

    def _keep_build(self, scratch: Path) -> None:
        """Keep what a run of the user's own code has compiled, for as long as the runner lives."""
        caches = self._setup.build_caches(self._place.cwd)
        if not (found := [name for name in caches if (scratch / name).is_dir()]):
            return
        held = ExitStack()
        weakref.finalize(self, held.close)
        kept = held.enter_context(_scratch())
        for name in found:
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).rename(kept / name)
        self._built = kept

    def _restore_build(self, scratch: Path) -> None:
        """Each run gets a copy, so that none sees what another candidate has built."""
        if built := self._built:
            for name in self._setup.build_caches(self._place.cwd):
                with suppress(OSError):  # it is compiled again
                    shutil.copytree(built / name, scratch / name, symlinks=True)

    def run(
        self,
        commit: str,
        texts: Mapping[str, str | None],
        seconds: float,
        probe: Probe | None = None,
        screen: Callable[[str], str] = str,
        modes: Mapping[str, str] | None = None,
    ) -> SuiteRun:
        """Run the tests with new `texts` for some files. `screen` masks secrets in the output."""
        with _scratch() as scratch:
            place = replace(self._place, scratch=scratch)
            self._repository.check_out(commit, scratch)
            folder, tmp = scratch / "copy" / place.cwd, self.sandbox.tmp(place)
            write_files(folder, texts, modes or {})
            if probe:
                with (folder / probe.path).open("a") as file:
                    file.write(probe.code(tmp))
            variables = self._setup.prepare(scratch, tmp)
            self._restore_build(scratch)
            before = _files(scratch / "copy", ".xml")
            ran = self.sandbox.run(self._command, place, variables, seconds, self._stop)
            new = [p for p, mark in _files(scratch, ".xml").items() if before.get(p) != mark]

            def relative(text: str) -> str:
                for own in (folder, self._repository.folder):
                    text = text.replace(f"{own}{os.sep}", "")
                return text

            reports = (p for p in _files(scratch / "tmp", "") if p.parent == scratch / REPORTS)
            asked = {p.name: relative(p.read_text("utf-8", "replace")) for p in sorted(reports)}
            written = [path.read_bytes() for path in sorted(new)]
            outcome = outcome_of(ran.status == 0, relative(ran.output), asked, written, screen)
            results = _files(scratch / "tmp", RESULTS) if probe else ()
            said = b"".join(map(Path.read_bytes, results))
            if commit == self._repository.head and not (texts or probe or self._built):
                self._keep_build(scratch)
        programs = range(len(probe.programs) if probe else 0)
        probed = [said[n + 1 : n + 2] == b"1" for n in programs]
        return SuiteRun(outcome, ran, bool(said), probed, bool(asked))
