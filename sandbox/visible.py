"""Lists what a sandboxed command may read of this machine: programs and libraries, not data."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store")
_ETC = (
    "alternatives ld.so.* passwd group hosts nsswitch.conf localtime timezone os-release "
    "mime.types protocols services fonts ssl/certs ssl/openssl.cnf python3* java* perl php R"
)
# What the programs in a `bin` folder need from beside it.
_BESIDE = "lib lib64 libexec include pyvenv.cfg versions version conf jmods pkg"
_VARIABLES = (
    "PATH LANG LC_ALL LC_CTYPE TZ USER VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION "
    "JAVA_HOME GOROOT"
)


@cache
def system() -> list[str]:
    return [*_SYSTEM, *(path for name in _ETC.split() for path in glob.glob(f"/etc/{name}"))]


def homes() -> list[str]:
    """The one that HOME names, and the account's own."""
    import pwd

    found = [os.path.expanduser("~")]
    with suppress(KeyError):
        found.append(pwd.getpwuid(os.getuid()).pw_dir)
    paths = dict.fromkeys(os.path.abspath(path) for path in found if os.path.isdir(path))
    return [path for path in paths if path != "/"]


def environment() -> dict[str, str]:
    kept = {name: os.environ[name] for name in _VARIABLES.split() if name in os.environ}
    return {**kept, "TERM": "dumb", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def _is_private(path: Path) -> bool:
    """Whether it is, or holds, a home or the temporary folder."""
    real = path.resolve()
    return any(Path(own).resolve().is_relative_to(real) for own in (*homes(), "/tmp"))


def toolchains(programs: Iterable[Path]) -> list[str]:
    """The folders of PATH and of these programs, wherever their links lead."""
    folders = [Path(p) for p in os.environ.get("PATH", "").split(os.pathsep) if os.path.isabs(p)]
    for link in [*programs, *(folder / "python3" for folder in folders)]:
        while link.is_file():
            folders += [link.parent, link.parent.resolve()]
            if not link.is_symlink():
                break
            link = Path(os.path.abspath(link.parent.resolve() / link.readlink()))
    found: list[Path] = []
    for folder in dict.fromkeys(folders):
        found.append(folder)
        if folder.name in ("bin", "shims") and not _is_private(folder.parent):
            found += [folder.parent / name for name in _BESIDE.split()]
    usable = {path for path in found if path.exists() and not _is_private(path)}
    outer = {*usable, *map(Path, _SYSTEM)}
    return sorted(str(p) for p in usable if str(p) not in _SYSTEM and outer.isdisjoint(p.parents))
