"""Lets the samples of one prompt share their decoding.

A vote sends the same prompt again and again, and the same tokens always lead to the same odds for
the next one. So the odds are kept in a tree, a sample draws its tokens from there, and the model
runs only from the first token that no earlier sample took. The samples stay independent.
"""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# A token that the model wrote, and the odds of every token that it could have written instead.
Drawn = tuple[str, dict[str, float]]


@dataclass(slots=True)
class TokenTree:
    odds: dict[str, float] | None = None  # None until a sample has gone on from here
    ends: bool = False
    children: dict[str, "TokenTree"] = field(default_factory=dict)

    def walk(self, rng: random.Random) -> tuple[list[str], "TokenTree"]:
        """Draw tokens for as long as their odds are known."""
        tokens: list[str] = []
        branch = self
        while branch.odds and not branch.ends:
            (token,) = rng.choices(list(branch.odds), list(branch.odds.values()))
            tokens.append(token)
            # The token that ends a reply has no text.
            branch = branch.children.setdefault(token, TokenTree(ends=not token))
        return tokens, branch

    def grow(self, drawn: Sequence[Drawn]) -> None:
        """Keep a reply's tokens from here to its end."""
        branch = self
        for token, odds in drawn:
            branch.odds = branch.odds or odds
            branch = branch.children.setdefault(token, TokenTree())
        branch.ends = True


def fits(text: str, schema: Mapping[str, Any] | None) -> bool:
    """Whether a reply is one that the schema's grammar could have produced.

    A grammar cannot be entered halfway, so a branch is continued without it, and judged after.
    """
    try:
        return schema is None or _fits(json.loads(text), schema)
    except ValueError:
        return False


def _fits(value: Any, schema: Mapping[str, Any]) -> bool:
    match schema.get("type"), value:
        case "object", dict():
            fields = schema.get("properties", {})
            return value.keys() == fields.keys() and all(_fits(value[k], fields[k]) for k in value)
        case "array", list():
            sized = schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", len(value))
            return sized and all(_fits(item, schema.get("items", {})) for item in value)
        case "string", str():
            return value in schema.get("enum", (value,))
        case ("boolean", bool()) | ("number", int() | float()):
            return True
    return False
