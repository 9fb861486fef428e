"""Brings a chat into a run: its system messages, its attachments and its earlier turns."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...state import chat
from ...state.blocks import require_taken
from ...state.context_window import tokens_in
from ...state.errors import InputError
from ...state.schemas import RunConfig
from .run import Run


def with_chat(header: RunConfig, given: Mapping[str, Any]) -> RunConfig:
    """The header with what every prompt of the run is to hold."""
    header = header.copy()
    if system := chat.system_of(given):
        header["system"] = system
    if media := chat.attachments(given):
        header["media"] = media
    return header


def require_usable(run: Run) -> None:
    """The task and the system messages are never shortened, and no attachment is left out."""
    task, system = run.header["task"], run.header.get("system", "")
    if media := run.header.get("media"):
        require_taken(media, run.profile())
    if run.window.fits(task):
        return
    tokens, most = tokens_in(task) + tokens_in(system), run.profile().max_input_tokens
    if tokens > most:
        raise InputError(
            f"The task{' with the system messages' * bool(system)} has about {tokens:,} tokens, "
            f"and the model takes {most:,}. Shorten it, give a long job as a list of steps, or if "
            "the model takes more, set max_input_tokens in the setting `profile`."
        )


def fitted(run: Run, lines: Sequence[str]) -> list[str]:
    """The earlier turns, shortened if they do not fit beside the task."""
    named = [(line, f"earlier turn {number}") for number, line in enumerate(lines, 1)]
    return run.window.fit_all(named, run.header["task"]) if lines else []
