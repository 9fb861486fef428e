"""A tool's policy: its effect on the world, its undo, and what must hold around a call."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from ....sandbox import python
from ....state.errors import InputError
from ....state.text import suggestion
from ....state.user_functions import FunctionCheck
from .call import EffectKind

# A Python expression, or a function.
Check = str | FunctionCheck
# What a function is offered, in the order of its parameters.
_OFFERED = {"require": ("args", "messages"), "ensure": ("args", "result", "messages")}


class ToolPolicy(BaseModel):
    """One tool's policy. Its checks see the call's arguments, and later its `result`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)

    effect: EffectKind | None = None
    undo: str | None = None
    approve: bool = False
    require: SkipValidation[tuple[Check, ...]] = ()
    ensure: SkipValidation[tuple[Check, ...]] = ()
    timeout: float = Field(default=300, gt=0, le=7 * 86_400)
    strict: bool = True


def policy_of(tool: str, given: object) -> ToolPolicy:
    """Validate the policy that the user gave for a tool. Raises `InputError`."""
    where = f"The policy of {tool}"
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be a mapping, such as {{effect: read}}.")
    checks = {key: _checks_of(given[key], key, where) for key in _OFFERED if key in given}
    try:
        policy = ToolPolicy.model_validate({**given, **checks})
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            hint = suggestion(key, ToolPolicy.model_fields, "keys")
            raise InputError(f"{where} has the unknown key {key!r}. {hint}") from None
        advice = first["msg"].replace("Input", "it")
        raise InputError(f"{where}: {key} cannot be {first['input']!r}; {advice}.") from None
    if policy.undo is not None:
        _require_expression(policy.undo, "undo", where)
    if policy.effect == "reversible" and not policy.undo:
        raise InputError(
            f"{where} says reversible, and gives no undo. Add the call that undoes it."
        )
    if policy.effect in ("read", "irreversible") and policy.undo:
        raise InputError(f"{where} has an undo, so its effect must be reversible or idempotent.")
    return policy


def _checks_of(given: object, key: str, where: str) -> tuple[Check, ...]:
    checks: list[Check] = []
    for check in given if isinstance(given, list | tuple) else [given] * (given is not None):
        if isinstance(check, str):
            _require_expression(check, key, where)
            checks.append(check)
        else:
            what = f"{where}: its {key}, if it is not an expression,"
            checks.append(FunctionCheck.of(check, _OFFERED[key], what))
    return tuple(checks)


def _require_expression(code: str, key: str, where: str) -> None:
    try:
        python.check_syntax(code, "eval")
    except python.CodeError as error:
        raise InputError(f"{where}: its {key} {error}.") from None


def effect_of(policy: ToolPolicy, hints: Mapping[str, Any]) -> tuple[EffectKind, bool]:
    """A tool's effect, and whether it is safe to repeat. The user's word outranks MCP hints."""
    effect = policy.effect or ("reversible" if policy.undo else None)
    if effect is not None:
        return effect, effect in ("read", "idempotent")
    if hints.get("read_only_hint") is True:
        return "read", True
    repeatable = hints.get("idempotent_hint") is True
    # Deleting a file twice does no further harm, and still cannot be taken back.
    harmless = hints.get("destructive_hint") is False
    return "idempotent" if repeatable and harmless else "irreversible", repeatable
