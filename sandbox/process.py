"""Runs a shell command on a copy of a folder, with no network and no sight of the user's files.

Of the rest of this machine, the command may read programs and libraries, but no data.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..state.errors import Cancelled, InputError
from .toolchains import homes, system

MEMORY_GIB, FILE_GIB = 4, 1
MOST_OUTPUT = 32 * 2**20
_POLL = 0.005

_LIMITS = f"ulimit -d {MEMORY_GIB * 2**20} 2>/dev/null; ulimit -f {FILE_GIB * 2**21}; ulimit -c 0"
# In a namespace of its own, signal 0 to -1 finds every other process. They get a second to end.
_WATCHED = (
    'sh -c "$1"; status=$?; for _ in 1 2 3 4 5 6 7 8 9 10; do '
    'kill -0 -1 2>/dev/null || exit $status; sleep 0.1; done; echo "$2"; exit $status'
)
_OPT_OUT = (
    "To run the models' code with all your rights instead, give --no-sandbox "
    "(in a task file or in Python, sandbox: false)."
)

_VARIABLES = (
    "PATH LANG LC_ALL LC_CTYPE TZ USER VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION "
    "JAVA_HOME GOROOT"
)
# What tools write into node_modules. A run makes its own.
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")


@dataclass(frozen=True)
class Place:
    """Where a command runs. It can write only to `copy`, `tmp` and `home` in `scratch`."""

    scratch: Path
    original: Path  # that the copy stands in for
    cwd: str  # within it
    lent: Sequence[str]  # paths in the original that the copy may read
    tools: Sequence[str]  # other paths that it may read


@dataclass(frozen=True)
class Ran:
    status: int | None  # None if it had to be ended
    output: str
    left_children: bool
    seconds: float


def _lent(place: Place, paths: Sequence[str]) -> Iterator[Path]:
    """What to put into the copy so that it can read these paths, from its top.

    Tools write beside the packages in node_modules, so the copy gets a folder of its own, and the
    packages one by one. Links are made anew, so that one to a workspace leads into the copy.
    """

    def entries(folder: Path) -> Iterator[Path]:
        (place.scratch / "copy" / folder).mkdir(parents=True, exist_ok=True)
        for entry in (place.original / folder).iterdir():
            if entry.is_symlink():
                (place.scratch / "copy" / folder / entry.name).symlink_to(entry.readlink())
            elif entry.name.startswith("@") and any(map(Path.is_symlink, entry.glob("*"))):
                yield from entries(folder / entry.name)
            elif entry.name not in _NODE_CACHES:
                yield folder / entry.name

    for path in map(Path, paths):
        is_split = path.name == "node_modules" and (place.original / path).is_dir()
        yield from entries(path) if is_split else [path]


class Unconfined:
    """Runs a command with no sandbox. Only its environment is cleared."""

    side_by_side = False  # tests may share ports and files

    def tmp(self, place: Place) -> str:
        """The folder `tmp`, as the command knows it."""
        return str(place.scratch / "tmp")

    def _prepared(self, place: Place, command: str, mark: str) -> tuple[list[str], dict[str, str]]:
        copy = place.scratch / "copy"
        for path in _lent(place, place.lent):
            with suppress(OSError):
                (copy / path).rmdir()  # a submodule's
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            (copy / path).symlink_to(place.original / path)
        # Ahead of an editable install, which points at the original.
        roots = os.pathsep.join(str(copy / place.cwd / name) for name in ("", "src"))
        own = {"HOME": str(place.scratch / "home"), "PYTHONPATH": roots}
        return ["/bin/sh", "-c", f'{_LIMITS}; exec sh -c "$1"', "sh", command], own

    def run(
        self,
        command: str,
        place: Place,
        variables: Mapping[str, str],
        seconds: float,
        stop: threading.Event,
    ) -> Ran:
        mark, began = secrets.token_hex(8), time.monotonic()
        words, own = self._prepared(place, command, mark)
        with (place.scratch / "output").open("a+b") as log:
            process = subprocess.Popen(
                words,
                cwd=place.scratch / "copy" / place.cwd,
                env={**environment(), "TMPDIR": self.tmp(place), **own, **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                while process.poll() is None and time.monotonic() - began < seconds:
                    if stop.wait(_POLL):
                        raise Cancelled
                    if os.fstat(log.fileno()).st_size > MOST_OUTPUT:
                        break
                status, took = process.returncode, time.monotonic() - began
                has_survivors = status is not None and self._has_survivors(process.pid)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log.seek(max(0, os.fstat(log.fileno()).st_size - MOST_OUTPUT))
            output = log.read(MOST_OUTPUT).decode(errors="replace")
        return Ran(status, output.replace(f"{mark}\n", ""), has_survivors or mark in output, took)

    def _has_survivors(self, group: int) -> bool:
        with suppress(ProcessLookupError, PermissionError):
            for _ in range(10):
                os.killpg(group, 0)
                time.sleep(0.1)
            return True
        return False


class Seatbelt(Unconfined):
    """macOS's `sandbox-exec`. The last rule that matches holds."""

    def _prepared(self, place: Place, command: str, mark: str) -> tuple[list[str], dict[str, str]]:
        words, own = super()._prepared(place, command, mark)
        readable = [*place.tools, *(place.original / path for path in place.lent)]
        rules = [
            *(("deny file-read-data", path) for path in (*homes(), "/Volumes", place.original)),
            *(("allow file-read-data", path) for path in readable),
            *(("allow file-read-data file-write*", path) for path in ("/dev", place.scratch)),
        ]
        profile = "(version 1)(allow default)(deny network* file-write* appleevent-send lsopen)"
        profile += "(deny signal)(allow signal (target same-sandbox))"
        profile += "".join(
            f'({rule} (subpath (param "P{n}")))' for n, (rule, _) in enumerate(rules)
        )
        paths = (f"-DP{n}={os.path.realpath(path)}" for n, (_, path) in enumerate(rules))
        return ["/usr/bin/sandbox-exec", *paths, "-p", profile, *words], own


