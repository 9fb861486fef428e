"""`read_on`: an action that shows a part of a value, and changes nothing."""

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from ...sandbox import inspection
from ...state.errors import Illegal
from ...state.text import digest
from . import excerpts
from .forms import Form

# Reading ends after so many looks at one part, or after all could have been read several times.
MOST_REREADS = 3
FREE_LOOKS = 30
LOOKS_A_PART = 4
_REMEMBERED = 50


class Looks(TypedDict):
    """Those since the last other action, or in the present row."""

    count: int
    stamps: list[str]


@dataclass(frozen=True)
class Look:
    source: str  # an expression
    value: Any
    part: excerpts.Excerpt
    limit: int  # the most characters of one part

    @property
    def stamp(self) -> str:
        """The same for one part, however it was asked for."""
        return digest(f"{self.part['start']} {self.part['size']} {self.part['text']}")


def reader_among(tools: Collection[str]) -> str:
    """The action's name, which gives way to a tool's."""
    name = "read_on"
    while name in tools:
        name += "_"
    return name


def peeked_at(code: str, names: Collection[str]) -> str | None:
    """The expression of an action like `page[4000:]` or `print(doc['body'])`, on these names."""
    match inspection.tree(code).body:
        case [ast.Expr(ast.Call(ast.Name("print"), [node], []))] | [ast.Expr(node)]:
            root = node
            while isinstance(root, ast.Subscript):
                root = root.value
            return ast.unparse(node) if getattr(root, "id", None) in names else None
    return None


def look_in(form: Form, evaluate: Callable[[str], Any], limit: int) -> Look:
    """Raises `Illegal`."""
    assert form.call is not None
    named = {keyword.arg: keyword.value for keyword in form.call.keywords}
    given = dict(zip(("value", "start"), form.call.args, strict=False)) | named
    is_plain = len(given) == len(form.call.args) + len(named) and not form.then
    if not is_plain or "value" not in given or given.keys() - {"value", "start"}:
        raise Illegal(f"write {form.function}(VALUE, start=N), and nothing else")
    match given["value"]:
        case ast.Constant(str(name)) if name.isidentifier():
            source = name
        case node:
            source = ast.unparse(node)
    start = evaluate(ast.unparse(given["start"])) if "start" in given else 0
    if type(start) is not int:
        raise Illegal("start must be a whole number of characters")
    value = evaluate(source)
    return Look(source, value, excerpts.excerpt_of(value, limit, start), limit)


def counted(looks: Looks | None, look: Look, held: Callable[[], int]) -> Looks:
    """`held` gives the characters that there are to read. Raises `Illegal` if reading must end."""
    count, stamps = (looks["count"], looks["stamps"]) if looks else (0, [])
    if stamps.count(look.stamp) >= MOST_REREADS:
        raise Illegal(f"that part has been read {MOST_REREADS} times; act on it, or read another")
    each = look.limit // LOOKS_A_PART
    if count >= FREE_LOOKS + look.part["size"] // each and count >= FREE_LOOKS + held() // each:
        raise Illegal(f"{count} parts have been read; act on them, or search with code")
    return {"count": count + 1, "stamps": [*stamps, look.stamp][-_REMEMBERED:]}
