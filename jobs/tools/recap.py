"""What a job with tools leaves in a chat, so that later turns know what it has done."""

from collections.abc import Mapping
from typing import Any

from ...engine.runtime.working_state import WorkingState
from ...state import chat, values
from ...state.context_window import CHARACTERS_PER_TOKEN, excerpt, tokens_in
from ...storage.ledger import Ledger
from .belief import HistoryEntry, Scratchpad
from .excerpts import shares, shown

# A chat has many turns, so the calls of one take only this part of the context window.
_SHARE = 16


def recap_of(working: WorkingState, pad: Scratchpad, *, is_paused: bool) -> dict[str, str]:
    """The job's actions with their results, and at a pause the stamps of its effects."""
    run = working.run
    room = run.profile().prompt_tokens // _SHARE
    entries = [entry for entry in pad.entries(working.belief) if "length" not in entry]
    lines = [_line(entry, pad, room * CHARACTERS_PER_TOKEN) for entry in entries]
    given = shares([*map(tokens_in, lines)], room)
    kept = [excerpt(line, tokens) for line, tokens in zip(lines, given, strict=True) if tokens]
    if left_out := given.count(0):
        kept.insert(0, f"[… {left_out:,} earlier entries left out …]")
    recap = {"run": run.header["id"], "did": "\n".join(kept)}
    if is_paused:
        made = (effect.stamp for effect in Ledger(run.journal).standing())
        recap["made"] = " ".join(dict.fromkeys([*working.goals[0].get("made", ()), *made]))
    return recap


def made_before(given: Mapping[str, Any]) -> list[str]:
    """The stamps of the effects of a paused job that this chat goes on with, in a new run."""
    return chat.open_pause(given).get("made", "").split()


def _line(entry: HistoryEntry, pad: Scratchpad, most: int) -> str:
    value = values.show(pad.value(entry["key"]), most) if "key" in entry else shown(entry["part"])
    return f"{entry['kind']}: {entry['did']}{value}"
