"""A text, held to the user's checks."""

from collections.abc import Sequence

from ...engine.domain.base import Domain
from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from .checks import Check, TextChecks, parsed
from .workflow import Drafting


class Writing(Domain[dict[str, str]]):
    """The task is a text to write, and the result is `{"text": …}`.

    Each check is a Python expression that reads `text`, or a function of the text with a
    docstring. `steps`, if the input has any, are the text's parts.
    """

    rules = "Write the text that the task asks for."

    def __init__(self, checks: Sequence[Check] = ()) -> None:
        given = [checks] if isinstance(checks, str) or callable(checks) else checks
        self._checks = TextChecks(given)

    def _spec(self) -> dict[str, bool]:
        return {"writing": True}

    def _workflow(self, run: Run, kind: str | None, has_steps: bool) -> Workflow:
        return Drafting(run, self._checks)

    def start(self) -> dict[str, str]:
        return {"text": ""}

    def brief(self, belief: dict[str, str]) -> str:
        return belief["text"]

    def predict(self, belief: dict[str, str], action: str) -> dict[str, str]:
        return {"text": f"{belief['text']}\n\n{action}".lstrip("\n")}

    def parse_check(self, text: str) -> str:
        return parsed(text)
