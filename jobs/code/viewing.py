"""Chooses what a worker is shown of the repository, unasked and on request.

Unasked, it sees the files that the task and the failing tests point to. Every `room` is in tokens.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from ...state.context_window import ContextWindow, excerpt, tokens_in
from .actions import FileAction, calls_in
from .encoding import lines_of, readable
from .patch_limits import is_test
from .source import SourceTree, headed

# A part of a file that is smaller than this is little but its heading and its marker.
_LEAST_PART = 100

# A name that more files share, such as `index.js`, points to none of them.
_MOST_ALIKE = 3
# Such a file counts only if its name is given in full, and not for the word `data` or `package`.
_NOT_CODE = re.compile(
    r"(?i)\.(md|rst|txt|jsonl?|[ct]sv|ya?ml|xml|lock|log|svg|map|min\.js|ipynb|dat|po|snap)$"
)


def _leading(items: Sequence[str], room: int) -> int:
    """How many of the first items fit."""
    totals = accumulate(tokens_in(item) + 1 for item in items)
    return next((count for count, total in enumerate(totals) if total > room), len(items))


def part_of(path: str, text: str, line: int, room: int) -> tuple[str, bool]:
    """A file from a line on, and whether that is all the rest of it."""
    lines = lines_of(text)[line - 1 :]
    if tokens_in(rest := headed(path, "".join(lines))) <= room:
        return rest, True
    room -= 2 * tokens_in(path) + 20
    count = _leading(lines, room)
    shown = headed(path, "".join(lines[:count]) or excerpt("".join(lines[:1]), room))
    if (count := max(1, count)) < len(lines):
        shown += f"\n--- The rest: read(path={path!r}, line={line + count})"
    return shown, False


def _matches(path: str, text: str, wanted: str) -> Iterator[str]:
    """Each line on which a match begins."""
    lines, number, place = text.split("\n"), 1, 0
    numbers = dict[int, None]()
    for match in re.finditer(re.escape(wanted), text, re.IGNORECASE):
        number, place = number + text.count("\n", place, match.start()), match.start()
        numbers[number] = None
    return (f"{path}:{number}:{lines[number - 1]}" for number in numbers)


class Overview(NamedTuple):
    """What a worker is shown before it asks for anything."""

    text: str
    paths: Collection[str]  # of the files that the text holds, whole or in part


class RepositoryView:
    """Shows one commit. What does not fit is marked, and listed in the run's result."""

    def __init__(self, source: SourceTree, commit: str, window: ContextWindow) -> None:
        self._source, self._commit, self._window = source, commit, window
        self._text = partial(source.text, commit)

    def overview(self, path: str | None, said: str, output: str, room: int) -> Overview:
        """The files have the first claim on the room, then the output, then the list of files."""
        paths = self._source.paths(self._commit) if path is None else []
        wanted = self._relevant(paths, f"{said}\n{output}", room) if path is None else [path]
        texts = {own: text for own in wanted if (text := self._text(own)) is not None}
        output = output and f"--- The tests say\n{output}"
        names = [*dict.fromkeys([*texts, *paths])] if paths else []
        kept = min(tokens_in(output), room // 4) + min(tokens_in(", ".join(names)), room // 20)
        parts = self._files(texts, room - kept)
        files = "\n".join(parts.values())
        room -= tokens_in(files)
        short = excerpt(output, room - min(tokens_in(", ".join(names)), room // 8))
        if short != output:
            self._window.note("the tests' output")
        # Half of what is left, so that a worker can still read a file from the list.
        listing = self._listing(names, (room - tokens_in(short)) // 2) if names else ""
        return Overview(readable("\n".join(filter(None, [listing, files, short]))), parts.keys())

    def _relevant(self, paths: Sequence[str], said: str, room: int) -> list[str]:
        """Code that nothing points to is added only if all of it is small, or is all there is."""
        found = pointed_to(paths, self._text, said)
        has_code = any(map(is_code, found))
        left = self._window.profile.reply_tokens * (1 if has_code else 4)
        others = [path for path in paths if is_code(path) and path not in found]
        sizes = accumulate(tokens_in(headed(path, self._text(path) or "")) for path in others)
        return found if any(size > min(left, room // 2) for size in sizes) else [*found, *others]

    def _files(self, texts: dict[str, str], room: int) -> dict[str, str]:
        """Whole, in order, while they fit. The first that does not fit is shown in part."""
        sizes = {path: tokens_in(headed(path, text)) + 1 for path, text in texts.items()}
        parts, has_part = dict[str, str](), False
        for path, text in texts.items():
            if (size := sizes.pop(path)) <= room:
                parts[path] = headed(path, text)
                room -= size
                continue
            self._window.note(f"the file {readable(path)}")
            share = max(room // 2, room - sum(sizes.values()))
            if not has_part and (share >= _LEAST_PART or not parts):
                parts[path] = part_of(path, text, 1, share)[0]
                room, has_part = room - tokens_in(parts[path]), True
        return parts

    def _listing(self, names: Sequence[str], room: int) -> str:
        shown = sorted(names[: _leading(names, room - 10)])
        if rest := len(names) - len(shown):
            self._window.note("the list of files")
            shown.append(f"[… {rest:,} more left out …]")
        return f"Files: {', '.join(shown)}"

    def answer(self, actions: Sequence[str], room: int) -> str | None:
        """The results of `read` and `search` actions, or None if any action changes a file."""
        calls = [call for action in actions for call in calls_in(action)]
        if not calls or not all(call.only_looks for call in calls):
            return None
        parts = list[str]()
        for call in {str(call): call for call in calls}.values():
            look = self._search if call.name == "search" else self._read
            parts.append(readable(look(call, room)))
            room -= tokens_in(parts[-1])
        return "\n".join(parts)

    def _read(self, call: FileAction, room: int) -> str:
        path = self._source.opened(call.given["path"])
        if (text := self._text(path)) is None:
            return f"--- There is no text file {path}"
        shown, is_whole = part_of(path, text, max(1, int(call.given.get("line", 1))), room)
        if not is_whole:
            self._window.note(f"the file {path}")
        return shown

    def _search(self, call: FileAction, room: int) -> str:
        wanted = call.given["text"].strip()
        texts = self._source.holding(self._commit, wanted) if wanted else ()
        lines = [line for path, text in texts for line in _matches(path, text, wanted)]
        heading = f"--- Lines with {wanted!r}"
        if _leading(lines, room := room - tokens_in(heading) - 10) < len(lines):
            self._window.note(f"the result of {call}")
            # One minified line must not crowd out the others.
            lines = [excerpt(line, max(_LEAST_PART, room // len(lines))) for line in lines]
            if rest := len(lines) - (count := _leading(lines, room)):
                lines[count:] = [f"[… {rest:,} more lines left out …]"]
        return "\n".join([heading, *(lines or ["none"])])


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
