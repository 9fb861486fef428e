"""The map of a repository that a worker gets: its files, and where further definitions are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from ...state.context_window import tokens_in
from .definitions import Definition


def leading(items: Sequence[str], room: int) -> int:
    """How many of the first items fit."""
    totals = accumulate(tokens_in(item) + 1 for item in items)
    return next((count for count, total in enumerate(totals) if total > room), len(items))


def listing(paths: Sequence[str], room: int) -> str:
    """As many of the first paths as fit, and the folders that hold the rest."""
    if (count := leading(paths, room - 3)) == len(paths):
        return f"Files: {', '.join(sorted(paths))}"
    count = leading(paths[:count], room * 3 // 4 - 15)
    tops = Counter(path.partition("/")[0] for path in paths[count:] if "/" in path)
    folders = [f"{files:,} in {folder}/" for folder, files in tops.most_common()]
    where = ", ".join(folders[: leading(folders, room // 4)])
    rest = f"[… {len(paths) - count:,} more left out …]{f' ({where})' * bool(where)}"
    return f"Files: {', '.join([*sorted(paths[:count]), rest])}"


def pointers(definitions: Iterable[Definition], room: int) -> str:
    """The names and the lines of as many of the first definitions as fit."""
    by_path, heading = defaultdict[str, list[Definition]](list), "--- Not shown, as name:line"
    room -= tokens_in(heading)
    for own in (own for own in definitions if own.name.isidentifier()):
        path = "" if own.path in by_path else own.path
        if (room := room - tokens_in(f"{path} {own.name}:{own.first}") - 1) < 0:
            break
        by_path[own.path].append(own)
    lines = (
        f"{path}: {' '.join(f'{o.name}:{o.first}' for o in sorted(own, key=lambda o: o.first))}"
        for path, own in by_path.items()
    )
    return "\n".join([heading, *lines]) if by_path else ""
