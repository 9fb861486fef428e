"""Runs the user's own checks of an answer: the verifiers, and the world model."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable

from ...state.errors import Illegal, TachavaError
from ...state.user_functions import FunctionCheck, Loop, as_text

#: Takes an answer, and returns None or the reason why the answer is wrong.
Verifier = Callable[[Any], str | Awaitable[str | None] | None]
#: Takes an answer, and returns a text on what would follow from it.
WorldModel = Callable[[Any], Any] | Runnable[Any, Any]


class NoPrediction(TachavaError):
    """The world model failed on an answer."""


@dataclass(frozen=True)
class Checks:
    """Each function is given the answer as a text, or in the response format if there is one."""

    verifiers: Sequence[FunctionCheck] = ()
    world_model: FunctionCheck | None = None
    loop: Loop = None  # the caller's, if the call is asynchronous

    def faults(self, answer: Any) -> list[str]:
        """The reasons for which the verifiers refuse an answer. One that raises refuses it."""
        faults: list[str] = []
        for verifier in self.verifiers:
            if refusal := verifier.refusal({"answer": answer}, self.loop):
                raised = f"{verifier.name} raised " if refusal.raised else ""
                faults.append(raised + refusal.reason or f"{verifier.name} refuses it")
        return faults

    def consequences(self, answer: Any) -> str:
        """What the world model expects. It may raise `Illegal`, and else raises `NoPrediction`."""
        try:
            said = self.world_model and self.world_model.run({"answer": answer}, self.loop)
        except Illegal:
            raise
        except Exception as error:
            raise NoPrediction(as_text(f"{type(error).__name__}: {error}")) from None
        return "" if said is None else as_text(said)


def checks_of(verifiers: Any, world_model: Any) -> Checks:
    """Raises `InputError` for anything that cannot be called with an answer."""
    listed = (
        verifiers if isinstance(verifiers, list | tuple) else [verifiers] * (verifiers is not None)
    )
    checks = [FunctionCheck.of(each, ["answer"], "Each of `verifiers`") for each in listed]
    if world_model is not None:
        world_model = FunctionCheck.of(world_model, ["answer"], "`world_model`")
    return Checks(tuple(checks), world_model)
