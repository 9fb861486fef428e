"""Reads and commits to the user's repository, without using its index, checkout or hooks."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ...state.errors import InputError, PauseRun

LINK, SUBMODULE, FILE = "120000", "160000", "100644"
# In bytes: the largest file that is read as text, and how much is fetched at once to be searched.
LARGEST_FILE, _BATCH = 10 << 20, 32 << 20
_QUIET = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.sparseCheckout": "false",
    "core.quotePath": "false",
    "submodule.recurse": "false",
}
_AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "tachava"), ("EMAIL", "tachava@localhost"))
}
_PLAIN_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv")


def _git(
    folder: Path, *words: object, given: bytes = b"", may_fail: bool = False, **env: str
) -> bytes:
    kept = {k: v for k, v in os.environ.items() if k.startswith("GIT_CONFIG") or k[:4] != "GIT_"}
    done = subprocess.run(
        ["git", *(w for pair in _QUIET.items() for w in ("-c", "=".join(pair))), *map(str, words)],
        cwd=folder,
        input=given,
        capture_output=True,
        env={**kept, **_AUTHOR, "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **env},
        start_new_session=True,  # so that Ctrl-C leaves no lock behind
        check=False,
    )
    if done.returncode and not may_fail:
        why = " ".join(done.stderr.decode(errors="replace").split())
        raise InputError(f"git fails in {folder}: {why}")
    return done.stdout


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def write_files(folder: Path, texts: Mapping[str, str | None], modes: Mapping[str, str]) -> None:
    """Change a copy of a commit as `Repository.commit` would change the commit."""
    for name, text in texts.items():
        path = folder / name
        if text is None:
            path.unlink()
            # Git has no empty folders, and Python would take one for a package.
            while (path := path.parent) != folder and not any(path.iterdir()):
                path.rmdir()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="surrogateescape"))
        if name in modes:
            path.chmod(int(modes[name][-3:], 8))


class Repository:
    """A git repository. Paths are relative to `folder`, which may lie below the top."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).resolve()
        if shutil.which("git") is None:
            raise InputError("Code jobs need git, and it is not installed.")
        if not self.folder.is_dir():
            raise InputError(f"There is no folder {folder}.")
        how = "Make it one with `git init`, `git add .` and `git commit`, or name another."
        try:
            self.top = Path(self._said("rev-parse", "--show-toplevel"))
        except InputError as error:
            if "not a git repository" not in str(error):
                raise
            raise InputError(f"{folder} is not a git repository. {how}") from None
        self.prefix = self._said("rev-parse", "--show-prefix")
        self.tree = lru_cache(maxsize=4)(self._tree)
        self.blob = lru_cache(maxsize=256)(partial(_git, self.folder, "cat-file", "blob"))
        self.head = self.tip("HEAD")
        if not (self.head and self.tree(self.head)):
            raise InputError(f"{folder} is not a git repository with a commit of its files. {how}")

    def _said(self, *words: object, may_fail: bool = False) -> str:
        return os.fsdecode(_git(self.folder, *words, may_fail=may_fail)).removesuffix("\n")

    def tip(self, ref: str) -> str:
        return self._said("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}", may_fail=True)

    def _tree(self, commit: str) -> dict[str, tuple[str, str]]:
        """The mode and the object of each file."""
        listed = (
            line.split("\t", 1) for line in _names(_git(self.folder, "ls-tree", "-rz", commit))
        )
        return {path: (about.split()[0], about.split()[2]) for about, path in listed}

    def untracked(self, *, ignored: bool) -> list[str]:
        """The untracked paths, from the top. A folder ends with a slash, and covers its files."""
        words = ["ls-files", "-z", "--others", "--exclude-standard", "--directory"]
        return _names(_git(self.top, *words, *["--ignored"] * ignored))

    def tracked(self) -> list[str]:
        """The tracked paths, from the top."""
        return _names(_git(self.top, "ls-tree", "-rz", "--name-only", self.head))

    def encodings(self, commit: str) -> dict[str, str]:
        """The attribute `encoding` of each file that has it, as .gitattributes gives it."""
        given = b"".join(os.fsencode(f"{path}\0") for path in self.tree(commit))
        words = ("check-attr", "-z", "--stdin", "encoding", "working-tree-encoding")
        fields = os.fsdecode(_git(self.folder, *words, given=given)).split("\0")
        return {
            path: name
            for path, name, converted in zip(fields[::6], fields[2::6], fields[5::6], strict=False)
            # Git stores a file in UTF-8 if it converts it for the checkout.
            if name != "unspecified" and converted == "unspecified"
        }

    def has_changes(self) -> bool:
        return bool(self._said("status", "--porcelain", "--ignore-submodules", "."))

    def holding(self, commit: str, texts: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """The files that may hold one of the texts, in any case and encoding, with their bytes.

        `git grep` cannot read UTF-16. Without its zero bytes it spells ASCII as all others do.
        """
        clues = [max(re.split(r"[^ -~]", text), key=len).lower().encode() for text in texts]
        for path, data in self.files(commit):
            folded = data.replace(b"\0", b"").lower()
            if any(clue in folded for clue in clues):
                yield path, data

    def files(
        self, commit: str, is_wanted: Callable[[str], bool] = bool
    ) -> Iterator[tuple[str, bytes]]:
        """The path and the bytes of each regular file that is not too large to be read."""
        batches, total = dict[int, list[tuple[str, str, int]]](), 0
        for line in _names(_git(self.folder, "ls-tree", "-rzl", commit)):
            about, path = line.split("\t", 1)
            mode, _, name, size = about.split()
            if mode not in (LINK, SUBMODULE) and int(size) <= LARGEST_FILE and is_wanted(path):
                total += int(size)
                batches.setdefault(total // _BATCH, []).append((path, name, int(size)))
        for batch in batches.values():
            names = "".join(f"{name}\n" for _, name, _ in batch).encode()
            output, end = _git(self.folder, "cat-file", "--batch", given=names), -1
            for path, _, size in batch:
                start = output.index(b"\n", end + 1) + 1
                yield path, output[start : (end := start + size)]

    def check_out(self, commit: str, scratch: Path) -> None:
        """Write a commit to `scratch/copy`, as an ordinary folder."""
        words = (f"--work-tree={scratch / 'copy'}", "read-tree", "--reset", "-u", commit)
        _git(self.top, *words, GIT_INDEX_FILE=str(scratch / "index"))

    def modes(self, commit: str, moved: Mapping[str, str]) -> dict[str, str]:
        """The mode that each moved file keeps, by its new path."""
        return {new: self.tree(commit)[old][0] for new, old in moved.items()}

    def commit(
        self, parent: str, texts: Mapping[str, str | None], modes: Mapping[str, str], message: str
    ) -> str:
        """Commit the new texts of some files, on no branch as yet. A text of None deletes."""
        entries = b""
        for path, text in texts.items():
            mode, blob = self.tree(parent).get(path, (FILE, ""))
            if text is not None:
                data = text.encode(errors="surrogateescape")
                blob = _git(self.top, "hash-object", "-w", "--stdin", given=data).decode().strip()
            mode = "0" if text is None else modes.get(path, mode)
            entries += os.fsencode(f"{mode} {blob}\t{self.prefix}{path}\0")
        with TemporaryDirectory() as folder:
            own = os.path.join(folder, "index")
            _git(self.top, "read-tree", parent, GIT_INDEX_FILE=own)
            _git(self.top, "update-index", "-z", "--index-info", given=entries, GIT_INDEX_FILE=own)
            tree = _git(self.top, "write-tree", GIT_INDEX_FILE=own).decode().strip()
        words = ("commit-tree", "--no-gpg-sign", "-p", parent, tree)
        return _git(self.top, *words, given=message.encode()).decode().strip()

    def move(self, branch: str, old: str, new: str | None) -> None:
        """Set a branch from `old` to `new`, or delete it."""
        ref = f"refs/heads/{branch}"
        if f"branch {ref}" in self._said("worktree", "list", "--porcelain").split("\n"):
            raise PauseRun(f"The branch {branch} is checked out. Switch to another one first.")
        self._said("update-ref", *([ref, new] if new else ["-d", ref]), old)

    def patch(self, base: str, commit: str) -> bytes:
        return _git(self.top, *_PLAIN_DIFF, "--patch", "--binary", base, commit)
