"""One contribution to a decision that is replayed."""

from typing_extensions import TypedDict


class Turn(TypedDict):
    """`kind` is proposal, diff, objection, question, answer, prediction, verdict or ruling."""

    kind: str
    speaker: str
    action: str | None  # the action that it puts forward, or is about
    text: str


def turn(kind: str, speaker: str, action: str | None, *said: str) -> Turn:
    return {
        "kind": kind,
        "speaker": speaker,
        "action": action,
        "text": " ".join(filter(None, said)),
    }
