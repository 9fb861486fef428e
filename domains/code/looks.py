"""What a worker is shown of the repository, unasked and on request."""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence

from .guard import is_test

# In characters, so that a prompt with its looks fits a context of 8,000 tokens.
SHOWN, LOOK = 8000, 4000
MOST_NAMES, MOST_MATCHES = 60, 30


def part_of(path: str, text: str, line: int = 1, room: int = LOOK) -> str:
    lines = text.split("\n")
    rest = "\n".join(lines[max(1, line) - 1 :])
    if len(rest) <= room:
        return f"--- {path}\n{rest.rstrip()}"
    shown = rest[:room].rpartition("\n")[0] or rest[:room]
    following = max(1, line) + shown.count("\n") + 1
    return f"--- {path}\n{shown}\n--- The rest: read(path={path!r}, line={following})"


def matches(text: str, lines: Sequence[str]) -> str:
    more = [f"… and {len(lines) - MOST_MATCHES} more"] * (len(lines) > MOST_MATCHES)
    shown = [line[:130] for line in lines[:MOST_MATCHES]]
    return "\n".join([f"--- Lines with {text!r}", *(shown or ["none"]), *more])


def _named(paths: Collection[str], said: str, *, by_stem: bool) -> list[str]:
    """In the order in which they come up."""
    words = re.findall(r"\w+" if by_stem else r"[\w.-]*\w", said)
    places = {word: place for place, word in reversed([*enumerate(words)])}

    def name(path: str) -> str:
        own = posixpath.basename(path.removesuffix("/__init__.py") if by_stem else path)
        return posixpath.splitext(own)[0] if by_stem else own

    return sorted((path for path in paths if name(path) in places), key=lambda p: places[name(p)])


def overview(paths: Collection[str], text_of: Callable[[str], str | None], said: str) -> str:
    """The files that the task and the output name, then those that these name, as room allows."""
    first = _named(paths, said, by_stem=False)[:6]
    mentions = "\n".join([*((text_of(path) or "")[:LOOK] for path in first), said])
    code = [path for path in paths if not (is_test(path) or "/." in f"/{path}")]
    likely = [*_named(code, mentions, by_stem=True)[:6], *(code if len(code) <= 3 else ())]
    order = [*dict.fromkeys([*(p for p in first if p in code), *first[:1], *likely, *first])]
    names = [*dict.fromkeys([*order, *paths])]
    more = f" and {len(names) - MOST_NAMES} more" * (len(names) > MOST_NAMES)
    parts, room = [f"Files: {', '.join(sorted(names[:MOST_NAMES]))}{more}"], SHOWN
    for path in order:
        if room > LOOK // 4 and (text := text_of(path)):
            parts.append(part_of(path, text, room=min(room, LOOK)))
            room -= len(parts[-1])
    return "\n".join(parts)
