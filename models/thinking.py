"""Hidden thinking counts against a reply's token limit, so it is given room of its own."""

import re
from typing import Any

from .quirks import LEVELS, Quirks

ROOM = 8192
_ROOM_BY_LEVEL = {"minimal": 1024, "low": 4096, "medium": ROOM, "high": 16_384, "xhigh": 16_384}


def openai_reasons(name: str) -> bool:
    """Whether this is one of OpenAI's reasoning models, which also reject a temperature."""
    return re.match(r"o\d|gpt-[5-9]", name) is not None


def gemini_level(model: Any, wanted: str | None, quirks: Quirks) -> str | None:
    """The lowest level from `wanted` up that the model takes. An object's own choice stands."""
    is_chosen = model.reasoning_effort or model.thinking_config or model.thinking_budget is not None
    if wanted is None or is_chosen:
        return None
    offered = (model.profile or {}).get("reasoning_effort_levels") or LEVELS
    levels = (level for level in LEVELS[LEVELS.index(wanted) :] if level in offered)
    return next((one for one in levels if f"thinking_level {one}" not in quirks.refused), None)


def gemini_room(model: Any, level: str | None) -> int:
    level = level or model.reasoning_effort
    if not level and model.thinking_budget:
        return max(model.thinking_budget, ROOM)
    level = level or (model.profile or {}).get("reasoning_effort_default")
    return _ROOM_BY_LEVEL.get(level or "", ROOM)


def openai_room(model: Any) -> int:
    thinks = openai_reasons(model.model_name) or (model.profile or {}).get("reasoning_output")
    return ROOM if thinks else 0


def anthropic_room(model: Any) -> int:
    if thinking := model.thinking:
        return 0 if thinking.get("type") == "disabled" else thinking.get("budget_tokens", ROOM)
    # The models that have this level are those that may think unasked.
    return ROOM if "xhigh" in (model.profile or {}).get("reasoning_effort_levels", ()) else 0