@dataclass(frozen=True)
class Bubblewrap(Unconfined):
    """Linux's `bwrap`. The copy is mounted over the original, so that paths to it work."""

    program: str
    side_by_side = True

    def tmp(self, place: Place) -> str:
        return "/tmp"

    def isolation_arguments(self) -> list[str]:
        words = [self.program, "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        return words + [word for path in system() for word in ("--ro-bind-try", path, path)]

    def _prepared(self, place: Place, command: str, mark: str) -> tuple[list[str], dict[str, str]]:
        home, *others = homes() or ["/home"]
        words = [*self.isolation_arguments(), "--bind", place.scratch / "tmp", "/tmp"]
        words += [word for path in others for word in ("--tmpfs", path)]
        words += ["--bind", place.scratch / "home", home]
        words += [word for path in place.tools for word in ("--ro-bind-try", path, path)]
        words += ["--bind", place.scratch / "copy", place.original]
        overlaid = [name for name in place.lent if self._can_overlay(place.original / name)]
        for path in (place.original / name for name in overlaid):
            words += ["--overlay-src", path, "--tmp-overlay", path]
        rest = [name for name in place.lent if name not in overlaid]
        for path in (place.original / name for name in _lent(place, rest)):
            words += ["--ro-bind-try", path, path]
        words += ["--remount-ro", "/", "--chdir", place.original / place.cwd]
        words += ["/bin/sh", "-c", f"{_LIMITS}; {_WATCHED}", "sh", command, mark]
        return [*map(str, words)], {"HOME": home}

    def _can_overlay(self, path: Path) -> bool:
        """One overlay is much quicker than a mount for each package, but old systems have none."""
        words = ("--overlay-src", str(path), "--tmp-overlay", "/tried")
        return path.name == "node_modules" and not _refusal(self.program, *words)

    def _has_survivors(self, group: int) -> bool:
        return False


@cache
def _refusal(program: str, *options: str) -> str | None:
    words = [*Bubblewrap(program).isolation_arguments(), *options, "/bin/sh", "-c", ":"]
    tried = subprocess.run(words, capture_output=True, text=True, env={}, check=False)
    return tried.stderr.strip() or "it gave no reason" if tried.returncode else None


def sandbox(wanted: bool) -> Unconfined:
    if os.name != "posix":
        raise InputError("Code jobs need Linux or macOS. On Windows, run tachava in WSL 2.")
    if not wanted:
        return Unconfined()
    if sys.platform == "darwin":
        return Seatbelt()
    if (program := shutil.which("bwrap")) is None:
        raise InputError(
            "Code jobs run in a sandbox, and none is installed. Install bubblewrap, as with "
            f"`sudo apt install bubblewrap` or `sudo dnf install bubblewrap`. {_OPT_OUT}"
        )
    if why := _refusal(program):
        raise InputError(
            f"The sandbox, bubblewrap, cannot start ({why}). It needs user namespaces, which "
            f"Docker and AppArmor may forbid. {_OPT_OUT}"
        )
    return Bubblewrap(program)


def environment() -> dict[str, str]:
    kept = {name: os.environ[name] for name in _VARIABLES.split() if name in os.environ}
    return {**kept, "TERM": "dumb", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
