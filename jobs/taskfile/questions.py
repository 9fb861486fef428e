"""Makes the job of the vote and deliberation graphs from their arguments, and checks those."""

from typing import Any

from ...engine.runtime.setup import GraphSetup, Job
from ...models.role_models import ModelChoice, RoleModels
from ...state.prompts import checked_personas, checked_system_prompt
from ...state.settings import Settings
from ..question.checks import checks_of
from ..question.domain import QuestionDomain
from ..question.formats import AnswerFormat


def question_job(
    settings: Settings,
    *,
    system_prompt: Any = None,
    response_format: Any = None,
    personas: Any = None,
    tools: Any = None,
    verifiers: Any = None,
    world_model: Any = None,
) -> Job:
    """Raises `InputError`. No model is built, and no function of the user's is called."""
    answer_format = None if response_format is None else AnswerFormat(response_format)
    checks, open_tools = checks_of(verifiers, world_model), None
    if tools is not None and tools not in ([], ()):
        from ..tools.lookups import lookup_tools

        open_tools = lookup_tools(tools)
    return Job(
        lambda header: QuestionDomain(header.get("choices", ()), answer_format, checks, open_tools),
        settings,
        system_prompt=checked_system_prompt(system_prompt),
        personas=checked_personas(personas),
    )


def question_setup(
    model: ModelChoice | None, settings: Settings | None, **given: Any
) -> GraphSetup:
    job = question_job(settings or Settings(), **given)
    return GraphSetup(RoleModels(model), job, journals=False)
