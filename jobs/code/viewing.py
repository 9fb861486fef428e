"""What a worker is shown of the repository, unasked and on request. Every `room` is in tokens."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

from ...state.context_window import ContextWindow, excerpt, tokens_in
from . import relevance
from .actions import Call, calls_in
from .encoding import lines_of, readable
from .source import Source, headed

# A part of a file that is smaller than this is little but its heading and its marker.
_LEAST_PART = 100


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


class Looks:
    """Shows one commit. What does not fit is marked, and listed in the run's result."""

    def __init__(self, source: Source, commit: str, window: ContextWindow) -> None:
        self._source, self._commit, self._window = source, commit, window
        self._text = partial(source.text, commit)

    def opening(self, path: str | None, said: str, output: str, room: int) -> str:
        """The files have the first claim on the room, then the output, then the list of files."""
        paths = self._source.paths(self._commit) if path is None else []
        wanted = self._relevant(paths, f"{said}\n{output}", room) if path is None else [path]
        texts = {own: text for own in wanted if (text := self._text(own)) is not None}
        output = output and f"--- The tests say\n{output}"
        names = [*dict.fromkeys([*texts, *paths])] if paths else []
        kept = min(tokens_in(output), room // 4) + min(tokens_in(", ".join(names)), room // 20)
        files = self._files(texts, room - kept)
        room -= tokens_in(files)
        short = excerpt(output, room - min(tokens_in(", ".join(names)), room // 8))
        if short != output:
            self._window.note("the tests' output")
        # Half of what is left, so that a worker can still read a file from the list.
        listing = self._listing(names, (room - tokens_in(short)) // 2) if names else ""
        return readable("\n".join(filter(None, [listing, files, short])))

    def _relevant(self, paths: Sequence[str], said: str, room: int) -> list[str]:
        """Code that nothing points to is added only if all of it is small, or is all there is."""
        found = relevance.pointed_to(paths, self._text, said)
        has_code = any(map(relevance.is_code, found))
        left = self._window.profile.reply_tokens * (1 if has_code else 4)
        others = [path for path in paths if relevance.is_code(path) and path not in found]
        sizes = accumulate(tokens_in(headed(path, self._text(path) or "")) for path in others)
        return found if any(size > min(left, room // 2) for size in sizes) else [*found, *others]

    def _files(self, texts: dict[str, str], room: int) -> str:
        """Whole, in order, while they fit. The first that does not fit is shown in part."""
        sizes = {path: tokens_in(headed(path, text)) + 1 for path, text in texts.items()}
        parts, has_part = list[str](), False
        for path, text in texts.items():
            if (size := sizes.pop(path)) <= room:
                parts.append(headed(path, text))
                room -= size
                continue
            self._window.note(f"the file {readable(path)}")
            share = max(room // 2, room - sum(sizes.values()))
            if not has_part and (share >= _LEAST_PART or not parts):
                parts.append(part_of(path, text, 1, share)[0])
                room, has_part = room - tokens_in(parts[-1]), True
        return "\n".join(parts)

    def _listing(self, names: Sequence[str], room: int) -> str:
        shown = sorted(names[: _leading(names, room - 10)])
        if rest := len(names) - len(shown):
            self._window.note("the list of files")
            shown.append(f"[… {rest:,} more left out …]")
        return f"Files: {', '.join(shown)}"

    def answer(self, actions: Sequence[str], room: int) -> str | None:
        calls = [call for action in actions for call in calls_in(action)]
        if not calls or any(call.name in ("edit", "write") for call in calls):
            return None
        parts = list[str]()
        for call in {str(call): call for call in calls}.values():
            look = self._search if call.name == "search" else self._read
            parts.append(readable(look(call, room)))
            room -= tokens_in(parts[-1])
        return "\n".join(parts)

    def _read(self, call: Call, room: int) -> str:
        path = self._source.opened(call.given["path"])
        if (text := self._text(path)) is None:
            return f"--- There is no text file {path}"
        shown, is_whole = part_of(path, text, max(1, int(call.given.get("line", 1))), room)
        if not is_whole:
            self._window.note(f"the file {path}")
        return shown

    def _search(self, call: Call, room: int) -> str:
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
