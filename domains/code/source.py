"""A commit's files, as workers read and patch them."""

import hashlib
from collections.abc import Sequence

from ...state.errors import Illegal
from ...state.text import storable
from ...state.trials import Patch
from . import looks
from .actions import Call, calls_in, diff, edited, plain, written
from .git import LINK, SUBMODULE, Repository
from .guard import Guard

LONGEST_FILE, LONGEST_DIFF = 1_000_000, 20_000


class Source:
    def __init__(self, repository: Repository, guard: Guard) -> None:
        self._repository, self._guard = repository, guard

    def _raw(self, commit: str, path: str) -> str | None:
        """None if there is no such file."""
        tree = self._repository.tree(commit)
        if path not in tree:
            parts = path.split("/")
            is_under_file = any("/".join(parts[:n]) in tree for n in range(len(parts)))
            if path == "." or is_under_file or any(own.startswith(f"{path}/") for own in tree):
                raise Illegal(f"{path} cannot be a file")
            return None
        text = None if tree[path][0] in (LINK, SUBMODULE) else self._repository.blob(tree[path][1])
        if text is None or "\0" in text or len(text) > LONGEST_FILE:
            raise Illegal(f"{path} is not a text file of up to {LONGEST_FILE:,} characters")
        return text

    def text(self, commit: str, path: str) -> str | None:
        try:
            text = self._raw(commit, path)
        except Illegal:
            return None
        return None if text is None else storable(plain(text))

    def shown(self, commit: str, path: str | None, said: str) -> str:
        if path is not None:
            return looks.part_of(path, self.text(commit, path) or "", room=looks.SHOWN)
        paths = self._repository.tree(commit)
        return storable(looks.overview(paths, lambda own: self.text(commit, own), said))

    def read(self, commit: str, actions: Sequence[str], path: str | None) -> Patch | str:
        calls = [call for action in actions for call in calls_in(action)]
        changes = [call for call in calls if call.name in ("edit", "write")]
        if calls and not changes:
            return "\n".join(self._look(commit, call) for call in calls[:2])
        texts: dict[str, str] = {}
        for call in changes:
            name = self._guard.inside(call.given["path"])
            if path is not None and name != path:
                raise Illegal(f"this step may change only {path}")
            if any(
                f"{a}/".startswith(f"{b}/")
                for o in texts
                for a, b in ((o, name), (name, o))
                if a != b
            ):
                raise Illegal(f"{name} cannot be a file")
            texts[name] = _applied(call, texts.get(name, self._raw(commit, name)), path is not None)
        lines: list[str] = []
        for name, text in sorted(texts.items()):
            if (before := self._raw(commit, name)) == text:
                del texts[name]
                continue
            self._guard.allow(name, before, text)
            lines += diff(name, before, text)
        key = hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()
        return Patch(texts, key, "\n".join(map(str, changes)), "\n".join(lines)[:LONGEST_DIFF])

    def _look(self, commit: str, call: Call) -> str:
        if call.name == "search":
            text = call.given["text"].strip().partition("\n")[0][:200]
            return storable(
                looks.matches(text, self._repository.grep(commit, text) if text else [])
            )
        path = self._guard.inside(call.given["path"])
        if (text := self.text(commit, path)) is None:
            return f"--- There is no text file {path}"
        return looks.part_of(path, text, max(1, int(call.given.get("line", 1) or 1)))


def _applied(call: Call, text: str | None, everywhere: bool) -> str:
    if call.name == "write":
        return written(text, call.given["text"])
    if text is None:
        raise Illegal(f"there is no file {call.given['path']}; make one with write")
    return edited(text, call.given["old"], call.given["new"], everywhere=everywhere)
