"""Checks of the options that built-in domains take."""

import ast
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from ...sandbox import inspection, python
from ...state.errors import InputError
from ...state.text import suggestion
from ...state.values import show


def whole_number(name: str, given: Any, least: int, most: int) -> int:
    if type(given) is not int or not least <= given <= most:
        raise InputError(
            f"{name} must be a whole number from {least} to {most:,}, not {str(given)[:40]}."
        )
    return given


def probability(what: str, given: Any) -> float:
    """A number from 0 to 1, or a percentage such as "5%"."""
    number = given
    if isinstance(given, str) and given.endswith("%"):
        try:
            number = float(given[:-1]) / 100
        except ValueError:
            number = None
    if isinstance(number, bool) or not isinstance(number, Real) or not 0 <= float(number) <= 1:
        raise InputError(f"{what} must be a probability, as 0.05 or 5%, not {str(given)[:40]}.")
    return float(number)


def chance_limits(given: Any, names: Collection[str]) -> dict[str, float]:
    """Conditions on these names, each with the highest chance that it may have."""
    if not isinstance(given, Mapping):
        raise InputError('risks must map a condition to a chance, as {"reward < -50": 0.05}.')
    for risk in given:
        try:
            python.check_syntax(str(risk), "eval")
        except python.CodeError as error:
            raise InputError(f"The risk {show(str(risk), 80)} {error}.") from None
        if unknown := sorted(inspection.variables(str(risk)) - set(names)):
            hint = suggestion(unknown[0], names, "names that it can read")
            raise InputError(f"The risk `{risk}` cannot read {unknown[0]}. {hint}")
    return {str(r): probability(f"The limit of the risk `{r}`", p) for r, p in given.items()}


def require_known_names(risk: str, names: Mapping[str, Collection[str]]) -> None:
    """Each constant that a variable is compared with must be one of that variable's `names`."""
    for node in ast.walk(inspection.tree(risk)):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        variable = next((s.id for s in sides if isinstance(s, ast.Name) and s.id in names), None)
        # In `"left" in state`, the text is only part of a name.
        if variable is None or (isinstance(sides[0], ast.Constant) and _is_membership(node)):
            continue
        for part in (part for side in sides for part in getattr(side, "elts", [side])):
            if isinstance(part, ast.Constant) and part.value not in names[variable]:
                hint = suggestion(str(part.value), names[variable], "names")
                hint = hint if isinstance(part.value, str) else "Put a name or a number in quotes."
                raise InputError(f"In the risk `{risk}`, no {variable} is {part.value!r}. {hint}")


def _is_membership(node: Any) -> bool:
    return isinstance(node.ops[0], ast.In | ast.NotIn)
