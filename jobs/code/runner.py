"""One run of the user's test command, on a new copy of a commit."""

import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ...sandbox.process import MOST_OUTPUT, Place, Ran, Unconfined
from ...sandbox.visible import toolchains
from ...state.trials import Outcome
from .git import SUBMODULE, Repository
from .patch_limits import words_of
from .probe import RESULTS, Probe
from .reports import outcome_of

_REPORT = "report.xml"
INSTALLED = (".venv", "venv", "node_modules")
_BUILT = (".so", ".dylib", ".node", "_version.py")
# A build must be free to write these, and what they hold is of the checkout's code.
_OUTPUT = re.compile(r".*cache_*|build|dist|target|out|obj|bin|\.(hypothesis|tox|nox|gradle|next)")


def _remove(folder: Path) -> None:
    """A test may have taken away the right to write."""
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


def _lent(repository: Repository) -> list[str]:
    """What the tests may need and git does not hold. No lone file such as .env is among it."""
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
class Trial:
    outcome: Outcome
    ran: Ran
    began: bool  # whether a probe ran
    probed: list[bool]  # whether each of a probe's programs passed


class Runner:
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
        self.sandbox, self.lent, top = sandbox, _lent(repository), repository.top
        words = [os.path.expanduser(word) for word in words_of(command)]
        programs = [Path(shutil.which(word) or repository.folder / word) for word in words]
        programs += [top / path / "bin/python" for path in self.lent]
        found = toolchains(p for p in programs if os.path.isfile(p) and os.access(p, os.X_OK))
        tools = [path for path in found if not Path(path).is_relative_to(top)]
        self._place = Place(top, top, repository.prefix, self.lent, [*tools, *readable])

    def run(
        self,
        commit: str,
        texts: Mapping[str, str],
        seconds: float,
        probe: Probe | None = None,
        screen: Callable[[str], str] = str,
    ) -> Trial:
        """`screen` takes out of what the tests say all that must not be kept or shown."""
        with _scratch() as scratch:
            place = replace(self._place, scratch=scratch)
            self._repository.check_out(commit, scratch)
            folder, tmp = scratch / "copy" / place.cwd, self.sandbox.tmp(place)
            for path, text in texts.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(text.encode(errors="surrogateescape"))
            if probe:
                with (folder / probe.path).open("a") as file:
                    file.write(probe.code(tmp))
            options = f"--junitxml='{tmp}/{_REPORT}' --continue-on-collection-errors --tb=short"
            before = _files(scratch, ".xml")
            ran = self.sandbox.run(
                self._command, place, {"PYTEST_ADDOPTS": options}, seconds, self._stop
            )
            new = [p for p, mark in _files(scratch, ".xml").items() if before.get(p) != mark]
            reports = [p for p in new if p == scratch / "tmp" / _REPORT] or sorted(new)
            output = ran.output
            for own in (folder, self._repository.folder):
                output = output.replace(f"{own}{os.sep}", "")
            outcome = outcome_of(ran.status == 0, output, [*map(Path.read_bytes, reports)], screen)
            results = _files(scratch / "tmp", RESULTS) if probe else ()
            said = b"".join(map(Path.read_bytes, results))
        programs = range(len(probe.programs) if probe else 0)
        return Trial(outcome, ran, bool(said), [said[n + 1 : n + 2] == b"1" for n in programs])
