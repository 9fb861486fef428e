"""The replies that `tachava resume` can send to a paused run, and the advice on which to send."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..state import values
from ..state.errors import InputError
from . import wording
from .reports import summary
from .terminal import one_line

_FORMS = {
    "approve": "--approve",
    "reject": "--reject WHY",
    "action": "--action TEXT",
    "happened": "--happened RESULT",
    "retry": "--retry",
}


def given(**flags: str | bool | None) -> dict[str, Any]:
    """The one reply among the flags. A result is JSON if it reads as that, and otherwise text."""
    reply: dict[str, Any] = {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in flags.items()
        if value is not None and value is not False
    }
    if len(reply) > 1:
        raise InputError(f"--{' and --'.join(reply)} are different replies. Give one of them.")
    if "happened" in reply:
        with suppress(ValueError, RecursionError):
            reply["happened"] = values.plain(values.from_json(reply["happened"]))
    return reply


def check(run_id: str, state: dict[str, Any] | None, reply: dict[str, Any]) -> None:
    """Refuse a reply to something that the run did not ask."""
    question, request = summary.question_of(state), summary.request_of(state)
    for name, value in reply.items():
        if request and name not in request["replies"]:
            forms = " or ".join(_FORMS[form] for form in request["replies"])
            raise InputError(f"Run {run_id} does not wait for --{name}. Resume it with {forms}.")
        if question and name != "answer":
            raise InputError(f"Run {run_id} waits for --answer, not --{name}. It asks: {question}")
        if not request and not question:
            raise InputError(f"Run {run_id} asked nothing. Resume it without --{name}.")
        if name in ("answer", "action") and not value.strip():
            asked = question or "what to do in place of its call."
            raise InputError(f"--{name} is empty. The run asks: {asked}")


def advice(state: dict[str, Any] | None, command: str) -> Iterator[str]:
    """What the run waits for, and the commands that go on."""
    request = summary.request_of(state)
    for label, text in wording.approval(request):
        if text:
            yield f"{label}: {one_line(text, 100_000)}"
    forms = [f" {_FORMS[name]}" for name in request["replies"]] if request else [""]
    for place, form in enumerate(forms):
        yield f"{'        or' if place else 'Go on with'}: {command}{form}"
