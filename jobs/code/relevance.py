"""The files that a task and its failing tests point to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from .patch_limits import is_test

# A name that more files share, such as `index.js`, points to none of them.
_MOST_ALIKE = 3
# Such a file counts only if its name is given in full, and not for the word `data` or `package`.
_NOT_CODE = re.compile(
    r"(?i)\.(md|rst|txt|jsonl?|[ct]sv|ya?ml|xml|lock|log|svg|map|min\.js|ipynb|dat|po|snap)$"
)


def is_code(path: str) -> bool:
    return not (is_test(path) or "/." in f"/{path}" or _NOT_CODE.search(path))


def _likeliest(paths: Iterable[str], score: Callable[[str], int]) -> list[str]:
    scores = {path: score(path) for path in paths}
    most = max(scores.values(), default=0)
    best = [path for path, own in scores.items() if own == most]
    return best if len(best) <= _MOST_ALIKE else []


def named(paths: Collection[str], said: str) -> list[str]:
    """The files whose names come up, in that order. Folders tell files of one name apart."""
    by_name = defaultdict[str, list[str]](list)
    for path in paths:
        by_name[posixpath.basename(path)].append(path)
    found = list[str]()
    for mention in dict.fromkeys(word.rstrip(".-") for word in re.findall(r"[\w./-]+", said)):

        def shared(path: str, mention: str = f"/{mention}") -> int:
            is_exact = f"/{path}" == mention
            return is_exact + len(posixpath.commonprefix([f"/{path}"[::-1], mention[::-1]]))

        found += _likeliest(by_name.get(posixpath.basename(mention), ()), shared)
    spaced = (path for path in paths if " " in path and path in said)
    return [*dict.fromkeys([*found, *spaced])]


def mentioned(paths: Collection[str], said: str) -> list[str]:
    """The modules whose names come up without their endings, as in an import, in that order."""
    words = dict.fromkeys(re.findall(r"\w+", said))
    by_stem = defaultdict[str, list[str]](list)
    for path in paths:
        name = posixpath.basename(path.removesuffix("/__init__.py"))
        by_stem[posixpath.splitext(name)[0]].append(path)

    def nearness(path: str) -> int:
        return sum(1 if folder in words else -1 for folder in path.split("/")[-3:-1])

    return [path for word in words for path in _likeliest(by_stem.get(word, ()), nearness)]


def pointed_to(
    paths: Collection[str], text_of: Callable[[str], str | None], said: str
) -> list[str]:
    """The files that are named, and the modules that those mention, the likeliest first."""
    code, first = {path: None for path in paths if is_code(path)}, named(paths, said)
    if not any(map(is_test, first)):  # a runner may name a test only as a module
        first += mentioned([path for path in paths if is_test(path)], said)
    texts = "\n".join([*(text_of(path) or "" for path in first), said])
    likely = mentioned(code, texts)
    return [*dict.fromkeys([*(p for p in first if p in code), *first[:1], *likely, *first])]
