"""A step that the user or the planner prescribed."""

from pydantic import BaseModel, ConfigDict, Field


class Step(BaseModel):
    """One instruction, with an optional check of the state after it."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    do: str = Field(min_length=1, max_length=20_000, description="The instruction, in words.")
    check: str | None = Field(default=None, description="An expression that holds after it.")
    critical: bool = Field(default=False, description="Always decide it by debate.")
