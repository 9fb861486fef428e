"""Definitions that stay loaded in a sandbox process, for a function that is called very often."""

import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import Any

from pydantic_monty import MontyError, MontySession

from . import python
from .prelude import PREFIX, with_prelude
from .rewrite import CALLABLE_NAMES

# A session keeps all the code that it was fed, so it is replaced after this many calls.
CALLS_A_SESSION = 5000


def evaluate(definitions: str, expression: str, variables: Mapping[str, Any]) -> Any:
    """The value of a plain expression over the definitions. Raises `CodeError`."""
    shadowed = CALLABLE_NAMES.intersection(variables)
    return _resident(os.getpid(), definitions, shadowed).evaluate(expression, variables)


class _Resident:
    def __init__(self, definitions: str, shadowed: frozenset[str]) -> None:
        source = python._compile(definitions, "exec", shadowed).source
        self._source = with_prelude(f"{source}\n{PREFIX}send\n{PREFIX}receive\nNone")
        self._lock, self._opened, self._calls = threading.Lock(), ExitStack(), 0
        self._session: MontySession | None = None

    def evaluate(self, expression: str, variables: Mapping[str, Any]) -> Any:
        inputs, opening = python._bound(variables, variables)
        with self._lock:
            for is_last_try in (False, True):
                try:
                    return python._value(self._feed(f"{opening}{PREFIX}send({expression})", inputs))
                except MontyError as error:
                    self._close()
                    if is_last_try or not python._may_be_bad_luck(error):
                        raise python._explained(error, variables) from None
        return None

    def _feed(self, source: str, inputs: dict[str, Any]) -> Any:
        if self._session is None or self._calls == CALLS_A_SESSION:
            self._close()
            pool = self._opened.enter_context(python._new_pool())
            self._session = self._opened.enter_context(python._checkout(pool))
            self._session.feed_run(self._source, print_callback=lambda *_: None)
        self._calls += 1
        return self._session.feed_run(source, inputs=inputs, print_callback=lambda *_: None)

    def _close(self) -> None:
        self._session, self._calls = None, 0
        with suppress(MontyError):
            self._opened.close()


@lru_cache(maxsize=16)
def _resident(process: int, definitions: str, shadowed: frozenset[str]) -> _Resident:
    """A forked child cannot use its parent's. One that is dropped ends as its pipe closes."""
    return _Resident(definitions, shadowed)
