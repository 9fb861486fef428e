"""Parses a worker's actions on files, and applies `edit` and `write` to a file's text."""

import ast
import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ...sandbox.prelude import parse
from ...state.errors import Illegal
from ...state.text import storable
from .encoding import lines_of

ARGUMENTS: dict[str, tuple[str, ...]] = {
    "edit": ("path", "old", "new"),
    "write": ("path", "text"),
    "delete": ("path",),
    "move": ("path", "to"),
    "read": ("path", "line"),
    "search": ("text",),
}
_ARGUMENT = re.compile(r""",\s*(path|old|new|text|to)=(?=['"])""")
_TEXT = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
# A text, and any spaces that part it from another. Texts in triple quotes are passed over, and
# so are those that end a line, which a model joins on purpose.
_TEXTS = re.compile(
    rf"""(?s:'{{3}}.*?'{{3}}|"{{3}}.*?"{{3}})|{_TEXT}(?:(?<!\\n.)( +)(?={_TEXT}))?"""
)
_BOM = "\ufeff"
_FORM = (
    "write edit(path=…, old=…, new=…), write(path=…, text=…), delete(path=…), move(path=…, to=…), "
    "read(path=…) or search(text=…)"
)


class FileAction(NamedTuple):
    """One call of a function in `ARGUMENTS`."""

    name: str
    given: dict[str, str]

    @property
    def only_looks(self) -> bool:
        return self.name in ("read", "search")

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.given.items())})"


def calls_in(action: str) -> list[FileAction]:
    """Parse an action, forgiving an unescaped line break or quotation mark inside a text."""
    text = action.strip()
    spellings = [text, _requoted(text.replace("\r", "\\r").replace("\n", "\\n"))]
    # Python would read 'split(' ')' as two texts, and join them without the space.
    is_joined = any(match[1] for match in _TEXTS.finditer(text))
    for spelling in reversed(spellings) if is_joined else spellings:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            tree = parse(spelling)
            assert isinstance(tree, ast.Module)
            return [_call(statement) for statement in tree.body]
    raise Illegal(f"an action does not parse; {_FORM}, and mind the quotation marks")


def _requoted(line: str) -> str:
    """Quote the arguments again, using their names to tell where each text ends."""
    name, _, rest = line.rstrip("]} ").removesuffix(")").partition("(")
    _, *parts = _ARGUMENT.split(f",{rest}")
    texts = [text.strip() for text in parts[1::2]]
    if not texts or not all(text[1:] and text[0] == text[-1] in "'\"" for text in texts):
        return line
    escaped = (re.sub(r"(\\.)|'", lambda m: m[1] or "\\'", text[1:-1]) for text in texts)
    arguments = map("{}='{}'".format, parts[::2], escaped)
    return f"{name}({', '.join(arguments)})"


def _call(statement: ast.stmt) -> FileAction:
    node = statement.value if isinstance(statement, ast.Expr) else None
    if not (isinstance(node, ast.Call) and (name := getattr(node.func, "id", "")) in ARGUMENTS):
        raise Illegal(f"an action is no call; {_FORM}")
    names = ARGUMENTS[name]
    nodes = dict(zip(names, node.args, strict=False)) | {
        k.arg or "": k.value for k in node.keywords
    }
    given = {key: value.value for key, value in nodes.items() if isinstance(value, ast.Constant)}
    is_text = all(isinstance(value, int if key == "line" else str) for key, value in given.items())
    if not is_text or {*given, "line"} != {*names, "line"} or len(node.args) > len(names):
        raise Illegal(
            f"{name} takes {' and '.join(n for n in names if n != 'line')}, as plain text"
        )
    if any(storable(str(value)) != str(value) for value in given.values()):
        raise Illegal("an action holds a character that is no text")
    return FileAction(name, {own: str(given[own]) for own in names if own in given})


def plain(text: str) -> str:
    """The text as a worker sees it, with no byte order mark and no CRLF."""
    return text.removeprefix(_BOM).replace("\r\n", "\n")


def _ending(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def edited(text: str, old: str, new: str, *, everywhere: bool) -> str:
    if not old:
        raise Illegal("`old` is empty; quote the text to replace, or use write")
    old, new, whole = plain(old), plain(new), plain(text)
    # Models quote a method as if it stood at the margin.
    margins = ["", *sorted({*re.findall(r"(?m)^[ \t]+", whole)})]
    margin = next((own for own in margins if _indented(old, own) in whole), "")
    pattern = r"\r?\n".join(map(re.escape, _indented(old, margin).split("\n")))
    if everywhere and re.search(pattern, text):  # then `log` must not match in `catalog`
        pattern = r"(?<!\w)" * _is_word(old[0]) + pattern + r"(?!\w)" * _is_word(old[-1])
        if not re.search(pattern, text):
            raise Illegal(f"the file holds {old[:200]!r} only inside words; quote them whole")
    made = _indented(new, margin).replace("\n", _ending(text))
    result, count = re.subn(pattern, lambda _: made, text)
    if not count:
        raise Illegal(f"the file does not hold {old[:200]!r}; copy `old` from it exactly")
    if count > 1 and not everywhere:
        raise Illegal(f"the file holds {old[:200]!r} {count} times; quote more of it")
    return _ended_like(text, result)


def _is_word(character: str) -> bool:
    return character.isalnum() or character == "_"


def _indented(text: str, margin: str) -> str:
    """Indent all lines but the first, which may begin anywhere in a line of the file."""
    return re.sub(r"\n(?=.)", f"\n{margin}", text)


def written(text: str | None, new: str) -> str:
    """The new text with the line endings of the file that it replaces."""
    if not text:
        return new
    old, wanted = lines_of(text.removeprefix(_BOM)), lines_of(plain(new))
    ending = _ending(text)
    lines = [line.replace("\n", ending) for line in wanted]
    if 0 < text.count("\r\n") < text.count("\n"):
        matcher = difflib.SequenceMatcher(None, [*map(plain, old)], wanted)
        for was, now, count in matcher.get_matching_blocks():
            lines[now : now + count] = old[was : was + count]
    return _ended_like(text, _BOM * text.startswith(_BOM) + "".join(lines))


def _ended_like(before: str, after: str) -> str:
    if not before.endswith("\n"):
        return after.rstrip("\r\n")
    return after if after.endswith("\n") or not after else after + _ending(before)


def diff(path: str, before: str | None, after: str | None) -> Iterator[str]:
    """A unified diff for people and models to read. It is not meant to be applied."""
    old, new = (lines_of(plain(text or "")) for text in (before, after))
    names = (
        "/dev/null" if before is None else f"a/{path}",
        "/dev/null" if after is None else f"b/{path}",
    )
    return (storable(line).removesuffix("\n") for line in difflib.unified_diff(old, new, *names))
