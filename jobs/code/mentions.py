"""Finds the files, the lines and the names that a task or the tests' output mentions."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from .definitions import NAME

# A name that more files share, such as `index.js`, points to none of them.
MOST_ALIKE = 3
_FRAME = re.compile(
    r'File "([^"\n]+)", line (\d{1,9})|(?<![\w./@+-])([\w./@+-]+\.\w+)[:(](\d{1,9})\b(?!: \w*Warn)'
)
_INSTALLED = re.compile(r"(site|dist)-packages/|node_modules/|/lib/python\d|/\.cargo/|^/rustc/")
_FAILURE = re.compile(r"(?m)^.*(?:\bFAIL|\bERROR\b|\bnot ok\b|[✕✖\xd7●]).*")
_TERM = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_AS_CODE = re.compile(r"`[^`\n]+`|\b\w+(?:(?:\.|::)\w+)+|\b\w+\(|\b\w*(?:_|[a-z][A-Z])\w*")
# The file that stands for its folder in an import.
_PACKAGE = re.compile(r"/(__init__\.py|index\.[jt]sx?|mod\.rs)$")


def terms(text: str) -> set[str]:
    """The stems of the words in a text, so that `strip_comments` matches `CommentStripper`."""
    return {word.lower().removesuffix("s")[:5] for word in _TERM.findall(text)}


def written_as_code(said: str) -> list[str]:
    """The names in prose that are quoted, called, dotted, or spelt as no word is."""
    return [*dict.fromkeys(NAME.findall(" ".join(_AS_CODE.findall(said))))]


def failure_lines(output: str) -> list[str]:
    """The lines that name failing tests, for a runner that gives no report."""
    return _FAILURE.findall(output)


def stem(path: str) -> str:
    """The name by which a file is imported."""
    return posixpath.basename(_PACKAGE.sub("", path)).partition(".")[0]


def _likeliest(paths: Iterable[str], score: Callable[[str], int]) -> list[str]:
    scores = {path: score(path) for path in paths}
    most = max(scores.values(), default=0)
    best = [path for path, own in scores.items() if own == most]
    return best if len(best) <= MOST_ALIKE else []


class FileNames:
    """Looks up a repository's files by the ways in which a text may name them."""

    def __init__(self, paths: Collection[str]) -> None:
        self._by_name, self._by_stem = defaultdict[str, list[str]](list), defaultdict(list)
        self._spaced = [path for path in paths if " " in path]
        for path in paths:
            self._by_name[posixpath.basename(path)].append(path)
            self._by_stem[stem(path)].append(path)

    def _meant(self, mention: str) -> list[str]:
        """Folders tell files of one name apart."""

        def shared(path: str) -> int:
            ending = posixpath.commonprefix([f"/{path}"[::-1], f"/{mention}"[::-1]])
            return (path == mention) + len(ending)

        if _INSTALLED.search(mention):
            return []
        return _likeliest(self._by_name.get(posixpath.basename(mention), ()), shared)

    def named(self, said: str) -> list[str]:
        """The files whose names come up, in that order."""
        mentions = dict.fromkeys(word.rstrip(".-") for word in re.findall(r"[\w./-]+", said))
        found = [path for mention in mentions for path in self._meant(mention)]
        return [*dict.fromkeys([*found, *(path for path in self._spaced if path in said)])]

    def modules(self, said: str, is_wanted: Callable[[str], bool]) -> list[str]:
        """The files whose names come up without their endings, as in an import, in that order."""
        words = dict.fromkeys(re.findall(r"\w+", said) + re.findall(r"[\w-]+", said))

        def nearness(path: str) -> int:
            return sum(1 if folder in words else -1 for folder in path.split("/")[-3:-1])

        alike = (filter(is_wanted, self._by_stem.get(word, ())) for word in words)
        return [path for paths in alike for path in _likeliest(paths, nearness)]

    def frames(self, output: str) -> Iterator[tuple[str, int]]:
        """The file and the line of each frame of the tracebacks that is in the repository."""
        found = ((m[1] or m[3], int(m[2] or m[4])) for m in _FRAME.finditer(output))
        for mention, line in dict.fromkeys(found):
            yield from ((path, line) for path in self._meant(mention))
