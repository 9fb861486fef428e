"""The settings that a user can tune. Each has its default and its description here."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from .errors import InputError
from .profile import ProfileOverrides
from .prompts import Prompt, Role, checked, spelt_out
from .text import suggestion

Strategy = Literal["tac", "debate", "vote", "single"]

# The settings that may change while a run is paused. All others are frozen at its start.
LIMITS = frozenset(
    {
        "max_calls",
        "max_cost",
        "rpm",
        "concurrency",
        "timeout",
        "retries",
        "max_reply_tokens",
        "profile",
    }
)


class SettingError(InputError):
    """A setting is unknown, or has a value that it cannot take.

    The command line and task files word the error in their own way, from `path` and `advice`.
    """

    def __init__(self, path: tuple[str, ...], advice: str) -> None:
        super().__init__(path, advice)
        self.path, self.advice = path, advice

    def __str__(self) -> str:
        return f"The setting `{'.'.join(self.path)}` cannot be used: {self.advice}"


class Settings(BaseModel):
    """How a run decides its steps, and what it may spend."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    strategy: Strategy = Field(
        default="tac",
        description="tac: the whole loop. debate: deliberate at every step. "
        "vote: first-to-ahead-by-k at every step. single: one sample a step.",
    )
    workers: int = Field(default=3, ge=1, le=64, description="Workers who open a debate.")
    advocates: int = Field(
        default=3, ge=0, le=64, description="Devil's advocates in a debate or a review."
    )
    rounds: int | None = Field(
        default=2, ge=0, description="Rounds of interrogation in a debate; null for no limit."
    )
    margin: int | None = Field(
        default=None,
        ge=1,
        le=200,
        description="The lead k that wins a vote; null derives it from the error rate and target.",
    )
    target: float = Field(
        default=0.99,
        gt=0,
        lt=1,
        description="The wanted chance that no vote of the run goes to a chance error.",
    )
    checks: Literal["auto", "batched", "every", "tail", "none"] = Field(
        default="auto",
        description="When advocates review finished steps. auto: batched, while that helps. "
        "batched: all, up to 20 at a time. "
        "every: after each one. tail: only the last 3. none: only before an irreversible action.",
    )
    actions_per_call: int = Field(
        default=1, ge=1, le=64, description="The most steps that one sample may cover."
    )
    rows_per_call: int = Field(
        default=16, ge=1, le=64, description="The most independent rows that share one call."
    )
    reuse: bool = Field(
        default=True, description="Whether rows that an earlier run decided are taken from it."
    )
    max_disagreement: float = Field(
        default=0,
        ge=0,
        le=0.5,
        description="Above 0, rules and the student also answer where no check confirms them, and "
        "may differ from the models on this share of the rows with each value.",
    )
    service_tier: Literal["standard", "flex"] = Field(
        default="standard",
        description="flex: slower replies at a lower price, where the provider offers them.",
    )
    thinking_level: Literal["minimal", "low", "medium", "high"] | None = Field(
        default=None, description="How much Gemini models think; null leaves it to each model."
    )
    max_repairs: int | None = Field(
        default=None,
        ge=0,
        description="Repairs before the run pauses; null allows 20, and one more for every "
        "5 steps of the task.",
    )
    max_reply_tokens: int | None = Field(
        default=None,
        ge=16,
        le=1_000_000,
        description="A longer reply is thrown away; null allows all that the model can write.",
    )
    profile: ProfileOverrides = Field(
        default={},
        description="Fields of the models' profiles to override, such as max_input_tokens.",
    )
    prompts: Annotated[dict[Role, Prompt], BeforeValidator(spelt_out), AfterValidator(checked)] = (
        Field(default={}, description="Your own prompt or examples for a role.")
    )
    keep_samples: bool = Field(
        default=False, description="Store every reply of a vote, and the prompt of every step."
    )
    seed: int | None = Field(
        default=None,
        ge=0,
        lt=2**63,
        description="Makes a run repeatable on a model that honours seeds.",
    )
    max_calls: int | None = Field(
        default=None, ge=1, lt=2**63, description="Model calls before the run pauses."
    )
    max_cost: float | None = Field(
        default=None, gt=0, description="US dollars before the run pauses."
    )
    rpm: int | None = Field(
        default=None,
        ge=1,
        lt=2**63,
        description="Requests a minute for each model; null is as fast as the provider allows.",
    )
    concurrency: int = Field(default=200, ge=1, le=512, description="Model calls in flight.")
    timeout: float = Field(
        default=120, gt=0, le=86_400, description="Seconds to wait for one reply."
    )
    retries: int = Field(
        default=6, ge=0, le=100, description="Retries of a request that failed in transport."
    )

    # Hidden from type checkers, which would take it in place of the fields' own signature.
    if not TYPE_CHECKING:

        def __init__(self, /, **given: Any) -> None:
            try:
                super().__init__(**given)
            except ValidationError as error:
                raise _explained(error) from None


def _explained(error: ValidationError) -> SettingError:
    first = error.errors()[0]
    path = tuple(map(str, first["loc"]))
    if first["type"] == "extra_forbidden" and len(path) == 1:
        hint = suggestion(path[0], Settings.model_fields, "settings")
        return SettingError(path, f"there is no such setting. {hint}")
    own = first.get("ctx", {}).get("error")  # what a validator of ours raised
    return SettingError(path, str(own or first["msg"].replace("Input", "it")))
