"""The actions that are not the user's tools: `read_on` and `wait_until`.

`read_on` shows a part of a value that was too long for the prompt, and each use is called a look.
`wait_until` polls tools that only read, with no model call.
"""

import ast
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from ...sandbox import inspection, python
from ...state.errors import Cancelled, Illegal, InputError
from ...state.text import digest
from . import excerpts
from .checks import Inspection
from .toolbox.call import CallFailed
from .toolbox.toolbox import Toolbox

# Reading ends after so many looks at one part, or after all could have been read several times.
MOST_REREADS = 3
FREE_LOOKS = 30
LOOKS_A_PART = 4
_REMEMBERED = 50
# The default timeout of a wait, and its first and its longest pause between polls.
SECONDS = 600
FIRST_POLL, LONGEST_POLL = 0.1, 10.0


_NO_CALL = ast.Call(ast.Name(""), [], [])


@dataclass(frozen=True)
class ActionForm:
    """The syntax of an action: `target = then(function(…))`. Plain code has no `function`."""

    code: str
    function: str | None = None
    call: ast.Call = _NO_CALL
    target: str | None = None
    then: str | None = None  # what is done with the result, if it is not kept as it is

    def bound(self, required: str, optional: str, usage: str) -> dict[str | None, ast.expr]:
        """The two arguments of a built-in action by name. Raises `Illegal` with its `usage`."""
        given = dict[str | None, ast.expr](zip((required, optional), self.call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in self.call.keywords}
        is_plain = len(given) == len(self.call.args) + len(self.call.keywords) and not self.then
        if not is_plain or given.keys() - {optional} != {required}:
            raise Illegal(usage)
        return given


class LookCount(TypedDict):
    """The looks since the last other action, or in the present row."""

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
    """The name of `read_on`, which gains underscores if a tool has taken it."""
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


def look_in(form: ActionForm, evaluate: Callable[[str], Any], limit: int) -> Look:
    """The part that a `read_on` asks for, in at most `limit` characters. Raises `Illegal`."""
    given = form.bound("value", "start", f"write {form.function}(VALUE, start=N), and nothing else")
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


def counted(looks: LookCount | None, look: Look, readable: Callable[[], int]) -> LookCount:
    """Count a look, or raise `Illegal`. `readable` gives the characters that there are to read."""
    count, stamps = (looks["count"], looks["stamps"]) if looks else (0, [])
    if stamps.count(look.stamp) >= MOST_REREADS:
        raise Illegal(f"that part has been read {MOST_REREADS} times; act on it, or read another")
    each = look.limit // LOOKS_A_PART
    if count >= FREE_LOOKS + look.part["size"] // each and count >= FREE_LOOKS + readable() // each:
        raise Illegal(f"{count} parts have been read; act on them, or search with code")
    return {"count": count + 1, "stamps": [*stamps, look.stamp][-_REMEMBERED:]}


@dataclass(frozen=True)
class Wait:
    condition: str
    seconds: float

    def until_met(self, inspect: Callable[[str], Inspection], stop: threading.Event) -> None:
        """Poll. Raises `CallFailed` at the timeout, or at once if the condition calls no tool."""
        began, pause = time.monotonic(), FIRST_POLL
        while (found := inspect(self.condition)).problem:
            waited = time.monotonic() - began
            if not found.seen or waited >= self.seconds:
                raise CallFailed(f"after {waited:.0f} s, `{self.condition}` {found.explanation}")
            if stop.wait(min(pause, self.seconds - waited)):
                raise Cancelled
            pause = min(LONGEST_POLL, pause * 1.5)


def wait_in(form: ActionForm, box: Toolbox, evaluate: Callable[[str], Any]) -> Wait:
    """The wait that an action asks for. Its condition may also be a text or a lambda."""
    usage = "write wait_until(CONDITION) or wait_until(CONDITION, timeout=SECONDS)"
    given = form.bound("condition", "timeout", usage)
    try:
        match given["condition"]:
            case ast.Constant(str(text)):
                condition = ast.unparse(python.check_syntax(text, "eval"))
            case ast.Lambda(body=node) | node:
                condition = ast.unparse(node)
        box.require_reads(condition, "the condition")
    except (python.CodeError, InputError) as error:
        raise Illegal(str(error)) from None
    if not box.called_in(condition):
        raise Illegal("the condition calls no tool, so waiting cannot change it")
    seconds = evaluate(ast.unparse(given["timeout"])) if "timeout" in given else SECONDS
    if isinstance(seconds, str | list | dict | None) or not 0 < seconds <= 10**7:
        raise Illegal("the timeout must be a number of seconds above 0")
    return Wait(condition, float(seconds))
