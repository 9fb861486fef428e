"""Checks what a user installs: the wheel's files, and a task run from the wheel and from a git URL.

It works on a copy of the tracked files, so that nothing else in the checkout can reach the wheel.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent
# Neither the developer's settings nor those of a git hook may reach the copy.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("GIT_", "LANGCHAIN_", "LANGSMITH_", "PYTHON", "TACHAVA_"))
}
STEPS = ["Add 10", "Multiply by 2", "Subtract 5"]


def call(*command: str | Path, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        words = " ".join(map(str, command))
        sys.exit(f"{words} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def copy_tracked(source: Path) -> list[str]:
    listed = call("git", "ls-files", "-z", cwd=ROOT).split("\0")
    tracked = [name for name in listed if (ROOT / name).is_file()]
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    git = ["git", "-c", "user.name=check", "-c", "user.email=check@localhost"]
    call(*git, "init", cwd=source)
    call(*git, "add", "--force", ".", cwd=source)
    call(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Copy", cwd=source)
    return tracked


def belongs(name: str, tracked: list[str]) -> bool:
    """Judged by the tree and not by pyproject.toml, whose list of packages is what may be wrong."""
    top, *below = PurePosixPath(name).parts
    return f"{top}/__init__.py" in tracked if below else top.endswith(".py") or top == "py.typed"


def check_files(wheel: Path, tracked: list[str]) -> None:
    wanted = {f"tachava/{name}" for name in tracked if belongs(name, tracked)}
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    faults = [f"  missing: {name}" for name in sorted(wanted - held)]
    faults += [f"  stray: {name}" for name in sorted(held - wanted)]
    if faults:
        sys.exit(
            "\n".join(["The wheel is wrong. See [tool.setuptools] in pyproject.toml.", *faults])
        )
    print(f"The wheel holds the package's {len(held)} files, and nothing else.", flush=True)


def check_install(what: str, requirement: str | Path, folder: Path) -> None:
    venv.create(folder / "venv", symlinks=True)
    programs = folder / "venv/bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile"]
    call(*pip, "--constraint", ROOT / "constraints.txt", requirement, cwd=folder)
    (folder / "task.json").write_text(json.dumps({"state": {"value": 0}, "steps": STEPS}))
    flags = ["--model", "sim:error=0", "--db", "runs.db", "--json"]
    run = json.loads(call(programs / "tachava", "run", "-f", "task.json", *flags, cwd=folder))
    if (run["status"], run["result"]) != ("succeeded", {"value": 15}):
        sys.exit(f"Installed from {what}, the task should give 15, and gave {run}")
    recorded = "import importlib.metadata as m; print('tachava', m.version('tachava'))"
    printed = call(programs / "tachava", "--version", cwd=folder)
    if printed != call(programs / "python", "-c", recorded, cwd=folder):
        sys.exit(f"Installed from {what}, --version disagrees with the metadata: {printed}")
    print(f"Installed from {what} into a new environment, it solves a task.", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        source = scratch / "source"
        tracked = copy_tracked(source)
        # `build` makes the wheel from the source archive, which checks that too.
        call(sys.executable, "-m", "build", "--outdir", "dist", source, cwd=scratch)
        (wheel,) = scratch.glob("dist/*.whl")
        check_files(wheel, tracked)
        check_install("the wheel", wheel, scratch / "wheel")
        check_install("a git URL", f"git+{source.as_uri()}", scratch / "git")


if __name__ == "__main__":
    main()
