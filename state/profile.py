"""Model profiles: what a model can take and give. Every limit on a prompt or a reply is here.

A profile is LangChain's `model.profile`, with a few additions for what small models need.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

# Tokens of a window that are kept for the roles' instructions, the candidates and the reply.
_RESERVE = 4096
# The room that a reply is given at first. Providers count it against the rate limit, used or not.
_FIRST_REPLY = 4096


@dataclass(frozen=True, slots=True)
class Profile:
    """What a model can take and give. The defaults are those of a hosted model."""

    max_input_tokens: int = 128_000
    max_output_tokens: int = 32_000
    # Unless the profile rules a medium out, it is sent, and the provider has the last word.
    image_inputs: bool = True
    pdf_inputs: bool = True
    audio_inputs: bool = True
    video_inputs: bool = True

    #: Prompts for steps carry worked examples of arithmetic.
    needs_examples: bool = False
    #: In a debate, a worker gives its action before its reasoning.
    answers_first: bool = False
    #: Independent rows do not share a call.
    one_row_per_call: bool = False
    #: As an advocate or a consolidator, its opinion may overrule a vote.
    trusted_critic: bool = True
    #: A long text is written a few paragraphs at a time.
    writes_in_parts: bool = False

    @property
    def prompt_tokens(self) -> int:
        """The most that one prompt may hold of the user's material."""
        return self.max_input_tokens - min(self.max_input_tokens // 4, _RESERVE)

    @property
    def argument_tokens(self) -> int:
        """The most of one worker's or advocate's statement that the consolidator is shown."""
        return max(64, self.max_input_tokens // 64)

    @property
    def part_words(self) -> int:
        """The most words of a text that one reply is asked for. A critic must fit two of them."""
        most = min(self.max_output_tokens // 2, self.prompt_tokens // 6)
        return min(most, 400) if self.writes_in_parts else most

    @property
    def reply_tokens(self) -> int:
        """The room for a reply at the first attempt. One that is cut off is given more."""
        return min(_FIRST_REPLY, self.max_output_tokens, max(256, self.max_input_tokens // 10))


_Tokens = Annotated[int, Field(ge=256, le=10**9)]


@with_config(ConfigDict(extra="forbid"))
class ProfileOverrides(TypedDict, total=False):
    """The fields of a `Profile` that the user sets, for all the models of a run."""

    max_input_tokens: _Tokens
    max_output_tokens: _Tokens
    image_inputs: bool
    pdf_inputs: bool
    audio_inputs: bool
    video_inputs: bool
    needs_examples: bool
    answers_first: bool
    one_row_per_call: bool
    trusted_critic: bool
    writes_in_parts: bool


#: What models of a few billion parameters need, as measured on the embedded ones.
SMALL_MODEL: ProfileOverrides = {
    "needs_examples": True,
    "answers_first": True,
    "one_row_per_call": True,
    "trusted_critic": False,
    "writes_in_parts": True,
}

_NEEDS = ("needs_examples", "answers_first", "one_row_per_call", "writes_in_parts")


def profile_from(*layers: Mapping[str, Any] | None) -> Profile:
    """Merge layers, of which later ones win. Unknown keys and limits of 0 are ignored."""
    known = {field.name for field in fields(Profile)}
    given = (item for layer in layers for item in (layer or {}).items())
    return Profile(**{k: v for k, v in given if k in known and (v or v is False)})


def common(profiles: Iterable[Profile]) -> Profile:
    """The profile for a prompt that any of these models may be sent."""
    each = list(profiles)
    return Profile(
        **{
            field.name: (max if field.name in _NEEDS else min)(getattr(p, field.name) for p in each)
            for field in fields(Profile)
        }  # pyright: ignore[reportArgumentType]
    )
