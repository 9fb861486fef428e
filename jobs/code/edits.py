"""Finds the edit that several files had in common, as patterns to replace, without a model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

MOST_PATTERNS, MOST_CHANGES, LONGEST_CHANGE = 16, 30, 1000

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_TOKEN = re.compile(rf"{_STRING}|\w+|[ \t]+|.", re.DOTALL)
_OTHER = r"""[^()\[\]{}"'%s]"""
_NESTED = _OTHER % ""
for _ in range(4):
    _NESTED = rf"(?:{_STRING}|{_OTHER % ''}|[(\[{{](?:{_NESTED})*+[)\]}}])"
_ARGUMENT = rf"((?:(?![,\n]){_NESTED})++)"
_ANYTHING = r"(.+?)"


@dataclass(frozen=True)
class Pattern:
    """A regular expression and its replacement."""

    source: str
    parts: tuple[str | int, ...]  # of the replacement: text, or the number of a group
    words: frozenset[str]  # that it names

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.source, re.MULTILINE)

    def filled(self, match: re.Match[str]) -> str:
        return "".join(part if isinstance(part, str) else match[part] for part in self.parts)


def _rewritten(text: str, patterns: Sequence[Pattern]) -> tuple[str, set[Pattern], set[str]]:
    """In one pass: the new text, the patterns that were used, and the words that none covered."""
    found = [(match, own) for own in patterns for match in own.regex.finditer(text)]
    pieces, kept, used, end = [], [], set[Pattern](), 0
    for match, pattern in sorted(found, key=lambda pair: (pair[0].start(), -pair[0].end())):
        if match.start() >= end:
            kept += [text[end : match.start()], *match.groups()]
            pieces += [text[end : match.start()], pattern.filled(match)]
            end = match.end()
            used.add(pattern)
    left = {*re.findall(r"\w+", " ".join([*kept, text[end:]]))}
    return "".join([*pieces, text[end:]]), used, left


def _changes(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Lines with what became of them. An insertion is tied to the line before, or to the start."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "replace" and b - a == d - c:
            yield from zip(old[a:b], new[c:d], strict=True)
        elif tag == "insert" and a:
            yield old[a - 1], "".join([old[a - 1], *new[c:d]])
        elif tag != "equal":
            yield "".join(old[a:b]), "".join(new[c:d])


def _pattern(
    old: Sequence[str], new: Sequence[str], holes: Sequence[tuple[int, int, str]]
) -> Pattern:
    """Each hole is a run of the old tokens that comes again in the new, with what may fill it."""
    source, parts, end, words = "", list[str | int](new), 0, set[str]()
    for number, (start, stop, filler) in enumerate([*holes, (len(old), len(old), "")], 1):
        source += re.escape("".join(old[end:start])) + filler
        words |= {token for token in old[end:start] if re.fullmatch(r"\w+", token)}
        if filler and (at := _find(parts, old[start:stop])) is not None:
            parts[at : at + stop - start] = [number]
        end = stop
    before = r"(?<![\w.])" if re.match(r"\w", old[0]) else ""
    after = r"\b" if re.search(r"\w$", old[-1]) and not source.endswith(_ANYTHING) else ""
    after += "$" * source.endswith(_ANYTHING)
    return Pattern(before + source + after, tuple(parts), frozenset(words))


def _find(tokens: Sequence[str | int], run: Sequence[str]) -> int | None:
    starts = range(len(tokens) - len(run) + 1)
    return next((at for at in starts if [*tokens[at : at + len(run)]] == [*run]), None)


def _arguments(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, str]]:
    """The outermost arguments, values of keywords and literals that were carried over whole."""
    holes, at, unused = [], 1, list[str | int](new)
    while at < len(old):
        before = "".join(old[:at]).rstrip(" ")
        depth = sum(map(before.count, "([{")) - sum(map(before.count, ")]}"))
        is_argument = depth > 0 and before[-1] in "([{,=" and old[at].strip()
        match = re.match(_ARGUMENT, "".join(old[at:])) if is_argument else None
        run, filler = (_TOKEN.findall(match[1]), _ARGUMENT) if match else ([], "")
        if not run and (literal := re.fullmatch(rf"({_STRING})|\d+", old[at])):
            run, filler = [old[at]], f"({_STRING})" if literal[1] else r"(\d+)"
        if run and (place := _find(unused, run)) is not None:
            holes.append((at, at + len(run), filler))
            unused[place : place + len(run)] = [0]
            at += len(run) - 1
        at += 1
    return holes


def _span(tokens: Sequence[str], start: int, stop: int) -> tuple[int, int]:
    """Widen a span of tokens to each call that it cuts into, with the name of that call."""
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token in "([{":
            opened.append(at)
        elif token in ")]}" and opened:
            first = opened.pop()
            if first < start <= at or first <= stop <= at:
                start, stop = min(start, first), max(stop, at + 1)
                while (
                    start and re.fullmatch(r"\w+|\.", tokens[start - 1]) and tokens[start] in "(["
                ):
                    start -= 1
                if first <= start + 1 and stop == at + 1:
                    break
    return start, stop


