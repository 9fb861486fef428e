"""A user's own prompt and examples for a role. Plain JSON, since a run freezes them."""

import re
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from .errors import InputError
from .text import storable

Role = Literal["planner", "worker", "advocate", "consolidator"]
ROLES: tuple[Role, ...] = ("planner", "worker", "advocate", "consolidator")
# The expert has a model of its own, and a worker's prompt.
Speaker = Role | Literal["expert"]
SPEAKERS: tuple[Speaker, ...] = (*ROLES, "expert")
# The row of a call goes by this key, in the prompt and in the reply.
ROW_KEY = "row_1"

MOST_PERSONAS = 64

_Text = Annotated[str, Field(min_length=1, max_length=20_000, pattern=r"^[^\x00]*$")]
# Other braces are left alone, so that a prompt can hold JSON.
_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|\{\s*([A-Za-z_]\w*)\s*\}")


@with_config(ConfigDict(extra="forbid"))
class Worked(TypedDict):
    """The fields of an `Example`."""

    situation: _Text
    action: _Text
    reasoning: NotRequired[_Text]
    mistake: NotRequired[_Text]
    flaw: NotRequired[_Text]
    quote: NotRequired[_Text]
    check: NotRequired[_Text]


@with_config(ConfigDict(extra="forbid"))
class Prompt(TypedDict, total=False):
    """Text in place of a role's standing instructions, and examples after the built-in ones."""

    system: _Text
    examples: Annotated[list[Worked], Field(max_length=50)]


def spelt_out(prompts: Any) -> Any:
    """Expand the short forms of `prompts`: text for `system`, and an `Example` for its fields."""
    if not isinstance(prompts, Mapping):
        return prompts
    for role in prompts:
        if role not in ROLES:
            raise ValueError(f"there is no role {role!r}; the roles are {', '.join(ROLES)}")
    return {role: _plain(prompt) for role, prompt in prompts.items()}


def _plain(given: Any) -> Any:
    prompt = {"system": given} if isinstance(given, str) else given
    if not isinstance(prompt, Mapping) or not isinstance(prompt.get("examples"), list | tuple):
        return prompt
    examples = [
        {name: text for name, text in vars(e).items() if text} if is_dataclass(e) else e
        for e in prompt["examples"]
    ]
    return {**prompt, "examples": examples}


def checked(prompts: dict[Role, Prompt]) -> dict[Role, Prompt]:
    for role, prompt in prompts.items():
        names = {name for _, name in _PLACEHOLDER.findall(prompt.get("system", "{rules}")) if name}
        if unknown := sorted(names - {"rules"}):
            raise ValueError(
                f"the {role}'s prompt has {{{unknown[0]}}}, and the only placeholder is {{rules}}; "
                f"write {{{{{unknown[0]}}}}} to keep the braces"
            )
        if not names and role != "consolidator":
            raise ValueError(
                f"the {role}'s prompt lacks the placeholder {{rules}}; put it where the domain's "
                "rules and the form of an action should stand"
            )
        for number, example in enumerate(prompt.get("examples", ()), 1):
            if ("mistake" in example) != ("flaw" in example):
                raise ValueError(
                    f"the {role}'s example {number} has only one of mistake and flaw; give both"
                )
    return prompts


def checked_system_prompt(given: Any) -> str:
    """The text of a system prompt, which may be given as a message. Raises `InputError`."""
    from langchain_core.messages import SystemMessage  # too slow to load for `tachava --help`

    if not isinstance(given, str | SystemMessage | None):
        raise InputError(
            f"`system_prompt` must be a text or a SystemMessage, and is {given!r:.80}."
        )
    return storable(str(given.text) if isinstance(given, SystemMessage) else given or "").strip()


def checked_personas(given: Any) -> dict[str, list[str]]:
    """The personas of the workers and the advocates, by role. Raises `InputError`."""
    example = '{"worker": ["You are a lawyer."], "advocate": ["You are an auditor."]}'
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError(f"`personas` must be a mapping by role, such as {example}.")
    personas: dict[str, list[str]] = {}
    for role, own in given.items():
        if role not in ("worker", "advocate"):
            raise InputError(f"`personas` has {role!r}, and its roles are worker and advocate.")
        texts = own if isinstance(own, list | tuple) else [own]
        if len(texts) > MOST_PERSONAS or not all(isinstance(t, str) and t.strip() for t in texts):
            raise InputError(
                f"The {role}'s `personas` must be up to {MOST_PERSONAS} texts, as in {example}."
            )
        personas[role] = [storable(text.strip()) for text in texts]
    return {role: texts for role, texts in personas.items() if texts}


def filled(system: str, rules: str) -> str:
    return _PLACEHOLDER.sub(lambda found: rules if found[2] else f"{{{found[1]}}}", system)
