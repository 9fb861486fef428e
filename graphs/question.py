"""What the vote and deliberation graphs share when they stand alone."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from ..domains.question import Question
from ..models.roster import ModelChoice, Roster
from ..nodes import intake
from ..state.settings import Settings
from .kit import Job, Kit
from .runtime import session_of, threaded


def question_job(settings: Settings) -> Job:
    return Job(lambda header: Question(header.get("choices", ())), settings)


def question_kit(model: ModelChoice | None, settings: Settings | None) -> Kit:
    return Kit(Roster(model), question_job(settings or Settings()), journals=False)


def posing(kit: Kit, *, debate: bool) -> Runnable[Any, Any]:
    """The first node."""

    def pose(given: dict[str, Any], config: RunnableConfig) -> dict[str, Any]:
        session, runtime = session_of(kit, config)
        header = session.header(intake.task_of(given), runtime, intake.choices_of(given))
        return intake.pose(session.run(header, runtime), debate=debate)

    return threaded(pose, "pose")
