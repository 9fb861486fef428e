"""Keeps a repository's secrets from the models, unless the user opens their file."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ...state.errors import Illegal
from . import redaction
from .encoding import decoded, encoding_of
from .git import LARGEST_FILE, LINK, SUBMODULE, Repository
from .patch_limits import is_test, words_of
from .redaction import Span
from .runner import INSTALLED
from .secret_files import (
    CONTENT_CLUES,
    has_named_values,
    is_configuration,
    is_named,
    is_secret_content,
    is_secret_name,
    spans_in,
)

# How far below an untracked folder secret files are looked for, and how many links are followed.
_DEEPEST, _MOST_LINKS = 3, 40
# In bytes. A larger file of JSON or YAML is data, and searching it would hold up the start.
_LARGEST_SETTINGS = 200_000


class Secrets:
    """The secrets of the job's first commit, so that no patch can bring one into view.

    `said` is the task and the steps. Prose may name a file in order to forbid it, so it opens no
    secret value: only `opened` does, the paths of `each` and of `protect`'s exceptions. `readable`
    is the paths outside the commit that the tests can read.
    """

    def __init__(
        self,
        repository: Repository,
        base: str,
        said: str,
        opened: Iterable[str],
        command: str,
        readable: Sequence[Path],
    ) -> None:
        self._repository, self._base, self._said = repository, base, said
        self._opened = {path.removeprefix("./").lstrip("/") for path in opened}
        self._command, self._readable = command, readable
        self._tree = repository.tree(base)
        self._is_public = lru_cache(maxsize=None)(self._is_in_ordinary_file)
        self._at_first = lru_cache(maxsize=None)(lambda p: self._within(p, self._text(p)))

    def is_mentioned(self, path: str) -> bool:
        """Whether the task names a file. Its bare name will do, if no other file has that name."""
        if is_named(path, self._said):
            return True
        name = posixpath.basename(path)
        return is_named(name, self._said) and [path] == [
            own for own in self._tree if posixpath.basename(own) == name
        ]

    def _text(self, path: str) -> str:
        mode, name = self._tree[path]
        return "" if mode in (LINK, SUBMODULE) else _text_of(self._repository.blob(name))

    def _target(self, path: str) -> str:
        for _ in range(_MOST_LINKS):
            if self._tree.get(path, ("",))[0] != LINK:
                break
            target = os.fsdecode(self._repository.blob(self._tree[path][1]))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return path

    @cached_property
    def _with_keys(self) -> dict[str, str]:
        """The texts of the files that may be secret by their content."""
        found = self._repository.holding(self._base, CONTENT_CLUES)
        return {path: _text_of(data) for path, data in found}

    @cached_property
    def _found(self) -> Mapping[str, set[str]]:
        """Each secret file, with its own path and those of the links to it."""
        paths = [path for path in self._tree if is_secret_name(path)]
        paths += [p for p, text in self._with_keys.items() if is_secret_content(p, text)]
        found = {path: {path} for path in paths}
        for link in (path for path, (mode, _) in self._tree.items() if mode == LINK):
            target = self._target(link)
            # What a link with a secret name leads to is secret, be it a file or a folder.
            below = (p for p in self._tree if f"{p}/".startswith(f"{target}/") and target != ".")
            for path in below if link in found or is_secret_name(f"{link}/key") else ():
                alias = link + path.removeprefix(target)
                if is_secret_name(alias):
                    found.setdefault(path, {path}).add(alias)
        return found

    def _is_open(self, path: str) -> bool:
        return not self._opened.isdisjoint(self._found.get(path, [path]))

    @cached_property
    def _closed(self) -> set[str]:
        """The secret files whose values no model may see."""
        return {path for path in self._found if not self._is_open(path)}

    @cached_property
    def mentioned(self) -> set[str]:
        """The closed secret files that the task names."""
        return {path for path in self._closed if any(map(self.is_mentioned, self._found[path]))}

    def withholds(self, path: str) -> bool:
        """Whether nothing at all of the file is shown."""
        if path in self.mentioned:
            return not any(map(has_named_values, self._found[path]))
        if path in self._tree:
            return path in self._closed
        if not is_secret_name(path) or self._is_open(path):
            return False
        # Merging a new .env would replace the user's own, which git ignores.
        return not self.is_mentioned(path) or os.path.lexists(self._repository.folder / path)

    def require_open(self, path: str) -> None:
        if self.withholds(path):
            raise Illegal(
                f"{path} is for secrets, and is closed unless the user gives --protect '!{path}'"
            )

    def closes(self, path: str) -> bool:
        """Whether it is a secret file that the user has not opened."""
        return path in self._closed

    @cached_property
    def _texts(self) -> list[str]:
        """The texts of the secret files that are not open, tracked or not."""
        texts = [*map(self._text, self._closed)]
        # A link may lead out of the commit.
        links = (path for path in self._found if self._target(path) not in self._tree)
        outside = (self._repository.folder / path for path in links if self.closes(path))
        for path in (*outside, *_secret_files(self._readable)):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= LARGEST_FILE:
                    texts.append(_text_of(path.read_bytes()))
        return texts

    @cached_property
    def _credentials(self) -> set[str]:
        """The passwords, tokens and keys, which are masked in every file that repeats them."""
        variables = [word for word in words_of(self._command) if "=" in word]
        found = {v for text in (*self._texts, *variables) for v in redaction.credentials_in(text)}
        return {own for value in found for own in redaction.spellings(value)}

    @cached_property
    def _in_ordinary_files(self) -> set[str]:
        """The lines of private keys, and the passwords among settings and in code."""
        texts = (text for path, text in self._with_keys.items() if not self._is_open(path))
        keys = (key for text in texts for key in redaction.embedded_in(text))
        found = {line for key in keys for line in redaction.key_lines(key)}
        for path, data in self._repository.files(self._base, lambda path: not is_test(path)):
            if len(data) > _LARGEST_SETTINGS or self._is_open(path):
                continue
            if is_configuration(path):
                found |= redaction.passwords_in(_text_of(data), is_settings=True)
            elif b"\0" not in data:
                found |= redaction.passwords_in(data.decode(errors="replace"), is_settings=False)
        return found

    @cached_property
    def _values(self) -> set[str]:
        found = {value for text in self._texts for value in redaction.values_in(text)}
        return {own for value in found for own in redaction.spellings(value)}

    def _is_in_ordinary_file(self, value: str) -> bool:
        """Whether a worker can read a value, such as `localhost`, in an ordinary file anyway."""
        holding = (
            path
            for path, data in self._repository.holding(self._base, [value])
            if value.encode(errors="replace") in data
        )
        paths = (path for path in self._tree if value in path)
        return any(not self.closes(path) for found in (paths, holding) for path in found)

    def _within(self, path: str, text: str) -> set[str]:
        found = {*redaction.embedded_in(text), *(v for v in self._credentials if v in text)}
        if is_test(path):  # its passwords are made up, and a worker must match them
            return found
        return found | redaction.passwords_in(text, is_settings=is_configuration(path))

    def hidden(self, path: str, text: str) -> list[Span]:
        """Where a file's text holds secrets."""
        if self._is_open(path):
            return []
        if self.closes(path):
            spans = redaction.spans_of(text, redaction.embedded_in(text))
            return [*spans, *spans_in(text)]
        # A password stays one when a patch changes the name beside it.
        first = self._at_first(path) if path in self._tree else ()
        return redaction.spans_of(text, {*first, *self._within(path, text)})

    def masked_file(self, path: str, text: str) -> str:
        return redaction.covered(text, self.hidden(path, text))

    def masked_output(self, text: str) -> str:
        """Mask the secrets in what the tests printed, or in a test's name."""
        sure = self._credentials | self._in_ordinary_files
        text = redaction.masked(text, {*sure, *redaction.embedded_in(text)})
        text = redaction.masked(
            text, [v for v in self._values if v in text and not self._is_public(v)]
        )
        return redaction.without_abbreviations(text, sure) if sure else text


def _text_of(data: bytes) -> str:
    file = decoded(data, encoding_of(data).name) if len(data) <= LARGEST_FILE else None
    return file.text.removeprefix("\ufeff").replace("\r\n", "\n") if file else ""


def _secret_files(paths: Iterable[Path], depth: int = _DEEPEST) -> Iterator[Path]:
    """Installed packages are passed over, since they are large and public."""
    for path in paths:
        if not os.path.isdir(path):
            if is_secret_name("/".join(path.parts[depth - _DEEPEST - 2 :])):
                yield path
        elif depth and path.name not in INSTALLED:
            with suppress(OSError):
                yield from _secret_files([*path.iterdir()], depth - 1)
