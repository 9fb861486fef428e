"""A commit's files, as workers read and patch them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ...state.errors import Illegal
from ...state.trials import Patch
from ..workbench import Unseen
from .actions import Call, calls_in, diff, edited, plain, written
from .encoding import NEW_FILE, TextFile, decoded, encoding_of, readable
from .git import LARGEST_FILE, LINK, SUBMODULE, Repository
from .guard import Guard
from .withheld import Secrets

# What a prompt has in place of text that it does not show.
_MARKER = re.compile(r"\[… [^\n\]]*left out …\]|--- The rest: read\(path=|\ufffd")


def headed(path: str, text: str) -> str:
    """A text under its file's name, as a prompt shows it."""
    return readable(f"--- {path}\n{text}").removesuffix("\n")


class Source:
    """`base` is the job's first commit."""

    def __init__(self, repository: Repository, base: str, guard: Guard, secrets: Secrets) -> None:
        self._repository, self._base = repository, base
        self._guard, self._secrets = guard, secrets
        self._encoding = lru_cache(maxsize=None)(lambda name: encoding_of(repository.blob(name)))

    def paths(self, commit: str) -> list[str]:
        return [path for path in self._repository.tree(commit) if not self._secrets.withholds(path)]

    def opened(self, given: str) -> str:
        """The path in its one spelling. Raises `Illegal` if workers may not use it."""
        self._secrets.require_open(path := self._guard.inside(given))
        return path

    def _file(self, commit: str, path: str) -> TextFile | None:
        """None if there is no such file."""
        tree = self._repository.tree(commit)
        if path not in tree:
            parts = path.split("/")
            is_under_file = any("/".join(parts[:n]) in tree for n in range(len(parts)))
            if path == "." or is_under_file or any(own.startswith(f"{path}/") for own in tree):
                raise Illegal(f"{path} cannot be a file")
            return None
        mode, name = tree[path]
        data = None if mode in (LINK, SUBMODULE) else self._repository.blob(name)
        if data is not None and len(data) <= LARGEST_FILE:
            # The encoding is that of the first commit, so that no edit changes the guess.
            first = self._repository.tree(self._base).get(path)
            if file := decoded(data, self._encoding(first[1]) if first else NEW_FILE.encoding):
                return file
        raise Illegal(f"{path} is not a text file of up to {LARGEST_FILE >> 20} MB")

    def _as_shown(self, path: str, text: str) -> str:
        return readable(self._secrets.masked_file(path, plain(text)))

    def text(self, commit: str, path: str) -> str | None:
        try:
            file = None if self._secrets.withholds(path) else self._file(commit, path)
        except Illegal:
            return None
        return None if file is None else self._as_shown(path, file.text)

    def holding(self, commit: str, wanted: str) -> Iterator[tuple[str, str]]:
        """The path and the text of each file that may hold a text."""
        for path, _ in self._repository.holding(commit, [wanted]):
            if text := self.text(commit, path):
                yield path, text

    def patch(
        self, commit: str, actions: Sequence[str], path: str | None, seen: Sequence[str] | None
    ) -> Patch:
        calls = [call for action in actions for call in calls_in(action)]
        changes = [call for call in calls if call.name in ("edit", "write")]
        files, texts = dict[str, TextFile | None](), dict[str, str]()
        for call in changes:
            name = self.opened(call.given["path"])
            if path is not None and name != path:
                raise Illegal(f"this step may change only {path}")
            if any(name.startswith(f"{o}/") or o.startswith(f"{name}/") for o in texts):
                raise Illegal(f"{name} cannot be a file")
            file = files[name] = files[name] if name in files else self._file(commit, name)
            text = texts.get(name, file.text if file else None)
            texts[name] = self._applied(call, name, text, everywhere=path is not None)
        replaced = {self.opened(call.given["path"]) for call in changes if call.name == "write"}
        made, lines = dict[str, str](), list[str]()
        for name, text in sorted(texts.items()):
            file = files[name]
            if (before := file.text if file else None) == text:
                continue
            self._guard.allow(name, before, text)
            if before and name in replaced:
                self._require_seen(name, before, seen)
            _refuse_markers(name, before or "", text)
            made[name] = (file or NEW_FILE).encoded(text).decode(errors="surrogateescape")
            lines += diff(name, before and self._as_shown(name, before), self._as_shown(name, text))
        key = hashlib.sha256(repr(sorted(made.items())).encode()).hexdigest()
        return Patch(made, key, "\n".join(map(str, changes)), "\n".join(lines))

    def _applied(self, call: Call, path: str, text: str | None, *, everywhere: bool) -> str:
        if call.name == "write":
            return written(text, call.given["text"])
        if text is None:
            raise Illegal(f"there is no file {call.given['path']}; make one with write")
        old, new = call.given["old"], call.given["new"]
        _refuse_markers(path, text, old)
        if secrets := self._secrets.within(path, plain(text)):
            # Whether an edit is refused must not tell what a secret holds.
            edited(self._as_shown(path, text), old, new, everywhere=everywhere)
        made = edited(text, old, new, everywhere=everywhere)
        if any(plain(made).count(secret) < plain(text).count(secret) for secret in secrets):
            raise Illegal(f"the edit would change a secret in {path}; quote more in `old`")
        return made

    def _require_seen(self, path: str, text: str, seen: Sequence[str] | None) -> None:
        if self._as_shown(path, text) != plain(text):
            raise Unseen(f"parts of {path} cannot be shown, so write would lose them; use edit")
        whole = headed(path, plain(text))
        if seen is not None and not any(whole in message for message in seen):
            raise Unseen(
                f"you were not shown the whole of {path}, so write would lose the rest; use edit, "
                f"or first read(path={path!r})"
            )


def _refuse_markers(path: str, before: str, after: str) -> None:
    if added := [marker for marker in _MARKER.findall(after) if marker not in before]:
        raise Illegal(
            f"{added[0]!r} stands for text that you were not shown, and is not in {path}; "
            "edit only the text around it"
        )
