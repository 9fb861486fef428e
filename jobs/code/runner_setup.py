"""Sets up one run of the tests, so that each runner finds its packages and lists its tests."""

import os
import shutil
from collections.abc import Set
from pathlib import Path

from ...sandbox import toolchains

# In a run's scratch folder.
OWN = "tmp/.tachava"
REPORTS = f"{OWN}/reports"
_LAUNCHERS = Path(__file__).with_name("launchers")
_GO_TELEMETRY = (".config/go/telemetry/mode", "Library/Application Support/go/telemetry/mode")


class RunnerSetup:
    """What the runners need, given the `names` of the repository's files and the command's words.

    The user's package caches hold private code, so only a project in that language may read them.
    """

    def __init__(self, names: Set[str]) -> None:
        self._rust = toolchains.rust() if {"Cargo.toml", "cargo", "rustc"} & names else None
        self._go = toolchains.go() if {"go.mod", "go"} & names else None
        self._node = toolchains.corepack() if "package.json" in names else None
        self._found = [found for found in (self._rust, self._go, self._node) if found]
        self._launched = [name for name in ("node", "cargo", "go") if shutil.which(name)]
        self.readable = [str(path) for found in self._found for path in found.readable]

    def build_caches(self, cwd: str) -> list[str]:
        """The folders in the scratch folder that spare a later run most of its compiling."""
        return [f"copy/{cwd}target"] * bool(self._rust) + [f"{OWN}/go-build"] * bool(self._go)

    def prepare(self, scratch: Path, tmp: str) -> dict[str, str]:
        """Write a run's own files, and return its variables. `tmp` is as the command knows it."""
        folder, own = scratch / OWN, f"{tmp}/{Path(OWN).name}"
        for name in ("reports", "bin", "cargo"):
            (folder / name).mkdir(parents=True)
        for name in ("preload.cjs", "reporter.cjs", "launch.sh"):
            (folder / name).write_bytes((_LAUNCHERS / name).read_bytes())
        (folder / "launch.sh").chmod(0o700)
        for name in self._launched:
            (folder / "bin" / name).symlink_to("../launch.sh")
        variables = {name: value for own in self._found for name, value in own.variables.items()}
        variables |= {
            "PATH": f"{own}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "PYTEST_ADDOPTS": f"--junitxml='{own}/reports/pytest.xml' "
            "--continue-on-collection-errors --tb=short",
            "NODE_OPTIONS": f'--require "{own}/preload.cjs"',
            # With no network, a download would be retried until the time is up.
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
        }
        if self._rust:
            # Cargo takes locks in its home, and the user's holds credentials.
            home = toolchains.cargo_home()
            (folder / "cargo/config.toml").write_text(toolchains.cargo_config(home), "utf-8")
            for path in self._rust.readable:
                if path.parent == home:
                    (folder / "cargo" / path.name).symlink_to(path)
            variables |= {
                "CARGO_HOME": f"{own}/cargo",
                "CARGO_NET_OFFLINE": "true",
                "CARGO_INCREMENTAL": "0",
                "CARGO_TERM_COLOR": "never",
                "RUSTUP_AUTO_INSTALL": "0",
            }
        if self._go:
            # Its process would outlive the tests.
            for path in (scratch / "home" / name for name in _GO_TELEMETRY):
                path.parent.mkdir(parents=True)
                path.write_text("off")
            variables |= {
                "GOCACHE": f"{own}/go-build",
                "GOPROXY": "off",
                "GOFLAGS": f"-v -count=1 {variables.get('GOFLAGS', '')}",
            }
        return variables
