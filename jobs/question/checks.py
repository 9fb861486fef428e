"""Runs the user's own checks of an answer: the verifiers, and the world model."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from ...state.errors import Illegal, InputError, TachavaError
from ...state.text import storable
from ...state.threads import run_coroutine
from ...state.tracing import unstreamed

#: Takes an answer, and returns None or the reason why the answer is wrong.
Verifier = Callable[[Any], str | Awaitable[str | None] | None]
#: Takes an answer, and returns a text on what would follow from it.
WorldModel = Callable[[Any], Any] | Runnable[Any, Any]

# Seconds, for one that is asynchronous.
TIMEOUT = 300


class NoPrediction(TachavaError):
    """The world model failed on an answer."""


@dataclass(frozen=True)
class Checks:
    """Each function is given the answer as a text, or in the response format if there is one."""

    verifiers: Sequence[Verifier] = ()
    world_model: WorldModel | None = None
    loop: asyncio.AbstractEventLoop | None = None  # the caller's, if the call is asynchronous

    def faults(self, answer: Any) -> list[str]:
        """The reasons for which the verifiers refuse an answer. One that raises refuses it."""
        faults: list[str] = []
        for verifier in self.verifiers:
            name = getattr(verifier, "__name__", "a verifier")
            try:
                said = self._call(verifier, answer)
            except Illegal as error:
                said = str(error) or False
            except Exception as error:
                said = f"{name} raised {type(error).__name__}: {error}"
            if said is False:
                faults.append(f"{name} refuses it")
            elif said and said is not True:
                faults.append(_as_text(said))
        return faults

    def consequences(self, answer: Any) -> str:
        """What the world model expects. It may raise `Illegal`, and else raises `NoPrediction`."""
        try:
            said = self._call(self.world_model, answer) if self.world_model else None
        except Illegal:
            raise
        except Exception as error:
            raise NoPrediction(_as_text(f"{type(error).__name__}: {error}")) from None
        return "" if said is None else _as_text(said)

    def _call(self, function: Any, answer: Any) -> Any:
        if isinstance(function, Runnable):
            is_async = self.loop or (hasattr(function, "afunc") and not hasattr(function, "func"))
            function = function.ainvoke if is_async else function.invoke

        def call() -> Any:
            said = function(answer)
            return run_coroutine(said, TIMEOUT, self.loop) if inspect.isawaitable(said) else said

        return unstreamed(call)  # what a model says of a candidate is no reply to the user


def checks_of(verifiers: Any, world_model: Any) -> Checks:
    """Raises `InputError` for anything that cannot be called with an answer."""
    listed = (
        verifiers if isinstance(verifiers, list | tuple) else [verifiers] * (verifiers is not None)
    )
    for verifier in listed:
        _require_callable("Each of `verifiers`", verifier)
    if world_model is not None:
        _require_callable("`world_model`", world_model)
    return Checks(tuple(listed), world_model)


def _require_callable(what: str, function: Any) -> None:
    if isinstance(function, Runnable):
        return
    try:
        inspect.signature(function).bind("an answer")
    except ValueError:
        return  # a built-in that does not tell its signature
    except TypeError:
        raise InputError(
            f"{what} must be a function that takes the answer as its one argument, "
            f"and {function!r:.80} is not."
        ) from None


def _as_text(said: Any) -> str:
    if isinstance(said, list | tuple):
        return "; ".join(map(_as_text, said))
    return storable(" ".join(str(said.text if isinstance(said, BaseMessage) else said).split()))
