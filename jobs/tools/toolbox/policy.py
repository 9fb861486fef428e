"""A tool's policy: its effect on the world, its undo, and what must hold around a call."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ....sandbox import python
from ....state.errors import InputError
from ....state.text import suggestion
from .call import EffectKind


class ToolPolicy(BaseModel):
    """One tool's policy. Its expressions see the call's arguments, and later its `result`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)

    effect: EffectKind | None = None
    undo: str | None = None
    approve: bool = False
    require: str | None = None
    ensure: str | None = None
    timeout: float = Field(default=300, gt=0, le=7 * 86_400)
    strict: bool = True


def policy_of(tool: str, given: object) -> ToolPolicy:
    """Validate the policy that the user gave for a tool. Raises `InputError`."""
    where = f"The policy of {tool}"
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be a mapping, such as {{effect: read}}.")
    try:
        policy = ToolPolicy.model_validate(dict(given))
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            hint = suggestion(key, ToolPolicy.model_fields, "keys")
            raise InputError(f"{where} has the unknown key {key!r}. {hint}") from None
        advice = first["msg"].replace("Input", "it")
        raise InputError(f"{where}: {key} cannot be {first['input']!r}; {advice}.") from None
    for key in ("undo", "require", "ensure"):
        try:
            if (code := getattr(policy, key)) is not None:
                python.check_syntax(code, "eval")
        except python.CodeError as error:
            raise InputError(f"{where}: its {key} {error}.") from None
    if policy.effect == "reversible" and not policy.undo:
        raise InputError(
            f"{where} says reversible, and gives no undo. Add the call that undoes it."
        )
    if policy.effect in ("read", "irreversible") and policy.undo:
        raise InputError(f"{where} has an undo, so its effect must be reversible or idempotent.")
    return policy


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
