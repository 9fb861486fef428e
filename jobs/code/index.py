"""Finds where a commit defines and uses a name, without parsing the whole repository."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, cached_property

from .definitions import NAME, Definition, Outline, outline
from .mentions import MOST_ALIKE, FileNames, stem
from .patch_limits import is_test
from .source import SourceTree

_SOURCE = re.compile(
    r"\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|rs|go|java|kts?|scala|groovy|cs|fs|swift|dart|[ch](pp|xx)?"
    r"|cc|hh|mm?|rb|php|p[lm]|lua|r|jl|exs?|erl|hs|mli?|clj[sc]?|zig|nim|(ba|z)?sh|ps1)$",
    re.IGNORECASE,
)
_NOT_OWN = re.compile(r"(^|/)(\.|node_modules/|vendor/|third_party/)|\.min\.js$")
# A line that may define a name: after a keyword, at the margin, or before a method's body.
_DECLARED = re.compile(
    rb"\n(?:[ \t]*+(?:[a-z]++(?:\(\w+\))? ){0,3}?(?:def|class|function\*?|fn|func(?: \([^)\n]*\))?"
    rb"|type|struct|enum|trait|interface|macro_rules!) (\w+)"
    rb"|(?:export |pub )?(?:const |let |var |static |(?:module\.)?exports\.)?(\w++) ?[=:]"
    rb"|[ \t]++(?:[\w<>\[\]]++ ){0,4}(\w++)\([^\n]*\{(?=\r?\n))"
)
# In characters. A larger source file is generated, and would take long to mask and to parse.
_LARGEST = 500_000
# A name that more files define is looked for only in those that its user mentions.
_COMMON = 100


def _shared_folders(path: str, other: str) -> int:
    return posixpath.commonprefix([path, other]).count("/")


class CodeIndex:
    """One pass over the files' bytes tells which may define a name. Those are parsed on demand."""

    def __init__(self, source: SourceTree, commit: str) -> None:
        self._source, self._commit = source, commit
        self._outlines = dict[str, Outline | None]()
        self._words = cache(self._words_in)
        self.meant = cache(self._meant)
        self.paths = source.paths(commit)
        self.names = FileNames(self.paths)
        programs = [path for path in self.paths if _SOURCE.search(path)]
        programs = [path for path in programs if not _NOT_OWN.search(path)]
        self._stems = {path: stem(path) for path in programs}
        #: Both keep the order of the paths.
        self.tests = dict.fromkeys(filter(is_test, programs))
        self.code = dict.fromkeys(path for path in programs if path not in self.tests)

    def is_program(self, path: str) -> bool:
        return path in self._stems

    def outline(self, path: str) -> Outline | None:
        if path not in self._outlines:
            text = self._source.text(self._commit, path)
            parse = text is not None and len(text) <= _LARGEST
            self._outlines[path] = None if text is None else outline(path, text, parse=parse)
        return self._outlines[path]

    @cached_property
    def _declaring(self) -> dict[str, list[str]]:
        return self._source.files_by_match(self._commit, _DECLARED, self.is_program)

    def declaring(self, name: str) -> Sequence[str]:
        """The files that may define a name."""
        return self._declaring.get(name, ())

    def holding(self, names: Collection[str]) -> dict[str, list[str]]:
        """For each of the names, the source files and tests in which it stands as a word."""
        if not names:
            return {}
        pattern = re.compile(rb"\b(%s)\b" % "|".join(map(re.escape, names)).encode())
        return self._source.files_by_match(self._commit, pattern, self.is_program)

    def _words_in(self, path: str) -> frozenset[str]:
        found = self.outline(path)
        return frozenset(NAME.findall(found.text if found else ""))

    def _meant(self, name: str, user: str) -> dict[str, float]:
        """The files whose definition of a name the file `user` may mean, with their chances.

        Names are not resolved as a compiler would. A file counts for more if it is the user itself,
        if the user mentions it, or if it is in the user's folder.
        """
        words, by_weight = self._words(user), defaultdict[int, list[str]](list)
        if len(paths := self.declaring(name)) > _COMMON:
            paths = [path for path in paths if path == user or self._stems[path] in words]
        for path in paths:
            folder = posixpath.dirname(path)
            is_near = folder == posixpath.dirname(user)
            if path in self.tests and path != user:
                is_fixture = stem(path) == "conftest" and user.startswith(folder)
                is_helper = stem(path) in words or (is_near and path.endswith(".go"))
                if not (user in self.tests and (is_fixture or is_helper)):
                    continue
            is_mentioned = stem(path) in words
            in_mentioned = is_near or posixpath.basename(folder) in words
            by_weight[8 if path == user else 1 + 2 * is_mentioned + in_mentioned].append(path)
        # Where many are equally likely, the name is too common to point to any.
        kept = {
            path: weight
            for weight, paths in by_weight.items()
            if len(paths) <= 2 * MOST_ALIKE
            for path in paths
        }
        # A lone file that is far and unmentioned may well define something else of that name.
        return {path: weight / max(2, sum(kept.values())) for path, weight in kept.items()}

    def defined(self, name: str, path: str) -> list[Definition]:
        """A name's definitions in a file, or the whole file if it could not be parsed."""
        if (found := self.outline(path)) is None:
            return []
        return [own for own in found.definitions if own.name == name or not found.is_parsed]

    def nearest(self, paths: Collection[str], to: str) -> list[str]:
        """Sort paths by the folders that they share with `to`, and then by their depth."""
        return sorted(paths, key=lambda path: (-_shared_folders(path, to), path.count("/")))
