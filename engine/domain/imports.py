"""Finds the user's own Python objects, which a task file names."""

import sys
from importlib import import_module
from typing import Any

from ...state.errors import InputError


def imported(spec: str, folder: str | None) -> Any:
    """The object that `module:name` names. Modules in `folder` are found first."""
    module, _, name = spec.partition(":")
    if not name or not all(part.isidentifier() for part in [*module.split("."), *name.split(".")]):
        raise InputError(f"{spec!r} names nothing to import. Write MODULE:NAME, as my_tools:TOOLS.")
    if folder and folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        found: Any = import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    except (Exception, SystemExit) as error:
        raise InputError(f"{spec} cannot be imported: {type(error).__name__}: {error}") from None
    return found
