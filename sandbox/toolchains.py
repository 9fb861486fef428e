"""Finds what a sandboxed command may read of this machine: programs, libraries and packages.

A toolchain's folder in the user's home may hold credentials, so only its parts are named.
"""

import glob
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_config_path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store")
_ETC = (
    "alternatives ld.so.* passwd group hosts nsswitch.conf localtime timezone os-release "
    "mime.types protocols services fonts ssl/certs ssl/openssl.cnf python3* java* perl php R"
)
# What the programs in a `bin` folder need from beside it.
_BESIDE = "lib lib64 libexec include pyvenv.cfg versions version conf jmods pkg"
# Programs that a script or a Makefile may start, without the command naming them.
_STARTED = ("python3", "node", "npm", "npx", "cargo", "go")
_GO_SETTINGS = ("GOPATH", "GOMODCACHE", "GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "CGO_ENABLED")
# Where packages come from and how they are built. No token, variable or folder to write to.
_CARGO_SETTINGS = re.compile(
    r"(source|target|profile|patch|alias|resolver|unstable)\..*|registries\.[^.]+\.index"
    r"|build\.(rustflags|rustdocflags|target|jobs)"
)
_LOGIN = re.compile(r"https?://[^/\s]*@")


@dataclass(frozen=True)
class Toolchain:
    """The paths that a language's tools read, and the variables that lead them there."""

    readable: Sequence[Path]
    variables: Mapping[str, str]


@cache
def system() -> list[str]:
    return [*_SYSTEM, *(path for name in _ETC.split() for path in glob.glob(f"/etc/{name}"))]


def homes() -> list[str]:
    """The home folder that HOME names, and the account's own."""
    import pwd

    found = [os.path.expanduser("~")]
    with suppress(KeyError):
        found.append(pwd.getpwuid(os.getuid()).pw_dir)
    paths = dict.fromkeys(os.path.abspath(path) for path in found if os.path.isdir(path))
    return [path for path in paths if path != "/"]


def _is_private(path: Path) -> bool:
    """Whether the path is, or holds, a home or the temporary folder."""
    real = path.resolve()
    return any(Path(own).resolve().is_relative_to(real) for own in (*homes(), "/tmp"))


def program_folders(programs: Iterable[Path]) -> list[str]:
    """The folders of PATH and of these programs, wherever their links lead."""
    folders = [Path(p) for p in os.environ.get("PATH", "").split(os.pathsep) if os.path.isabs(p)]
    for link in [*programs, *(folder / name for folder in folders for name in _STARTED)]:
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
            found += [folder.parent] * (folder.parent / "src/runtime/runtime.go").exists()
    usable = {path for path in found if path.exists() and not _is_private(path)}
    outer = {*usable, *map(Path, _SYSTEM)}
    return sorted(str(p) for p in usable if str(p) not in _SYSTEM and outer.isdisjoint(p.parents))


def _folder(variable: str, default: str) -> Path:
    return Path(os.path.abspath(os.environ.get(variable) or os.path.expanduser(default)))


def _present(*paths: Path) -> list[Path]:
    return [path for path in paths if path.exists() and not _is_private(path)]


def corepack() -> Toolchain:
    """Where node keeps yarn and pnpm."""
    home = _folder("COREPACK_HOME", f"{_folder('XDG_CACHE_HOME', '~/.cache')}/node/corepack")
    return Toolchain(_present(home), {"COREPACK_HOME": str(home), "COREPACK_ENABLE_NETWORK": "0"})


def cargo_home() -> Path:
    return _folder("CARGO_HOME", "~/.cargo")


def rust() -> Toolchain:
    rustup, cargo = _folder("RUSTUP_HOME", "~/.rustup"), cargo_home()
    paths = (rustup / "toolchains", rustup / "settings.toml", cargo / "registry", cargo / "git")
    kept = {n: os.environ[n] for n in ("RUSTUP_TOOLCHAIN", "RUSTFLAGS") if n in os.environ}
    return Toolchain(_present(*paths), {**kept, "RUSTUP_HOME": str(rustup)})


def cargo_config(home: Path) -> str:
    """The settings of a cargo home that a build needs, as TOML."""

    def lines(table: Mapping[str, object], *above: str) -> Iterator[str]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from lines(value, *above, key)
            elif _CARGO_SETTINGS.fullmatch(".".join((*above, key))):
                if above[0] in ("source", "patch") and key in (
                    "directory",
                    "local-registry",
                    "path",
                ):
                    value = str(home.parent / str(value))
                *keys, text = (json.dumps(x, ensure_ascii=False) for x in (*above, key, value))
                yield f"{'.'.join(keys)} = {text}\n"

    for name in ("config", "config.toml"):
        with suppress(OSError, ValueError):
            settings = tomllib.loads((home / name).read_text("utf-8"))
            return "".join(line for line in lines(settings) if not _LOGIN.search(line))
    return ""


def go() -> Toolchain:
    """Go's settings come from variables, or from the file that `go env -w` writes."""
    given: dict[str, str] = {}
    with suppress(OSError, ValueError):
        text = _folder("GOENV", str(user_config_path("go") / "env")).read_text("utf-8")
        given = dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
    own = {name: value for name in _GO_SETTINGS if (value := os.getenv(name) or given.get(name))}
    first = Path(own.setdefault("GOPATH", os.path.expanduser("~/go")).split(os.pathsep)[0])
    modules = Path(own.setdefault("GOMODCACHE", str(first / "pkg/mod")))
    return Toolchain(_present(modules, first / "pkg/sumdb"), own)
