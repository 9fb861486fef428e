"""Picks the definitions of `exact` and `marshal` that a program needs.

The sandbox parses all that it is sent on every call, so sending everything would be slow. A
program shares its globals with these definitions and may well have a variable called `sum` or
`type`, so every global that they use, builtins included, goes under a prefix.
"""

import ast
import builtins
import re
import threading
import warnings
from functools import cache, lru_cache
from importlib.resources import files

PREFIX = "_tachava_"
MODULES = frozenset(
    {"collections", "copy", "datetime", "decimal", "functools", "itertools", "json", "math", "re"}
    | {"statistics", "typing"}
)

_REFERENCE = re.compile(rf"\b{PREFIX}(\w+)")

_FILENAME = "<tachava sandbox>"
_parser_lock = threading.Lock()

# A doubtful escape in a model's regular expression is no news for the user.
warnings.filterwarnings("ignore", module=_FILENAME)


def parse(code: str, mode: str = "exec") -> ast.AST:
    """`ast.parse`, whose depth counter some releases of CPython 3.11 share between threads."""
    with _parser_lock:
        return ast.parse(code, _FILENAME, mode)


def references(program: str) -> frozenset[str]:
    """The definitions that a program names."""
    return frozenset(_REFERENCE.findall(program) & _definitions().keys())


def with_prelude(program: str, more: frozenset[str] = frozenset()) -> str:
    """The program, after a definition of each prefixed name that it uses, and of `more`."""
    return _prelude(references(program) | more) + program


@lru_cache(maxsize=256)
def _prelude(wanted: frozenset[str]) -> str:
    definitions = _definitions()
    needed: set[str] = set()
    while wanted := (wanted & definitions.keys()) - needed:
        needed |= wanted
        wanted = frozenset(_REFERENCE.findall("".join(definitions[name] for name in wanted)))
    return "".join(source for name, source in definitions.items() if name in needed)


@cache
def _definitions() -> dict[str, str]:
    folder = files(__name__.rpartition(".")[0])
    nodes = {
        node.name: node
        for file in ("exact.py", "marshal.py")
        for node in ast.iter_child_nodes(parse(folder.joinpath(file).read_text("utf-8")))
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
    sources = {name: f"import {name} as {PREFIX}{name}\n" for name in MODULES}
    sources |= {name: f"{PREFIX}{name} = {name}\n" for name in dir(builtins)}
    names = sources.keys() | nodes.keys()
    for name, definition in nodes.items():
        for node in ast.walk(definition):
            if isinstance(node, ast.Name) and node.id in names:
                node.id = PREFIX + node.id
            elif isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.FunctionDef):
                node.returns = None
        if isinstance(definition, ast.FunctionDef):
            definition.name = PREFIX + name
            sources[name] = ast.unparse(definition) + "\n"
        else:
            # A class keeps its own name too, which `type(x).__name__` and error messages show.
            sources[name] = f"{ast.unparse(definition)}\n{PREFIX}{name} = {name}\n"
    return sources
