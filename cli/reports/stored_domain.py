"""Stands in for a domain that only the program which began a run has."""

from contextlib import suppress
from typing import Any

from ...engine.domain.base import Domain
from ...state import values


class Unknown(Domain[str]):
    """A belief is its stored text."""

    rules = ""

    def start(self) -> str:
        return ""

    def predict(self, belief: str, action: str) -> str:
        return "Not stored: only the program that began the run can work it out."

    def brief(self, belief: str) -> str:
        with suppress(ValueError):
            return values.show(values.load(belief))
        return belief

    def dump(self, belief: str) -> str:
        return belief

    def load(self, text: str) -> str:
        return text

    def result(self, belief: str) -> Any:
        return self.brief(belief)