def _generalised(before: str, after: str) -> Iterator[Pattern]:
    """Ways to read one change, from a lone word up to its whole line."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if not old:
        yield Pattern(r"\A", (after,), frozenset())
        return
    codes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    changed = [code[1:] for code in codes if code[0] != "equal"]
    for a, b, c, d in changed:
        for left, right in ((0, 0), (1, 0), (2, 0), (0, 1)):
            is_shared = a >= left and c >= left and old[a - left : a] == new[c - left : c]
            if is_shared and (tokens := old[a - left : b + right]):
                yield _pattern(tokens, new[c - left : d + right], ())
    first, last = changed[0][0], changed[-1][1]
    line = int(not old[0].strip()), len(old) - (old[-1] == "\n" and new[-1:] == ["\n"])
    for start, stop in (
        (first, last),
        _span(old, first, last),
        (min(first, line[0]), max(last, line[1])),
    ):
        own, made = old[start:stop], new[start : len(new) - (len(old) - stop)]
        if own:
            same = [
                (a - start, b - start, _ANYTHING) for tag, a, b, _, _ in codes if tag == "equal"
            ]
            inner = [hole for hole in same if hole[0] > 0 and hole[1] <= len(own)]
            inner = [hole for hole in inner if "".join(own[hole[0] : hole[1]]).strip(" \n(),.")]
            yield from (_pattern(own, made, holes) for holes in ((), _arguments(own, made), inner))


@dataclass(frozen=True)
class Edit:
    """The patterns that together make up a repeated edit."""

    patterns: tuple[Pattern, ...]
    needed: frozenset[Pattern]  # that every changed file had
    telltales: frozenset[str]  # words that were never left outside a match

    def applied(self, text: str) -> str | None:
        """The edited text, or None if the file has something that the examples did not."""
        result, used, left = _rewritten(text, self.patterns)
        if left & self.telltales or not self.patterns:
            return None
        if all(not pattern.words for pattern in used) and self.telltales:
            return text
        is_repeated = any(p.source == r"\A" and str(p.parts[0]) in text for p in used)
        return None if is_repeated or not self.needed <= used else result


def learned(examples: Sequence[tuple[str, str]]) -> Edit:
    """Learn an edit from files' texts before and after. A pattern must explain two files."""
    changes = [
        (file, old, new)
        for file, pair in enumerate(examples)
        for old, new in [*_changes(*pair)][:MOST_CHANGES]
        if len(old) + len(new) <= LONGEST_CHANGE
    ]
    found = dict.fromkeys(p for _, old, new in changes for p in _generalised(old, new))
    options = [p for p in found if (p.words or p.source == r"\A") and _is_safe(p, examples)]
    chosen: list[Pattern] = []

    def explained(patterns: Sequence[Pattern]) -> set[tuple[int, str, str]]:
        def is_explained(old: str, new: str) -> bool:
            own = [p for p in patterns if (p.source == r"\A") == (not old)]
            return _rewritten(old, own)[0] == new

        return {change for change in changes if is_explained(*change[1:])}

    while len(chosen) < MOST_PATTERNS:
        known = explained(chosen)
        gains = {option: explained([*chosen, option]) for option in options}
        options = [p for p, own in gains.items() if len({file for file, *_ in own - known}) > 1]
        if not (options := [p for p in options if gains[p] > known]):
            break
        # The longest among equals, which claims the least.
        chosen.append(max(options, key=lambda p: (len(gains[p]), len(p.words), len(p.source))))
    passes = [_rewritten(before, chosen) for before, after in examples if before != after]
    needed = frozenset(chosen).intersection(*(used for _, used, _ in passes))
    left = (
        _rewritten(after, ())[2] if a == after else _rewritten(a, chosen)[2]
        for a, after in examples
    )
    words = frozenset(word for pattern in chosen for word in pattern.words)
    stayed = {word for _, after in examples for word in re.findall(r"\w+", after)}
    return Edit(tuple(chosen), needed, words.difference(*left) | (words - stayed))


def _is_safe(pattern: Pattern, examples: Sequence[tuple[str, str]]) -> bool:
    """Whether each line that it matches was in fact changed."""
    for before, after in examples:
        if pattern.source == r"\A":
            if before != after and not after.startswith(str(pattern.parts[0])):
                return False
            continue
        lines = {*after.split("\n")}
        for match in pattern.regex.finditer(before):
            start = before.rfind("\n", 0, match.start()) + 1
            line, made = before[start:].partition("\n")[0], pattern.filled(match)
            if line in lines and not ("\n" in made and made in after):
                return False
    return True
