"""Notices a patch that answers the tests' own inputs, in place of doing the task.

It goes by the text, in any language, so it can be wrong both ways. It therefore never vetoes.
"""

import re
from collections.abc import Iterable, Iterator

_LITERAL = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|(?<![\w.])\d++(?:\.\d++)?(?![\w.]))"""
_CONSTANT = rf"(?:{_LITERAL}|[Tt]rue|[Ff]alse|None|null|nil)"
# Such values are the base cases of honest code.
_USUAL = {"", " ", "0", "1", "0.0", "1.0"}

_CONDITION = re.compile(r"==|\bin +[(\[{]|\bcase\b|\.(?:equals|includes|contains)\(|=>")
_RESULT = re.compile(
    rf"(?:\breturn +|=> *|\? *|^\s*|\{{ *)((?:[-(\[, ]*+{_CONSTANT}[)\]]*+)++)"
    r" *(?:,?$|[;}:]|\bif\b)"
)
_ENTRY = re.compile(rf"((?:[(\[, -]*+{_LITERAL})++)[)\]]? *: *-?({_LITERAL})")
_RETURN = re.compile(r"\s*return\b")


def _values(text: str) -> set[str]:
    return {literal.strip("'\"") for literal in re.findall(_LITERAL, text)}


def special_case(diff: str, task: str, before: str, tests: Iterable[str]) -> str | None:
    """The first added line that seems to do so.

    A value is not the tests' own if the `task` has it, or the changed files had it `before`.
    """
    lines = [line for line in diff.split("\n") if not line.startswith(("+++", "---"))]
    added = [line[1:] for line in lines if line.startswith("+") and len(line) < 500]
    new = _values("\n".join(added)) - _USUAL - _values(before) - _values(task)
    new -= {*re.findall(r"\w+", task)}
    if not new:
        return None
    by_line = [own for text in tests for line in text.split("\n") if (own := _values(line))]
    had_return = any(_RETURN.match(line[1:]) for line in lines if line.startswith("-"))
    return next(_suspects(added, new, by_line, had_return), None)


def _suspects(
    added: list[str], new: set[str], by_line: list[set[str]], had_return: bool
) -> Iterator[str]:
    in_tests = set[str]().union(*by_line)
    for line, following in zip(added, [*added[1:], ""], strict=True):
        own = _values(line) & new & in_tests
        results = (
            _values(text) for source in (line, following) for text in _RESULT.findall(source)
        )
        gives_expected = any(values <= in_tests for values in results)
        entries = (_values(key) | _values(value) for key, value in _ENTRY.findall(line))
        is_table = any(len(pair & new) > 1 and any(pair <= t for t in by_line) for pair in entries)
        is_constant = had_return and len(added) == 1 and _RETURN.match(line)
        if is_table or (own and gives_expected and (_CONDITION.search(line) or is_constant)):
            yield line.strip()
