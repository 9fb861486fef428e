"""The record of a question's cross-check: its working in words, and as a program."""

from typing_extensions import TypedDict


class Working(TypedDict):
    answer: str
    working: str


class CrossCheck(TypedDict):
    words: Working | None
    program: Working | None  # None where no program worked the answer out
    agreed: bool


def told(channels: CrossCheck) -> list[tuple[str, str]]:
    """The lines that show a cross-check to the user, each with its heading."""
    named = (("In words", channels["words"]), ("By program", channels["program"]))
    lines = [(name, f"{own['working']} -> {own['answer']}") for name, own in named if own]
    if len(lines) < 2:
        verdict = "only one gave an answer, so the other did not check it"
    else:
        verdict = "they agreed" if channels["agreed"] else "they did not agree"
    return [*lines, ("Channels", verdict)]
