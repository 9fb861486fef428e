"""What the vote and deliberation graphs share when they stand alone."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from ..nodes import begin
from ..runtime.compile import session_of, threaded
from ..runtime.inputs import choices_of, task_of
from ..runtime.setup import GraphSetup


def posing(setup: GraphSetup, *, debate: bool) -> Runnable[Any, Any]:
    """The first node."""

    def pose(given: dict[str, Any], config: RunnableConfig) -> dict[str, Any]:
        session, runtime = session_of(setup, config)
        header = session.header(task_of(given), runtime, choices_of(given))
        return begin.pose(session.run(header, runtime), debate=debate)

    return threaded(pose, "pose")
