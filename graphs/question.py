"""What the vote and deliberation graphs share when they stand alone."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from ..domains.question import Question
from ..models.roster import ModelChoice, Roster
from ..nodes import intake
from ..state.settings import Settings
from .runtime import session_of, threaded
from .session import Kit


def question_kit(model: ModelChoice | None, settings: Settings | None) -> Kit:
    return Kit(
        Roster(model),
        settings or Settings(),
        lambda header: Question(header.get("choices", ())),
        journals=False,
    )


def posing(kit: Kit, *, debate: bool) -> Runnable[Any, Any]:
    """The first node."""

    def pose(given: dict[str, Any], config: RunnableConfig) -> dict[str, Any]:
        session, runtime = session_of(kit, config)
        header = session.header(intake.task_of(given), runtime, intake.choices_of(given))
        return intake.pose(session.run(header, runtime), debate=debate)

    return threaded(pose, "pose")
