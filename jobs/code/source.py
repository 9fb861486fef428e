"""Reads a commit's files as workers may see them, and turns workers' actions into a patch."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ...state.errors import Illegal
from .actions import FileAction, calls_in, diff, edited, plain, written
from .encoding import NEW_FILE, Encoding, TextFile, decoded, encoding_of, readable
from .git import LARGEST_FILE, LINK, SUBMODULE, Repository
from .kept_tests import require_sound
from .patch_limits import PatchLimits
from .redaction import MASK
from .trials import Patch
from .withheld import Secrets

# What a prompt has in place of text that it does not show.
_MARKER = re.compile(r"\[… [^\n\]]*left out …\]|--- The rest: read\(path=|\ufffd")


class UnseenFile(Illegal):
    """A worker would replace a file that it was not shown whole."""


@dataclass
class _Draft:
    """One path, while a reply's actions are applied in turn."""

    path: str
    file: TextFile | None  # in the commit
    text: str | None  # None if there is no file here now
    origin: str | None  # the path in the commit that its text came from
    source: TextFile | None  # the file there
    is_replaced: bool = False  # by `write`

    @property
    def before(self) -> str | None:
        return self.file.text if self.file else None

    @property
    def stored(self) -> str | None:
        """Its new bytes, as a `Patch` holds them."""
        if self.text is None:
            return None
        return (self.source or NEW_FILE).encoded(self.text).decode(errors="surrogateescape")


def headed(path: str, text: str) -> str:
    """A text under its file's name, as a prompt shows it."""
    return readable(f"--- {path}\n{text}").removesuffix("\n")


