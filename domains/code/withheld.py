"""The secrets of one repository, which no model is shown unless the user names their file."""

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
from .guard import is_test, words_of
from .runner import INSTALLED
from .secret_files import (
    CONTENT_CLUES,
    is_configuration,
    is_named,
    is_secret_content,
    is_secret_name,
)

# How far below an untracked folder secret files are looked for, and how many links are followed.
_DEEPEST, _MOST_LINKS = 3, 40
# In bytes. A larger file of JSON or YAML is data, and searching it would hold up the start.
_LARGEST_SETTINGS = 200_000


class Secrets:
    """They are those of the job's first commit, so no patch can bring one into view.

    `said` is the user's own words: the task, the steps and the globs. `readable` is the paths
    outside the commit that the tests can read.
    """

    def __init__(
        self, repository: Repository, base: str, said: str, command: str, readable: Sequence[Path]
    ) -> None:
        self._repository, self._base, self._said = repository, base, said
        self._command, self._readable = command, readable
        self._tree = repository.tree(base)
        self._is_public = lru_cache(maxsize=None)(self._is_in_ordinary_file)

    def _names(self, path: str) -> bool:
        """A file's name without its folder will do, if no other file has it."""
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
    def _found(self) -> Mapping[str, bool]:
        """Each secret file, and whether the user named it or a link to it."""
        paths = [path for path in self._tree if is_secret_name(path)]
        paths += [p for p, text in self._with_keys.items() if is_secret_content(p, text)]
        found = {path: self._names(path) for path in paths}
        for link in (path for path, (mode, _) in self._tree.items() if mode == LINK):
            target = self._target(link)
            # What a link with a secret name leads to is secret, be it a file or a folder.
            below = (p for p in self._tree if f"{p}/".startswith(f"{target}/") and target != ".")
            for path in below if link in found or is_secret_name(f"{link}/key") else ():
                alias = link + path.removeprefix(target)
                if is_secret_name(alias):
                    found[path] = self._names(path) or self._names(alias)
        return found

    def withholds(self, path: str) -> bool:
        if path in self._tree:
            return not self._found.get(path, True)
        # Merging a new .env would replace the user's own, which git ignores.
        return is_secret_name(path) and not self._names(path)

    def require_open(self, path: str) -> None:
        if self.withholds(path):
            raise Illegal(
                f"{path} is for secrets, and may be read or changed only if the task names it"
            )

    @cached_property
    def _texts(self) -> list[str]:
        """Of the secret files that are withheld, tracked or not."""
        texts = [self._text(path) for path, is_free in self._found.items() if not is_free]
        # A link may lead out of the commit.
        links = (path for path in self._found if self._target(path) not in self._tree)
        outside = (self._repository.folder / path for path in links if self.withholds(path))
        for path in (*outside, *_secret_files(self._readable)):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= LARGEST_FILE:
                    texts.append(_text_of(path.read_bytes()))
        return texts

    @cached_property
    def _credentials(self) -> set[str]:
        """These are masked in every file that repeats them."""
        variables = [word for word in words_of(self._command) if "=" in word]
        found = {v for text in (*self._texts, *variables) for v in redaction.credentials_in(text)}
        return {own for value in found for own in redaction.spellings(value)}

    @cached_property
    def _in_ordinary_files(self) -> set[str]:
        """The lines of private keys, and the passwords among settings."""
        texts = (text for path, text in self._with_keys.items() if not self._is_shown_whole(path))
        keys = (key for text in texts for key in redaction.embedded_in(text))
        found = {line for key in keys for line in redaction.key_lines(key)}
        for path, data in self._repository.files(self._base, _has_settings):
            if len(data) <= _LARGEST_SETTINGS and not self._is_shown_whole(path):
                found.update(redaction.passwords_in(_text_of(data)))
        return found

    def _is_shown_whole(self, path: str) -> bool:
        return self._names(path) or self._found.get(path, False)

    @cached_property
    def _values(self) -> set[str]:
        found = {value for text in self._texts for value in redaction.values_in(text)}
        return {own for value in found for own in redaction.spellings(value)}

    def _is_in_ordinary_file(self, value: str) -> bool:
        """As `localhost` is. A worker can read it there, and needs it to follow a traceback."""
        holding = (
            path
            for path, data in self._repository.holding(self._base, [value])
            if value.encode(errors="replace") in data
        )
        paths = (path for path in self._tree if value in path)
        return any(not self.withholds(path) for found in (paths, holding) for path in found)

    def within(self, path: str, text: str) -> set[str]:
        """The secrets that an ordinary file's text holds."""
        if self._is_shown_whole(path):
            return set()
        own = redaction.passwords_in(text) if _has_settings(path) else ()
        return {*own, *redaction.embedded_in(text), *(v for v in self._credentials if v in text)}

    def masked_file(self, path: str, text: str) -> str:
        return redaction.masked(text, self.within(path, text))

    def masked_output(self, text: str) -> str:
        """What the tests printed, or the name of one."""
        sure = self._credentials | self._in_ordinary_files
        text = redaction.masked(text, {*sure, *redaction.embedded_in(text)})
        text = redaction.masked(
            text, [v for v in self._values if v in text and not self._is_public(v)]
        )
        return redaction.without_abbreviations(text, sure) if sure else text


def _has_settings(path: str) -> bool:
    return is_configuration(path) and not is_test(path)


def _text_of(data: bytes) -> str:
    file = decoded(data, encoding_of(data)) if len(data) <= LARGEST_FILE else None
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