class SourceTree:
    """The repository's files, with their secrets masked. `base` is the job's first commit."""

    def __init__(
        self, repository: Repository, base: str, limits: PatchLimits, secrets: Secrets
    ) -> None:
        self._repository, self._base = repository, base
        self._limits, self._secrets = limits, secrets
        self._encoding = lru_cache(maxsize=None)(self._first_encoding)
        #: The files that were read in an uncertain encoding, with that encoding.
        self.assumed: dict[str, str] = {}

    @cached_property
    def _given_encodings(self) -> dict[str, str]:
        return self._repository.encodings(self._base)

    def _first_encoding(self, path: str) -> Encoding:
        """A file's encoding in the first commit, so that no edit changes the guess."""
        if (first := self._repository.tree(self._base).get(path)) is None:
            return Encoding(NEW_FILE.encoding)
        return encoding_of(self._repository.blob(first[1]), self._given_encodings.get(path))

    def paths(self, commit: str) -> list[str]:
        return [path for path in self._repository.tree(commit) if not self._secrets.withholds(path)]

    def opened(self, given: str) -> str:
        """Normalise a path. Raises `Illegal` if workers may not use it."""
        self._secrets.require_open(path := self._limits.inside(given))
        return path

    def _file(self, commit: str, path: str) -> TextFile | None:
        """A text file of a commit, or None if there is no such file."""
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
            encoding = self._encoding(path)
            if file := decoded(data, encoding.name):
                if encoding.is_assumed:
                    self.assumed[path] = encoding.name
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

    def files_by_match(
        self, commit: str, pattern: re.Pattern[bytes], is_wanted: Callable[[str], bool]
    ) -> dict[str, list[str]]:
        """For each text that a pattern's groups match, its files. The texts are not masked."""
        found = dict[str, list[str]]()
        for path, data in self._repository.files(commit, is_wanted):
            matches = pattern.finditer(b"\n" + data.replace(b"\0", b""))
            for text in dict.fromkeys(match[match.lastindex or 0] for match in matches):
                found.setdefault(text.decode(errors="replace"), []).append(path)
        return found

    def patch(
        self,
        commit: str,
        actions: Sequence[str],
        path: str | None,
        seen: Sequence[str] | None,
        tests_of: str | None = None,
    ) -> Patch:
        """With `tests_of`, which is a task, the actions must write its tests and nothing else."""
        changes = [call for action in actions for call in calls_in(action) if not call.only_looks]
        drafts = dict[str, _Draft]()

        def draft(given: str) -> _Draft:
            name = self.opened(given)
            if path is not None and name != path:
                raise Illegal(f"this step may change only {path}")
            if any(name.startswith(f"{o}/") or o.startswith(f"{name}/") for o in drafts):
                raise Illegal(f"{name} cannot be a file")
            if name not in drafts:
                file = self._file(commit, name)
                drafts[name] = _Draft(name, file, file.text if file else None, file and name, file)
            return drafts[name]

        for call in changes:
            own = draft(call.given["path"])
            if own.text is None and call.name != "write":
                advice = "; make one with write" * (call.name == "edit")
                raise Illegal(f"there is no file {call.given['path']}{advice}")
            if call.name == "move":
                self._move(own, draft(call.given["to"]))
            elif call.name == "delete":
                own.text = None
            else:
                own.text = self._applied(call, own.path, own.text, everywhere=path is not None)
                own.is_replaced |= call.name == "write"
        changed = [own for _, own in sorted(drafts.items()) if own.text != own.before]
        for own in changed:
            self._require_allowed(own, seen, tests_of)
        made = {own.path: own.stored for own in changed}
        moved = {
            o.path: o.origin or ""
            for o in changed
            if o.origin not in (None, o.path) and o.text is not None
        }
        key = hashlib.sha256(repr(sorted(made.items())).encode()).hexdigest()
        lines = (line for own in changed for line in self._diff(own, moved))
        return Patch(made, key, "\n".join(map(str, changes)), "\n".join(lines), moved)

    def _move(self, old: _Draft, new: _Draft) -> None:
        if new.text is not None:
            raise Illegal(f"{new.path} is there already; delete it first, or choose another name")
        # What is masked in a file depends on its name.
        if self._hidden(old.path, old.text or "") - self._hidden(new.path, old.text or ""):
            raise Illegal(f"{old.path} holds a secret, which {new.path} would not keep hidden")
        new.text, new.origin, new.source = old.text, old.origin, old.source
        new.is_replaced, old.text = old.is_replaced, None

    def _require_allowed(self, own: _Draft, seen: Sequence[str] | None, task: str | None) -> None:
        was = own.source.text if own.source else None
        if task is None:
            self._limits.allow(own.path, own.before, own.text or "")
        elif not self._limits.takes_tests(own.path):
            raise Illegal(f"{own.path} is no test file that you may change; write only tests now")
        elif own.text is None:
            raise Illegal(f"{own.path} holds tests, which must stay")
        else:
            require_sound(own.path, own.before, own.text, task)
        if own.text is not None:
            if was and own.origin and own.is_replaced:
                self._require_seen(own.origin, was, seen)
            _refuse_markers(own.path, was or "", own.text)

    def _diff(self, own: _Draft, moved: Mapping[str, str]) -> Iterator[str]:
        """A moved file shows only as what changes in it."""
        if own.path in moved:
            yield f"moved {moved[own.path]} to {own.path}"
        if own.text is not None or own.path not in moved.values():
            before = own.source.text if own.source and own.path in moved else own.before
            shown = (text and self._as_shown(own.path, text) for text in (before, own.text))
            yield from diff(own.path, *shown)

    def _applied(self, call: FileAction, path: str, text: str | None, *, everywhere: bool) -> str:
        if call.name == "write" or text is None:
            return written(text, call.given["text"])
        old, new = call.given["old"], call.given["new"]
        hidden, quoted = self._hidden(path, text), ""
        if not (hidden and self._secrets.is_mentioned(path)):
            _refuse_markers(path, text, old)
        if not hidden:
            return edited(text, old, new, everywhere=everywhere)
        # Whether an edit is refused must not tell what a secret holds.
        edited(self._as_shown(path, text), old, new, everywhere=everywhere)
        if MASK in old:
            old = quoted = _unmasked(plain(old), hidden, plain(text))
        made = edited(text, old, new, everywhere=everywhere)
        if any(secret not in quoted for secret in hidden - self._hidden(path, made)):
            raise Illegal(f"the edit would change a secret in {path}; quote more in `old`")
        return made

    def _hidden(self, path: str, text: str) -> Counter[str]:
        text = plain(text)
        return Counter(text[start:end] for start, end in self._secrets.hidden(path, text))

    def _require_seen(self, path: str, text: str, seen: Sequence[str] | None) -> None:
        if self._as_shown(path, text) != plain(text):
            raise UnseenFile(f"parts of {path} cannot be shown, so write would lose them; use edit")
        whole = headed(path, plain(text))
        if seen is not None and not any(whole in message for message in seen):
            raise UnseenFile(
                f"you were not shown the whole of {path}, so write would lose the rest; use edit, "
                f"or first read(path={path!r})"
            )


def _unmasked(old: str, hidden: Iterable[str], text: str) -> str:
    """The part of the text that a quotation with masks stands for."""
    lines = {line for secret in hidden for line in secret.split("\n") if line}
    any_line = f"(?:{'|'.join(map(re.escape, sorted(lines, key=len, reverse=True)))})"
    found = re.findall(any_line.join(map(re.escape, old.split(MASK))), text)
    if len(found) != 1:
        raise Illegal("it is unclear which secret `old` stands for; quote its whole line")
    return found[0]


def _refuse_markers(path: str, before: str, after: str) -> None:
    if added := [marker for marker in _MARKER.findall(after) if marker not in before]:
        raise Illegal(
            f"{added[0]!r} stands for text that you were not shown, and is not in {path}; "
            "edit only the text around it"
        )
